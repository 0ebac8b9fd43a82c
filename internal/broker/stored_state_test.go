package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/security/credential"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Long names fill a pool with few requests.
func longName(i, bytes int) string { return fmt.Sprintf("%0*d", bytes, i) }

func poolBytes(pool string) string { return `weir_state_memory_bytes{pool="` + pool + `"}` }

func withSmallNode(t *testing.T, test func(*dataRig)) {
	options := smallNode
	options.Settings = map[string]string{
		"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "group.initial.rebalance.delay.ms": "0", "weir.audit.enable": "false",
	}
	withData(t, options, func(r *dataRig) {
		for kind := range int8(2) {
			r.do(&kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{"k"}})
		}
		test(r)
	})
}

// fill adds to a pool until that is refused, which must be when the pool has just reached its limit.
func (r *dataRig) fill(pool string, add func(i int) (code int16)) {
	r.Helper()
	for i := 0; ; i++ {
		code := add(i)
		if code == kerr.PolicyViolation.Code {
			break
		}
		if code != 0 || i > 10_000 {
			r.Fatalf("number %d gave %v", i, kerr.ErrorForCode(code))
		}
	}
	used, limit := r.metric(poolBytes(pool)), r.metric(`weir_state_memory_limit_bytes{pool="`+pool+`"}`)
	if used < limit || used > limit+limit/4 {
		r.Errorf("refused with %d of %d bytes in %s", used, limit, pool)
	}
}

func (r *dataRig) initialize(id string) *kmsg.InitProducerIDResponse {
	request := &kmsg.InitProducerIDRequest{TransactionalID: &id, TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	return r.do(request).(*kmsg.InitProducerIDResponse)
}

func (r *dataRig) enrol(id string, producer *kmsg.InitProducerIDResponse, topic string, partitions int32) int16 {
	request := &kmsg.AddPartitionsToTxnRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch}
	request.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic}}
	for index := range partitions {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, index)
	}
	const lastForClients = 3
	response, err := r.conn.Send(request, lastForClients).Wait(r.task, r.task.Now().Add(time.Minute))
	r.ok(err)
	return response.(*kmsg.AddPartitionsToTxnResponse).Topics[0].Partitions[0].ErrorCode
}

func (r *dataRig) beat(group string, epoch int32, topics []string) *kmsg.ConsumerGroupHeartbeatResponse {
	request := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: "m", MemberEpoch: epoch, RebalanceTimeoutMillis: 60_000,
		SubscribedTopicNames: topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	return r.do(request).(*kmsg.ConsumerGroupHeartbeatResponse)
}

func TestTransactionalIDsWithoutEndStopNoGroupAndNoTransaction(t *testing.T) {
	withSmallNode(t, func(r *dataRig) {
		running := r.initialize("running")
		r.fill("transactional_ids", func(i int) int16 { return r.initialize(longName(i, 30_000)).ErrorCode })
		wantCode(t, "a new group", r.beat("g", 0, []string{"t"}).ErrorCode, nil)
		wantCode(t, "a new transaction", r.enrol("running", running, "t", 1), nil)
	})
}

func TestOpenTransactionsAreRefusedAtALimitAndGiveTheirMemoryBack(t *testing.T) {
	withSmallNode(t, func(r *dataRig) {
		const partitions = 100
		topic := longName(0, 240)
		r.create(topic, partitions, nil)
		r.fill("open_transactions", func(i int) int16 { return r.enrol(fmt.Sprint(i), r.initialize(fmt.Sprint(i)), topic, partitions) })
		r.ok(r.task.Sleep(2 * time.Minute))
		r.wantMetric(poolBytes("open_transactions"), 0)
	})
}

func TestMembersOfEveryKindAreRefusedAtALimitAndGiveTheirMemoryBack(t *testing.T) {
	var topics []string
	for i := range 800 {
		topics = append(topics, longName(i, 240))
	}
	for name, join := range map[string]func(r *dataRig, group string) int16{
		"classic": func(r *dataRig, group string) int16 {
			request := &kmsg.JoinGroupRequest{Group: group, InstanceID: new("i"), SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 30_000, ProtocolType: "other"}
			request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "p", Metadata: make([]byte, 200_000)}}
			return r.do(request).(*kmsg.JoinGroupResponse).ErrorCode
		},
		"consumer": func(r *dataRig, group string) int16 { return r.beat(group, 0, topics).ErrorCode },
		"share": func(r *dataRig, group string) int16 {
			return r.do(&kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: "m", SubscribedTopicNames: topics}).(*kmsg.ShareGroupHeartbeatResponse).ErrorCode
		},
	} {
		t.Run(name, func(t *testing.T) {
			withSmallNode(t, func(r *dataRig) {
				epoch := r.beat("running", 0, []string{"t"}).MemberEpoch
				r.fill("members", func(i int) int16 { return join(r, fmt.Sprint(i)) })
				wantCode(t, "a member that grows large", r.beat("running", epoch, topics).ErrorCode, kerr.PolicyViolation)
				wantCode(t, "a member that adds a topic", r.beat("running", epoch, []string{"t", "u"}).ErrorCode, nil)
				r.ok(r.task.Sleep(2 * time.Minute))
				r.wantMetric(poolBytes("members"), 0)
				wantCode(t, "a member that comes later", join(r, "later"), nil)
			})
		})
	}
}

func TestTheMetadatasTablesAreRefusedAtALimitAndGiveTheirMemoryBack(t *testing.T) {
	binding := func(i int) acl.Binding {
		return acl.Created(kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: longName(i, 1000), ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + strings.Repeat("a", 1000), Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	password := credential.FromSalted(credential.SHA256, []byte("p"), make([]byte, 1000), credential.MinIterations)
	group := func(i int) meta.Resource { return meta.Resource{Scope: config.Group, Name: longName(i, 2000)} }
	settings := config.Overrides{}.With(config.Group, "share.auto.offset.reset", "earliest")
	for pool, table := range map[string]struct{ add, remove func(*meta.Draft, int) error }{
		"acls": {
			func(d *meta.Draft, i int) error { return d.CreateACL(binding(i)) },
			func(d *meta.Draft, i int) error { d.DeleteACL(binding(i)); return nil },
		},
		"users": {
			func(d *meta.Draft, i int) error { return d.SetCredential(longName(i, 1000), password) },
			func(d *meta.Draft, i int) error { return d.DeleteCredential(longName(i, 1000), password.Mechanism) },
		},
		"settings": {
			func(d *meta.Draft, i int) error { return d.SetConfigs(group(i), settings) },
			func(d *meta.Draft, i int) error { return d.SetConfigs(group(i), config.Overrides{}) },
		},
	} {
		t.Run(pool, func(t *testing.T) {
			withSmallNode(t, func(r *dataRig) {
				change := func(apply func(*meta.Draft, int) error, i int) error {
					return r.node.Broker.Node.Controller.ChangeMetadata(r.task, func(draft *meta.Draft) error { return apply(draft, i) })
				}
				before, refused := r.metric(poolBytes(pool)), 0
				r.fill(pool, func(i int) int16 {
					refused = i
					return errcode.Of(change(table.add, i))
				})
				r.ok(change(table.add, 0)) // what exists can still be set
				for i := range refused {
					r.ok(change(table.remove, i))
				}
				r.wantMetric(poolBytes(pool), before)
			})
		})
	}
}

func TestWhatWasStoredUnderHigherLimitsOpensWhole(t *testing.T) {
	const partitions, producers, longNames, nameBytes = 4200, 25_000, 300, 30_000
	settings := map[string]string{"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "weir.audit.enable": "false"}
	password := credential.FromSalted(credential.SHA256, []byte("p"), make([]byte, 1000), credential.MinIterations)
	withData(t, node.Options{Settings: settings}, func(r *dataRig) {
		commit := func(group string) int16 {
			request := kmsg.NewPtrOffsetCommitRequest()
			request.Group = group
			request.Topics = []kmsg.OffsetCommitRequestTopic{{TopicID: r.node.Broker.Image().Topic("t").ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1}}}}
			return r.do(request).(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
		}
		produce := func(producer batch.Producer) error {
			records := batch.Build(producer, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli()})
			_, err := r.node.Broker.Partitions("t")[0].Produce(r.task.Now(), records, partition.Guard{})
			return err
		}
		for kind := range int8(2) {
			r.do(&kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKeys: []string{"k"}})
		}
		r.create("wide", partitions, nil)
		for id := range int64(producers) {
			r.ok(produce(batch.Producer{ID: 1e6 + id}))
		}
		r.write(0, "synced")
		for i := range longNames {
			wantCode(t, "a transactional id", r.initialize(longName(i, nameBytes)).ErrorCode, nil)
			wantCode(t, "a group", commit(longName(i, nameBytes)), nil)
			r.ok(r.node.Broker.Node.Controller.ChangeMetadata(r.task, func(draft *meta.Draft) (err error) {
				for j := range 4 {
					name := longName(4*i+j, 1000)
					binding := acl.Created(kmsg.CreateACLsRequestCreation{
						ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
						Principal: "User:" + name, Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
					})
					err = errors.Join(err, draft.CreateACL(binding), draft.SetCredential(name, password))
				}
				return err
			}))
		}
		stored := map[string]int{}
		for _, pool := range []string{"producers", "transactional_ids", "groups", "acls", "users"} {
			stored[pool] = r.metric(poolBytes(pool))
		}

		r.node.Kill()
		small, err := node.New(r.node.World, node.Options{Settings: settings, MemoryBytes: smallNode.MemoryBytes})
		r.ok(err)
		small.Disk = r.node.Disk
		r.node = small
		r.restart()

		wantCode(t, "an old transactional id", r.initialize(longName(longNames-1, nameBytes)).ErrorCode, nil)
		wantCode(t, "an old group", commit(longName(longNames-1, nameBytes)), nil)
		r.ok(produce(batch.Producer{ID: 1e6 + producers - 1, BaseSequence: 1}))
		for pool, bytes := range stored {
			r.wantMetric(poolBytes(pool), bytes)
			if limit := r.metric(`weir_state_memory_limit_bytes{pool="` + pool + `"}`); bytes <= limit {
				t.Errorf("%s holds %d bytes, which is within its limit of %d", pool, bytes, limit)
			}
		}
		if limit := config.MaxPartitions.Get(r.node.Broker.Settings()); limit >= partitions {
			t.Errorf("the limit of %d partitions is not passed", limit)
		}
		written := r.do(r.produceRequest("wide", partitions-1, -1, "k")).(*kmsg.ProduceResponse)
		wantCode(t, "the last partition", written.Topics[0].Partitions[0].ErrorCode, nil)
		wantCode(t, "a new group", commit("new"), kerr.PolicyViolation)
	})
}
