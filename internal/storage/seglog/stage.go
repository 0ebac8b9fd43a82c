package seglog

import (
	"errors"
	"path"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// A replica must have a batch on its disk before it knows whether that will be committed. To write a large
// one only once, it *stages* it: it writes the batch past the log's end, where an append will want it, but
// with zeros for its header. Append then writes only the header.
//
// So all that reads as a batch in a segment is still committed. No reader looks past the end, and recovery
// takes a staged batch for a torn tail. The owner keeps the header and the Place, and can read it back by those.
//
// While anything lies past the end, the log *holds a tail*. It then keeps to its active segment, and cuts
// nothing, as the tail may be the only copy of a batch that was acknowledged. If the batches are not to be appended
// after all, the owner stores them elsewhere, and then calls CutTail.

// Place is where a batch was staged.
type Place struct{ SegmentBase, Position int64 }

// Staged is what an owner keeps of a staged batch.
type Staged struct {
	Place
	Header batch.Batch
}

// tail is what lies past a log's end. The log's lock guards it.
type tail struct {
	staged []Place // in order, with gaps where batches that are not staged will go
	// isStale is set if it has bytes that staged does not vouch for: after a failed write or sync, or from an earlier run.
	isStale bool
	// delaysRoll is set if a new segment is due once the tail is gone. Nothing more is staged in this one.
	delaysRoll bool
	// changes counts the writes and cuts, and syncedChanges those that are durable.
	changes, syncedChanges int64
}

func (t *tail) isHeld() bool { return len(t.staged) > 0 || t.isStale }

func (t *tail) spoil() {
	t.isStale = t.isHeld()
	t.staged = nil
}

// ErrStaleTail comes of a fault that has been reported, or of a cut.
var ErrStaleTail = errors.New("a staged batch may not have reached the disk")

// HoldsTail tells whether anything lies past the log's end.
func (l *Log) HoldsTail() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tail.isHeld()
}

// IsTailStale tells whether a fault, or an earlier run, has left a tail that must be cut.
func (l *Log) IsTailStale() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tail.isStale
}

// Stage writes a batch where it will lie once bytesBefore more have been appended. Exactly those, and then
// the batch, must be appended next, unless CutTail comes first. It declines one that belongs in another segment.
// After an error the tail must be cut.
func (l *Log) Stage(now time.Time, b batch.Batch, bytesBefore int64, layout Layout) (place Place, isStaged bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal() != nil || l.IsCondemned() || l.tail.isStale {
		return place, false, nil
	}
	if len(l.segments) == 0 || bytesBefore == 0 && l.needsRoll(now, b, layout) {
		if l.roll() != nil {
			return place, false, nil // its append will meet the same fault, and report it
		}
	}
	s := l.active()
	place = Place{SegmentBase: s.Base, Position: s.end.Position + bytesBefore}
	overflows := place.Position > 0 && place.Position+b.Size() > layout.SegmentBytes
	if overflows || l.needsRoll(now, b, layout) || s.Generation > 0 || s.hadFailedWrite {
		return place, false, nil
	}
	l.tail.staged = append(l.tail.staged, place)
	l.tail.changes++
	// With nothing past the end but what is staged, the header's place is a hole, which reads as zeros.
	if err := s.data.writeAt(b[batch.HeaderBytes:], place.Position+batch.HeaderBytes); err != nil {
		l.tail.spoil()
		return place, false, err
	}
	return place, true, nil
}

// writeAtEnd writes what the active segment lacks of the next batch. It needs the lock.
func (l *Log) writeAtEnd(b batch.Batch) error {
	s := l.active()
	staged := l.tail.staged
	isStaged := len(staged) > 0 && staged[0].Position == s.end.Position
	if isStaged {
		b = b[:batch.HeaderBytes]
	} else if len(staged) > 0 && s.end.Position+b.Size() > staged[0].Position {
		panic("seglog: a batch was appended in the place of a staged one")
	}
	if err := s.data.writeAt(b, s.end.Position); err != nil {
		// A partial batch in the middle of the log would read as damage.
		s.hadFailedWrite = true
		if !l.tail.isHeld() {
			_ = s.data.truncate(s.end.Position) // a roll tries again
		}
		return err
	}
	if isStaged {
		l.tail.staged = staged[1:]
	}
	return nil
}

// SyncStaged makes durable all that was staged before the call. After an error the tail must be cut.
func (l *Log) SyncStaged(t *sched.Task) error {
	if _, err := l.Sync(t); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tail.isStale { // another's sync has failed, and left this one nothing to do
		return ErrStaleTail
	}
	return nil
}

// CutTail durably removes all that lies past the log's end. Nothing may be appended or staged meanwhile.
// A condemned log keeps its files as they are.
func (l *Log) CutTail(t *sched.Task) error {
	l.mu.Lock()
	var err error
	mustCut := l.tail.isHeld() && l.closed == nil && !l.IsCondemned()
	if mustCut {
		l.tail.spoil()
		l.tail.changes++
		err = l.active().data.truncate(l.active().end.Position)
	}
	l.mu.Unlock()
	if err == nil && mustCut {
		_, err = l.Sync(t)
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail.staged = nil
	l.tail.isStale = false
	return nil
}

// ReadStaged returns the batch that was staged with a header, whether or not it has been appended since.
func (l *Log) ReadStaged(place Place, header batch.Batch) (batch.Batch, error) {
	name := segmentID{Base: place.SegmentBase}.fileName(DataSuffix)
	file := l.store.handle(path.Join(l.dir, name), true)
	defer file.close()
	b := make(batch.Batch, header.Size())
	copy(b, header)
	err := file.readAt(b[batch.HeaderBytes:], place.Position+batch.HeaderBytes)
	if err == nil {
		err = b.CheckCRC()
	}
	if err != nil {
		return nil, &DamageError{File: file.name(), Position: place.Position, Cause: err, inCluster: true}
	}
	return b, nil
}

// Synced is an offset below which the log is durable.
func (l *Log) Synced() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.synced
}
