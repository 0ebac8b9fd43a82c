package audit

import (
	"log/slog"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// Env is what an audit needs of its node.
type Env struct {
	Scope  *sched.Scope
	Logger *slog.Logger
	Logs   Logs
	Store  Store
	// Delivered is told whom records were served to. It is called under none of the audit's locks.
	Delivered func(event.Delivered)
	// Committed is told of the commits that the audit observes, in batches, so that they need no second backlog.
	// It is called under the audit's lock, and may take only leaf locks.
	Committed func(time.Time, event.Committed)
	// Cluster is nil on one node.
	Cluster *Cluster
	// IsInProxy is set if the events are made of the wire. A member may then commit before its assignment is known.
	IsInProxy bool
	// MemoryBytes, if it is above 0, is the audit's share of the node's memory. It may lower MaxTracked.
	MemoryBytes int64
}

// Logs is the audit's view of topics. No method waits.
type Logs interface {
	// Topics lists the topics that clients write to, in the order of their names.
	Topics() []Topic
	// TopicID tells a topic from an earlier one of its name, and is empty if there is none.
	// It is the only method that is called under the audit's lock, so it must take none.
	TopicID(topic string) string
	// Partitions is how many a topic has.
	Partitions(topic string) int32
	// Log returns nil for a partition that does not exist, or that this node cannot read.
	Log(event.Partition) Log
}

// Topic is a topic as the audit needs to know it.
type Topic struct {
	Name string
	// DigestsWrites is set if its Written events carry digests.
	DigestsWrites bool
}

// Log is one partition's records.
type Log interface {
	Bounds() Bounds
	// IsDense tells whether every offset that the log has ever had was a record for readers.
	IsDense() bool
	// Survey looks at offsets that the log still holds.
	Survey(t *sched.Task, offsets Span) Survey
	// MayHoldAborted is a cheap test that spares a Survey.
	MayHoldAborted(offsets Span) bool
	// IsStillLed waits to learn that no other node has been serving the partition unnoticed.
	IsStillLed(t *sched.Task) bool
}

// Bounds are a log's offsets, in rising order.
type Bounds struct{ Start, Stable, HighWatermark, End int64 }

// Store keeps values by key across restarts.
type Store interface {
	Load(t *sched.Task) (map[string][]byte, error)
	// Save applies all the changes or none, and returns once they are durable. A nil value removes its key.
	Save(t *sched.Task, changes map[string][]byte) error
}
