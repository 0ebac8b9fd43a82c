package journal

import (
	"errors"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// Started says that recovery is over. The journal forgets what it found, and begins to trim.
func (j *Journal) Started() {
	j.mu.Lock()
	again := j.found == nil
	j.found = nil
	j.mu.Unlock()
	if !again {
		j.grown.Notify()
		j.scope.Go("journal trimmer", j.trimWhenDue)
	}
}

func (j *Journal) trimWhenDue(t *sched.Task) {
	const pauseAfterFault = time.Second
	for reported := ""; t.Wait(&j.grown, sched.Forever) == nil; {
		err := j.trim(t, false)
		if err == nil || t.Err() != nil {
			reported = ""
			continue
		}
		if err.Error() != reported {
			reported = err.Error()
			j.env.Logger.Warn("the journal grows, as it cannot be trimmed", "error", reported)
		}
		_ = t.Sleep(pauseAfterFault) // the next wait sees a cancellation too
		j.grown.Notify()
	}
}

// Drain calls Release and removes every record from before it. It must follow Started.
func (j *Journal) Drain(t *sched.Task) error {
	j.mu.Lock()
	recovering := j.found != nil
	j.mu.Unlock()
	if recovering {
		return errors.New("the journal cannot be drained before recovery is over")
	}
	_ = j.flushAll(t) // it only keeps needless records out of the next file
	return j.trim(t, true)
}

func (j *Journal) trim(t *sched.Task, draining bool) error {
	if err := j.trimming.Acquire(t, 1); err != nil {
		return err
	}
	defer j.trimming.Release(1)

	if err := j.writing.Acquire(t, 1); err != nil {
		return err
	}
	// After a failure the roll is already made, and another each time would pile up files.
	if draining || !j.files.hasOlder() && j.files.isDue() {
		j.files.roll()
		j.rolledAt = j.positions().synced
	}
	keepFrom, due := j.files.current(), j.files.hasOlder()
	j.writing.Release(1)
	if !due && !draining {
		return nil
	}

	before := j.positions().appended
	if err := j.env.Release(t); err != nil {
		return err
	}
	// If nothing was appended again, a full disk must not keep the files from going.
	if after := j.positions().appended; after > before {
		if err := j.Sync(t, after); err != nil {
			return err
		}
	}

	if err := j.writing.Acquire(t, 1); err != nil {
		return err
	}
	defer j.writing.Release(1)
	// What Release appended must not by itself call for the next trim.
	j.files.trimAt = max(j.env.FileBytes, j.files.currentBytes()+j.env.FileBytes/4)
	if err := j.files.removeBelow(t, keepFrom, !draining); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.released = j.rolledAt
	return nil
}

func (j *Journal) positions() progress {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress
}
