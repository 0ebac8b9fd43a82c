package seglog

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

const unbounded = math.MaxInt64

// walk finds the sound batches of a data file that may have bad bytes anywhere.
type walk struct {
	*examinedSegment
	limit int64 // the offset that no batch here can pass
}

// soundRun visits batches from a boundary up to the end of the file, or to a fault, which it gives as cause.
func (w *walk) soundRun(t *sched.Task, from Mark, visit func(b batch.Batch, after Mark) error) (at Mark, cause, err error) {
	sc := w.scan(from, w.size, scanChunkBytes)
	defer sc.close()
	for sc.more() {
		at = sc.at
		b, err := sc.next()
		if damage, ok := errors.AsType[*DamageError](err); ok {
			return at, damage.Cause, nil
		} else if err = cmp.Or(err, t.Err()); err != nil {
			return at, nil, err
		}
		if !w.isInPlace(b, at) {
			return at, fmt.Errorf("offsets %d to %d do not belong here", b.BaseOffset(), b.LastOffset()), nil
		}
		if err := visit(b, sc.at); err != nil {
			return at, nil, err
		}
	}
	return sc.at, nil, nil
}

// isInPlace judges the base offset, which no checksum covers, of a batch that lies at a boundary.
// One that leaps ahead is believed unless the next batch begins within the leap.
func (w *walk) isInPlace(header batch.Batch, at Mark) bool {
	if header.BaseOffset() < at.Offset || header.NextOffset() > w.limit {
		return false
	}
	next := make(batch.Batch, batch.HeaderBytes)
	if header.BaseOffset() == at.Offset || w.data.readAt(next, at.Position+header.Size()) != nil || next.CheckHeader() != nil {
		return true
	}
	return next.BaseOffset() < at.Offset || next.BaseOffset() >= header.NextOffset()
}

// nextSound finds the first sound batch after the bad bytes at a boundary, or else the end of the file.
func (w *walk) nextSound(t *sched.Task, bad Mark) (Mark, error) {
	if bad.Position == w.size {
		return bad, nil // the file may be missing, and a read would make it
	}
	// The declared length is tried first, as a record's value may itself hold a batch.
	declared := make(batch.Batch, batch.HeaderBytes)
	if w.data.readAt(declared, bad.Position) == nil && declared.Size() >= batch.HeaderBytes {
		if found, ok := w.soundAt(bad.Position+declared.Size(), bad); ok && found.Offset-bad.Offset <= declared.NextOffset()-declared.BaseOffset() {
			return found, nil
		}
	}
	chunk := make([]byte, scanChunkBytes+batch.HeaderBytes)
	for position := bad.Position + 1; position+batch.HeaderBytes <= w.size; position += scanChunkBytes {
		chunk = chunk[:min(int64(cap(chunk)), w.size-position)]
		if err := cmp.Or(w.data.readAt(chunk, position), t.Err()); err != nil {
			return bad, err
		}
		for i := 0; i < scanChunkBytes && i+batch.HeaderBytes <= len(chunk); i++ {
			if !batch.Batch(chunk[i:]).MayBegin() {
				continue
			}
			if found, ok := w.soundAt(position+int64(i), bad); ok {
				return found, nil
			}
		}
	}
	return Mark{Offset: bad.Offset, Position: w.size}, nil
}

func (w *walk) soundAt(position int64, bad Mark) (Mark, bool) {
	found := Mark{Offset: bad.Offset, Position: position, MaxTimestamp: bad.MaxTimestamp}
	header := make(batch.Batch, batch.HeaderBytes)
	if w.data.readAt(header, position) != nil || header.CheckHeader() != nil || !w.isInPlace(header, found) {
		return found, false
	}
	found.Offset = header.BaseOffset()
	sc := w.scan(found, w.size, batch.HeaderBytes)
	defer sc.close()
	_, err := sc.next()
	return found, err == nil
}
