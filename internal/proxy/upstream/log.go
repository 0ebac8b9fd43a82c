package upstream

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
)

// Log is an audit.Log in another cluster. Each of its bounds is the highest that has been seen, so the real one is no lower.
type Log struct {
	Name event.Partition

	cluster *Cluster
	leader  atomic.Int32

	start, stable, highWatermark, end rising
	// transactionsEnd is where the last transactional batch that a client was served ends.
	transactionsEnd rising
}

// rising is a number that never falls.
type rising struct{ atomic.Int64 }

func (r *rising) raise(to int64) {
	for from := r.Load(); from < to && !r.CompareAndSwap(from, to); {
		from = r.Load()
	}
}

// Learn takes bounds that a broker has reported. Those that it has not are 0 or less.
func (l *Log) Learn(seen audit.Bounds) {
	// The highest rises first, so that a reader in between finds them in order.
	l.end.raise(max(seen.End, seen.HighWatermark, seen.Stable, seen.Start))
	l.highWatermark.raise(max(seen.HighWatermark, seen.Stable, seen.Start))
	l.stable.raise(max(seen.Stable, seen.Start))
	l.start.raise(seen.Start)
}

// NoteTransactional is told where a transactional batch ends that a client is served.
func (l *Log) NoteTransactional(end int64) { l.transactionsEnd.raise(end) }

// Bounds implements audit.Log.
func (l *Log) Bounds() audit.Bounds {
	return audit.Bounds{Start: l.start.Load(), Stable: l.stable.Load(), HighWatermark: l.highWatermark.Load(), End: l.end.Load()}
}

// IsDense is false, as no request tells whether a log has ever had markers or holes.
func (l *Log) IsDense() bool { return false }

// IsStillLed is true, as a proxy sees a partition's readers at whichever broker.
func (l *Log) IsStillLed(*sched.Task) bool { return true }

// MayHoldAborted takes offsets that a client has been served.
func (l *Log) MayHoldAborted(offsets audit.Span) bool { return offsets.From < l.transactionsEnd.Load() }

// Survey fetches the records. If that fails, it asks where the log is now, and tries once more.
func (l *Log) Survey(t *sched.Task, offsets audit.Span) audit.Survey {
	if offsets.Empty() {
		return audit.Survey{}
	}
	found := l.survey(t, offsets)
	if len(found.Unsure) > 0 {
		if _, err := l.cluster.Measure(t, []string{l.Name.Topic}); err == nil {
			found = l.survey(t, offsets)
		}
	}
	return found
}

func (l *Log) survey(t *sched.Task, offsets audit.Span) audit.Survey {
	stable := l.stable.Load()
	return audit.SurveyBatches(offsets, stable, func(visit func(b batch.Batch, isAborted bool) error) error {
		return l.Scan(t, l.cluster.client, offsets, stable, visit)
	})
}

// Logs is a cluster as the audit sees it.
type Logs struct {
	*Cluster
	// DigestsWrites is set if every topic's writes are digested.
	DigestsWrites bool
}

var _ audit.RemoteLogs = Logs{}

// Topics implements audit.Logs.
func (l Logs) Topics() (topics []audit.Topic) {
	for _, name := range slices.Sorted(maps.Keys(l.table.Load().byName)) {
		if !meta.IsInternal(name) {
			topics = append(topics, audit.Topic{Name: name, DigestsWrites: l.DigestsWrites})
		}
	}
	return topics
}

// TopicID implements audit.Logs.
func (l Logs) TopicID(name string) string {
	if topic := l.Topic(Ref{Name: name}); topic != nil {
		return topic.idText
	}
	return ""
}

// Partitions implements audit.Logs.
func (l Logs) Partitions(name string) int32 {
	if topic := l.Topic(Ref{Name: name}); topic != nil {
		return int32(len(topic.Logs))
	}
	return 0
}

// Log implements audit.Logs.
func (l Logs) Log(name event.Partition) audit.Log {
	if log := l.Topic(Ref{Name: name.Topic}).Log(name.Index); log != nil {
		return log
	}
	return nil
}
