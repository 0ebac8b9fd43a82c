package workload_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/workload"
)

// nemesis does one harmful thing after another to a run.
type nemesis struct {
	task      *sched.Task
	node      *node.Node
	run       *workload.Run
	random    *rand.Rand
	processes map[string]*simhost.Process
	// diary is what it did, for the report of a failure.
	diary *[]string
	// storm is nil on one node.
	*storm
}

type harm struct {
	name string
	do   func(*nemesis) error
}

var (
	powerLoss = harm{"power loss at a write", (*nemesis).losePower}
	restarts  = []harm{
		powerLoss,
		powerLoss,
		{"power loss", func(n *nemesis) error { n.node.PowerOff(); return n.restart() }},
		{"kill", func(n *nemesis) error { n.node.Kill(); return n.restart() }},
		{"stop", (*nemesis).stop},
	}
	lostMessages = []harm{
		{"reset", func(n *nemesis) error { n.node.Process.ResetConnections(); return nil }},
		{"dropped requests", func(n *nemesis) error { return n.inject(fault.Rule{Action: fault.DropRequest}) }},
		{"dropped responses", func(n *nemesis) error { return n.inject(fault.Rule{Action: fault.DropResponse}) }},
		{"late responses", func(n *nemesis) error {
			return n.inject(fault.Rule{Action: fault.DelayResponse, Delay: 1 + n.upTo(3*time.Second)})
		}},
	}
	// lateRequests can arrive after their sender has given up and sent others.
	lateRequests = []harm{
		{"late requests", func(n *nemesis) error {
			return n.inject(fault.Rule{Action: fault.Delay, Delay: 1 + n.upTo(4*time.Second)})
		}},
		{"broker pause", func(n *nemesis) error { return n.pause(n.node.Process, 3*time.Second) }},
	}
	clientCrashes = []harm{
		{"client crash", (*nemesis).crashClient},
		{"client pause", func(n *nemesis) error { return n.pause(n.processes[choose(n.random, n.run.Names...)], 8*time.Second) }},
	}
)

func choose[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (n *nemesis) upTo(d time.Duration) time.Duration {
	return time.Duration(n.random.Int64N(int64(d)))
}

func (n *nemesis) spawn(name string) (*sched.Scope, client.Env, func()) {
	p, env := n.node.Spawn(name)
	n.processes[name] = p
	return p.Scope(), env, p.Kill
}

func (n *nemesis) rage(harms []harm, count int) error {
	for range count {
		if err := n.task.Sleep(n.upTo(1500 * time.Millisecond)); err != nil {
			return err
		}
		h := choose(n.random, harms...)
		n.note("%s", h.name)
		if err := h.do(n); err != nil {
			return fmt.Errorf("%s: %w", h.name, err)
		}
	}
	n.node.Faults.Clear()
	return nil
}

func (n *nemesis) losePower() error {
	var crashed sched.Signal
	n.node.Process.OnCrash(crashed.Notify)
	n.node.Disk.LosePowerAt(1 + n.random.IntN(60))
	_ = n.task.Wait(&crashed, n.task.Now().Add(2*time.Second)) // an idle broker loses it anyway
	n.node.PowerOff()
	return n.restart()
}

func (n *nemesis) stop() error {
	n.node.Disk.LosePowerAt(choose(n.random, 0, 1+n.random.IntN(40)))
	if err := n.node.Stop(n.task); err != nil && !errors.Is(err, node.ErrCrashed) {
		return err
	}
	return n.restart()
}

// restart sometimes loses power again, during recovery.
func (n *nemesis) restart() error {
	err := node.ErrCrashed
	for errors.Is(err, node.ErrCrashed) {
		n.node.Disk.LosePowerAt(choose(n.random, 0, 0, 1+n.random.IntN(30)))
		if err = n.task.Sleep(n.upTo(300 * time.Millisecond)); err == nil {
			err = n.node.Start(n.task)
		}
	}
	n.node.Disk.LosePowerAt(0)
	return err
}

func (n *nemesis) inject(rule fault.Rule) error {
	rule.API = choose(n.random, "", "", "Produce", "EndTxn", "TxnOffsetCommit", "OffsetCommit", "ShareFetch", "ShareAcknowledge")
	rule.Count, rule.Probability, rule.Seed = 1+n.random.IntN(4), 0.3, n.random.Uint64()
	_, err := n.node.Faults.Add(rule)
	return err
}

func (n *nemesis) pause(p *simhost.Process, longest time.Duration) error {
	p.Pause()
	defer p.Resume()
	return n.task.Sleep(n.upTo(longest))
}

func (n *nemesis) crashClient() error {
	name := choose(n.random, n.run.Names...)
	n.run.Crash(name)
	defer n.run.Revive(name)
	return n.task.Sleep(n.upTo(time.Second))
}
