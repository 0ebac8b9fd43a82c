package cluster

import (
	"time"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// View is what a node knows of its cluster. It is safe for concurrent use, and only AwaitCurrent waits.
type View interface {
	// Self is this node's id.
	Self() int32
	// Serial tells this node's disk from every other that the cluster has had. It is 0 outside a cluster.
	Serial() int32
	// Members lists the nodes of an image, whether or not they are up. The caller must not change the slice.
	Members(image *meta.Image) []int32
	IsMember(image *meta.Image, node int32) bool
	// IsAlive is true of this node, and of those that it hears from.
	IsAlive(node int32) bool
	// IsServing is true of a live node that takes clients: it has joined, keeps up with the metadata, and has not been removed.
	IsServing(node int32) bool
	// HasJoined is false until this node has caught up with the metadata.
	HasJoined() bool
	// ControllerID is the node that leads the metadata, or -1 if none is known.
	ControllerID() int32
	// LeaderOf is for a partition that exists.
	LeaderOf(image *meta.Image, topic *meta.Topic, index int32) replica.Leader
	// Watch has a signal notified whenever a partition's leader may have changed, until Unwatch.
	Watch(*sched.Signal)
	Unwatch(*sched.Signal)
	// FailureTimeout is how long a silent node is taken to be alive. It is 0 where there is no other node.
	FailureTimeout() time.Duration
	// IsCurrent tells whether this node's image is sure to have every change of settings, ACLs and users, and every
	// deletion of a topic, that any node has answered. That takes recent word from a majority.
	IsCurrent() bool
	// AwaitCurrent waits for that as long as an election may take.
	AwaitCurrent(*sched.Task) error
}

// membership is all that differs between a node alone and one of several.
type membership interface {
	View

	// The steps of a start, in their order.
	open() error
	// acceptStored judges the metadata that the disk held, and returns it as it is to be served.
	acceptStored(t *sched.Task, stored metadataChanges) (metadataChanges, error)
	leadStored(t *sched.Task) error
	endRecovery()
	start()
	join(t *sched.Task, endpoints []Endpoint) error

	// The steps of a stop. handOver gives away what the node leads.
	handOver(t *sched.Task)
	disconnect(t *sched.Task)
	stopReplicas(t *sched.Task)

	// The steps by which a new image takes effect, in their order.
	acceptImage(t *sched.Task, image *meta.Image) error
	dropTopic(t *sched.Task, topic *meta.Topic, held heldTopic)
	// resize returns a copy that can be changed.
	resize(held heldTopic, partitions int32) heldTopic
	// dropMoved takes out the logs that have moved to other nodes, and returns them.
	dropMoved(t *sched.Task, image *meta.Image, topic *meta.Topic, held heldTopic) []*partition.Partition
	// locate completes a partition's spec, and tells whether this node keeps it.
	locate(image *meta.Image, topic *meta.Topic, spec *partition.Spec) (isKept bool)
	// leadTopic has a topic's logs find their leaders. added are the new ones.
	leadTopic(t *sched.Task, image *meta.Image, topic *meta.Topic, held heldTopic, added []*partition.Partition) error
	noteImage(before, image *meta.Image)

	// controlledLog is the metadata's partition if this node is the controller.
	controlledLog() (*partition.Partition, error)
	catchUp(t *sched.Task, deadline time.Time) error
	// awaitEverywhere returns once every node that is current has enacted the metadata up to an end.
	awaitEverywhere(t *sched.Task, end int64) error
	// place spreads those of a topic's partitions that have no place yet.
	place(draft *meta.Draft, topic string, factor int)
	// send makes a call to another node.
	send(t *sched.Task, node int32, method string, request []byte) ([]byte, error)
	// releaseJournal makes needless what the journal holds for Raft.
	releaseJournal(t *sched.Task) error
	// syncsBeforeCreating tells whether a partition's record in the metadata is durable before its directory is made.
	syncsBeforeCreating() bool
	collect(*metrics.Scrape)
}

// Listener hears of changes to a node's place. Any of its functions may be nil. Only OnTopicsDeleted may wait.
type Listener struct {
	// OnTerm is called when this node begins or ceases to lead a log. The catalog may not have the log yet.
	OnTerm func(log *partition.Partition, isLeading bool)
	// OnImage is called once the catalog has a new image.
	OnImage func()
	// OnNode is called when another node has come up or gone down.
	OnNode func(node int32, isAlive bool)
	// OnTopicsDeleted is called once a deletion is visible. Calls for different changes may
	// overlap, and there is none for a change that a crash interrupted.
	OnTopicsDeleted func(t *sched.Task, deleted []*meta.Topic)
}

type listeners []Listener

func (all listeners) termChanged(log *partition.Partition, isLeading bool) {
	for _, l := range all {
		if l.OnTerm != nil {
			l.OnTerm(log, isLeading)
		}
	}
}

func (all listeners) imageChanged() {
	for _, l := range all {
		if l.OnImage != nil {
			l.OnImage()
		}
	}
}

func (all listeners) nodeChanged(node int32, isAlive bool) {
	for _, l := range all {
		if l.OnNode != nil {
			l.OnNode(node, isAlive)
		}
	}
}

func (all listeners) topicsDeleted(t *sched.Task, deleted []*meta.Topic) {
	for _, l := range all {
		if l.OnTopicsDeleted != nil {
			l.OnTopicsDeleted(t, deleted)
		}
	}
}
