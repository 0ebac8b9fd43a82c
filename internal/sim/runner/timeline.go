package runner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// lastInstant lets what falls on the scenario's very end still happen.
const lastInstant = 500 * time.Microsecond

// direct does the timeline. At one time, faults come first and then the actors' starts.
func (r *run) direct(t *sched.Task) error {
	var faults, starts, others []scenario.Action
	for _, a := range r.scenario.Actors {
		starts = append(starts, scenario.Action{At: a.Start, Do: scenario.Start, Actor: a.Name})
	}
	for _, action := range r.scenario.Timeline {
		if action.IsFault() {
			faults = append(faults, action)
		} else if action.After == nil {
			others = append(others, action)
		}
	}
	all := slices.Concat(faults, starts, others)
	slices.SortStableFunc(all, func(a, b scenario.Action) int { return cmp.Compare(a.At, b.At) })
	for _, action := range all {
		if err := r.SleepUntil(t, action.At); err != nil {
			return err
		}
		r.do(t, action)
	}
	return r.SleepUntil(t, r.scenario.Duration+lastInstant)
}

func (r *run) do(t *sched.Task, action scenario.Action) {
	var err error
	switch {
	case action.IsFault():
		rule := action.Rule()
		if action.Actor != "" {
			rule.Host = r.actors[action.Actor].address
		}
		_, err = r.node.Faults.Add(rule)
	case action.OnLink():
		err = r.changeLink(action)
	case action.OnNode():
		err = r.controlNodes(action)
	case action.Actor == scenario.Broker:
		err = r.brokerChores.Push(t, action)
	case action.Actor == "":
		err = r.chores.Push(t, action)
	default:
		err = r.actors[action.Actor].do(t, action)
	}
	if err != nil {
		r.note(diary.Administered{Action: action, Err: err})
	}
}

// undoLater arranges the end of a stop, crash or pause, if it has one.
func (r *run) undoLater(action scenario.Action) {
	if action.For == 0 && action.Do != scenario.Restart {
		return
	}
	undo := scenario.Action{At: r.Elapsed() + action.For, Do: scenario.Start, Actor: action.Actor, Node: action.Node}
	if action.Do == scenario.Pause {
		undo.Do = scenario.Resume
	}
	r.scope.Go("undo", func(t *sched.Task) {
		if r.SleepUntil(t, undo.At) == nil {
			r.do(t, undo)
		}
	})
}

func (r *run) doChores(t *sched.Task, chores *sched.Queue[scenario.Action], do func(*sched.Task, scenario.Action) error) {
	for {
		action, err := chores.Pop(t)
		if err != nil {
			return
		}
		release := r.Hold()
		if err := do(t, action); err != nil {
			r.note(diary.Administered{Action: action, Err: err})
		}
		release()
	}
}

var (
	errRunning    = errors.New("it is running already")
	errNotRunning = errors.New("it is not running")
)

func (r *run) controlBroker(t *sched.Task, action scenario.Action) (err error) {
	if down := r.node.Process.Dead(); down && action.Do != scenario.Start {
		return errNotRunning
	} else if !down && action.Do == scenario.Start {
		return errRunning
	}
	status := diary.Running
	switch action.Do {
	case scenario.Start:
		err = r.node.Start(t)
		r.mirror.changed.Notify()
	case scenario.Crash:
		status = diary.Crashed
		r.node.Kill()
	case scenario.Stop, scenario.Restart:
		r.node.Process.Resume()
		status, err = diary.Stopped, r.node.Stop(t)
	case scenario.Pause:
		status = diary.Paused
		r.node.Process.Pause()
	case scenario.Resume:
		status = diary.Resumed
		r.node.Process.Resume()
	}
	r.note(diary.Changed{Actor: scenario.Broker, Status: status})
	r.undoLater(action)
	return err
}

// finish freezes the story, and then asks the broker how things stand.
func (r *run) finish(t *sched.Task) error {
	if r.node != nil {
		r.mirror.update(t)
	}
	r.note(diary.Ended{})
	r.scope.Stop(t)
	if r.node == nil {
		if err := r.readLogs(t); err != nil {
			return err
		}
	} else {
		for _, a := range r.scenario.Actors {
			if life := r.actors[a.Name].current(); life != nil {
				life.process.Pause()
			}
		}
		r.node.Faults.Clear()
		if err := r.reviveBroker(t); err != nil {
			return err
		}
		r.mirror.update(t)
	}
	for _, g := range r.scenario.Groups {
		if err := r.describe(t, g.Name); err != nil {
			return err
		}
	}
	return nil
}
