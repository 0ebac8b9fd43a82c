package share

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/storage/partition"
)

// queue is one partition as one share group reads it, in one term: Kafka's share partition.
//
// Its lock comes after a shard's, so a snapshot is taken under the lock and written
// outside it. Snapshots can therefore overtake each other, and carry a version.
type queue struct {
	service        *Service
	key            state.Key
	name           event.SharePartition
	log            *partition.Partition
	loading, ready atomic.Bool

	mu         sched.Mutex
	window     *window.Window // nil until ready
	closed     error
	stateEpoch int32
	// version counts the changes that must be stored, and sentVersion is the last
	// that somebody has undertaken to store.
	version, sentVersion int32
	// unstored waits to be told until the next snapshot is committed.
	unstored []event.ShareArchived

	// line is the waiting fetches that any record satisfies, oldest first. Only the first
	// is woken, so members take turns and a write does not wake them all.
	line []*sched.Signal
	// watchers are woken by every change.
	watchers sched.Watchers

	keeper         keeper
	writingLetters bool
}

// keeper is the task that ends lapsed locks and stores what no request will. It runs
// only while there is such work, so an idle queue costs no task.
type keeper struct {
	running bool
	wake    sched.Signal
	wakeAt  time.Time
}

func newQueue(s *Service, key state.Key, log *partition.Partition) *queue {
	q := &queue{service: s, key: key, log: log, name: event.SharePartition{Group: key.Group, Partition: log.Name()}}
	q.mu.Init(s.env.Scope.Host(), sched.RankShare)
	return q
}

// refusal says why the queue serves no more requests, if it does not. The caller holds its lock.
func (q *queue) refusal() error {
	if q.closed == nil && q.log.Deposed() {
		return kerr.NotLeaderForPartition
	}
	return q.closed
}

// unlocked runs a wait in the middle of a locked section.
func (q *queue) unlocked(wait func()) {
	q.mu.Unlock()
	defer q.mu.Lock()
	wait()
}

// update changes the window, if the queue has one, for a caller that does not wait for
// the change to be stored.
func (q *queue) update(now time.Time, change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.window != nil && q.closed == nil {
		change()
		q.noteChanges(now)
		q.tend()
	}
}

// catchUp applies what time and retention have done since the last operation.
func (q *queue) catchUp(now time.Time, rules window.Rules) {
	// A log that is being deleted looks empty, and that is no loss to retention.
	start := q.log.Bounds().Start
	if _, failure := q.log.Committed(); !errors.Is(failure, kerr.UnknownTopicOrPartition) {
		q.window.Trim(start)
	}
	q.window.Expire(now, rules)
}

// noteChanges follows up what the window has done.
func (q *queue) noteChanges(now time.Time) {
	observer := q.service.env.Observer
	moved, owesLetters := false, false
	for _, c := range q.window.TakeChanges() {
		moved, owesLetters = moved || c.Cause != event.ShareRenewed, owesLetters || c.State == window.Archiving
		if observer == nil {
			continue
		}
		observer(now, event.ShareChanged{SharePartition: q.name, ShareRange: c.ShareRange, MemberID: c.Member, Cause: c.Cause, State: c.State.String()})
		if c.GivesUp() {
			q.unstored = append(q.unstored, event.ShareArchived{SharePartition: q.name, ShareRange: c.ShareRange, MemberID: c.Member, Cause: c.Cause})
		}
	}
	if moved {
		q.version++
		q.wakeWaiters()
	}
	if owesLetters {
		q.startLetters()
	}
}

// tend makes sure that the keeper will do whatever is due.
func (q *queue) tend() {
	unsent, expiry := q.version != q.sentVersion, q.window.NextExpiry()
	switch {
	case !unsent && expiry.IsZero():
	case !q.keeper.running:
		q.keeper.running = true
		q.service.env.Scope.Go("share-keeper", q.keep)
	case unsent || expiry.Before(q.keeper.wakeAt):
		q.keeper.wake.Notify()
	}
}

func (q *queue) keep(t *sched.Task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for t.Err() == nil && q.closed == nil {
		now := t.Now()
		q.catchUp(now, q.service.settings(q.key.Group).Rules)
		q.noteChanges(now)
		if q.version != q.sentVersion {
			w := q.snapshot()
			q.unlocked(func() {
				if w.start(now).wait(t) != nil {
					_ = t.Sleep(retryDelay)
				}
			})
			continue
		}
		expiry := q.window.NextExpiry()
		q.keeper.wakeAt = expiry
		if expiry.IsZero() {
			break
		}
		q.unlocked(func() { _ = t.Wait(&q.keeper.wake, expiry) })
	}
	q.keeper.running = false
}

// acknowledge applies a member's acknowledgements, and returns the write that stores them.
func (q *queue) acknowledge(now time.Time, member string, acks []window.Acknowledgement, rules window.Rules) (*write, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.refusal(); err != nil {
		return nil, err
	}
	defer q.tend()
	q.catchUp(now, rules)
	err := q.window.Acknowledge(now, member, acks, rules)
	q.noteChanges(now)
	if err != nil {
		return nil, err
	}
	return q.snapshot(), nil
}

func (q *queue) view() (View, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.window == nil || q.refusal() != nil {
		return View{}, false
	}
	return View{
		SharePartition: q.name, LeaderEpoch: q.log.LeaderEpoch(), Start: q.window.Start(), End: q.window.End(), Ranges: slices.Clone(q.window.Ranges()),
	}, true
}
