// Package workload drives a broker or a cluster with model clients while something else
// crashes them and it, and hands what they saw to package check. The same
// workloads run in a simulation and against a real process.
package workload

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

// UnexpectedError is an answer that a correct broker has no reason to give.
const UnexpectedError check.Kind = "unexpected-error"

const (
	partitionCount = 3
	// settleTimeout is how long a broker may take to recover once faults have stopped.
	settleTimeout = 3 * time.Minute
)

// Spawner makes a process for one life of an actor, and returns the way to crash it.
type Spawner func(name string) (scope *sched.Scope, env client.Env, crash func())

// Workload is some actors, and a judgement of what they saw.
type Workload interface {
	requestTimeout() time.Duration
	prepare(t *sched.Task, r *Run) error
	// settle waits until the work is done, and completes the history.
	settle(t *sched.Task, r *Run) ([]check.Anomaly, error)
}

// Run is a workload under way. One caller at a time may use it.
type Run struct {
	// Names lists the actors.
	Names []string

	workload Workload
	spawn    Spawner
	actors   map[string]*actor
	scope    *sched.Scope
	env      client.Env
	admin    *client.Admin
	stopping atomic.Bool

	mu         sched.Mutex
	history    check.History
	unexpected []check.Anomaly
}

// role is an actor's program. If it fails it is run again, as a new life.
type role func(t *sched.Task, l *life) error

type actor struct {
	role  role
	lives atomic.Int64
	crash func()
	done  atomic.Bool
}

// life is one run of a role.
type life struct {
	*Run
	name   string
	env    client.Env
	random *rand.Rand
}

// Start prepares the broker and starts the actors. The workload's own clients,
// which suffer no crash, live in scope and use env.
func Start(t *sched.Task, scope *sched.Scope, w Workload, env client.Env, spawn Spawner) (*Run, error) {
	r := &Run{workload: w, spawn: spawn, actors: map[string]*actor{}, scope: scope.Child(), env: env}
	r.mu.Init(r.scope.Host(), sched.RankLeaf)
	r.admin = client.NewAdmin(r.scope, env)
	if err := w.prepare(t, r); err != nil {
		r.scope.Cancel()
		return nil, fmt.Errorf("preparing the workload: %w", err)
	}
	for _, name := range r.Names {
		r.Revive(name)
	}
	return r, nil
}

// inCluster goes by the number of bootstrap addresses.
func (r *Run) inCluster() bool { return len(r.env.Addresses()) > 1 }

func (r *Run) cast(name string, role role) {
	r.Names, r.actors[name] = append(r.Names, name), &actor{role: role}
}

// Crash ends an actor's process, if it has one.
func (r *Run) Crash(name string) {
	if a := r.actors[name]; a.crash != nil {
		a.crash()
		a.crash = nil
	}
}

// Revive gives an actor a process, if it has none.
func (r *Run) Revive(name string) {
	a := r.actors[name]
	if a.crash != nil {
		return
	}
	scope, env, crash := r.spawn(name)
	a.crash = crash
	scope.Go("actor", func(t *sched.Task) {
		for t.Err() == nil && !a.done.Load() {
			l := &life{
				Run: r, name: fmt.Sprintf("%s.%d", name, a.lives.Add(1)), env: env,
				random: rand.New(rand.NewPCG(scope.Host().Random(), 0)),
			}
			l.env.Actor = l.name
			child := scope.Child()
			child.Go("role", func(t *sched.Task) {
				defer child.Cancel()
				if err := a.role(t, l); t.Err() == nil {
					a.done.Store(err == nil)
					l.tolerate(err)
				}
			})
			child.Join(t)
			_ = t.Sleep(100 * time.Millisecond) // the loop ends if it was canceled
		}
	})
}

// Finish stops the writing, waits for the rest of the work, and judges the run.
// Faults must have stopped, and the broker must be up.
func (r *Run) Finish(t *sched.Task) ([]check.Anomaly, error) {
	defer r.scope.Cancel()
	defer r.crashAll()
	r.stopping.Store(true)
	for _, name := range r.Names {
		r.Revive(name)
	}
	anomalies, err := r.workload.settle(t, r)
	r.mu.Lock()
	defer r.mu.Unlock()
	return append(anomalies, r.unexpected...), err
}

func (r *Run) crashAll() {
	for _, name := range r.Names {
		r.Crash(name)
	}
}

// Acknowledged counts the writes that have been.
func (r *Run) Acknowledged() (count int) {
	r.record(func(h *check.History) {
		for _, w := range h.Writes {
			if w.Offset >= 0 && (w.Transaction == nil || w.Transaction.Outcome == check.Committed) {
				count++
			}
		}
	})
	return count
}

func (r *Run) record(change func(*check.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.history)
}

// errExpected marks the failure of a life that faults explain.
var errExpected = errors.New("expected")

// tolerate notes an error unless it is one of those allowed.
func (l *life) tolerate(err error, allowed ...error) {
	for _, target := range append(allowed, nil, errExpected, client.ErrTimeout, sched.ErrCanceled) {
		if errors.Is(err, target) {
			return
		}
	}
	l.record(func(*check.History) {
		l.unexpected = append(l.unexpected, check.Anomaly{Kind: UnexpectedError, Detail: fmt.Sprintf("%s: %v", l.name, err)})
	})
}

// rest sleeps for up to twice the mean.
func (l *life) rest(t *sched.Task, mean time.Duration) error {
	return t.Sleep(time.Duration(l.random.Int64N(int64(2*mean) + 1)))
}

func pick[T any](l *life, choices ...T) T { return choices[l.random.IntN(len(choices))] }

// observe adds an observer to the life's clients.
func (l *life) observe(observer event.Observer) {
	outer := l.env.Observer
	l.env.Observer = func(at time.Time, e event.Event) {
		outer.Emit(at, e)
		observer(at, e)
	}
}

// until polls a condition, which says what is still missing.
func until(t *sched.Task, missing func() (string, error)) error {
	deadline := t.Now().Add(settleTimeout)
	for {
		what, err := missing()
		if err != nil || what == "" {
			return err
		} else if t.Now().After(deadline) {
			return fmt.Errorf("%v after the faults stopped, %s", settleTimeout, what)
		} else if err := t.Sleep(200 * time.Millisecond); err != nil {
			return err
		}
	}
}

func (r *Run) awaitActors(t *sched.Task, names ...string) error {
	return until(t, func() (string, error) {
		for _, name := range names {
			if !r.actors[name].done.Load() {
				return name + " has not finished", nil
			}
		}
		return "", nil
	})
}
