package share

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/share/state"
)

// write is a snapshot on its way to the share coordinator.
type write struct {
	queue *queue
	entry state.Entry
	news  []event.ShareArchived

	// pending is for a shard on this node, and err is then its refusal.
	pending coord.Pending
	// sent is for any other, and is notified once err has the outcome.
	sent *sched.Signal
	err  error
}

// snapshot returns a write that the caller must start, and then wait for, outside the
// lock. If nothing has changed it stores nothing, but still waits for earlier writes.
func (q *queue) snapshot() *write {
	w := &write{queue: q, news: q.unstored, entry: state.Entry{Key: q.key, Snapshot: state.Snapshot{
		StateEpoch: q.stateEpoch, Version: q.version, LeaderEpoch: q.log.LeaderEpoch(), Start: q.window.Start(), Ranges: q.window.Store(),
	}}}
	q.sentVersion, q.unstored = q.version, nil
	return w
}

// start needs a task only if the shard is not here to take the write at once.
func (w *write) start(now time.Time) *write {
	env := &w.queue.service.env
	shard, err := env.State.ShardFor(w.entry.Group)
	if err == nil {
		w.pending, err = shard.Start(now, func(m *state.Machine, op *coord.Op) {
			w.err = m.Save(op, w.entry.Key, w.entry.Snapshot)
			if w.err == nil {
				for _, e := range w.news {
					op.Emit(e)
				}
			}
		})
	}
	if err != nil {
		w.sent = new(sched.Signal)
		env.Scope.Go("share-save", func(t *sched.Task) {
			w.err = w.send(t)
			w.sent.Notify()
		})
	}
	return w
}

// wait returns nil once the snapshot is committed.
func (w *write) wait(t *sched.Task) error {
	if w.sent != nil {
		if err := t.Wait(w.sent, sched.Forever); err != nil {
			return unavailable(err)
		}
		return w.err
	}
	err := w.pending.Wait(t)
	if errors.Is(err, kerr.NotCoordinator) {
		return w.send(t)
	}
	return w.conclude(t.Now(), cmp.Or(err, w.err), nil)
}

// send stores the snapshot wherever the coordinator is.
func (w *write) send(t *sched.Task) error {
	env := &w.queue.service.env
	err := env.Peers.Save(t, w.entry)
	for i := 0; err == nil && i < len(w.news); i++ {
		env.Observer.Emit(t.Now(), w.news[i])
	}
	return w.conclude(t.Now(), err, w.news)
}

// conclude acts on the outcome. After any failure but fencing the change stands, and the
// keeper stores it when it can, with the news that nobody else is going to tell.
func (w *write) conclude(now time.Time, err error, untold []event.ShareArchived) error {
	q := w.queue
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.FencedStateEpoch):
		q.close(errFenced)
		return errFenced
	}
	q.update(now, func() {
		q.version++
		q.unstored = append(untold, q.unstored...)
	})
	return unavailable(err)
}
