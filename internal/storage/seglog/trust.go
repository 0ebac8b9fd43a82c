package seglog

import (
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
)

// A fetch is sent from the file without being read, so somebody must have vouched for its bytes.
//
// On one node, that is the run that wrote them, or else their first reader. A replica can afford
// to be stricter, as another can serve what it refuses: there, a write or a check vouches only for
// trustMillis. A reader at the tail still pays nothing, and any other pays for one checksum.
const trustMillis = 2000

func isTrusted(sinceMillis, nowMillis int64) bool {
	return sinceMillis <= nowMillis && nowMillis < sinceMillis+trustMillis
}

// freshWrites says from where on the active segment was written lately. It has two
// overlapping periods, so that each write is trusted for at least half of trustMillis.
type freshWrites [2]struct{ position, sinceMillis int64 }

func (f *freshWrites) note(position int64, now time.Time) {
	age := now.UnixMilli() - f[1].sinceMillis
	if age < 0 || age >= trustMillis/2 {
		f[0] = f[1]
		f[1].position = position
		f[1].sinceMillis = now.UnixMilli()
	}
}

// from is the position of the first byte that is still trusted, in a segment of that size.
func (f *freshWrites) from(nowMillis, size int64) int64 {
	for _, period := range f {
		if isTrusted(period.sinceMillis, nowMillis) {
			return period.position
		}
	}
	return size
}

// checkedRun is bytes that passed a check, the first of them at sinceMillis.
type checkedRun struct{ from, to, sinceMillis int64 }

// distrust has readers verify all that the segment holds. It needs the log's lock.
func (s *segment) distrust() {
	s.unverified = s.end.Position
	s.checked = checkedRun{}
}

// verify returns how far the batches between two marks are known to be sound.
func (v *view) verify(from, to Mark) (Mark, error) {
	s := v.segment
	l := s.log
	doubtfulBelow := v.unverified
	var nowMillis int64 // on one node it stays 0, so that no trust lapses
	if l.IsReplicated() {
		nowMillis = l.store.host.Now().UnixMilli()
		doubtfulBelow = max(doubtfulBelow, v.fresh.from(nowMillis, v.end.Position))
	}
	if from.Position >= doubtfulBelow {
		return to, nil
	}
	l.mu.Lock()
	checked := s.checked
	l.mu.Unlock()
	if isTrusted(checked.sinceMillis, nowMillis) && checked.from <= from.Position && min(to.Position, doubtfulBelow) <= checked.to {
		return to, nil
	}

	sound, err := v.checkBetween(from, to.Position)
	if damagedFile(err) != nil {
		l.Report(err) // the caller has no error to pass on if it got some batches
		return sound, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	run := &s.checked
	if isTrusted(run.sinceMillis, nowMillis) && from.Position <= run.to && run.from <= sound.Position {
		run.from = min(run.from, from.Position)
		run.to = max(run.to, sound.Position)
	} else {
		*run = checkedRun{from: from.Position, to: sound.Position, sinceMillis: nowMillis}
	}
	return sound, err
}

// checkBetween verifies the batches from a boundary until a position is reached, and returns how far they are sound.
func (v *view) checkBetween(from Mark, position int64) (Mark, error) {
	c := v.checker(from, min(scanChunkBytes, position-from.Position+batch.HeaderBytes))
	defer c.close()
	for c.more() && c.at.Position < position {
		if _, err := c.next(); err != nil {
			return c.at, err
		}
	}
	return c.at, nil
}

// EpochAt gives the leader epoch with which the batch at an offset was written, if that is known.
type EpochAt func(offset int64) (epoch int32, known bool)

// checker is a scanner for a segment whose end is known. It also judges the two
// fields that no checksum covers, as far as anything else can tell what they should be.
type checker struct {
	scanner
	end     Mark
	epochAt EpochAt // nil if epochs are not checked
}

func (v *view) checker(from Mark, chunkBytes int64) checker {
	c := checker{scanner: v.segment.scan(from, v.end.Position, chunkBytes), end: v.end}
	if l := v.segment.log; l.IsReplicated() {
		c.epochAt = l.state.Epochs()
	}
	return c
}

// next returns a verified batch, valid until the next call. After an error it has not moved.
func (c *checker) next() (batch.Batch, error) {
	before := c.at
	if c.segment.Generation > 0 {
		if err := c.checkLeap(); err != nil {
			return nil, err
		}
	}
	b, err := c.scanner.next()
	if err != nil {
		return nil, err
	}
	if cause := c.misfit(b, c.at); cause != nil {
		c.at = before
		return nil, c.damage(cause)
	}
	return b, nil
}

// checkLeap refuses a batch of a compacted segment that leaps so far ahead as to overlap the next.
func (c *checker) checkLeap() error {
	header, err := c.header()
	if err != nil {
		return err
	}
	size, nextOffset := header.Size(), header.NextOffset()
	if header.BaseOffset() == c.at.Offset || c.at.Position+size+batch.HeaderBytes > c.limit {
		return nil
	}
	both, err := c.peek(size + batch.HeaderBytes)
	if err != nil {
		return err
	}
	if following := both[size:].BaseOffset(); following < nextOffset {
		return c.damage(fmt.Errorf("the batch reaches offset %d, and the next begins at %d", nextOffset-1, following))
	}
	return nil
}

// misfit says why a batch with a right checksum cannot be the one that ends at a boundary, or is nil.
func (c *checker) misfit(b batch.Batch, after Mark) error {
	isLast := after.Position == c.end.Position
	if after.Position > c.end.Position || after.Offset > c.end.Offset || isLast != (after.Offset == c.end.Offset) {
		return fmt.Errorf("offsets %d to %d do not belong here", b.BaseOffset(), b.LastOffset())
	}
	if c.epochAt == nil || b.LeaderEpoch() == noLeaderEpoch {
		return nil
	}
	if due, known := c.epochAt(b.BaseOffset()); known && due != b.LeaderEpoch() {
		return fmt.Errorf("the batch has leader epoch %d where %d is due", b.LeaderEpoch(), due)
	}
	return nil
}
