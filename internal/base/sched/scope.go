package sched

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// Scope is a set of tasks and child scopes that are canceled and joined as one:
// a node, a connection, a coordinator shard.
type Scope struct {
	host     Host
	parent   *Scope
	canceled atomic.Bool

	mu      sync.Mutex
	hooks   list.List // of func(), run on cancel in the order they were added
	running int       // tasks here and in every descendant
	joiners []Thread
	detach  func() // removes this scope from its parent's hooks
}

// NewScope returns a root scope on h.
func NewScope(h Host) *Scope { return &Scope{host: h} }

// Host is the host that runs the scope's tasks.
func (s *Scope) Host() Host { return s.host }

// Canceled tells whether Cancel has been called on the scope or an ancestor.
func (s *Scope) Canceled() bool { return s.canceled.Load() }

// Child returns a scope that is canceled with s. Cancel it when it is done
// with, or s keeps it for as long as s lives.
func (s *Scope) Child() *Scope {
	child := &Scope{host: s.host, parent: s}
	detach := s.OnCancel(child.Cancel)
	child.mu.Lock()
	child.detach = detach
	child.mu.Unlock()
	return child
}

// Go runs fn as a task. In a canceled scope it still runs, and every wait fails.
func (s *Scope) Go(name string, fn func(*Task)) {
	s.addRunning(1)
	s.host.Spawn(name, func(thread Thread) {
		defer s.addRunning(-1)
		defer s.OnCancel(thread.Unpark)()
		fn(&Task{scope: s, thread: thread})
	})
}

// OnCancel runs hook when the scope is canceled, at once if it already is. The
// hook must not wait. Calling the result withdraws it.
func (s *Scope) OnCancel(hook func()) (withdraw func()) {
	s.mu.Lock()
	if s.canceled.Load() {
		s.mu.Unlock()
		hook()
		return func() {}
	}
	element := s.hooks.PushBack(hook)
	s.mu.Unlock()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hooks.Remove(element)
	}
}

// Cancel makes every present and future wait in the scope and its descendants
// return ErrCanceled. It does not wait for the tasks to end.
func (s *Scope) Cancel() {
	s.mu.Lock()
	if s.canceled.Swap(true) {
		s.mu.Unlock()
		return
	}
	hooks := make([]func(), 0, s.hooks.Len()+1)
	for s.hooks.Len() > 0 {
		hooks = append(hooks, s.hooks.Remove(s.hooks.Front()).(func()))
	}
	if s.detach != nil {
		hooks = append(hooks, s.detach)
	}
	s.mu.Unlock()
	for _, hook := range hooks {
		hook()
	}
}

// Join waits until no task runs in the scope or its descendants. It waits even
// if t is canceled, so that clean-up can rely on it. t must not belong to s.
func (s *Scope) Join(t *Task) {
	for {
		s.mu.Lock()
		if s.running == 0 {
			s.mu.Unlock()
			return
		}
		s.joiners = append(s.joiners, t.thread)
		s.mu.Unlock()
		t.thread.Park(Forever)
	}
}

// Stop cancels the scope and waits until its tasks have ended. t must not belong to s.
func (s *Scope) Stop(t *Task) {
	s.Cancel()
	s.Join(t)
}

func (s *Scope) addRunning(delta int) {
	for ; s != nil; s = s.parent {
		s.mu.Lock()
		s.running += delta
		if s.running == 0 {
			for _, joiner := range s.joiners {
				joiner.Unpark()
			}
			s.joiners = nil
		}
		s.mu.Unlock()
	}
}

// FanOut calls fn for 0 to count-1 on at most width tasks, and returns when all
// calls have. It makes every call even if t is canceled.
func FanOut(t *Task, name string, count, width int, fn func(t *Task, i int)) {
	scope := t.scope.Child()
	defer scope.Cancel()
	var next atomic.Int64
	for range min(count, width) {
		scope.Go(name, func(t *Task) {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				fn(t, i)
			}
		})
	}
	scope.Join(t)
}

// Within runs fn as a task that is canceled after a time, and returns when it has ended. It tells whether fn had the time that it needed.
func Within(t *Task, name string, limit time.Duration, fn func(*Task)) (wasInTime bool) {
	scope := t.scope.Child()
	defer scope.Stop(t)
	var done Signal
	scope.Go(name, func(t *Task) {
		defer done.Notify()
		fn(t)
	})
	return !errors.Is(t.Wait(&done, t.Now().Add(limit)), ErrDeadline)
}
