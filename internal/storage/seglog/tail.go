package seglog

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/base/sched"
)

// scanFrom replays the segments from the first that the checkpoint does not cover
// whole, and finds where the log ends.
func (r *recovery) scanFrom(t *sched.Task, first int) error {
	if len(r.segments) > 0 && r.segments[0].Base > r.start {
		if max(r.checkpointed, r.acknowledged) > 0 {
			return r.missing(r.start, r.segments[0].Base)
		}
		// Nothing was ever synced, and a power cut kept later names without the first.
		unpinAll(r.segments)
		r.segments = nil
		return r.store.fs.SyncDir(t, r.dir)
	}
	for i := first; i < len(r.segments); i++ {
		err := r.scanSegment(t, r.segments[i])
		if err == nil && i+1 < len(r.segments) {
			err = r.checkJoin(r.segments[i], r.segments[i+1])
		}
		if damage, ok := errors.AsType[*DamageError](err); ok && r.isTornTail(i) {
			return r.cutAfter(t, i, damage)
		} else if err != nil {
			return err
		}
	}
	if due := max(r.checkpointed, r.acknowledged); r.end() < due || len(r.segments) == 0 && due > 0 {
		return r.missing(r.end(), due)
	}
	return nil
}

func (r *recovery) scanSegment(t *sched.Task, s *segment) error {
	sc := s.scan(s.end, r.sizes[s.fileName(DataSuffix)], scanChunkBytes)
	defer sc.close()
	now := t.Now()
	for sc.more() {
		b, err := sc.next()
		err = cmp.Or(err, t.Err())
		if err != nil {
			return err
		}
		s.note(b, r.state.Replay(b), now.UnixMilli(), r.layout.IndexIntervalBytes)
		r.unsaved.add(now, b.Size())
		if s.Generation > 0 || s.end.Offset <= max(r.checkpointed, r.acknowledged) {
			s.durable = s.end
		}
	}
	return nil
}

func (r *recovery) checkJoin(s, next *segment) error {
	s.recent = nil
	switch {
	case next.Base < s.end.Offset:
		return r.damage(next.fileName(DataSuffix), 0, fmt.Errorf("the segment before it already reaches offset %d", s.end.Offset-1))
	case next.Base > s.end.Offset && s.Generation == 0:
		return r.missing(s.end.Offset, next.Base)
	}
	return nil
}

// missing reports offsets that no file holds. It names the segment that would begin
// with them, unless they belong at the end of one that was cut short.
func (r *recovery) missing(from, before int64) error {
	name := segmentID{Base: from}.fileName(DataSuffix)
	cause := fmt.Errorf("offsets %d to %d are gone", from, before-1)
	if len(r.sizes) == 0 {
		cause = fmt.Errorf("%w, with all the files of the log", cause)
	}
	for _, s := range r.segments {
		if s.Base < from && s.end.Offset == from && !r.exists(name) {
			cause = fmt.Errorf("%w, so the file is missing or %s was cut short", cause, s.fileName(DataSuffix))
		}
	}
	return r.damage(name, 0, cause)
}

// isTornTail judges bad bytes at the end of what segment i has yielded so far. Those in place of
// a batch that was synced are damage, even at the very end: a cut would give its offsets out again.
func (r *recovery) isTornTail(i int) bool {
	s := r.segments[i]
	return s.Generation == 0 && s.end.Offset >= max(r.checkpointed, r.acknowledged)
}

// cutAfter ends the log with the good part of segment i. The cut is synced, or a
// later power cut could bring the old bytes back behind new ones.
func (r *recovery) cutAfter(t *sched.Task, i int, damage *DamageError) error {
	s := r.segments[i]
	message := "cutting a torn tail"
	if r.keepsTail {
		message += ", but for the batches that were staged there"
	}
	r.store.logger.Warn(message, "file", s.data.name(), "byte", s.end.Position,
		"offset", s.end.Offset, "later_segments", len(r.segments)-i-1, "reason", damage.Cause.Error())
	unpinAll(r.segments[i+1:])
	r.segments = r.segments[:i+1]
	if err := r.store.fs.SyncDir(t, r.dir); err != nil {
		return err
	}
	if r.keepsTail {
		r.tail.isStale = true
		return nil
	}
	if err := s.data.truncate(s.end.Position); err != nil {
		return err
	}
	return s.data.sync(t)
}
