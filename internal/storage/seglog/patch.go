package seglog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// ErrNeedsCopy reports damage that cannot be patched, so that only an import can mend the log.
var ErrNeedsCopy = errors.New("the whole log must be copied")

// Source gives another replica's batches from an offset on, as they were appended. It returns
// ErrOutOfRange if retention or compaction has taken them.
type Source func(t *sched.Task, offset int64) ([]byte, error)

// Patch verifies each segment in which damage has been reported, and writes over what is bad: batches
// from the first source that has them, and index rows from the batches. It tells whether it wrote anything.
//
// Every replica holds the same bytes for an offset until compaction rewrites them. A patch
// therefore changes only bytes that were wrong, so reads and appends go on meanwhile, and a crash
// leaves the log no worse than it was. Patches must come one at a time.
func (l *Log) Patch(t *sched.Task, sources []Source) (patched bool, err error) {
	if l.IsCondemned() {
		return false, ErrNeedsCopy
	}
	l.mu.Lock()
	suspects := slices.DeleteFunc(slices.Clone(l.segments), func(s *segment) bool { return s.suspicion == nil })
	views := viewsOf(suspects)
	l.mu.Unlock()
	defer releaseAll(views)

	for i := range views {
		p := patch{view: views[i], progress: *views[i].suspicion, sources: sources}
		failure := p.run(t)
		patched = patched || p.wrote
		l.mu.Lock()
		if failure == nil {
			p.segment.suspicion = nil
			l.lastReport.Store(nil)
		} else {
			p.segment.suspicion = &p.progress
		}
		l.publishDamage()
		l.mu.Unlock()
		if err == nil || errors.Is(failure, ErrNeedsCopy) {
			err = failure
		}
	}
	return patched, err
}

// patch is the work on one segment.
type patch struct {
	view
	progress suspicion
	sources  []Source
	wrote    bool
}

func (p *patch) run(t *sched.Task) error {
	if p.progress.failedWrite {
		return ErrNeedsCopy
	}
	at := &p.progress.soundTo
	for at.Position < p.end.Position {
		var err error
		*at, err = p.checkBetween(*at, at.Position+scrubStepBytes)
		if damagedFile(err) != nil {
			*at, err = p.replaceBatches(t, *at)
		}
		if err := cmp.Or(err, t.Err()); err != nil {
			return err
		}
	}
	if _, err := p.aborted.firstBadRow(0); damagedFile(err) != nil {
		return ErrNeedsCopy
	} else if err != nil {
		return err
	}
	return p.replaceIndexRows(t)
}

// replaceBatches writes a source's batches from a boundary on, and returns the boundary after them.
func (p *patch) replaceBatches(t *sched.Task, from Mark) (Mark, error) {
	if p.segment.Generation > 0 {
		return from, ErrNeedsCopy // each replica compacts for itself
	}
	failure := fmt.Errorf("no replica that is up has a sound copy of offset %d", from.Offset)
	for _, source := range p.sources {
		data, err := source(t, from.Offset)
		if errors.Is(err, ErrOutOfRange) {
			failure = ErrNeedsCopy
		}
		if err != nil {
			continue
		}
		to, isForeign := p.fitting(data, from)
		if isForeign {
			failure = ErrNeedsCopy
		}
		if to.Position > from.Position {
			if err := p.overwriteData(t, data[:to.Position-from.Position], from.Position); err != nil {
				return from, err
			}
			return to, nil
		}
	}
	return from, failure
}

// fitting returns the boundary after the leading batches of data that are sound, and belong in the segment
// from a boundary on. isForeign means that it stopped at a sound batch that this log cannot have held.
func (p *patch) fitting(data []byte, at Mark) (_ Mark, isForeign bool) {
	c := p.checker(at, 0)
	for at.Position < p.end.Position {
		b, rest, err := batch.Split(data)
		if err != nil || b.CheckCRC() != nil {
			break
		}
		if b.BaseOffset() != at.Offset || c.misfit(b, at.after(b)) != nil {
			return at, true
		}
		at, data = at.after(b), rest
	}
	return at, false
}

// overwriteData takes the turn of a sync, as it would otherwise hide a failure from the one that awaits appends.
func (p *patch) overwriteData(t *sched.Task, data []byte, position int64) error {
	l := p.segment.log
	if err := l.syncing.Acquire(t, 1); err != nil {
		return err
	}
	defer l.syncing.Release(1)
	err := p.overwrite(t, p.segment.data, data, position)
	if failed, ok := errors.AsType[*SyncError](err); ok {
		l.noteFailedSync(failed, []view{p.view})
	}
	return err
}

// overwrite gives up on a file that fails, as what is then read from it need not be on the disk.
func (p *patch) overwrite(t *sched.Task, file *handle, data []byte, position int64) error {
	err := file.writeAt(data, position)
	if err == nil {
		err = file.sync(t)
	}
	if err != nil && t.Err() == nil {
		p.progress.failedWrite = true
		return fmt.Errorf("%w: %w", ErrNeedsCopy, err)
	}
	p.wrote = true
	return err
}

// replaceIndexRows puts in place of each bad row the first boundary after the row before it.
// The row that was there cannot have been an earlier one, so the index stays in order.
func (p *patch) replaceIndexRows(t *sched.Task) error {
	index := &p.index
	for next := int64(0); ; {
		bad, err := index.firstBadRow(next)
		if damagedFile(err) == nil {
			return err
		}
		at := p.segment.start()
		if bad > 0 {
			before, err := index.row(bad - 1)
			if err != nil {
				return fmt.Errorf("%w: %w", ErrNeedsCopy, err)
			}
			at = markOf(before)
		}
		var sealed []byte
		for next = bad; next < min(index.stored, bad+windowRows); next++ {
			if _, err := index.row(next); err == nil {
				break
			}
			at, err = p.checkBetween(at, at.Position+1)
			if err != nil {
				return err
			}
			sealed = index.appendRow(sealed, at.row())
		}
		if err := p.overwrite(t, index.file, sealed, bad*index.rowBytes()); err != nil {
			return err
		}
	}
}
