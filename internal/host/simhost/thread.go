package simhost

import (
	"container/heap"
	"container/list"
	"fmt"
	"iter"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

const noTimer = -1

// thread is one task's coroutine.
type thread struct {
	world   *World
	process *Process
	element *list.Element // in process.threads
	id      uint64
	name    string

	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool

	parked     bool
	token      bool // an Unpark came while it was not parked
	wakeAt     time.Duration
	timerIndex int
	held       []sched.Rank
	lastWait   string // set while unwinding a world that is stuck
}

func (p *Process) Spawn(name string, run func(sched.Thread)) {
	if p.dead {
		return
	}
	w := p.world
	w.spawned++
	t := &thread{world: w, process: p, id: w.spawned, name: p.name + "/" + name, timerIndex: noTimer}
	t.next, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			// What deferred functions do in a crashed process never happened.
			if cause := recover(); cause != nil && !p.dead {
				w.Fail(fmt.Errorf("task %s panicked: %v\n%s", t.name, cause, debug.Stack()))
			}
		}()
		t.yield = yield
		run(t)
		if len(t.held) > 0 {
			t.violate("ended with a lock of rank %d held", t.held[0])
		}
	})
	t.element = p.threads.PushBack(t)
	w.runnable = append(w.runnable, t)
	if w.options.HeadStart != nil {
		w.holdUpSpawner(w.options.HeadStart(name))
	}
}

// holdUpSpawner stops the running task for a while, as a busy machine may. One that holds a lock goes on.
func (w *World) holdUpSpawner(d time.Duration) {
	t := w.current
	if t == nil || len(t.held) > 0 || d == 0 {
		return
	}
	w.delay(d)
	t.token = true // for an Unpark that this wait may have used up
}

func (t *thread) resume() {
	w, p := t.world, t.process
	if p.dead {
		return
	} else if p.paused {
		p.frozen = append(p.frozen, t)
		return
	}
	w.steps++
	w.observeNumber(t.id)
	w.current = t
	if _, waiting := t.next(); !waiting {
		p.threads.Remove(t.element)
	}
	w.current = nil
}

// suspend returns to the scheduler. If the process has crashed when it is next
// entered, the coroutine exits through Goexit, which no recover in the core stops.
func (t *thread) suspend() {
	if t.yield(struct{}{}) {
		return
	}
	if t.lastWait == "" && t.world.stuck() {
		t.lastWait = callers()
	}
	runtime.Goexit()
}

// unwind ends the coroutine, running its deferred functions.
func (t *thread) unwind() {
	t.world.timers.remove(t)
	t.world.current = t
	done := make(chan struct{})
	go func() { // iter.Pull passes the Goexit on to whoever calls stop
		defer close(done)
		t.stop()
	}()
	<-done
	t.world.current = nil
}

func (t *thread) Park(deadline time.Time) {
	w := t.world
	switch {
	case t.process.dead:
		t.suspend()
	case w.current != t:
		w.current.violate("waited through a Task that belongs to %s", t.name)
	case len(t.held) > 0:
		t.violate("waited with a lock of rank %d held", t.held[0])
	case t.token:
		t.token = false
		t.giveWay()
	default:
		t.parked = true
		if !deadline.IsZero() {
			t.wakeAt = max(deadline.Sub(Epoch), w.elapsed)
			heap.Push(&w.timers, t)
		}
		t.suspend()
	}
}

func (t *thread) Unpark() {
	if !t.parked {
		t.token = true
		return
	}
	t.parked = false
	t.world.timers.remove(t)
	t.world.runnable = append(t.world.runnable, t)
}

// giveWay lets other tasks run, without any time passing.
func (t *thread) giveWay() {
	t.world.runnable = append(t.world.runnable, t)
	t.suspend()
}

// violate fails the world before it panics, in case the core recovers.
func (t *thread) violate(format string, args ...any) {
	err := fmt.Errorf("task %s %s\n%s", t.name, fmt.Sprintf(format, args...), debug.Stack())
	t.world.Fail(err)
	panic(err)
}

// block waits, as a system call does, whether or not the task is canceled.
func (w *World) block(waiter **thread, deadline time.Time) {
	t := w.current
	*waiter = t
	t.Park(deadline)
	*waiter = nil
}

// delay is Sleep for a system call. It lets others run even if d is zero.
func (w *World) delay(d time.Duration) {
	t, until := w.current, w.Now().Add(d)
	if t == nil {
		return
	}
	if d == 0 {
		t.token = true
	}
	for t.Park(until); w.Now().Before(until); {
		t.Park(until)
	}
}

// mayWait is the start of a call that would wait on a real host, even if here it
// need not.
func (w *World) mayWait() {
	if t := w.current; t != nil && (t.process.dead || len(t.held) > 0) {
		t.Park(sched.Forever)
	}
}

func wake(waiter *thread) {
	if waiter != nil {
		waiter.Unpark()
	}
}

// lockChecker enforces the rules of sched.Mutex. As no task is ever suspended
// with a lock, that is also all the exclusion that the lock needs.
type lockChecker struct{ world *World }

// preemptOneIn is how rarely a task gives way before its first lock, which is
// where a real one could find that the state it last saw has changed.
const preemptOneIn = 8

func (c lockChecker) BeforeLock(rank sched.Rank) {
	t := c.world.current
	if t == nil || t.process.dead {
		return
	}
	if len(t.held) == 0 {
		if len(c.world.runnable) > 0 && c.world.schedulerRandom.IntN(preemptOneIn) == 0 {
			t.giveWay()
		}
	} else if highest := slices.Max(t.held); rank <= highest {
		t.violate("took a lock of rank %d while holding one of rank %d", rank, highest)
	}
	t.held = append(t.held, rank)
}

func (c lockChecker) AfterUnlock(rank sched.Rank) {
	t := c.world.current
	if t == nil || t.process.dead {
		return
	}
	at := slices.Index(t.held, rank)
	if at < 0 {
		t.violate("released a lock of rank %d that it does not hold", rank)
	}
	t.held = slices.Delete(t.held, at, at+1)
}

// callers names the innermost few functions above the scheduler.
func callers() string {
	const shown = 4
	counters := make([]uintptr, 32)
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters)])
	var found []string
	for frame, more := frames.Next(); more && len(found) < shown; frame, more = frames.Next() {
		function := path.Base(frame.Function)
		if pkg, _, _ := strings.Cut(function, "."); pkg != "simhost" && pkg != "sched" && pkg != "iter" {
			found = append(found, fmt.Sprintf("%s (%s:%d)", function, path.Base(frame.File), frame.Line))
		}
	}
	return strings.Join(found, " < ")
}

// tally lists lines, each once with its count.
func tally(lines []string) string {
	counts := map[string]int{}
	for _, line := range lines {
		counts[line]++
	}
	var text strings.Builder
	for _, line := range slices.Compact(slices.Sorted(slices.Values(lines))) {
		fmt.Fprintf(&text, "\n  %d x %s", counts[line], line)
	}
	return text.String()
}
