package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/storage/datadir"
)

func (r *clusterRig) sleep(d time.Duration) { r.ok(r.task.Sleep(d)) }

// listed is the nodes that Metadata names.
func (r *clusterRig) listed() string {
	var ids []int32
	for _, b := range r.do(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).(*kmsg.MetadataResponse).Brokers {
		ids = append(ids, b.NodeID)
	}
	return fmt.Sprint(ids)
}

func (r *clusterRig) failDisk(id int32) {
	r.machine(id).Disk.Hook = func(kind faultfs.Kind, _ string) error {
		if kind.Mutates() {
			return faultfs.ErrIO
		}
		return nil
	}
}

// wantHungUpOn fails unless a new client of a node is disconnected in good time.
func (r *clusterRig) wantHungUpOn(id int32) {
	r.Helper()
	const patience = 5 * time.Second
	began := r.task.Now()
	_, err := r.machine(id).Connect(r.task, "late").Send(kmsg.NewPtrMetadataRequest(), 9).Wait(r.task, began.Add(2*patience))
	if waited := r.task.Now().Sub(began); err == nil || waited > patience {
		r.Errorf("a client of node %d got %v after %v, want to be disconnected", id, err, waited)
	}
}

func (r *clusterRig) sizedWrite(topic string, valueBytes int) *kmsg.ProduceRequest {
	record := batch.Record{Timestamp: r.task.Now().UnixMilli(), Key: []byte("x"), Value: make([]byte, valueBytes)}
	parts := []kmsg.ProduceRequestTopicPartition{{Records: batch.Build(batch.Anonymous, batch.None, record)}}
	return &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: parts}}}
}

func TestLosingANodeElectsOnlyWhatItLedAndInTurns(t *testing.T) {
	const partitions = 1800 // so that each survivor has more to win than it has turns
	withMachines(t, 3, node.Options{}, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.ok(r.admin.CreateTopic(r.task, "many", partitions, nil))
		r.sleep(2 * time.Second)
		before := r.at(1).partitions("many")
		r.machine(3).Kill()
		r.sleep(2 * time.Second)
		elections := 0
		for i, after := range r.partitions("many") {
			isUndisturbed := after.LeaderEpoch == before[i].LeaderEpoch
			if after.Leader < 0 || len(after.ISR) != 2 || isUndisturbed == (before[i].Leader == 3) {
				t.Fatalf("a partition went from %+v to %+v", before[i], after)
			}
			elections += int(after.LeaderEpoch - before[i].LeaderEpoch)
		}
		if lost := partitions / 3; elections > lost+lost/10 { // a vote can split where the two queues meet
			t.Errorf("%d partitions took %d elections", lost, elections)
		}
	})
}

func TestNothingIsOfflineAcrossABrokenLink(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		heal := r.world.Separate(node.Machines(r.machine(1)), node.Machines(r.machine(2)))
		r.sleep(3 * time.Second)
		r.write(0, "a")
		r.awaitHeld(2, "[0,1)=a")
		if got := r.at(2).describe("t") + r.listed(); got != "1@0 [1 2 3] in sync [1 2 3][1 2 3]" {
			t.Errorf("node 2 shows %s", got)
		}
		r.wantMetric(`weir_cluster_node_relayed{node="1"}`, 1)
		heal()
		r.sleep(15 * time.Second)
		r.wantMetric(`weir_cluster_node_relayed{node="1"}`, 0)
	})
}

func TestANodeThatCannotFollowTheMetadataIsAsGoodAsDead(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.failDisk(3)
		r.ok(r.admin.CreateTopicOn(r.task, "unseen", [][]int32{{1, 2}}, nil))
		r.until("[1 2]", r.listed)
		r.wantHungUpOn(3)
		if r.machine(3).Broker.Ready() == nil {
			t.Error("the node says that it is ready")
		}
		r.machine(3).Disk.Hook = nil
		r.until("[1 2 3]", r.listed)
		r.ok(r.machine(3).Broker.Ready())
	})
}

func TestANodeWithoutAMajorityIsNotReady(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.machine(2).Kill()
		r.machine(3).Kill()
		r.sleep(4 * time.Second)
		if r.node.Broker.Ready() == nil {
			t.Error("the node says that it is ready")
		}
		r.node.Launch()
		r.sleep(time.Second)
		r.wantHungUpOn(1)
		r.ok(r.cluster.Start(r.task))
		r.ok(r.node.Broker.Ready())
	})
}

func TestAStuckPartitionHoldsUpNoOther(t *testing.T) {
	const memoryBytes = 128 << 20 // of which uncommitted writes get a sixteenth
	withCluster(t, 3, node.Options{MemoryBytes: memoryBytes}, nil, func(r *clusterRig) {
		const stuckTopics = 5
		for i := range stuckTopics {
			r.ok(r.admin.CreateTopicOn(r.task, fmt.Sprint("stuck-", i), [][]int32{{1, 3}}, nil))
		}
		r.sleep(time.Second)
		r.machine(3).Disk.SyncDelay = time.Hour
		for i := range 4 * stuckTopics {
			r.node.Connect(r.task, "flood").Send(r.sizedWrite(fmt.Sprint("stuck-", i%stuckTopics), 900<<10), lastVersionByName)
		}
		for range 15 {
			r.sleep(time.Second)
			r.wantWrittenWithin(100*time.Millisecond, r.sizedWrite("t", 1000))
		}
		wantCode(t, "a write to a stuck partition", r.produce(r.sizedWrite("stuck-0", 1)).ErrorCode, kerr.NotEnoughReplicas)
		r.machine(3).Disk.SyncDelay = 0
		r.sleep(5 * time.Second)
		wantCode(t, "the same write later", r.produce(r.sizedWrite("stuck-0", 1)).ErrorCode, nil)
	})
}

func TestAnAnsweredChangeHoldsOnANodeThatLags(t *testing.T) {
	withCluster(t, 3, node.Options{}, nil, func(r *clusterRig) {
		r.machine(3).Disk.SyncDelay = 200 * time.Millisecond
		r.ok(r.admin.SetGroupConfigs(r.task, "g", client.Properties{"share.auto.offset.reset": "earliest"}))
		if got := config.ShareAutoOffsetReset.Get(r.machine(3).Broker.Image().GroupValues("g")); got.Name != "earliest" {
			t.Errorf("node 3 has %v", got)
		}
	})
}

func TestANodeThatMissedAChangeServesNothingByItsOldACLs(t *testing.T) {
	options := node.Options{Settings: map[string]string{"authorizer.class.name": config.StandardAuthorizer, "super.users": conn.Anonymous}}
	withCluster(t, 3, options, nil, func(r *clusterRig) {
		defer r.isolate(3)()
		r.ok(r.admin.SetTopicConfigs(r.task, "t", client.Properties{"retention.ms": "-1"}))
		r.wantHungUpOn(3)
	})
}

func TestTheFeatureLevelRisesOnlyWhenEveryNodeCanFollow(t *testing.T) {
	withCluster(t, 3, node.Options{Settings: map[string]string{"weir.cluster.max.feature.level": "1"}}, nil, func(r *clusterRig) {
		state := func() string {
			var states []string
			for _, n := range r.cluster.Nodes {
				format, err := sys.ReadFile(n.Disk.Files(), datadir.FormatFile)
				r.ok(err)
				states = append(states, fmt.Sprintf("%d/%s", n.Broker.Image().FeatureLevel(), strings.TrimSpace(string(format))))
			}
			return strings.Join(states, " ")
		}
		for _, n := range r.cluster.Nodes {
			r.sleep(5 * time.Second)
			if got := state(); got != "1/1 1/1 1/1" {
				t.Fatalf("before node %d can follow, levels and formats are %s", n.ID, got)
			}
			r.ok(n.Stop(r.task))
			r.sleep(5 * time.Second)
			r.ok(n.Configure(map[string]string{"node.id": fmt.Sprint(n.ID)}))
			r.ok(n.Start(r.task))
		}
		r.until("2/2 2/2 2/2", state)
	})
}

func TestANodeThatHearsAndIsNotHeardKeepsNoClientWaiting(t *testing.T) {
	withACLs := map[string]string{"authorizer.class.name": config.StandardAuthorizer, "super.users": conn.Anonymous}
	for _, settings := range []map[string]string{nil, withACLs} {
		withCluster(t, 3, node.Options{Settings: settings}, nil, func(r *clusterRig) {
			find := &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}
			unheard := r.machine(3)
			r.ok(kerr.ErrorForCode(r.at(1).do(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"g"}}).(*kmsg.FindCoordinatorResponse).Coordinators[0].ErrorCode))
			for _, other := range []int32{1, 2} {
				defer r.world.Cut(unheard.Process.IP(), r.machine(other).Process.IP())()
			}
			r.sleep(6 * time.Second)
			began := r.task.Now()
			_, _ = unheard.Connect(r.task, "late").Send(find, 3).Wait(r.task, began.Add(time.Minute)) // a refusal will do, and so will hanging up
			r.wantBetween("finding a coordinator", r.task.Now().Sub(began), 0, 100*time.Millisecond)
		})
	}
}
