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
	if !p.Config().Delete && p.Config().Compact {
		return -1, errcode.New(kerr.PolicyViolation, "records can be deleted only from a topic whose cleanup.policy includes delete")
	}
	committed := p.Bounds().HighWatermark
	if offset == -1 {
		offset = committed
	}
	if offset < 0 || offset > committed {
		return -1, kerr.OffsetOutOfRange
	}
	if err := p.trim(t, offset, false); err != nil {
		return -1, err
	}
	return p.Bounds().Start, nil
}

// ApplyRetention removes expired segments. It stops at an open transaction, which
// must be able to commit whole.
func (p *Partition) ApplyRetention(t *sched.Task) error {
	config := p.Config()
	if !config.Delete {
		return nil
	}
	return p.trim(t, p.log().Retained(t.Now(), config.Retention, p.Bounds().Stable), true)
}

func (p *Partition) trim(t *sched.Task, start int64, byRetention bool) error {
	oldStart, err := p.raiseStart(t, start)
	if err == nil && start > oldStart {
		p.env.Observer.Emit(t.Now(), event.Trimmed{Partition: p.spec.Name, OldStart: oldStart, NewStart: start, ByRetention: byRetention})
		p.notify()
	}
	return err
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
