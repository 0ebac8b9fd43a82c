package share

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/coord/share/window"
)

func compareKeys(a, b state.Key) int {
	return cmp.Or(cmp.Compare(a.Group, b.Group), bytes.Compare(a.TopicID[:], b.TopicID[:]), cmp.Compare(a.Partition, b.Partition))
}

// errFenced closes a queue whose stored state was reset, deleted or claimed by another.
var errFenced = errcode.New(kerr.NotLeaderForPartition, "the share partition's state was replaced; fetch again")

// unavailable gives the share coordinator's failure a code on which clients fetch again.
func unavailable(cause error) error {
	return errcode.New(kerr.NotLeaderForPartition, "the share coordinator is not available: %s", cause.Error())
}

// open returns a key's queue, which may still be loading.
func (s *Service) open(key state.Key) (*queue, error) {
	log, err := s.env.Partition(key.TopicID, key.Partition)
	if err != nil {
		return nil, err
	}
	// The queue is listed before it reads its state, so that a reset cannot miss it.
	s.mu.Lock()
	q := s.byKey[key]
	if q == nil {
		q = newQueue(s, key, log)
		s.byKey[key] = q
		s.queues.Set(q)
	}
	s.mu.Unlock()
	if q.log != log && q.log.Deposed() {
		q.close(kerr.NotLeaderForPartition)
		return s.open(key)
	}
	if q.ready.Load() {
		return q, nil
	}
	// A load serves everyone who waits for it, so no one client's departure may end it.
	if !q.loading.Swap(true) {
		s.env.Scope.Go("share-load", func(t *sched.Task) {
			if err := q.load(t); err != nil {
				q.close(err)
			}
		})
	}
	return q, nil
}

func (q *queue) awaitLoad(t *sched.Task) error {
	if q.ready.Load() {
		return nil
	}
	var changed sched.Signal
	q.mu.Lock()
	defer q.mu.Unlock()
	q.watchers.Add(&changed)
	defer q.watchers.Remove(&changed)
	var err error
	for q.window == nil && q.closed == nil && err == nil {
		q.unlocked(func() { err = t.Wait(&changed, sched.Forever) })
	}
	return cmp.Or(err, q.closed)
}

// load claims the stored state. A start offset that it has to choose is stored before
// any record is delivered, so that a restart cannot choose a later one.
func (q *queue) load(t *sched.Task) error {
	env := &q.service.env
	stored, err := env.Peers.Read(t, q.key)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	} else if err != nil {
		return unavailable(err)
	}
	claimant := state.Claimant{Key: q.key, StateEpoch: stored.StateEpoch, LeaderEpoch: q.log.LeaderEpoch(), Start: stored.Start}
	if stored.Start == state.Unresolved {
		if err := env.AwaitCurrent(t); err != nil {
			return unavailable(err)
		}
		policy := config.ShareAutoOffsetReset.Get(env.Image().GroupValues(q.key.Group))
		claimant.Start, err = q.resolve(t, policy)
		if err != nil {
			return err
		}
		claimant.Policy = policy.Name
	}
	claimant.HighWatermark = q.log.Bounds().HighWatermark
	// Once deposed, the log goes on as a follower's, so what was just read may be of a later term.
	_, claimant.SurvivingEnd = q.log.EndOfEpoch(stored.LeaderEpoch)
	if claimant.SurvivingEnd < 0 || q.log.Deposed() {
		return errFenced // a later leader has claimed it, or will
	}
	stored, err = env.Peers.Claim(t, claimant)
	if errors.Is(err, kerr.FencedStateEpoch) {
		return errFenced
	} else if err != nil {
		return unavailable(err)
	}

	rules := q.service.settings(q.key.Group).Rules
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed == nil {
		q.window, q.stateEpoch = window.Restore(stored.Start, stored.Ranges, rules), stored.StateEpoch
		q.version, q.sentVersion = stored.Version, stored.Version
		q.ready.Store(true)
		q.watchers.Notify()
		q.startLetters()
	}
	return nil
}

// resolve applies share.auto.offset.reset.
func (q *queue) resolve(t *sched.Task, policy config.StartPolicy) (int64, error) {
	switch policy.Name {
	case "earliest":
		return q.log.Bounds().Start, nil
	case "latest":
		return q.log.Bounds().HighWatermark, nil
	}
	first, found, err := q.log.OffsetForTime(t, max(0, t.Now().Add(-policy.Age).UnixMilli()), false)
	if err == nil && !found {
		err = errcode.New(kerr.OffsetNotAvailable, "no record is younger than %s, so share.auto.offset.reset has nowhere to start yet", policy.Age)
	}
	return first.Offset, err
}

// close ends a queue for good. The next fetch loads a new one.
func (q *queue) close(reason error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed != nil {
		return
	}
	q.closed = reason
	q.wakeWaiters()
	q.keeper.wake.Notify()

	s := q.service
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, q.key)
	s.queues.Delete(q)
}
