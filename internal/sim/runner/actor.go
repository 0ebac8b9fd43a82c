package runner

import (
	"errors"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/app"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// joinPatience bounds how long the clock stands for a join on a real broker.
const joinPatience = 30 * time.Second

// actor is an actor over all its lives, and their app.Stage. The run's lock guards it.
type actor struct {
	*run
	spec    *scenario.Actor
	address string // in a simulation

	life    *life // nil while it is down
	lives   int
	reached scenario.Milestone
	// member is set while a broker may still count it in its group, since startedAt.
	member    bool
	startedAt time.Duration
}

type life struct {
	process *simhost.Process // nil on a real broker
	scope   *sched.Scope
	orders  *sched.Queue[scenario.Action]
	// stop is the order to stop, once it has been given.
	stop *scenario.Action
}

func (r *run) cast(spec *scenario.Actor) {
	a := &actor{run: r, spec: spec}
	r.actors[spec.Name] = a
	if r.node != nil { // a fault may name it before it starts
		process, _ := r.node.Spawn(a.processName())
		a.address = process.IP().String()
		process.Kill()
	}
}

func (a *actor) processName() string { return "actor " + a.spec.Name }

func (a *actor) current() *life {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.life
}

func (a *actor) do(t *sched.Task, action scenario.Action) error {
	if action.Do == scenario.Start {
		return a.start()
	}
	l := a.current()
	if l == nil {
		return errNotRunning
	}
	switch action.Do {
	case scenario.Crash:
		a.end(l, diary.Changed{Status: diary.Crashed}, &action)
	case scenario.Pause:
		a.note(diary.Changed{Actor: a.spec.Name, Status: diary.Paused})
		a.undoLater(action)
		l.process.Pause()
	case scenario.Resume:
		a.note(diary.Changed{Actor: a.spec.Name, Status: diary.Resumed})
		l.process.Resume()
	case scenario.Stop, scenario.Restart:
		a.mu.Lock()
		l.stop = &action
		a.mu.Unlock()
		return l.orders.Push(t, scenario.Action{Do: scenario.Stop})
	default:
		return l.orders.Push(t, action)
	}
	return nil
}

func (a *actor) start() error {
	l, env := &life{orders: sched.NewQueue[scenario.Action](scenario.MaxActions)}, a.env
	a.mu.Lock()
	if a.life != nil {
		a.mu.Unlock()
		return errRunning
	} else if a.node == nil {
		l.scope = a.scope.Child()
	} else {
		l.process, env = a.node.Spawn(a.processName())
		l.scope = l.process.Scope()
	}
	now := a.clock.elapsed(a.host.Now())
	prompt := a.joinsAtOnce(now)
	a.life = l
	a.lives = a.lives + 1
	a.member = true
	a.startedAt = now
	application := &app.Life{Stage: a, Actor: a.spec, Env: env, Restarted: a.lives > 1, Orders: l.orders}
	a.mu.Unlock()

	watch := func(event.Event) {}
	if a.node == nil && prompt {
		watch = a.holdForJoin(l)
	}
	if a.tapping {
		application.Env.Dialer = tap{env.Dialer, a}
	}
	application.Env.Actor = a.spec.Name
	application.Env.Observer = func(at time.Time, e event.Event) {
		if !l.scope.Canceled() && (l.process == nil || !l.process.Dead()) {
			a.observe(at, e)
			watch(e)
		}
	}
	a.note(diary.Changed{Actor: a.spec.Name, Status: diary.Running, Host: "/" + a.address})
	l.scope.Go(a.spec.Name, func(t *sched.Task) {
		switch err := application.Run(t); {
		case err == nil:
			a.mu.Lock()
			stop := l.stop
			a.mu.Unlock()
			a.end(l, diary.Changed{Status: diary.Stopped}, stop)
		case !errors.Is(err, sched.ErrCanceled):
			a.end(l, diary.Changed{Status: diary.Failed, Err: err}, nil)
		}
	})
	return nil
}

// end ends a life. In a simulation it does not return to a task of that life.
func (a *actor) end(l *life, change diary.Changed, cause *scenario.Action) {
	a.mu.Lock()
	alive := a.life == l
	a.mu.Unlock()
	if !alive {
		return
	}
	change.Actor = a.spec.Name
	a.note(change)
	a.mu.Lock()
	a.life, a.member = nil, change.Status != diary.Stopped
	a.mu.Unlock()
	if cause != nil {
		undo := *cause
		if undo.Do == scenario.Restart {
			undo.For = max(undo.For, time.Millisecond) // the old process must be gone first
		}
		a.undoLater(undo)
	}
	if l.process != nil {
		l.process.Kill()
	} else {
		l.scope.Cancel()
	}
}

// Reach implements app.Stage.
func (a *actor) Reach(t *sched.Task, step scenario.Milestone) error {
	advance := func(total *int, by int) int {
		*total += by
		return *total * by
	}
	a.mu.Lock()
	m := &a.reached
	point := scenario.Milestone{
		Polls: advance(&m.Polls, step.Polls), Processed: advance(&m.Processed, step.Processed), Commits: advance(&m.Commits, step.Commits),
		Sends: advance(&m.Sends, step.Sends), Flushes: advance(&m.Flushes, step.Flushes),
	}
	a.mu.Unlock()
	a.note(diary.Reached{Actor: a.spec.Name, Milestone: point})
	for _, action := range a.scenario.Timeline {
		if action.Actor == a.spec.Name && action.After != nil && *action.After == point {
			a.run.do(t, action)
			_ = t.Sleep(time.Nanosecond) // a pause takes hold at the next wait
		}
	}
	return t.Err()
}

// joinsAtOnce reports whether a simulated join would wait for no other member.
func (a *actor) joinsAtOnce(now time.Duration) bool {
	const sameInstant = 200 * time.Millisecond
	return a.spec.Type == scenario.ShareConsumer || a.spec.Type != scenario.Producer && !slices.ContainsFunc(a.scenario.Actors, func(spec scenario.Actor) bool {
		other := a.actors[spec.Name]
		return spec.Group() == a.spec.Group() && other.member && now-other.startedAt > sameInstant
	})
}

// holdForJoin stops the clock from a member's first request to join until it can
// read. Kafka takes seconds over that. The result watches the member's events.
func (a *actor) holdForJoin(l *life) func(event.Event) {
	const fetchAllowance = time.Second
	var joining, assigned, polled sched.Signal
	l.scope.Go("join", func(t *sched.Task) {
		if t.Wait(&joining, sched.Forever) == nil {
			defer a.Hold()()
			if t.Wait(&assigned, t.Now().Add(joinPatience)) == nil {
				_ = t.Wait(&polled, t.Now().Add(fetchAllowance)) // there may be nothing to read
			}
		}
	})
	return func(e event.Event) {
		switch e := e.(type) {
		case client.Joining:
			joining.Notify()
		case client.Rebalanced:
			assigned.Notify()
		case client.Polled:
			if len(e.Records) > 0 {
				polled.Notify()
			}
		}
	}
}
