package seglog

import (
	"cmp"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// Timed is a record that was found by its time.
type Timed struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// FirstAtOrAfter finds the first record whose timestamp is at least millis.
func (l *Log) FirstAtOrAfter(t *sched.Task, millis int64) (found Timed, ok bool, err error) {
	l.mu.Lock()
	start := l.start
	var candidates []view
	for _, s := range l.from(start) {
		// Only the first can fail to hold one: its match may lie below the start.
		if s.end.MaxTimestamp >= millis && len(candidates) < 2 {
			candidates = append(candidates, s.view())
		}
	}
	l.mu.Unlock()
	defer releaseAll(candidates)
	for i := 0; i < len(candidates) && !ok && err == nil; i++ {
		found, ok, err = candidates[i].firstAtOrAfter(t, millis, start)
	}
	return found, ok, err
}

// Newest finds the first record that has the log's largest timestamp.
func (l *Log) Newest(t *sched.Task) (Timed, bool, error) {
	l.mu.Lock()
	var newest *segment
	for _, s := range l.from(l.start) {
		if s.end.MaxTimestamp >= 0 && (newest == nil || s.end.MaxTimestamp > newest.end.MaxTimestamp) {
			newest = s
		}
	}
	if newest == nil {
		l.mu.Unlock()
		return Timed{}, false, nil
	}
	v := newest.view()
	l.mu.Unlock()
	defer v.release()
	return v.firstAtOrAfter(t, v.end.MaxTimestamp, newest.Base)
}

// firstAtOrAfter waits for a searcher's turn before it reads anything, so that a queue of searches holds no batches.
// It takes a turn for inflating only once a batch is in memory, so that a slow disk holds up no write.
func (v *view) firstAtOrAfter(t *sched.Task, millis, start int64) (found Timed, ok bool, err error) {
	err = v.segment.log.store.searching.Do(t, func(maxInflatedBytes int) (err error) {
		found, ok, err = v.search(t, millis, start, maxInflatedBytes)
		return err
	})
	return found, ok, err
}

func (v *view) search(t *sched.Task, millis, start int64, maxInflatedBytes int) (found Timed, ok bool, err error) {
	from, err := v.lastMark(true, func(m Mark) bool { return m.MaxTimestamp < millis || m.Offset <= start })
	if err != nil {
		return found, false, err
	}
	err = v.each(t, from, func(b batch.Batch) error {
		if b.MaxTimestamp() < millis {
			return nil
		}
		err := v.segment.log.store.Inflating.EachWithin(t, b, maxInflatedBytes, func(r *batch.Record) bool {
			found, ok = Timed{r.Offset, r.Timestamp, b.LeaderEpoch()}, r.Timestamp >= millis && r.Offset >= start
			return !ok
		})
		if ok {
			return cmp.Or(err, ErrStop)
		}
		return err
	})
	return found, ok, ignoreStop(err)
}
