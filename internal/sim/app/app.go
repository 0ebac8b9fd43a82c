// Package app holds the small applications that a scenario's actors run on the
// model clients. They take time over each record, and tell their stage of every
// point at which they could die.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

const (
	// loopTimeout is that of a poll in a loop, and so how soon an order is noticed.
	loopTimeout = 100 * time.Millisecond
	// scriptedTimeout is how long a poll at a fixed time waits for records.
	scriptedTimeout = 500 * time.Millisecond
)

// ErrPoisoned ends an application that crashes on a record.
var ErrPoisoned = errors.New("a record made it crash")

// Stage is what an application needs of the run that it is in.
type Stage interface {
	// Elapsed is the scenario's time.
	Elapsed() time.Duration
	SleepUntil(t *sched.Task, at time.Duration) error
	// Hold marks work that takes no time in a simulation, until release is called.
	Hold() (release func())
	// Reach adds step to the actor's milestones. The actor may crash there.
	Reach(t *sched.Task, step scenario.Milestone) error
	// Count returns how often it has been called with key, this time included.
	Count(key string) int
}

// Life is one run of an actor's process.
type Life struct {
	Stage
	Actor *scenario.Actor
	Env   client.Env
	// Restarted is false in an actor's first life.
	Restarted bool
	// Orders are the actions of the timeline that the actor does itself.
	Orders *sched.Queue[scenario.Action]
}

// Run runs the application until it is told to stop, fails, or is canceled.
func (l *Life) Run(t *sched.Task) error {
	switch l.Actor.Type {
	case scenario.Producer:
		return l.produce(t)
	case scenario.ShareConsumer:
		return l.share(t)
	}
	return l.consume(t)
}

func (l *Life) sleep(t *sched.Task, d time.Duration) error { return l.SleepUntil(t, l.Elapsed()+d) }

// instantly does work that takes no time in a simulation.
func (l *Life) instantly(t *sched.Task, work func(*sched.Task) error) error {
	defer l.Hold()()
	return work(t)
}

type poller interface {
	Poll(*sched.Task, time.Duration) ([]client.Record, error)
}

// pollLoop gives handle each poll's records, and obey each order but the one to stop.
func (l *Life) pollLoop(t *sched.Task, c poller, obey func(scenario.Action), handle func([]client.Record) error) error {
	script, scripted := l.Actor.Polls, len(l.Actor.Polls) > 0 && !l.Restarted
	for t.Err() == nil {
		if order, found := l.Orders.TryPop(); found && order.Do == scenario.Stop {
			return nil
		} else if found {
			obey(order)
			continue
		}
		var deadline time.Duration
		if now := l.Elapsed(); scripted && (len(script) == 0 || script[0] > now) {
			wake := now + loopTimeout
			if len(script) > 0 {
				wake = min(wake, script[0])
			}
			_ = l.SleepUntil(t, wake) // the loop looks at t.Err
			continue
		} else if scripted {
			deadline, script = now+scriptedTimeout, script[1:]
		}
		records, err := c.Poll(t, loopTimeout)
		for err == nil && len(records) == 0 && l.Elapsed() < deadline {
			records, err = c.Poll(t, loopTimeout)
		}
		if err == nil && len(records) > 0 {
			err = l.Reach(t, scenario.Milestone{Polls: 1})
			if err == nil {
				err = handle(records)
			}
		}
		if err != nil {
			return err
		}
	}
	return t.Err()
}

// plan says how long an attempt at a record takes, and how it ends.
func (l *Life) plan(r client.Record) scenario.Special {
	for _, special := range l.Actor.Special {
		if special.Value == string(r.Value) && (special.Times == 0 || l.Count("attempt "+l.Actor.Group()+" "+special.Value) <= special.Times) {
			// A failure takes a moment, or its endless retries would stop the clock.
			special.Takes = cmp.Or(special.Takes, l.Actor.Process, time.Millisecond)
			return special
		}
	}
	return scenario.Special{Takes: l.Actor.Process}
}

// process does the work on one record, as planned.
func (l *Life) process(t *sched.Task, r client.Record, plan scenario.Special) error {
	if err := l.sleep(t, plan.Takes); err != nil {
		return err
	}
	l.Env.Observer.Emit(t.Now(), diary.Processed{Actor: l.Actor.Name, Group: l.Actor.Group(), Record: r, Failure: plan.Then})
	switch plan.Then {
	case scenario.ThenCrash:
		return ErrPoisoned
	case "":
		return l.Reach(t, scenario.Milestone{Processed: 1})
	}
	return nil
}

// commitAt commits if that is the actor's moment for it. Like most applications it
// carries on after a failure, which the client has reported.
func (l *Life) commitAt(t *sched.Task, moment string, commit func(*sched.Task) error) error {
	if l.Actor.Commit == moment && l.instantly(t, commit) == nil {
		return l.Reach(t, scenario.Milestone{Commits: 1})
	}
	return t.Err()
}

func (l *Life) send(t *sched.Task, p *client.Producer, m client.Message, headers ...batch.Header) error {
	id := fmt.Appendf(nil, "%s %d", l.Actor.Name, l.Count("send "+l.Actor.Name))
	m.Headers = append(headers, batch.Header{Key: diary.SendHeader, Value: id})
	if _, err := p.Send(t, m); err != nil {
		return err
	}
	return l.Reach(t, scenario.Milestone{Sends: 1})
}

func (l *Life) flush(t *sched.Task, p *client.Producer) error {
	if err := l.instantly(t, p.Flush); err != nil {
		return err
	}
	return l.Reach(t, scenario.Milestone{Flushes: 1})
}

func (l *Life) newProducer(t *sched.Task) (*client.Producer, error) {
	p, err := client.NewProducer(t.Scope(), l.Env, l.Actor.For(scenario.Producer))
	if err == nil && l.Actor.Transactional() {
		err = l.instantly(t, p.InitTransactions)
	}
	return p, err
}

// refused reports an order that could not be carried out, if err is not nil.
func (l *Life) refused(t *sched.Task, order scenario.Action, err error) {
	if err != nil {
		l.Env.Observer.Emit(t.Now(), diary.Administered{Action: order, Err: err})
	}
}
