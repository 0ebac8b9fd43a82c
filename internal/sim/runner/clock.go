package runner

import (
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/diary"
)

// clock is the scenario's time. On a real broker it stands still during work that
// a simulation does at once, so that what follows keeps its place in the story.
type clock struct {
	origin    time.Time // zero during the set-up
	holds     int
	heldSince time.Time
}

func (c *clock) elapsed(now time.Time) time.Duration {
	if c.origin.IsZero() {
		return 0
	} else if c.holds > 0 {
		now = c.heldSince
	}
	return max(now.Sub(c.origin), 0)
}

func (r *run) begin() {
	r.note(diary.Began{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock.origin = r.host.Now()
}

// Elapsed implements app.Stage.
func (r *run) Elapsed() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clock.elapsed(r.host.Now())
}

// SleepUntil implements app.Stage.
func (r *run) SleepUntil(t *sched.Task, at time.Duration) error {
	for t.Err() == nil {
		left := at - r.Elapsed()
		if left <= 0 {
			break
		} else if r.node == nil {
			left = max(left, 2*time.Millisecond) // the clock may be standing just short of it
		}
		_ = t.Sleep(left) // the loop looks at t.Err
	}
	return t.Err()
}

// Hold implements app.Stage. Its result may be called more than once.
func (r *run) Hold() (release func()) {
	if r.node != nil {
		return func() {}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.clock.holds++
	if r.clock.holds == 1 {
		r.clock.heldSince = r.host.Now()
	}
	released := false
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if released {
			return
		}
		released = true
		r.clock.holds--
		if r.clock.holds == 0 {
			r.clock.origin = r.clock.origin.Add(r.host.Now().Sub(r.clock.heldSince))
		}
	}
}
