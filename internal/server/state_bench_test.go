package server_test

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/security/credential"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

// scale weighs what a test stores in brokers that run in its own process.
type scale struct {
	*testing.B
	nodes []*server.Server
}

func newScale(b *testing.B, nodes int) *scale {
	s := &scale{B: b, nodes: make([]*server.Server, nodes)}
	peers := map[int32]string{}
	for id := int32(1); nodes > 1 && int(id) <= nodes; id++ {
		address, err := freeport.Address()
		s.must(err)
		peers[id] = address
	}
	var starts errgroup.Group
	for i := range nodes {
		options := server.Options{
			DataDir: b.TempDir(), Listen: "127.0.0.1:0", NoFsync: nodes == 1, Peers: peers, Logger: slog.New(slog.DiscardHandler),
			Settings: []config.Assignment{{Name: "node.id", Value: fmt.Sprint(i + 1)}, {Name: "weir.cluster.failure.timeout.ms", Value: "10000"}},
		}
		starts.Go(func() (err error) {
			s.nodes[i], err = server.Start(b.Context(), options)
			return err
		})
	}
	s.must(starts.Wait())
	b.Cleanup(func() {
		for _, node := range s.nodes {
			s.must(node.Close())
		}
	})
	return s
}

func (s *scale) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// weigh reports by how much work grows the live heap and the stacks, for each of count things.
func (s *scale) weigh(unit string, count int, work func(*kgo.Client)) {
	live := func() float64 {
		runtime.GC()
		runtime.GC() // the second empties the pools of buffers
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc + memory.StackInuse)
	}
	before := live()
	s.withClient(work)
	time.Sleep(20 * time.Second) // for the audit, the history and the checkpoints to store what they hold
	s.ReportMetric((live()-before)/float64(count), "B/"+unit)
}

func (s *scale) withClient(work func(*kgo.Client)) {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.nodes[0].Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite())
	s.must(err)
	defer client.Close()
	work(client)
}

func (s *scale) weighPartitions(unit string, count int32) {
	s.weigh(unit, int(count)*len(s.nodes), func(client *kgo.Client) {
		_, err := kadm.NewClient(client).CreateTopic(s.Context(), count, -1, nil, "t")
		s.must(err)
		var records []*kgo.Record
		for index := range count {
			records = append(records, &kgo.Record{Topic: "t", Partition: index})
		}
		s.must(client.ProduceSync(s.Context(), records...).FirstErr())
	})
}

func (s *scale) commit(client *kgo.Client, group string, partitions int32) {
	var offsets kadm.Offsets
	for index := range partitions {
		offsets.AddOffset("t", index, 0, -1)
	}
	s.must(kadm.NewClient(client).CommitAllOffsets(s.Context(), group, offsets))
}

// joinAll makes groups of one member each, under KIP-848.
func (s *scale) joinAll(prefix string, groups int, topic string) func(*kgo.Client) {
	return func(client *kgo.Client) {
		for i := range groups {
			request := kmsg.ConsumerGroupHeartbeatRequest{
				Group: fmt.Sprint(prefix, i), MemberID: "a-member-id-of-22-char", RebalanceTimeoutMillis: 60_000,
				SubscribedTopicNames: []string{topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			}
			response, err := request.RequestWith(s.Context(), client)
			s.must(err)
			s.must(kerr.ErrorForCode(response.ErrorCode))
		}
	}
}

func (s *scale) weighMetadata(unit string, count int, add func(draft *meta.Draft, name string) error) {
	s.weigh(unit, count, func(*kgo.Client) {
		_, err := server.Call(s.Context(), s.nodes[0], func(node *broker.Broker, t *sched.Task) (any, error) {
			return nil, node.Node.Controller.ChangeMetadata(t, func(draft *meta.Draft) (err error) {
				for i := range count {
					err = errors.Join(err, add(draft, fmt.Sprint("name-", i)))
				}
				return err
			})
		})
		s.must(err)
	})
}

// BenchmarkStoredState gives the sizes in docs/operations.md. Run it with -benchtime 1x.
func BenchmarkStoredState(b *testing.B) {
	const many = 5000
	b.Run("cluster", func(b *testing.B) { newScale(b, 3).weighPartitions("replica", 500) })
	b.Run("node", func(b *testing.B) {
		s := newScale(b, 1)
		s.weighPartitions("partition", 2000)
		s.weigh("producer", 20*many, func(*kgo.Client) {
			_, err := server.Call(b.Context(), s.nodes[0], func(node *broker.Broker, t *sched.Task) (_ any, err error) {
				for id := range int64(20 * many) {
					_, failure := node.Partitions("t")[0].Produce(t.Now(), batch.Build(batch.Producer{ID: id}, batch.None, batch.Record{}), partition.Guard{})
					err = errors.Join(err, failure)
				}
				return nil, err
			})
			s.must(err)
		})
		commitAll := func(prefix string, groups int, partitions int32) func(*kgo.Client) {
			return func(client *kgo.Client) {
				for i := range groups {
					s.commit(client, fmt.Sprint(prefix, i), partitions)
				}
			}
		}
		initialize := func(prefix string, count int) func(*kgo.Client) {
			return func(client *kgo.Client) {
				for i := range count {
					request := kmsg.InitProducerIDRequest{TransactionalID: new(fmt.Sprint(prefix, i)), TransactionTimeoutMillis: 1000, ProducerID: -1, ProducerEpoch: -1}
					response, err := request.RequestWith(b.Context(), client)
					s.must(err)
					s.must(kerr.ErrorForCode(response.ErrorCode))
				}
			}
		}
		// The coordinators' own topics are made first.
		s.withClient(commitAll("first-", 200, 1))
		s.withClient(initialize("first-", 200))
		s.weigh("group", many, commitAll("narrow-", many, 1))
		s.weigh("offset", 50*1000, commitAll("wide-", 50, 1000))
		s.weigh("transactional-id", many, initialize("id-", many))
	})
	b.Run("members", func(b *testing.B) {
		s := newScale(b, 1)
		s.withClient(func(client *kgo.Client) {
			_, err := kadm.NewClient(client).CreateTopic(b.Context(), 1000, -1, nil, "t")
			s.must(err)
			s.commit(client, "first", 1)
		})
		s.weigh("member-with-group", many, s.joinAll("idle-", many, "missing"))
		s.weigh("assigned-partition", 50*1000, s.joinAll("wide-", 50, "t"))
	})
	b.Run("access", func(b *testing.B) {
		s := newScale(b, 1)
		s.weighMetadata("acl", 4*many, func(draft *meta.Draft, name string) error {
			return draft.CreateACL(acl.Created(kmsg.CreateACLsRequestCreation{
				ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
				Principal: "User:" + name, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
			}))
		})
		password := credential.FromSalted(credential.SHA512, []byte("p"), make([]byte, 32), credential.MinIterations)
		s.weighMetadata("user", 4*many, func(draft *meta.Draft, name string) error { return draft.SetCredential(name, password) })
	})
}
