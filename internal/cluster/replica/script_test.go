package replica

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
	"github.com/weirmq/weir/internal/testutil/simscript"
)

const (
	failureTimeout = time.Second
	requestTimeout = 10 * time.Second
)

var scriptedKey = Key{Topic: [16]byte{1}}

// TestScripts runs testdata/*.txt, each on one group. Package simscript describes the format and the common
// commands. Those that ask something of a leader print the outcome when it comes. These are added:
//
//	place voters=(A,...) [learners=(B,...)]   sets the placement; the first one names the founders
//	start A... [rebalance=DURATION]           starts nodes, which recover what their disks hold
//	lose-disk A                               gives a node that is down an empty disk, and a new replica id
//	fail-disk A, mend-disk A                  has every write to a disk fail, and succeed again
//	fail-segments A sync|read                 has that operation fail on the segments alone, until mend-disk
//	sync-log A                                syncs the segments, as a checkpoint would
//	spoil-checkpoint A                        damages the checkpoint of a node that is down
//	full-disk A, roomy-disk A                 has a node report that its disk is full, and that it is not
//	min-in-sync N                             sets min.insync.replicas on the nodes that run
//	produce A VALUE...                        writes a batch of one record for each value; one of 12 letters is staged
//	staged                                    prints which replicas have a batch past their log's end
//	read-index A                              asks whether a majority still follows A
//	delete-records A before=OFFSET            raises the log's start
//	hand-over A                               does what a node does before it stops
//	prefer-leader A                           hands over to the placement's first voter
//	trace on|off                              prints each Raft message and call as it arrives
//	status                                    prints each replica's state, and whom its node takes for the leader
//	log                                       prints each partition as OFFSET:VALUE@LEADER-EPOCH
func TestScripts(t *testing.T) {
	simscript.Run(t, func(script *simscript.Script) simscript.Commands {
		c := &testCluster{Script: script}
		for number := int32(1); number <= simscript.MaxNode; number++ {
			c.nodes = append(c.nodes, &testNode{cluster: c, number: number, serial: 1, disk: c.World.NewDisk()})
		}
		return simscript.Commands{
			"place": c.place, "start": c.start, "lose-disk": c.loseDisk, "fail-disk": c.failDisk, "mend-disk": c.mendDisk,
			"fail-segments": c.failSegments, "sync-log": c.syncLog, "spoil-checkpoint": c.spoilCheckpoint,
			"full-disk": c.reportFull(true), "roomy-disk": c.reportFull(false), "min-in-sync": c.setMinInSync,
			"produce": c.produce, "read-index": c.readIndex, "delete-records": c.deleteRecords,
			"hand-over": c.handOver, "prefer-leader": c.preferLeader,
			"staged": c.printStaged, "trace": c.trace, "status": c.status, "log": c.printLogs,
		}
	})
}

type testCluster struct {
	*simscript.Script
	nodes     []*testNode
	founders  []ID
	placement Placement
	tracing   bool
}

// testNode is a machine with one replica. It stands between the network and the Node, to trace.
type testNode struct {
	*Node
	cluster        *testCluster
	number, serial int32
	disk           *simhost.Disk
	replica        *Group
}

func (c *testCluster) node(number int32) *testNode { return c.nodes[number-1] }

func (c *testCluster) running() []*testNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *testNode) bool { return !c.IsUp(n.number) })
}

func (c *testCluster) ids(numbers []int32) []ID {
	var ids []ID
	for _, number := range numbers {
		ids = append(ids, NewID(number, c.node(number).serial))
	}
	return ids
}

func (c *testCluster) place(args simscript.Args) {
	c.placement = Placement{Version: c.placement.Version + 1, Voters: c.ids(args.NodesOf("voters")), Learners: c.ids(args.NodesOf("learners"))}
	if c.founders == nil {
		c.founders = c.placement.Voters
	}
	for _, n := range c.running() {
		n.replica.Place(c.placement)
	}
}

func (c *testCluster) start(args simscript.Args) {
	rebalance, err := time.ParseDuration(args.Text("rebalance", "0s"))
	c.Must(err)
	for _, number := range args.Nodes() {
		process := c.Start(number)
		c.Do(number, func(t *sched.Task) {
			c.node(number).open(t, process, Policy{MaxLag: 5 * failureTimeout, Rebalance: rebalance})
		})
	}
	for _, number := range args.Nodes() {
		network := c.node(number).env.Network
		for _, other := range c.nodes {
			network.Add(peer.Address{ID: other.number, Address: c.Address(other.number)})
		}
		network.Start()
	}
}

// open puts a node together as a broker does.
func (n *testNode) open(t *sched.Task, process *simhost.Process, policy Policy) {
	const maxOpenFiles = 100
	c := n.cluster
	scope, disk, logger := process.Scope(), n.disk.Mount(process), c.Logger(n.number)
	release := func(t *sched.Task) error { return n.Release(t) }
	shared, err := journal.Open(t, journal.Env{Scope: scope, Disk: disk, Logger: logger, Release: release})
	c.Must(err)
	storage := partition.Env{Scope: scope, Store: seglog.NewStore(process, disk, logger, maxOpenFiles)}
	config := partition.InternalConfig(true)
	config.Delete = true
	log, err := partition.OpenReplica(t, storage, partition.Spec{Dir: "orders-0"}, config)
	c.Must(err)
	listener, err := process.Listen(simscript.Port)
	c.Must(err)
	network := peer.New(peer.Env{
		Scope: scope, Logger: logger, Listener: listener, Dial: process.Dial, Timeout: failureTimeout, Handler: n, GenerationRose: new(sched.Signal),
	}, peer.Hello{Node: n.number, Address: c.Address(n.number), Disk: int64(NewID(n.number, n.serial))})
	n.Node = NewNode(Env{
		Scope: scope, Logger: logger, Node: n.number, Journal: shared, Network: network, Timeout: failureTimeout, Policy: policy, UncommittedBytes: 1 << 20,
		MaxJournaledBytes: 90,
	})
	n.AllowStaging()
	n.replica, err = n.Open(t, Spec{
		Key: scriptedKey, ID: NewID(n.number, n.serial), Partition: log,
		Placement: c.placement, Founders: c.founders, LastEpoch: -1, OnTerm: n.printTerm,
	})
	c.Must(err)
	n.Started()
	shared.Started()
}

func (n *testNode) printTerm(leading bool) {
	if leading {
		n.cluster.Printf(n.number, "serves as leader in epoch %d", n.replica.Leading().LeaderEpoch())
	} else {
		n.cluster.Printf(n.number, "stops serving")
	}
}

func (n *testNode) AliveChanged(node int32)     { n.NodeChanged(node) }
func (n *testNode) ConditionChanged(node int32) { n.NodeChanged(node) }

func (n *testNode) Receive(from int32, message []byte) {
	if n.cluster.tracing && message[0] == raftMessage {
		_, m, err := decodeMessage(message)
		n.cluster.Must(err)
		n.cluster.Printf(n.number, "<- n%d %s", from, describeMessage(m))
	}
	n.Node.Receive(from, message)
}

func (n *testNode) Serve(t *sched.Task, from int32, method string, request []byte) ([]byte, error) {
	if n.cluster.tracing {
		n.cluster.Printf(n.number, "<- n%d %s", from, method)
	}
	return n.Node.Serve(t, from, method, request)
}

func describeMessage(m *pb.Message) string {
	text := fmt.Sprintf("%v term=%d", m.GetType(), m.GetTerm())
	if index := cmp.Or(m.GetIndex(), m.GetSnapshot().GetMetadata().GetIndex()); index > 0 {
		text += fmt.Sprint(" index=", index)
	}
	if m.GetCommit() > 0 {
		text += fmt.Sprint(" commit=", m.GetCommit())
	}
	if m.GetReject() {
		text += " rejected"
	}
	for _, e := range m.Entries {
		text += fmt.Sprintf(" [%d: %s]", e.GetIndex(), describeEntry(e))
	}
	return text
}

func describeEntry(e *pb.Entry) string {
	switch {
	case e.GetType() == pb.EntryConfChange:
		return "members"
	case len(e.Data) == 0:
		return "empty"
	case batchOf(e) != nil:
		return describeBatch(batchOf(e))
	}
	return map[byte]string{trimEntry: "trim", placementEntry: "placement"}[e.Data[0]]
}

func describeBatch(b batch.Batch) string {
	var text string
	err := b.Each(func(r *batch.Record) bool {
		text = fmt.Sprintf("%d:%s@%d", b.BaseOffset(), r.Value, b.LeaderEpoch())
		return true
	})
	if err != nil {
		return err.Error()
	}
	return text
}

func (c *testCluster) loseDisk(args simscript.Args) {
	n := c.node(args.Node(0))
	n.disk = c.World.NewDisk()
	n.serial++
}

func (c *testCluster) failDisk(args simscript.Args) {
	c.node(args.Node(0)).disk.Hook = func(kind faultfs.Kind, _ string) error {
		if kind.Mutates() {
			return syscall.EIO
		}
		return nil
	}
}

func (c *testCluster) mendDisk(args simscript.Args) { c.node(args.Node(0)).disk.Hook = nil }

func (c *testCluster) failSegments(args simscript.Args) {
	failing := map[string]faultfs.Kind{"sync": faultfs.Sync, "read": faultfs.Read}[args.Words()[1]]
	c.node(args.Node(0)).disk.Hook = func(kind faultfs.Kind, name string) error {
		if kind == failing && strings.HasSuffix(name, seglog.DataSuffix) {
			return syscall.EIO
		}
		return nil
	}
}

func (c *testCluster) syncLog(args simscript.Args) {
	n := c.node(args.Node(0))
	c.Do(n.number, func(t *sched.Task) { c.Printf(n.number, "synced: %t", n.replica.partition.Sync(t) == nil) })
}

func (c *testCluster) spoilCheckpoint(args simscript.Args) {
	file, err := c.node(args.Node(0)).disk.Files().Create("orders-0/checkpoint")
	c.Must(err)
	_, err = file.WriteAt([]byte("damaged"), 0)
	c.Must(cmp.Or(err, file.Close()))
}

func (c *testCluster) reportFull(isFull bool) func(simscript.Args) {
	return func(args simscript.Args) { c.node(args.Node(0)).env.Network.Report(peer.DiskFull, isFull) }
}

func (c *testCluster) setMinInSync(args simscript.Args) {
	for _, n := range c.running() {
		config := *n.replica.partition.Config()
		config.MinInSyncReplicas = int(args.Node(0))
		n.replica.partition.Configure(&config)
	}
}

// request runs work on the partition that a node serves, and prints the outcome.
func (c *testCluster) request(number int32, name string, work func(*sched.Task, *partition.Partition) (string, error)) {
	c.Go(number, func(t *sched.Task) {
		leading := c.node(number).replica.Leading()
		if leading == nil {
			c.Printf(number, "%s: not the leader", name)
			return
		}
		outcome, err := work(t, leading)
		if err != nil {
			outcome = kerr.TypedErrorForCode(errcode.Of(err)).Message
		}
		c.Printf(number, "%s: %s", name, outcome)
	})
}

func (c *testCluster) produce(args simscript.Args) {
	values := args.Words()[1:]
	c.request(args.Node(0), "produce "+strings.Join(values, " "), func(t *sched.Task, leading *partition.Partition) (string, error) {
		if err := leading.AwaitRoom(t, failureTimeout); err != nil {
			return "", err
		}
		var last partition.Receipt
		for _, value := range values {
			record := batch.Record{Timestamp: t.Now().UnixMilli(), Key: []byte(value), Value: []byte(value)}
			var err error
			last, err = leading.Append(t.Now(), batch.Build(batch.Anonymous, 0, record), partition.Guard{})
			if err != nil {
				return "", err
			}
		}
		return fmt.Sprint("committed through offset ", last.LastOffset), leading.AwaitAcknowledgement(t, last, true, t.Now().Add(requestTimeout))
	})
}

func (c *testCluster) readIndex(args simscript.Args) {
	c.request(args.Node(0), "read-index", func(t *sched.Task, leading *partition.Partition) (string, error) {
		return "confirmed", leading.AwaitReadIndex(t, leading.ReadIndex())
	})
}

func (c *testCluster) deleteRecords(args simscript.Args) {
	before := int64(args.Number("before", -1))
	c.request(args.Node(0), "delete-records", func(t *sched.Task, leading *partition.Partition) (string, error) {
		start, err := leading.DeleteRecords(t, before)
		return fmt.Sprint("the log starts at ", start), err
	})
}

func (c *testCluster) preferLeader(args simscript.Args) {
	n := c.node(args.Node(0))
	c.request(n.number, "prefer-leader", func(t *sched.Task, _ *partition.Partition) (string, error) {
		return "begun", n.replica.PreferLeader(t)
	})
}

func (c *testCluster) handOver(args simscript.Args) {
	n := c.node(args.Node(0))
	c.Go(n.number, func(t *sched.Task) {
		n.HandOver(t)
		c.Printf(n.number, "hand-over: done")
	})
}

func (c *testCluster) trace(args simscript.Args) { c.tracing = args.Words()[0] == "on" }

func (c *testCluster) status(simscript.Args) {
	for _, n := range c.running() {
		log, status := &n.replica.log, n.replica.raft.BasicStatus()
		text := fmt.Sprintf("%s term=%d last=%d commit=%d applied=%d voters=%v", strings.TrimPrefix(status.RaftState.String(), "State"),
			status.GetTerm(), log.lastIndex(), status.GetCommit(), log.applied.index, describeIDs(log.applied.voters))
		if len(log.applied.learners) > 0 {
			text += fmt.Sprint(" learners=", describeIDs(log.applied.learners))
		}
		if leader := n.Leader(scriptedKey); leader.Node < 0 {
			text += " | no leader"
		} else {
			text += fmt.Sprintf(" | leader=n%d epoch=%d isr=%v settled=%d", leader.Node, leader.Epoch, leader.InSync, leader.Settled)
		}
		c.Printf(n.number, "%s", text)
	}
}

// describeIDs gives each replica's node, with a prime for each disk that the node had lost before.
func describeIDs(ids []uint64) []string {
	var names []string
	for _, id := range ids {
		names = append(names, fmt.Sprint(ID(id).Node())+strings.Repeat("'", int(ID(id).Serial()-1)))
	}
	return names
}

func (c *testCluster) printStaged(simscript.Args) {
	for _, n := range c.running() {
		if n.replica.partition.HoldsTail() {
			c.Printf(n.number, "holds a tail")
		}
	}
}

func (c *testCluster) printLogs(simscript.Args) {
	for _, n := range c.running() {
		c.Do(n.number, func(t *sched.Task) {
			var batches []string
			log := n.replica.partition
			c.Must(log.Scan(t, log.Bounds().Start, func(b batch.Batch) error {
				batches = append(batches, describeBatch(b))
				return nil
			}))
			c.Printf(n.number, "%v", batches)
		})
	}
}
