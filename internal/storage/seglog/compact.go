package seglog

import (
	"math"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// Compaction says when a log is compacted, and what a pass must keep.
type Compaction struct {
	Layout
	MinLagMillis, MaxLagMillis int64
	DeleteRetentionMillis      int64
	// MinDirtyPermille is the share of the log that must be new for a pass to pay.
	MinDirtyPermille int64
	// MaxKeys bounds the memory of a pass. More keys take more passes.
	MaxKeys int
	// Limit is the last stable offset: nothing at or past it is touched.
	Limit int64
	// IsProducersLast tells whether a batch is the latest of a live producer. Its
	// header is kept, so that the producer's state can be rebuilt from the log.
	IsProducersLast func(batch.Batch) bool
}

// compactionProgress is stored in the checkpoint.
type compactionProgress struct {
	// CleanOffset is the offset below which no key repeats.
	CleanOffset int64
	// NextHorizon is when a tombstone or marker next falls due, or 0.
	NextHorizon int64
}

// Compacted is the result of a pass.
type Compacted struct {
	UpTo           int64
	RecordsRemoved int64
}

// Compact makes one pass, if one is due, that keeps only the last record of each
// key. It never touches the segment that takes appends.
func (l *Log) Compact(t *sched.Task, c Compaction) (result Compacted, ran bool, err error) {
	views, start, progress := l.compactable(t.Now(), c)
	defer releaseAll(views)
	if len(views) == 0 {
		return result, false, nil
	}
	// Until a checkpoint names the new files, a crash leaves the old ones, which no later sync covers.
	if _, err := l.Sync(t); err != nil {
		return result, false, err
	}
	end := views[len(views)-1].end.Offset
	aborted, err := l.AbortedIn(views[0].segment.Base, end)
	if err != nil {
		return result, false, err
	}
	f := newFilter(c, t.Now(), start, aborted)
	if err := f.learnKeys(t, views, progress.CleanOffset); err != nil {
		return result, false, err
	}
	for rest := views; len(rest) > 0 && rest[0].segment.Base < f.upTo; {
		count := fitTogether(rest, c.SegmentBytes)
		if swapped, err := l.rewrite(t, rest[:count], f); err != nil || !swapped {
			return result, false, err
		}
		rest = rest[count:]
	}
	l.mu.Lock()
	l.compaction = compactionProgress{CleanOffset: f.upTo, NextHorizon: f.nextHorizon}
	l.unsaved.add(t.Now(), 0)
	l.mu.Unlock()
	return Compacted{UpTo: f.upTo, RecordsRemoved: f.removed}, true, nil
}

// WasCompacted tells whether compaction has ever rewritten a part of the log.
func (l *Log) WasCompacted() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.compaction.CleanOffset > 0 || len(l.segments) > 0 && l.segments[0].Generation > 0
}

// CompactedBelow is the offset from which the log holds its batches exactly as they were appended.
func (l *Log) CompactedBelow() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	below := l.end()
	for i := len(l.segments) - 1; i >= 0 && l.segments[i].Generation == 0; i-- {
		below = l.segments[i].Base
	}
	return max(below, l.start)
}

// compactable returns the segments that a pass may rewrite, or none if no pass is due.
func (l *Log) compactable(now time.Time, c Compaction) (views []view, start int64, progress compactionProgress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 || l.refusal() != nil {
		return nil, 0, progress
	}
	millis := now.UnixMilli()
	overdue := func(s *segment) bool { return s.end.Position > 0 && millis-s.firstTimestamp > c.MaxLagMillis }
	if overdue(l.active()) {
		if err := l.roll(); err != nil {
			l.Report(err)
		}
	}
	var count int
	var dirtyBytes, totalBytes int64
	due := l.compaction.NextHorizon != 0 && l.compaction.NextHorizon <= millis
	for _, s := range l.segments[:len(l.segments)-1] {
		if s.end.Offset > c.Limit || c.MinLagMillis > 0 && s.latestMillis() > millis-c.MinLagMillis {
			break
		}
		count++
		totalBytes += s.end.Position
		if s.end.Offset > l.compaction.CleanOffset {
			dirtyBytes += s.end.Position
			due = due || overdue(s)
		}
	}
	const permille = 1000
	if due || dirtyBytes > 0 && dirtyBytes*permille >= totalBytes*c.MinDirtyPermille {
		views = viewsOf(l.segments[:count])
	}
	return views, l.start, l.compaction
}

// fitTogether says how many of the leading segments make one of at most maxBytes.
func fitTogether(views []view, maxBytes int64) int {
	count, size := 1, views[0].end.Position
	for ; count < len(views); count++ {
		size += views[count].end.Position
		if size > min(maxBytes, math.MaxInt32) {
			break
		}
	}
	return count
}

// rewrite replaces consecutive segments with one that holds what the filter keeps.
// It gives up if retention removed one of them meanwhile.
func (l *Log) rewrite(t *sched.Task, inputs []view, f *filter) (swapped bool, err error) {
	first := inputs[0].segment
	out := l.newSegment(segmentID{Base: first.Base, Generation: first.Generation + 1}, isNew)
	defer func() {
		if !swapped {
			out.Unpin()
		}
	}()
	if err := out.fill(t, inputs, f); err != nil {
		return false, err
	}
	// The checkpoint may name the new file only once that name is durable.
	if err := l.store.fs.SyncDir(t, l.dir); err != nil {
		return false, err
	}
	out.nameSynced = true

	if err := l.maintaining.Acquire(t, 1); err != nil {
		return false, err
	}
	defer l.maintaining.Release(1)
	l.mu.Lock()
	at := slices.Index(l.segments, first)
	if at >= 0 {
		l.replaced = append(l.replaced, l.segments[at:at+len(inputs)]...)
		l.segments = slices.Replace(l.segments, at, at+len(inputs), out)
		l.rewrites.Add(1)
		l.publishDamage()
		l.unsaved.add(t.Now(), 0)
	}
	l.mu.Unlock()
	if at < 0 {
		return false, nil
	}
	return true, l.checkpoint(t)
}

func (s *segment) fill(t *sched.Task, inputs []view, f *filter) error {
	var pending []byte
	flush := func() error {
		err := s.data.writeAt(pending, s.end.Position-int64(len(pending)))
		pending = pending[:0]
		return err
	}
	for i := range inputs {
		in := &inputs[i]
		err := in.each(t, in.segment.start(), s.log.store.paying(t, func(b batch.Batch) error {
			kept, aborted, err := f.apply(b)
			if err != nil || kept == nil {
				return err
			}
			s.note(kept, aborted, in.writtenAt, f.IndexIntervalBytes)
			pending = append(pending, kept...)
			if len(pending) < scanChunkBytes {
				return nil
			}
			return flush()
		}))
		if err != nil {
			return err
		}
	}
	s.recent, s.durable = nil, s.end
	if err := flush(); err != nil {
		return err
	}
	return s.data.sync(t)
}
