package cluster

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
)

// DiskWidth is how many logs are opened, synced or checkpointed at once.
const DiskWidth = 16

// Env is what a node is made of.
type Env struct {
	// Scope is the parent of the tasks that talk to other nodes, and Background has the rest. The
	// node cancels Serving when it can no longer serve clients.
	Scope, Background, Serving *sched.Scope
	Logger                     *slog.Logger
	// Observer gets the events of topics, and RaftObserver those of replicas.
	Observer, RaftObserver event.Observer
	Settings               config.Values
	Disk                   *datadir.Guard
	// Storage lacks its Journal, which the node opens. The node ends its Scope, and closes its Store.
	Storage partition.Env
	// NoFsync acknowledges writes once the kernel has them. Metadata is synced regardless.
	NoFsync bool
	// SegmentBytes, if it is above 0, replaces every log's segment size.
	SegmentBytes int64
	// TableBytes bounds each of the metadata's tables: ACLs, users and settings.
	TableBytes int64
	// UncommittedBytes is the budget for writes that await their commit on other nodes.
	UncommittedBytes int64
	// Peers is nil for a node that runs alone.
	Peers *Options
}

// maxJournaledBytes is the size past which writing a batch twice costs more than a sync of its own.
// Where a test asks for tiny segments, a batch of a few records counts as large.
func (env *Env) maxJournaledBytes() int {
	const tinyBytes = 90
	if env.SegmentBytes > 0 {
		return tinyBytes
	}
	return partition.MaxJournaledBytes
}

// Node is one node's logs and metadata.
//
// It starts in steps, so that its users can open between them: New, Recover, Lead, Start, Join.
// Calls are declared, and listeners added, before Lead.
type Node struct {
	Catalog     *Catalog
	Router      *Router
	Controller  *Controller
	Calls       *Calls
	ReadReports *ReadReports

	env        Env
	id         int32
	membership membership
	listeners  listeners
	journal    *journal.Journal
	metadata   *metadataLog
	ownLogs    []*partition.Partition
}

// New refuses a directory that is another node's. It starts nothing.
func New(t *sched.Task, env Env) (*Node, error) {
	n := &Node{env: env, id: int32(config.NodeID.Get(env.Settings)), Catalog: &Catalog{}, metadata: newMetadataLog(env)}
	self, err := n.readIdentity(t)
	if err != nil {
		return nil, err
	}
	env.Storage.Store.InCluster.Store(self.isMember())
	n.Calls = &Calls{catalog: n.Catalog, metadata: n.metadata}
	if env.Peers == nil {
		n.membership = &solo{node: n, self: []int32{n.id}}
	} else if n.membership, err = newMember(n, self); err != nil {
		return nil, err
	}
	n.Calls.membership = n.membership
	n.Router = newRouter(n.membership, n.Catalog, n.Calls)
	n.Controller = newController(n)
	n.ReadReports = newReadReports(n)
	return n, nil
}

// Listen adds a listener.
func (n *Node) Listen(l Listener) { n.listeners = append(n.listeners, l) }

// Recover opens the journal, the metadata and every partition. If this or a later step fails, call Abandon.
func (n *Node) Recover(t *sched.Task) error {
	if err := n.openJournal(t); err != nil {
		return err
	}
	if err := n.membership.open(); err != nil {
		return err
	}
	stored, err := n.openMetadata(t)
	if err != nil {
		return err
	}
	return n.openPartitions(t, stored.image, stored.deleted)
}

// Lead has the recovered logs find their leaders, and begins to follow the metadata.
func (n *Node) Lead(t *sched.Task) error {
	if err := n.membership.leadStored(t); err != nil {
		return err
	}
	n.env.Background.Go("metadata", n.followMetadata)
	return nil
}

// Start lets the journal drop what has been recovered from it, and connects to other nodes.
func (n *Node) Start() {
	n.membership.endRecovery()
	n.journal.Started()
	n.membership.start()
}

// Endpoint is a listener as clients are to be told of it. An empty Host stands for the one at which other nodes reach this one.
type Endpoint = meta.Endpoint

// Join returns once the node has caught up with its cluster's metadata, and the cluster
// knows its endpoints. That takes a majority.
func (n *Node) Join(t *sched.Task, endpoints []Endpoint) error {
	return n.membership.join(t, endpoints)
}

// HandOver has other nodes lead what this one does.
func (n *Node) HandOver(t *sched.Task) { n.membership.handOver(t) }

// Disconnect closes the links to other nodes.
func (n *Node) Disconnect(t *sched.Task) { n.membership.disconnect(t) }

// Close syncs every log and records where recovery may begin, so that the next start scans nothing.
// The scopes Serving and Background must have ended.
func (n *Node) Close(t *sched.Task) error {
	logs := n.Logs()
	failures := make([]error, len(logs))
	sched.FanOut(t, "close", len(logs), DiskWidth, func(t *sched.Task, i int) {
		failures[i] = logs[i].Checkpoint(t, t.Now())
	})
	drainErr := n.journal.Drain(t)
	n.membership.stopReplicas(t)
	closeErr := n.journal.Close(t)
	n.env.Storage.Scope.Stop(t)
	n.env.Storage.Store.Close()
	return errors.Join(errors.Join(failures...), drainErr, closeErr)
}

// Abandon is Close for a node whose start has failed.
func (n *Node) Abandon(t *sched.Task) {
	n.membership.stopReplicas(t)
	n.env.Storage.Scope.Stop(t)
	if n.journal != nil {
		_ = n.journal.Close(t) // nothing in it was acknowledged to a client
	}
	n.env.Storage.Store.Close()
}

// Logs lists this node's copies of all partitions in order, and last its own logs.
func (n *Node) Logs() []*partition.Partition { return append(n.Catalog.logs(), n.ownLogs...) }

func (n *Node) openJournal(t *sched.Task) error {
	const segmentsPerFile = 4 // where a test asks for tiny segments, it gets a tiny journal too
	storage := &n.env.Storage
	opened, err := journal.Open(t, journal.Env{
		Scope: storage.Scope, Disk: n.env.Disk, Logger: n.env.Logger,
		FileBytes: segmentsPerFile * max(n.env.SegmentBytes, 0), Release: n.releaseJournal,
	})
	if err != nil {
		return err
	}
	n.journal = opened
	storage.Journal = partition.NewJournal(storage.Scope, opened)
	return nil
}

// releaseJournal makes needless every record that the journal holds, by syncing the segments that they were applied to.
func (n *Node) releaseJournal(t *sched.Task) error {
	raftErr := n.membership.releaseJournal(t)
	logs := n.Logs()
	failures := make([]error, len(logs))
	sched.FanOut(t, "sync", len(logs), DiskWidth, func(t *sched.Task, i int) { failures[i] = logs[i].Sync(t) })
	return cmp.Or(raftErr, cmp.Or(failures...))
}
