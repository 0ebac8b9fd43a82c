package broker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

// spreadRig is a shareRig on three nodes: 1 leads "q", 2 has the share state, and 3 the group.
type spreadRig struct {
	*shareRig
	cluster *node.Cluster
}

func withSpreadQueue(t *testing.T, test func(*spreadRig)) {
	t.Helper()
	options := node.Options{Settings: map[string]string{
		"offsets.topic.num.partitions": "1", "share.coordinator.state.topic.num.partitions": "1", "leader.imbalance.check.interval.seconds": "1",
	}}
	err := node.PlayCluster(simhost.Jittery(1), 3, options, func(task *sched.Task, c *node.Cluster) {
		first := c.Nodes[0]
		data := &dataRig{T: t, task: task, node: first, conn: first.Connect(task, "test")}
		r := &spreadRig{&shareRig{dataRig: data, admin: client.NewAdmin(task.Scope(), first.Env(task))}, c}
		r.ok(r.admin.CreateTopicOn(task, "q", [][]int32{{1, 2, 3}}, nil))
		r.configure("share.auto.offset.reset", "earliest")
		r.do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}})
		r.do(&kmsg.FindCoordinatorRequest{CoordinatorType: 2, CoordinatorKeys: []string{"g:AAAAAAAAAAAAAAAAAAAAAA:0"}})
		r.ok(c.Place(task, meta.ShareStateTopic, 0, 2, 3, 1))
		r.ok(c.Place(task, meta.OffsetsTopic, 0, 3, 1, 2))
		r.sleep(time.Second)
		test(r)
	})
	if err != nil {
		t.Fatal(err)
	}
}

// turnTo makes the leader of a topic's first partition the rig's node.
func (r *spreadRig) turnTo(topic string) {
	r.Helper()
	leader, err := r.cluster.Leader(r.task, topic, 0)
	r.ok(err)
	r.node, r.conn = leader, leader.Connect(r.task, "test")
}

// enter joins at the coordinator, and leaves the member and the rig facing the leader of "q".
func (r *spreadRig) enter(id string) *shareMember {
	r.Helper()
	r.turnTo(meta.OffsetsTopic)
	m := r.join(id)
	r.follow(m)
	return m
}

func (r *spreadRig) follow(m *shareMember) {
	r.turnTo("q")
	m.conn, m.sessionEpoch = r.node.Connect(r.task, m.id), 0
}

func (r *spreadRig) leave(m *shareMember) {
	r.Helper()
	r.turnTo(meta.OffsetsTopic)
	wantCode(r.T, "leaving", (&shareMember{shareRig: r.shareRig, conn: r.conn, id: m.id}).heartbeat(-1), nil)
}

func (r *spreadRig) awaitFailover() { r.sleep(10 * time.Second) }

func TestShareStateOutlivesAnyNode(t *testing.T) {
	for i, redelivered := range []string{"2-2/2 3-3/1 =cd", "2-2/2 =c", "2-2/2 =c"} {
		t.Run(fmt.Sprint("node", i+1), func(t *testing.T) {
			withSpreadQueue(t, func(r *spreadRig) {
				r.fill("a", "b", "c", "d")
				m := r.enter("m")
				m.take(4, "0-3/1 =abcd")
				m.acknowledge(nil, ackOf(0, 1, window.Accept), ackOf(2, 2, window.Release))
				r.cluster.Nodes[i].PowerOff()
				r.awaitFailover()
				// Only the loss of the partition's leader takes the lock on offset 3.
				if i == 0 {
					r.follow(m)
				}
				m.take(4, redelivered)
				m.acknowledge(nil, ackOf(2, 3, window.Accept))
				r.fill("e")
				r.wantProgress(4, 1)
			})
		})
	}
}

func TestAnAcknowledgementWaitsOutTheShareCoordinatorsFailover(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.fill("ab")
		m := r.enter("m")
		m.take(2, "0-1/1 =ab")
		r.cluster.Nodes[1].Kill()
		m.acknowledge(nil, ackOf(0, 1, window.Accept))
		r.wantProgress(2, 0)
	})
}

func TestShareLocksEndWithTheLeadersTerm(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.fill("ab")
		m := r.enter("m")
		m.take(2, "0-1/1 =ab")
		first, woken := r.node, m.park(1, 100)
		r.ok(r.cluster.Place(r.task, "q", 0, 3, 1, 2))
		woken("!NOT_LEADER_FOR_PARTITION")
		r.sleep(time.Second)
		if views := first.Broker.Coordinators.Shares.Service.Views(""); len(views) > 0 {
			t.Fatalf("the former leader still shows %+v", views)
		}
		response := m.send(m.fetchRequest(2)).(*kmsg.ShareFetchResponse)
		if leader := response.Topics[0].Partitions[0].CurrentLeader; leader.LeaderID != 3 || leader.LeaderEpoch < 1 ||
			len(response.NodeEndpoints) != 1 || fmt.Sprint(response.NodeEndpoints[0].Host, ":", response.NodeEndpoints[0].Port) != r.cluster.Nodes[2].Addr() {
			t.Fatalf("the member is sent to %+v at %+v", leader, response.NodeEndpoints)
		}
		m.acknowledge(kerr.NotLeaderForPartition, ackOf(0, 1, window.Accept))

		other := r.enter("other")
		other.take(2, "0-1/1 =ab")
		other.acknowledge(nil, ackOf(0, 0, window.Accept), ackOf(1, 1, window.Release))
		r.ok(r.cluster.Place(r.task, "q", 0, 1, 2, 3))
		m.take(2, "1-1/2 =ab")
	})
}

func TestShareAdministrationReachesTheOtherNodes(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.fill("a", "b")
		m := r.enter("m")
		m.take(2, "0-1/1 =ab")
		bystander := r.cluster.Nodes[1].Broker
		_, err := bystander.Coordinators.Intervene(r.task, fault.Intervention{Verb: fault.ExpireLocks, Group: "g"})
		r.ok(err)
		m.take(2, "0-1/2 =ab")
		views, err := bystander.Coordinators.Shares.ViewsOfAllNodes(r.task, "g")
		if r.ok(err); len(views) != 1 || views[0].Ranges[0].Owner.Member != "m" {
			t.Fatalf("another node shows %+v", views)
		}
		m.acknowledge(nil, ackOf(0, 1, window.Accept))
		q := event.Partition{Topic: "q"}
		r.ok(bystander.Coordinators.Writer.Write(r.task, q, batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte("c")})))
		backlogs, err := bystander.Coordinators.Backlogs(r.task, "g", "q")
		if r.ok(err); !slices.Equal(backlogs, []coordinators.Backlog{{Partition: q, Position: 2, End: 3}}) {
			t.Fatalf("the backlogs are %+v", backlogs)
		}

		describe := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: "g"}}}
		wantCode(t, "a reset elsewhere", r.resetShares("g", 1), kerr.NotCoordinator)
		wantCode(t, "describing elsewhere", r.do(describe).(*kmsg.DescribeShareGroupOffsetsResponse).Groups[0].ErrorCode, kerr.NotCoordinator)
		r.leave(m)
		wantCode(t, "a reset", r.resetShares("g", 1), nil)
		m = r.enter("m")
		m.take(2, "1-2/1 =bc")
		m.acknowledge(nil, ackOf(1, 2, window.Accept))
		r.leave(m)
		r.ok(r.admin.DeleteGroup(r.task, "g"))
		r.enter("m").take(3, "0-2/1 =abc")
	})
}

func TestADeposedGroupCoordinatorCannotRemoveShareState(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.fill("a")
		late := share.Order{
			From:    state.Authority{Epoch: r.cluster.Nodes[2].Broker.Partitions(meta.OffsetsTopic)[0].LeaderEpoch()},
			Term:    r.cluster.Nodes[1].Broker.Partitions(meta.ShareStateTopic)[0].LeaderEpoch(),
			Entries: []state.Entry{{Key: state.Key{Group: "g", TopicID: r.node.Broker.Image().Topic("q").ID}}},
		}
		r.ok(r.cluster.Place(r.task, meta.OffsetsTopic, 0, 1, 2, 3))
		r.sleep(time.Second)
		m := r.enter("m")
		_, err := r.cluster.Nodes[1].Broker.Coordinators.Shares.Service.Remove(r.task, late)
		wantCode(t, "a late removal", errcode.Of(err), kerr.CoordinatorNotAvailable)

		// The next share coordinator has never heard from the group's new one.
		r.ok(r.cluster.Place(r.task, meta.ShareStateTopic, 0, 3, 1, 2))
		r.sleep(time.Second)
		_, err = r.cluster.Nodes[2].Broker.Coordinators.Shares.Service.Remove(r.task, late)
		wantCode(t, "a removal in a later term", errcode.Of(err), kerr.CoordinatorNotAvailable)
		_, err = r.cluster.Nodes[2].Broker.Coordinators.Shares.Service.Reset(r.task, late)
		wantCode(t, "a reset in a later term", errcode.Of(err), kerr.CoordinatorNotAvailable)
		m.take(1, "0-0/1 =a")
	})
}

func TestAShareResetWaitsOutTheShareCoordinatorsFailover(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.fill("a", "b")
		r.turnTo(meta.OffsetsTopic)
		r.cluster.Nodes[1].Kill()
		wantCode(t, "a reset", r.resetShares("g", 1), nil)
		r.wantProgress(1, 1)
	})
}

func TestAShareResetTooLargeToSendIsRefused(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.turnTo(meta.OffsetsTopic)
		wantCode(t, "a reset", r.resetShares(strings.Repeat("g", 32_000), 600), kerr.PolicyViolation)
	})
}

// resetShares has a group start "q" at offset 1, and says so in as many rows as are asked for.
func (r *spreadRig) resetShares(id string, rows int) int16 {
	return r.do(&kmsg.AlterShareGroupOffsetsRequest{GroupID: id, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{{
		Topic: "q", Partitions: slices.Repeat([]kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: 1}}, rows),
	}}}).(*kmsg.AlterShareGroupOffsetsResponse).ErrorCode
}

func TestTheNextLeaderWritesOwedDeadLettersUnasked(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.configure("errors.deadletterqueue.topic.name", "dlq.q")
		r.fill("a")
		m := r.enter("m")
		m.take(1, "0-0/1 =a")
		m.acknowledge(nil, ackOf(0, 0, window.Reject))
		r.wantProgress(0, 1)
		r.cluster.Nodes[0].PowerOff()
		r.awaitFailover()
		r.turnTo("q")
		elsewhere := 2 + 3 - r.node.ID
		r.ok(r.admin.CreateTopicOn(r.task, "dlq.q", [][]int32{{elsewhere}}, client.Properties{"errors.deadletterqueue.group.enable": "true"}))
		r.turnTo("dlq.q")
		r.wantLetters("= q 0 0 g 1 " + rejectedLetter)
		r.wantProgress(1, 0)
	})
}
