// Package locallog gives the audit a node's own partitions: to look into, and to keep its state in.
package locallog

import (
	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Log is an audit.Log.
type Log struct {
	// Replica is the node's copy of the partition.
	Replica *partition.Partition
	// Term returns the partition as this node leads it, or nil if it does not.
	Term func() *partition.Partition
}

// Bounds are those of the replica.
func (l Log) Bounds() audit.Bounds {
	b := l.Replica.Bounds()
	return audit.Bounds{Start: b.Start, Stable: b.Stable, HighWatermark: b.HighWatermark, End: b.End}
}

// IsDense tells whether the partition has had neither transactions nor compaction.
func (l Log) IsDense() bool { return l.Replica.IsDense() }

// MayHoldAborted looks only at the index of aborted transactions.
func (l Log) MayHoldAborted(offsets audit.Span) bool {
	if l.Replica.IsDense() {
		return false
	}
	aborted, _ := l.Replica.AbortedIn(offsets.From, offsets.To)
	return len(aborted) > 0
}

// IsStillLed asks a majority of the replicas.
func (l Log) IsStillLed(t *sched.Task) bool {
	term := l.Term()
	return term != nil && term.AwaitReadIndex(t, term.ReadIndex()) == nil
}

// Survey reads the batches.
func (l Log) Survey(t *sched.Task, offsets audit.Span) audit.Survey {
	return survey(t, l.Replica, offsets)
}

// HoldsRecordsFrom reports whether a reader at offset has anything left to read, or may
// have. Markers, aborted records and compaction's holes do not count.
func HoldsRecordsFrom(t *sched.Task, p *partition.Partition, offset int64) bool {
	bounds := p.Bounds()
	rest := audit.Span{From: max(offset, bounds.Start), To: bounds.HighWatermark}
	if p.IsDense() {
		return !rest.Empty()
	}
	found := survey(t, p, rest)
	return len(found.Live)+len(found.Unsure) > 0
}

func survey(t *sched.Task, p *partition.Partition, offsets audit.Span) (found audit.Survey) {
	if offsets.Empty() {
		return found
	}
	stable := p.Bounds().Stable
	transactions, err := p.AbortedIn(offsets.From, offsets.To)
	if err != nil {
		return audit.Survey{Unsure: []audit.Span{offsets}}
	}
	aborted := seglog.NewAbortedSet(transactions)
	return audit.SurveyBatches(offsets, stable, func(visit func(b batch.Batch, isAborted bool) error) error {
		return p.Scan(t, offsets.From, func(b batch.Batch) error {
			return visit(b, b.Transactional() && aborted.Find(b.ProducerID(), b.BaseOffset()) != nil)
		})
	})
}
