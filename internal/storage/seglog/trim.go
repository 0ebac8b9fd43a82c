package seglog

import (
	"path"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// startSuffix marks an empty file whose name is the log's first offset. It needs no
// space, so records can be deleted when the disk is full.
const startSuffix = ".start"

// Retention bounds a log by the age of a segment's newest record and by size.
// A negative bound is none.
type Retention struct{ Millis, Bytes int64 }

// Retained returns the offset from which retention keeps the log. Only whole
// segments expire, and none that reaches past limit.
func (l *Log) Retained(now time.Time, retention Retention, limit int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	start, size := l.start, totalBytes(l.segments)
	for i, s := range l.segments {
		next := s.end.Offset
		if i+1 < len(l.segments) {
			next = l.segments[i+1].Base
		}
		size -= s.end.Position
		tooOld := retention.Millis >= 0 && now.UnixMilli()-s.latestMillis() > retention.Millis
		tooLarge := retention.Bytes >= 0 && size >= retention.Bytes
		if next > limit || !tooOld && !tooLarge {
			break
		}
		start = max(start, next)
	}
	return start
}

// Trim durably raises the log's start, at most to its end, and removes the
// segments that lie wholly below it. It returns the start from before.
func (l *Log) Trim(t *sched.Task, start int64) (oldStart int64, err error) {
	if err := l.maintaining.Acquire(t, 1); err != nil {
		return 0, err
	}
	defer l.maintaining.Release(1)
	oldStart, end := l.Range()
	start = min(start, end)
	if start <= oldStart {
		return oldStart, nil
	}
	// This keeps what producers wrote in the doomed segments. On a full disk it
	// fails, and freeing space then matters more.
	if err := l.checkpoint(t); err != nil && t.Err() == nil {
		l.Report(err)
	}
	if err := l.rollIfEndsAt(start); err != nil {
		return oldStart, err
	}
	if _, err := l.Sync(t); err != nil {
		return oldStart, err
	}
	if err := l.storeStart(t, oldStart, start); err != nil {
		return oldStart, err
	}

	l.mu.Lock()
	expired := 0
	for expired+1 < len(l.segments) && l.segments[expired+1].Base <= start {
		expired++
	}
	doomed := l.segments[:expired]
	l.start, l.segments = start, slices.Clone(l.segments[expired:])
	l.rewrites.Add(1)
	l.publishDamage()
	l.mu.Unlock()
	unpinAll(doomed)
	return oldStart, nil
}

func (l *Log) rollIfEndsAt(offset int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal() != nil || l.end() != offset || l.active().end.Position == 0 {
		return l.refusal()
	}
	return l.roll()
}

func (l *Log) storeStart(t *sched.Task, oldStart, start int64) error {
	name := func(offset int64) string { return path.Join(l.dir, segmentID{Base: offset}.fileName(startSuffix)) }
	// The old name goes only once the new one is durable; recovery takes the highest.
	if err := l.store.createEmpty(t, name(start)); err != nil {
		return err
	}
	l.store.remove(name(oldStart))
	return nil
}
