package broker_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

// clusterRig is a dataRig whose connection can be moved from node to node.
type clusterRig struct {
	*dataRig
	world   *simhost.World
	cluster *node.Cluster
	admin   *client.Admin
}

// withMachines starts nothing.
func withMachines(t *testing.T, size int, options node.Options, test func(*clusterRig)) {
	t.Helper()
	withMachinesIn(t, simhost.New(simhost.Jittery(1)), size, options, test)
}

func withMachinesIn(t *testing.T, world *simhost.World, size int, options node.Options, test func(*clusterRig)) {
	t.Helper()
	settings := map[string]string{"offsets.topic.num.partitions": "1", "auto.leader.rebalance.enable": "false"}
	maps.Copy(settings, options.Settings)
	var log strings.Builder
	options.Settings = settings
	options.Log = io.MultiWriter(&log, cmp.Or(options.Log, io.Discard))
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(log.String())
		}
	})
	cluster, err := node.NewCluster(world, size, options)
	if err == nil {
		err = world.Run(func(task *sched.Task) {
			r := &clusterRig{dataRig: &dataRig{T: t, task: task, node: cluster.Nodes[0]}, world: world, cluster: cluster}
			r.admin = client.NewAdmin(task.Scope(), r.node.Env(task))
			test(r)
			r.ok(cluster.Stop(task))
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// withCluster has the topic "t", whose one partition is on nodes 1, 2 and 3 and led by node 1.
func withCluster(t *testing.T, size int, options node.Options, topicSettings client.Properties, test func(*clusterRig)) {
	t.Helper()
	withMachines(t, size, options, func(r *clusterRig) {
		r.ok(r.cluster.Start(r.task))
		r.ok(r.admin.CreateTopicOn(r.task, "t", [][]int32{{1, 2, 3}}, topicSettings))
		r.at(1).await("1@0 [1 2 3] in sync [1 2 3]")
		test(r)
	})
}

func (r *clusterRig) machine(id int32) *node.Node {
	return r.cluster.Nodes[slices.IndexFunc(r.cluster.Nodes, func(n *node.Node) bool { return n.ID == id })]
}

func (r *clusterRig) at(id int32) *clusterRig {
	r.node = r.machine(id)
	r.conn = r.node.Connect(r.task, "test")
	return r
}

func (r *clusterRig) isolate(id int32) (heal func()) { return r.cluster.Isolate(r.machine(id)) }

func (r *clusterRig) partitions(topic string) []kmsg.MetadataResponseTopicPartition {
	return r.do(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).(*kmsg.MetadataResponse).Topics[0].Partitions
}

func (r *clusterRig) describe(topic string) string {
	var rows []string
	for _, p := range r.partitions(topic) {
		rows = append(rows, fmt.Sprintf("%d@%d %v in sync %v", p.Leader, p.LeaderEpoch, p.Replicas, p.ISR))
	}
	return strings.Join(rows, ", ")
}

// until returns how long it took.
func (r *clusterRig) until(want string, look func() string) time.Duration {
	r.Helper()
	began := r.task.Now()
	for look() != want {
		if r.task.Now().Sub(began) > 2*time.Minute {
			r.Fatalf("got %q, want %q", look(), want)
		}
		r.ok(r.task.Sleep(20 * time.Millisecond))
	}
	return r.task.Now().Sub(began)
}

// await waits until "t" is described as "leader@epoch [replicas] in sync [replicas]", and its leader takes requests.
func (r *clusterRig) await(want string) time.Duration {
	r.Helper()
	defer func() { r.ok(r.task.Sleep(100 * time.Millisecond)) }()
	return r.until(want, func() string { return r.describe("t") })
}

// held reads a node's own copy of "t".
func (r *clusterRig) held(id int32) string {
	logs := r.machine(id).Broker.Replicas("t")
	if len(logs) == 0 || logs[0] == nil {
		return "none"
	}
	bounds := logs[0].Bounds()
	text := fmt.Sprintf("[%d,%d)=", bounds.Start, bounds.HighWatermark)
	r.ok(logs[0].Scan(r.task, 0, func(b batch.Batch) error {
		return b.Each(func(record *batch.Record) bool {
			text += string(record.Key)
			return true
		})
	}))
	return text
}

func (r *clusterRig) awaitHeld(id int32, want string) {
	r.Helper()
	r.until(want, func() string { return r.held(id) })
}

func (r *clusterRig) produce(request *kmsg.ProduceRequest) kmsg.ProduceResponseTopicPartition {
	return r.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
}
