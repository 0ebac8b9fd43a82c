package partition

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Export pins a copy of the whole log and of the producers' state, for a replica whose
// end has been passed by retention or compaction. The caller must release it.
func (p *Partition) Export(*sched.Task) (*seglog.Export, error) {
	export, err := p.log().Export()
	return export, p.translate(err)
}

// Import replaces the log and the state with those of an Export, durably. A crash leaves
// the old or the new, and an error the old. Nothing may be applied meanwhile. An error of
// read is returned as it is, and an unsound copy as seglog.ErrBadCopy.
func (p *Partition) Import(t *sched.Task, manifest []byte, read func(t *sched.Task, position int64) ([]byte, error)) error {
	var state logState
	parsed, err := seglog.ParseManifest(manifest)
	if err == nil {
		err = state.decode(parsed.State())
	}
	if err != nil {
		return fmt.Errorf("%w: its manifest: %w", seglog.ErrBadCopy, err)
	}
	if p.log().IsReplicated() {
		parsed.EpochAt = state.epochs.at
	}
	if err := p.importing.Acquire(t, 1); err != nil {
		return err
	}
	defer p.importing.Release(1)

	var readErr error
	old := p.log()
	next, err := old.Import(t, parsed, p.Config().layout(), func(t *sched.Task, position int64) (data []byte, _ error) {
		data, readErr = read(t, position)
		return data, readErr
	})
	if readErr != nil || errors.Is(err, seglog.ErrBadCopy) {
		return err
	} else if err != nil {
		return p.translate(err)
	}
	_, state.end = next.Range()

	p.mu.Lock()
	deleted := p.failure
	if deleted == nil {
		p.current.Store(next)
		p.state, p.committed = state, state.end
		p.chargeProducers()
		p.watchers.Notify()
	} else {
		old = next
	}
	p.mu.Unlock()
	// It waits for housekeeping, and must finish even if the caller has gone.
	p.env.Scope.Go("retire", func(t *sched.Task) { _ = old.Retire(t) })
	return deleted
}

// CompactedBelow is the offset from which the log's batches are exactly as they were
// written. It rises as a compaction takes effect, so ask after reading them.
func (p *Partition) CompactedBelow() int64 { return p.log().CompactedBelow() }
