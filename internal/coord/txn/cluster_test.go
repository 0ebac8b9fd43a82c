package txn_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// playCluster has node 1 lead the topic's first partition, node 2 the transactions and the
// second partition, and node 3 the groups.
func playCluster(t *testing.T, size int, test func(*stage)) {
	t.Helper()
	s := &stage{T: t}
	options := node.Options{Observer: func(_ time.Time, e event.Event) { s.events = append(s.events, e) }, Settings: map[string]string{
		"transaction.state.log.num.partitions": "1", "offsets.topic.num.partitions": "1", "leader.imbalance.check.interval.seconds": "1",
	}}
	s.check(node.PlayCluster(simhost.Jittery(1), size, options, func(task *sched.Task, c *node.Cluster) {
		s.task, s.cluster, s.node = task, c, c.Nodes[0]
		s.check(client.NewAdmin(task.Scope(), s.node.Env(task)).CreateTopicOn(task, topic, [][]int32{{1, 2, 3}, {2, 3, 1}}, nil))
		for keyType := range int8(2) {
			send[*kmsg.FindCoordinatorResponse](s, &kmsg.FindCoordinatorRequest{CoordinatorType: keyType, CoordinatorKey: "any"}, 3)
		}
		s.check(c.Place(task, meta.TransactionsTopic, 0, 2, 3, 1))
		s.check(c.Place(task, meta.OffsetsTopic, 0, 3, 1, 2))
		s.settle()
		test(s)
	}))
}

// aim turns the stage to the node that a request belongs to.
func (s *stage) aim(request kmsg.Request) {
	name, index := meta.TransactionsTopic, int32(0)
	switch request := request.(type) {
	case *kmsg.FindCoordinatorRequest:
		return
	case *kmsg.ProduceRequest:
		name, index = request.Topics[0].Topic, request.Topics[0].Partitions[0].Partition
	case *kmsg.FetchRequest:
		name, index = request.Topics[0].Topic, request.Topics[0].Partitions[0].Partition
	case *kmsg.TxnOffsetCommitRequest, *kmsg.OffsetFetchRequest:
		name = meta.OffsetsTopic
	}
	leader, err := s.cluster.Leader(s.task, name, index)
	s.check(err)
	if leader != s.node {
		s.node, s.conn = leader, nil
	}
}

func sendTo[R kmsg.Response](s *stage, n *node.Node, request kmsg.Request, version int16) R {
	s.Helper()
	response, err := rpc.DoVersion[R](s.task, n.Connect(s.task, "test"), request, version)
	s.check(err)
	return response
}

// awaitFailover outlasts an election, and the markers' retries after it.
func (s *stage) awaitFailover() { s.sleep(10 * time.Second) }

func (s *stage) wantCommitted(values string, offset int64) {
	s.Helper()
	for index := range int32(2) {
		found := s.readCommitted(index)
		equal(s, "what is committed", found.values, values)
		equal(s, "the stable offset", found.stable, found.end)
	}
	s.wantOffset(offset)
}

func onEachNode(t *testing.T, test func(s *stage, protocol txn.Protocol, victim *node.Node)) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for i := range 3 {
			t.Run(fmt.Sprint("node", i+1), func(t *testing.T) {
				playCluster(t, 3, func(s *stage) { test(s, protocol, s.cluster.Nodes[i]) })
			})
		}
	})
}

func TestAnOpenTransactionOutlivesAnyNode(t *testing.T) {
	onEachNode(t, func(s *stage, protocol txn.Protocol, victim *node.Node) {
		p := s.newProducer("id\xff", protocol)
		p.fill("a", 1)
		retry := p.produceRequest(0, "b")
		s.ok(p.write(0, "b"))
		victim.PowerOff()
		s.awaitFailover()
		s.ok(s.produce(retry, p.version(11, 12)))
		s.ok(p.write(1, "b"))
		equal(s, "what is committed", s.readCommitted(0).values, "")
		_, code := s.offset(true)
		s.want("a stable fetch", code, kerr.UnstableOffsetCommit)
		s.ok(p.end(commit))
		p.fill("c", 2)
		s.ok(p.end(abort))
		s.settle()
		s.wantCommitted("a b", 1)
	})
}

func TestADecisionOutlivesAnyNode(t *testing.T) {
	onEachNode(t, func(s *stage, protocol txn.Protocol, victim *node.Node) {
		p := s.newProducer("id", protocol)
		p.fill("a", 1)
		// The coordinator keeps its majority, and its marker for node 1 is held up.
		heal := victim.World.Separate(node.Machines(s.cluster.Nodes[0]), node.Machines(s.cluster.Nodes[1]))
		s.ok(p.end(commit))
		equal(s, "the state", s.describe("id").State, "PrepareCommit")
		victim.PowerOff()
		heal()
		s.awaitFailover()
		equal(s, "the state", s.describe("id").State, "CompleteCommit")
		s.wantCommitted("a", 1)
	})
}

func TestTheNextCoordinatorTimesATransactionOut(t *testing.T) {
	playCluster(t, 3, func(s *stage) {
		s.newProducer("id", txn.V2).fill("a", 1)
		s.cluster.Nodes[1].Kill()
		s.sleep(timeout + time.Second)
		equal(s, "the state", s.describe("id").State, "CompleteAbort")
		s.wantCommitted("", -1)
	})
}

func TestADeposedCoordinatorAnswersNothing(t *testing.T) {
	playCluster(t, 3, func(s *stage) {
		p := s.newProducer("id", txn.V1)
		p.fill("a", 1)
		s.ok(p.end(commit))
		s.settle()
		deposed := s.cluster.Nodes[1]
		s.cluster.Isolate(deposed)
		// A retry writes nothing, and rests on a record that is long committed.
		s.want("EndTxn", sendTo[*kmsg.EndTxnResponse](s, deposed, p.endRequest(commit), 4).ErrorCode, kerr.NotCoordinator)
		listed := sendTo[*kmsg.ListTransactionsResponse](s, deposed, kmsg.NewPtrListTransactionsRequest(), 2)
		s.ok(listed.ErrorCode)
		equal(s, "the ids that it lists", len(listed.TransactionStates), 0)
		s.awaitFailover()
		s.ok(p.end(commit))
	})
}

func TestALateMarkerDoesNotEndTheNextTransaction(t *testing.T) {
	playCluster(t, 3, func(s *stage) {
		p := s.newProducer("id", txn.V1)
		p.fill("a", 1)
		first, coordinator := s.cluster.Nodes[0], s.cluster.Nodes[1]
		deliver := first.World.Separate(node.Machines(first), node.Machines(coordinator))
		s.ok(p.end(commit))
		s.sleep(100 * time.Millisecond)
		heal := s.cluster.Isolate(coordinator)
		s.awaitFailover()
		p.fill("b", 2)
		deliver()
		heal()
		s.awaitFailover()
		s.awaitFailover()
		s.ok(p.end(abort))
		s.settle()
		s.wantCommitted("a", 1)
	})
}

func TestANewCoordinatorWaitsForTheMetadataThatItLacks(t *testing.T) {
	playCluster(t, 5, func(s *stage) {
		controller := sendTo[*kmsg.MetadataResponse](s, s.node, kmsg.NewPtrMetadataRequest(), 12).ControllerID
		head := s.cluster.Nodes[controller-1]
		rest := slices.DeleteFunc(slices.Clone(s.cluster.Nodes), func(n *node.Node) bool { return n == head })
		s.check(s.cluster.Place(s.task, meta.TransactionsTopic, 0, rest[0].ID, rest[1].ID, rest[2].ID))
		s.settle()
		p := s.newProducer("id", txn.V2)

		heal := head.World.Separate(node.Machines(head), node.Machines(rest[1], rest[2]))
		p.topic = "late"
		created := sendTo[*kmsg.CreateTopicsResponse](s, head, &kmsg.CreateTopicsRequest{TimeoutMillis: 5000, Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: p.topic, NumPartitions: -1, ReplicationFactor: -1,
			ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{rest[3].ID}}},
		}}}, 7)
		s.ok(created.Topics[0].ErrorCode)
		s.ok(p.write(0, "a"))
		s.check(rest[0].Stop(s.task))
		s.sleep(100 * time.Millisecond)
		// To go on now would be to skip the marker, as if the topic had been deleted.
		s.want("EndTxn", p.end(commit), kerr.CoordinatorLoadInProgress)
		heal()
		s.awaitFailover()
		s.ok(p.end(commit))
		s.settle()
		s.node, s.conn = rest[3], nil
		equal(s, "the partition", s.read(p.topic, 0, 1), view{"a", 2, 2})
	})
}

func TestOtherNodesRefuseRequestsAndPassOnFaults(t *testing.T) {
	playCluster(t, 3, func(s *stage) {
		p := s.newProducer("id", txn.V2)
		p.fill("a", 1)
		other := s.cluster.Nodes[0]
		s.want("EndTxn", sendTo[*kmsg.EndTxnResponse](s, other, p.endRequest(commit), 5).ErrorCode, kerr.NotCoordinator)
		s.want("TxnOffsetCommit", sendTo[*kmsg.TxnOffsetCommitResponse](s, other, p.commitRequest(2), 5).Topics[0].Partitions[0].ErrorCode, kerr.NotCoordinator)
		markers := &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: p.ID, ProducerEpoch: p.Epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{1}}},
		}}}
		s.want("WriteTxnMarkers", sendTo[*kmsg.WriteTxnMarkersResponse](s, other, markers, 1).Markers[0].Topics[0].Partitions[0].ErrorCode, kerr.NotLeaderForPartition)

		_, err := other.Broker.Coordinators.Intervene(s.task, fault.Intervention{Verb: fault.AbortTransaction, TransactionalID: "id"})
		s.check(err)
		s.wantCommitted("", -1)
		s.want("a write at the old epoch", p.write(0, "b"), errEpoch)
	})
}
