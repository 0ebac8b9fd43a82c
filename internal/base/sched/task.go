package sched

import (
	"errors"
	"sync/atomic"
	"time"
)

var (
	// ErrDeadline ends a wait whose deadline has passed.
	ErrDeadline = errors.New("deadline passed")
	// ErrCanceled ends every wait of a task whose scope was canceled.
	ErrCanceled = errors.New("canceled")
)

// Forever is the deadline of a wait that has none.
var Forever time.Time

// Task is one line of execution. It stands where a context.Context would, and
// only the function that was given it may use it.
type Task struct {
	scope  *Scope
	thread Thread
}

// Now is the host's time.
func (t *Task) Now() time.Time { return t.scope.host.Now() }

// Scope is the scope that the task was started in.
func (t *Task) Scope() *Scope { return t.scope }

// Err is ErrCanceled once the task's scope is canceled, and nil until then.
func (t *Task) Err() error {
	if t.scope.canceled.Load() {
		return ErrCanceled
	}
	return nil
}

// Sleep waits for d, or returns ErrCanceled.
func (t *Task) Sleep(d time.Duration) error {
	var never Signal
	if err := t.Wait(&never, t.Now().Add(d)); !errors.Is(err, ErrDeadline) {
		return err
	}
	return nil
}

// Wait consumes a notification of s. It returns nil, ErrDeadline or ErrCanceled.
// A notification says only that something may have changed, so call Wait in a
// loop that rechecks the condition.
func (t *Task) Wait(s *Signal, deadline time.Time) error {
	s.waiter.Store(t)
	defer s.waiter.Store(nil)
	for {
		if err := t.Err(); err != nil {
			return err
		}
		if s.notified.Swap(false) {
			return nil
		}
		if !deadline.IsZero() && !t.Now().Before(deadline) {
			return ErrDeadline
		}
		t.thread.Park(deadline)
	}
}

// Signal is a one-slot latch that one task at a time may wait on. The zero
// value is ready to use.
type Signal struct {
	notified atomic.Bool
	waiter   atomic.Pointer[Task]
}

// Notify sets the latch. It never blocks, so it may be called under any lock.
func (s *Signal) Notify() {
	if s.notified.Swap(true) {
		return
	}
	if t := s.waiter.Load(); t != nil {
		t.thread.Unpark()
	}
}
