package partition

import (
	"errors"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// These let a replica write a batch to its segment before it is committed. Package seglog says how (stage.go).

// Stage writes a batch that is to be applied after bytesBefore of others.
func (p *Partition) Stage(now time.Time, b batch.Batch, bytesBefore int64) (place seglog.Place, isStaged bool, err error) {
	place, isStaged, err = p.log().Stage(now, b, bytesBefore, p.Config().layout())
	return place, isStaged, p.translate(err)
}

// SyncStaged makes durable what has been staged.
func (p *Partition) SyncStaged(t *sched.Task) error {
	err := p.log().SyncStaged(t)
	if errors.Is(err, seglog.ErrStaleTail) {
		return err
	}
	return p.translate(err)
}

// HoldsTail tells whether the log has anything past its end, staged in this run or left by the last.
func (p *Partition) HoldsTail() bool { return p.log().HoldsTail() }

// IsTailStale tells whether it must be cut before more can be staged.
func (p *Partition) IsTailStale() bool { return p.log().IsTailStale() }

// CutTail drops all that was staged and not applied.
func (p *Partition) CutTail(t *sched.Task) error { return p.translate(p.log().CutTail(t)) }

// ReadStaged reads a staged batch back.
func (p *Partition) ReadStaged(place seglog.Place, header batch.Batch) (batch.Batch, error) {
	return p.log().ReadStaged(place, header)
}

// SyncedEnd is an offset below which the segments are durable.
func (p *Partition) SyncedEnd() int64 { return p.log().Synced() }

// HasApplied tells whether the batch with this header is sure to be in the log, or to have been.
func (p *Partition) HasApplied(header batch.Batch) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	epoch, isKnown := p.state.epochs.at(header.BaseOffset())
	return header.NextOffset() <= p.state.end && isKnown && epoch == header.LeaderEpoch()
}
