// Package host is the real machine behind the core's seams: goroutines, the wall
// clock, files and sockets.
package host

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// Host runs tasks as goroutines, on a wall clock that can be moved forward.
type Host struct {
	ahead atomic.Int64 // nanoseconds

	mu      sync.Mutex
	threads map[*thread]struct{}
}

// New returns a host whose clock is the machine's.
func New() *Host { return &Host{threads: map[*thread]struct{}{}} }

func (h *Host) Now() time.Time                 { return time.Now().Add(time.Duration(h.ahead.Load())) }
func (h *Host) Random() uint64                 { return rand.Uint64() }
func (h *Host) LockChecker() sched.LockChecker { return nil }

// Advance moves the clock forward, so that a test can skip a timeout. Every task
// wakes and looks at its deadline again.
func (h *Host) Advance(d time.Duration) {
	h.ahead.Add(int64(max(d, 0)))
	h.mu.Lock()
	defer h.mu.Unlock()
	for t := range h.threads {
		t.Unpark()
	}
}

func (h *Host) Spawn(_ string, run func(sched.Thread)) {
	go func() {
		t := &thread{host: h, wake: make(chan struct{}, 1)}
		h.mu.Lock()
		h.threads[t] = struct{}{}
		h.mu.Unlock()
		defer func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			delete(h.threads, t)
		}()
		run(t)
	}()
}

type thread struct {
	host  *Host
	wake  chan struct{}
	timer *time.Timer
}

func (t *thread) Park(deadline time.Time) {
	if deadline.IsZero() {
		<-t.wake
		return
	}
	wait := deadline.Sub(t.host.Now())
	if t.timer == nil {
		t.timer = time.AfterFunc(wait, t.Unpark)
	} else {
		t.timer.Reset(wait)
	}
	<-t.wake
	t.timer.Stop()
}

func (t *thread) Unpark() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Run is the way into the core from ordinary Go: it runs fn as a task under
// scope and waits for it. The end of ctx cancels the task.
func Run(ctx context.Context, scope *sched.Scope, fn func(*sched.Task) error) error {
	child := scope.Child()
	defer child.Cancel()
	defer context.AfterFunc(ctx, child.Cancel)()
	var err error
	done := make(chan struct{})
	child.Go("caller", func(t *sched.Task) {
		defer close(done)
		err = fn(t)
	})
	<-done
	return err
}
