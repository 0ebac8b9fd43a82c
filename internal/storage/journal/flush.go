package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// retryDelay is the pause after a fault of the disk.
const retryDelay = 100 * time.Millisecond

// flushWhenAsked needs no timer to gather a group: what arrives during one sync shares the next.
func (j *Journal) flushWhenAsked(t *sched.Task) {
	for t.Wait(&j.asked, sched.Forever) == nil {
		for j.IsSyncing() {
			if j.flush(t) != nil && t.Sleep(retryDelay) != nil {
				return
			}
		}
	}
}

// IsSyncing tells whether anybody waits for a sync.
func (j *Journal) IsSyncing() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.wanted > j.synced
}

// flushAll syncs everything appended before the call. That takes two frames if one had failed.
func (j *Journal) flushAll(t *sched.Task) error {
	if err := j.flush(t); err != nil {
		return err
	}
	return j.flush(t)
}

// flush writes and syncs one frame. After a failure it writes the same frame again,
// because the kernel may have dropped the pages, and a bare second sync would succeed.
func (j *Journal) flush(t *sched.Task) error {
	if err := j.writing.Acquire(t, 1); err != nil {
		return err
	}
	defer j.writing.Release(1)
	if errors.Is(j.Err(), ErrClosed) {
		return ErrClosed
	}
	if j.frame == nil {
		j.mu.Lock()
		if j.pending != nil {
			j.frame = j.pending
			j.through = j.appended
			j.sizeHint = len(j.pending.Bytes)
			j.pending = nil
		}
		j.mu.Unlock()
		if j.frame == nil {
			return nil
		}
	}
	if err := j.files.write(t, j.frame.Bytes); err != nil {
		return j.noteFailure(err)
	}
	j.frame.Release()
	j.frame = nil
	j.noteSynced(j.through)
	if j.files.isDue() {
		j.grown.Notify()
	}
	return nil
}

func (j *Journal) noteFailure(cause error) error {
	if errors.Is(cause, sched.ErrCanceled) {
		return cause
	}
	err := fmt.Errorf("the journal cannot be written: %w; writes resume once it can", cause)
	j.mu.Lock()
	isNew := j.failure == nil
	if isNew {
		j.fail(err)
		j.want(j.appended)
	}
	j.mu.Unlock()
	if isNew {
		j.env.Logger.Error("storage fault", "error", err.Error())
	}
	return err
}

func (j *Journal) fail(err error) {
	j.failure = err
	for _, w := range j.waiters {
		w.signal.Notify()
	}
	j.waiters = nil
}

func (j *Journal) noteSynced(through Position) {
	j.mu.Lock()
	healed := j.failure != nil
	j.synced, j.failure = through, nil
	waiting := j.waiters[:0]
	for _, w := range j.waiters {
		if w.position <= through {
			w.signal.Notify()
		} else {
			waiting = append(waiting, w)
		}
	}
	clear(j.waiters[len(waiting):])
	j.waiters = waiting
	if j.watcher != nil {
		j.watcher.Notify()
	}
	j.mu.Unlock()
	if healed {
		j.env.Logger.Info("the journal can be written again")
	}
}
