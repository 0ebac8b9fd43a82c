package partition

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// UnsavedBytes is what a start would have to scan.
func (p *Partition) UnsavedBytes() int64 {
	bytes, _ := p.log().Unsaved()
	return bytes
}

// Checkpoint syncs the log and saves its state, if it has a write from cutoff or
// earlier that no checkpoint covers.
func (p *Partition) Checkpoint(t *sched.Task, cutoff time.Time) error {
	if _, since := p.log().Unsaved(); since.IsZero() || since.After(cutoff) {
		return nil
	}
	return p.translate(p.log().Checkpoint(t))
}

// Sync makes all that was applied durable in the log's own files, so that the journal may forget it.
// Where much was written it adds a checkpoint, so that a start has little to scan.
func (p *Partition) Sync(t *sched.Task) error {
	const worthwhileBytes = 1 << 20
	if p.UnsavedBytes() >= worthwhileBytes {
		_ = p.Checkpoint(t, t.Now()) // it reports for itself, and the sync will do without it
	}
	if _, err := p.log().Sync(t); !errors.Is(err, seglog.ErrClosed) {
		return p.translate(err)
	}
	return nil
}

// DeleteRecords raises the log's start to offset, or to the high watermark for -1,
// and returns the new start.
func (p *Partition) DeleteRecords(t *sched.Task, offset int64) (int64, error) {
	return p.StartDeleteRecords(offset).Wait(t)
}

// StartDeleteRecords is the first half of DeleteRecords, for a caller that has several partitions share a commit.
func (p *Partition) StartDeleteRecords(offset int64) Deletion {
	if !p.Config().Delete && p.Config().Compact {
		return Deletion{Err: errcode.New(kerr.PolicyViolation, "records can be deleted only from a topic whose cleanup.policy includes delete")}
	}
	committed := p.Bounds().HighWatermark
	if offset == -1 {
		offset = committed
	}
	if offset < 0 || offset > committed {
		return Deletion{Err: kerr.OffsetOutOfRange}
	}
	return p.startDeletion(offset, false)
}

// ApplyRetention removes expired segments. It stops at an open transaction, which
// must be able to commit whole.
func (p *Partition) ApplyRetention(t *sched.Task) error {
	config := p.Config()
	if !config.Delete {
		return nil
	}
	_, err := p.startDeletion(p.log().Retained(t.Now(), config.Retention, p.Bounds().Stable), true).Wait(t)
	return err
}

// Deletion is a rise of a log's start that has begun, or been refused.
type Deletion struct {
	// Err is why it was refused.
	Err error

	partition          *Partition
	oldStart, newStart int64
	byRetention        bool
}

func (p *Partition) startDeletion(start int64, byRetention bool) Deletion {
	d := Deletion{partition: p, oldStart: p.Bounds().Start, newStart: start, byRetention: byRetention}
	if p.term != nil && start > d.oldStart {
		d.Err = p.proposeTrim(start)
	}
	return d
}

// Wait returns the log's start once it has risen, or -1 with an error.
func (d Deletion) Wait(t *sched.Task) (start int64, err error) {
	if d.Err != nil {
		return -1, d.Err
	}
	p := d.partition
	if p.term == nil {
		d.oldStart, err = p.log().Trim(t, d.newStart)
		err = p.translate(err)
	} else {
		err = p.awaitInTerm(t, func() bool { return p.Bounds().Start >= d.newStart })
	}
	if err != nil {
		return -1, err
	}
	if d.newStart > d.oldStart {
		p.env.Observer.Emit(t.Now(), event.Trimmed{Partition: p.spec.Name, OldStart: d.oldStart, NewStart: d.newStart, ByRetention: d.byRetention})
		p.notify()
	}
	return p.Bounds().Start, nil
}

// Compact makes one pass of compaction if one is due, in about memoryBytes. Only one
// task at a time may call it.
func (p *Partition) Compact(t *sched.Task, memoryBytes int64) (ran bool, err error) {
	config := p.Config()
	if !config.Compact {
		return false, nil
	}
	result, ran, err := p.log().Compact(t, seglog.Compaction{
		Layout:       config.layout(),
		MinLagMillis: config.MinCompactionLagMillis, MaxLagMillis: config.MaxCompactionLagMillis,
		DeleteRetentionMillis: config.DeleteRetentionMillis,
		MinDirtyPermille:      config.MinDirtyPermille,
		MaxKeys:               int(memoryBytes / seglog.KeyBytes),
		Limit:                 p.Bounds().Stable,
		IsProducersLast:       p.isProducersLast,
	})
	if ran {
		p.env.Observer.Emit(t.Now(), event.Compacted{Partition: p.spec.Name, UpTo: result.UpTo, RecordsRemoved: result.RecordsRemoved})
	}
	return ran, p.translate(err)
}
