package replica

import (
	"container/heap"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// maxWorkers is how many groups take their round at once. A round waits for nothing but a trim's sync.
	maxWorkers = 16
	// The pacer lets through at most pacedRounds in each pace, and at least minPacedRounds however busy the workers are.
	pace           = 3 * time.Millisecond
	pacedRounds    = 64
	minPacedRounds = 8
)

// scheduler gives the groups of a node their rounds. A group has no task of its own, as 50,000 idle
// ones would cost memory, and as many busy ones would keep the pings from their turn on the processor.
//
// A group that has a message or a write is ready, and a worker takes it at once. What can befall all
// groups together, such as a timer or a change of nodes, goes through the pacer. That feeds the workers
// at a bounded rate, so the ready queue stays short, and a write never waits behind thousands of rounds.
//
// Invariants:
//   - One worker at a time runs a group, and a group that is woken meanwhile runs again.
//   - A group is at most once in each of ready, paced and timers.
//   - mu is taken under any other lock, and nothing waits under it.
type scheduler struct {
	scope     *sched.Scope
	pacerNews sched.Signal

	mu           sched.Mutex // guards all below, and every runner
	ready, paced fifo[*runner]
	timers       timerHeap
	workers      int
	idleWorkers  []*sched.Signal
	pacerWakesAt time.Time // zero for never
	isPacing     bool      // the pacer will look again without being told
}

// runner is a group's place in the scheduler.
type runner struct {
	scheduler *scheduler
	group     *Group

	isReady, isRunning, isPaced, isRetired bool
	timerAt                                time.Time // zero unless it is in the heap
	timerIndex                             int
	onRetired                              *sched.Signal
}

func newScheduler(scope *sched.Scope) *scheduler {
	s := &scheduler{scope: scope}
	s.mu.Init(scope.Host(), sched.RankScheduler)
	scope.Go("pacer", s.pace)
	return s
}

// Notify has the group take a round at once. Like a signal's, it may be called under any lock.
func (r *runner) Notify() {
	r.scheduler.mu.Lock()
	defer r.scheduler.mu.Unlock()
	r.scheduler.makeReady(r)
}

// notifyPaced has the group take a round when the pacer gets to it.
func (r *runner) notifyPaced() {
	s := r.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.isPaced {
		return
	}
	r.isPaced = true
	s.paced.push(r)
	if !s.isPacing {
		s.pacerNews.Notify()
	}
}

// start lets workers take a group that was made as running.
func (r *runner) start() {
	s := r.scheduler
	if s.endRound(r, time.Time{}) {
		r.finishRetiring()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.isReady {
		s.callWorker()
	}
}

func (r *runner) finishRetiring() {
	r.group.close()
	r.onRetired.Notify()
}

// retire ends a group's rounds, and closes it. Unless t is canceled, that is done when it returns.
func (r *runner) retire(t *sched.Task) {
	s := r.scheduler
	var retired sched.Signal
	s.mu.Lock()
	wasRetired, isRunning := r.isRetired, r.isRunning
	if !wasRetired {
		r.isRetired = true
		r.onRetired = &retired
		s.setTimer(r, time.Time{})
	}
	s.mu.Unlock()
	switch {
	case wasRetired:
	case isRunning:
		_ = t.Wait(&retired, sched.Forever) // the worker closes it
	default:
		r.group.close()
	}
}

// makeReady needs the lock.
func (s *scheduler) makeReady(r *runner) {
	if r.isReady || r.isRetired {
		return
	}
	r.isReady = true
	if r.isRunning {
		return // its worker queues it
	}
	s.ready.push(r)
	s.callWorker()
}

// callWorker needs the lock.
func (s *scheduler) callWorker() {
	if last := len(s.idleWorkers) - 1; last >= 0 {
		s.idleWorkers[last].Notify()
		s.idleWorkers = s.idleWorkers[:last]
	} else if s.workers < maxWorkers {
		s.workers++
		s.scope.Go("replicas", s.work)
	}
}

// work is a worker's task.
func (s *scheduler) work(t *sched.Task) {
	var wanted sched.Signal
	var in inbox
	for t.Err() == nil {
		r := s.takeReady(&wanted)
		if r == nil {
			_ = t.Wait(&wanted, sched.Forever) // the loop sees a cancellation
			continue
		}
		wakeAt := r.group.takeRound(t, &in)
		if s.endRound(r, wakeAt) {
			r.finishRetiring()
		}
	}
}

// takeReady returns the next group to run. If there is none, it returns nil, and has wanted notified of one.
func (s *scheduler) takeReady(wanted *sched.Signal) *runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.ready.len() > 0 {
		r := s.ready.pop()
		r.isReady = false
		if !r.isRetired {
			r.isRunning = true
			return r
		}
	}
	s.idleWorkers = append(s.idleWorkers, wanted)
	return nil
}

// endRound tells whether the group was retired while it ran.
func (s *scheduler) endRound(r *runner, wakeAt time.Time) (isRetired bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.isRunning = false
	if r.isRetired {
		return true
	}
	if r.isReady {
		s.ready.push(r)
	}
	s.setTimer(r, wakeAt)
	return false
}

// setTimer needs the lock. The zero time sets none.
func (s *scheduler) setTimer(r *runner, at time.Time) {
	if at.Equal(r.timerAt) {
		return
	}
	if !r.timerAt.IsZero() {
		heap.Remove(&s.timers, r.timerIndex)
	}
	r.timerAt = at
	if at.IsZero() {
		return
	}
	heap.Push(&s.timers, r)
	if !s.isPacing && (s.pacerWakesAt.IsZero() || at.Before(s.pacerWakesAt)) {
		s.pacerWakesAt = at
		s.pacerNews.Notify()
	}
}

// pace is the pacer's task.
func (s *scheduler) pace(t *sched.Task) {
	for t.Err() == nil { // so the waits' errors need no look
		hasMore, wakeAt := s.releasePaced(t.Now())
		if hasMore {
			_ = t.Sleep(pace)
		} else {
			_ = t.Wait(&s.pacerNews, wakeAt)
		}
	}
}

// releasePaced makes one pace's share of groups ready, taking turns between due timers and the queue.
func (s *scheduler) releasePaced(now time.Time) (hasMore bool, wakeAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isTimerDue := func() bool { return len(s.timers) > 0 && !now.Before(s.timers[0].timerAt) }
	share := max(pacedRounds-s.ready.len(), minPacedRounds)
	for share > 0 && (isTimerDue() || s.paced.len() > 0) {
		if isTimerDue() {
			r := s.timers[0]
			s.setTimer(r, time.Time{})
			s.makeReady(r)
			share--
		}
		if s.paced.len() > 0 {
			r := s.paced.pop()
			r.isPaced = false
			s.makeReady(r)
			share--
		}
	}
	s.isPacing = share <= 0
	s.pacerWakesAt = time.Time{}
	if len(s.timers) > 0 {
		s.pacerWakesAt = s.timers[0].timerAt
	}
	return s.isPacing, s.pacerWakesAt
}
