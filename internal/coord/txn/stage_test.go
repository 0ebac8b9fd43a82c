package txn_test

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
	"github.com/weirmq/weir/internal/storage/datadir"
)

const (
	topic   = "orders" // it has two partitions
	group   = "readers"
	timeout = time.Minute
	commit  = true
	abort   = false
)

// stage is the whole broker in a simulated world, and a connection to it.
type stage struct {
	*testing.T
	task   *sched.Task
	node   *node.Node
	conn   *rpc.Conn
	events []event.Event
	// cluster is nil on one node. Otherwise node is the one that the last request went to.
	cluster *node.Cluster
}

func play(t *testing.T, test func(*stage)) { playWith(t, 1, node.Options{}, test) }

func playWith(t *testing.T, seed uint64, options node.Options, test func(*stage)) {
	t.Helper()
	s := &stage{T: t}
	if options.Settings == nil {
		options.Settings = map[string]string{}
	}
	options.Settings["transaction.state.log.num.partitions"], options.Settings["offsets.topic.num.partitions"] = "1", "1"
	options.Observer = func(_ time.Time, e event.Event) { s.events = append(s.events, e) }
	s.check(node.Play(simhost.Jittery(seed), options, func(task *sched.Task, n *node.Node) {
		s.task, s.node = task, n
		s.createTopic(topic, nil)
		for keyType := range int8(2) {
			send[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKey: "any"}, 3)
		}
		test(s)
	}))
}

// inBothProtocols runs a test with each generation's producers.
func inBothProtocols(t *testing.T, test func(*testing.T, txn.Protocol)) {
	t.Run("V1", func(t *testing.T) { test(t, txn.V1) })
	t.Run("V2", func(t *testing.T) { test(t, txn.V2) })
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// want checks an error code; nil stands for none.
func (s *stage) want(what string, code int16, want *kerr.Error) {
	s.Helper()
	if got := kerr.TypedErrorForCode(code); got != want {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (s *stage) ok(code int16) {
	s.Helper()
	s.want("a request", code, nil)
}

func equal[T comparable](s *stage, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (s *stage) connection() *rpc.Conn {
	if s.conn == nil || s.conn.Err() != nil {
		s.conn = s.node.Connect(s.task, "test")
	}
	return s.conn
}

func send[R kmsg.Response](s *stage, request kmsg.Request, version int16) R {
	s.Helper()
	if s.cluster != nil {
		s.aim(request)
	}
	response, err := rpc.DoVersion[R](s.task, s.connection(), request, version)
	s.check(err)
	return response
}

func (s *stage) sleep(d time.Duration) { s.check(s.task.Sleep(d)) }

// settle gives markers time to be written.
func (s *stage) settle() { s.sleep(time.Second) }

// restart kills the broker if it is up, and starts it.
func (s *stage) restart() {
	s.Helper()
	s.check(s.node.Start(s.task))
	s.conn = nil
}

func (s *stage) createTopic(name string, settings map[string]string) {
	s.check(client.NewAdmin(s.task.Scope(), s.node.Env(s.task)).CreateTopic(s.task, name, 2, settings))
}

func (s *stage) deleteTopic(name string) {
	s.ok(send[*kmsg.DeleteTopicsResponse](s, &kmsg.DeleteTopicsRequest{TopicNames: []string{name}, TimeoutMillis: 1000}, 5).Topics[0].ErrorCode)
}

// failWrites fills the disk for the partitions whose directories begin with prefix, or for none.
func (s *stage) failWrites(prefix string) {
	s.node.Disk.Hook = func(kind faultfs.Kind, name string) error {
		if prefix != "" && kind == faultfs.Write && strings.HasPrefix(name, path.Join(datadir.Topics, prefix)) {
			return faultfs.ErrNoSpace
		}
		return nil
	}
}

func (s *stage) describe(id string) kmsg.DescribeTransactionsResponseTransactionState {
	return send[*kmsg.DescribeTransactionsResponse](s, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{id}}, 0).TransactionStates[0]
}

// view is what a consumer finds in a partition.
type view struct {
	values      string // joined by spaces
	stable, end int64
}

func (s *stage) readCommitted(index int32) view { return s.read(topic, index, 1) }

func (s *stage) read(name string, index int32, isolation int8) view {
	s.Helper()
	var values []string
	for offset := s.node.Broker.Replicas(name)[index].Bounds().Start; ; {
		request := &kmsg.FetchRequest{ReplicaID: -1, MaxBytes: 1 << 20, IsolationLevel: isolation, SessionEpoch: -1, Topics: []kmsg.FetchRequestTopic{{
			Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{{Partition: index, CurrentLeaderEpoch: -1, FetchOffset: offset, PartitionMaxBytes: 1 << 20}},
		}}}
		part := send[*kmsg.FetchResponse](s, request, 11).Topics[0].Partitions[0]
		s.ok(part.ErrorCode)
		if len(part.RecordBatches) == 0 {
			return view{strings.Join(values, " "), part.LastStableOffset, part.HighWatermark}
		}
		for data := part.RecordBatches; len(data) > 0; {
			b, rest, err := batch.Split(data)
			s.check(err)
			data, offset = rest, b.NextOffset()
			aborted := slices.IndexFunc(part.AbortedTransactions, func(a kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				return b.Transactional() && a.ProducerID == b.ProducerID() && a.FirstOffset <= b.LastOffset()
			})
			if aborted >= 0 && b.Control() {
				part.AbortedTransactions = slices.Delete(part.AbortedTransactions, aborted, aborted+1)
			} else if aborted < 0 && !b.Control() {
				s.check(b.Each(func(r *batch.Record) bool {
					values = append(values, string(r.Value))
					return true
				}))
			}
		}
	}
}

// offset is the group's position in the topic's first partition.
func (s *stage) offset(requireStable bool) (offset int64, code int16) {
	request := &kmsg.OffsetFetchRequest{Group: group, RequireStable: requireStable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
	part := send[*kmsg.OffsetFetchResponse](s, request, 7).Topics[0].Partitions[0]
	return part.Offset, part.ErrorCode
}

func (s *stage) wantOffset(want int64) {
	s.Helper()
	offset, code := s.offset(true)
	s.ok(code)
	equal(s, "the group's offset", offset, want)
}

// produceRequest writes one record, whose key is its value's first letter.
func (s *stage) produceRequest(id *string, writer batch.Producer, name string, index int32, value string) *kmsg.ProduceRequest {
	records := batch.Build(writer, batch.None, batch.Record{Timestamp: s.task.Now().UnixMilli(), Key: []byte(value[:1]), Value: []byte(value)})
	return &kmsg.ProduceRequest{TransactionID: id, Acks: -1, TimeoutMillis: 30000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: index, Records: records}},
	}}}
}

func (s *stage) produce(request *kmsg.ProduceRequest, version int16) int16 {
	s.Helper()
	return send[*kmsg.ProduceResponse](s, request, version).Topics[0].Partitions[0].ErrorCode
}

func (s *stage) writePlain(name, value string) {
	s.ok(s.produce(s.produceRequest(nil, batch.Anonymous, name, 0, value), 12))
}

// plant starts a transactional id at an epoch, with a record as Kafka would write it.
func (s *stage) plant(id string, epoch int16, protocol txn.Protocol) *producer {
	p := s.newProducer(id, protocol)
	p.Epoch = epoch
	value := kmsg.NewTxnMetadataValue()
	value.Version, value.ProducerID, value.ProducerEpoch = 1, p.ID, epoch
	value.TimeoutMillis, value.StartTimestamp, value.LastUpdateTimestamp = int32(timeout.Milliseconds()), -1, s.task.Now().UnixMilli()
	key := append(binary.BigEndian.AppendUint32(nil, uint32(len(id))), id...)
	log := s.node.Broker.Partitions(meta.TransactionsTopic)[0]
	receipt, err := log.Produce(s.task.Now(), batch.Build(batch.Anonymous, batch.None, batch.Record{Key: key, Value: value.AppendTo(nil)}), noGuard)
	s.check(err)
	s.check(log.AwaitCommit(s.task, receipt, sched.Forever))
	s.restart()
	return p
}

// values returns every record's value in a topic's first partition.
func (s *stage) values(name string) (values [][]byte) {
	s.check(s.node.Broker.Partitions(name)[0].Scan(s.task, 0, func(b batch.Batch) error {
		return b.Each(func(r *batch.Record) bool {
			values = append(values, slices.Clone(r.Value))
			return true
		})
	}))
	return values
}
