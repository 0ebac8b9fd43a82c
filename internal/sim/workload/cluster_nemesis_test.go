package workload_test

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/node"
)

// A cluster's harms overlap. Each is given a copy of the nemesis, with its own task and
// a victim as its node. A node that dies is started again by its supervisor.
var (
	nodeDeaths = []harm{
		{"kill", func(n *nemesis) error { n.node.Kill(); return nil }},
		{"power loss", func(n *nemesis) error { n.node.PowerOff(); return nil }},
		{"power loss at a write", func(n *nemesis) error { n.node.Disk.LosePowerAt(1 + n.random.IntN(60)); return nil }},
		{"stop", (*nemesis).stopNode},
		{"power loss of all", (*nemesis).blackOut},
	}
	// silences make requests arrive late.
	silences = []harm{
		{"pause", func(n *nemesis) error { return n.pause(n.node.Process, longestHarm) }},
		{"silent power loss", (*nemesis).vanish},
		{"isolation", func(n *nemesis) error {
			return n.endure(n.node.World.Separate(node.Machines(n.node), node.Machines(n.cluster.Nodes...)))
		}},
		{"partition", (*nemesis).split},
		{"one-way cuts", (*nemesis).cutSomeWays},
		{"slow links", func(n *nemesis) error {
			return n.endure(n.node.World.Slow(node.Machines(n.node), node.Machines(n.cluster.Nodes...), n.upTo(700*time.Millisecond)))
		}},
	}
)

var failingDisk = harm{"failing disk", (*nemesis).failDisk}

const longestHarm = 4 * time.Second

// storm is what the harms of one run share.
type storm struct {
	cluster *node.Cluster
	// supervisors lasts until the cluster is stopped.
	supervisors *sched.Scope
	calm        bool
	// repairing is set from a lost disk or a removal until every replica is back.
	repairing bool
	// ailing is set once a disk has failed, which a node may rightly complain of.
	ailing bool
	// dismissed has the nodes that the cluster has been asked to remove.
	dismissed []int32
	spells    []check.Spell
	// heldDown has the nodes that their supervisors are not to start.
	heldDown map[*node.Node]bool
}

// excuses reports whether a complaint is that of a failing disk, or of a node that was meant to be removed.
func (n *nemesis) excuses(complaint string) bool {
	if n.storm == nil {
		return false
	} else if n.ailing && slices.ContainsFunc(diskErrors, func(err error) bool { return strings.Contains(complaint, err.Error()) }) {
		return true
	} else if n.ailing && (strings.Contains(complaint, "is damaged at byte") || strings.Contains(complaint, "after a failed sync, the batch")) {
		return true // pages that a failed sync has lost, until they are written again; in the end every replica is read whole
	}
	return slices.ContainsFunc(n.dismissed, func(id int32) bool {
		return strings.Contains(complaint, fmt.Sprintf("node %d has been removed", id))
	})
}

func (n *nemesis) note(format string, args ...any) {
	*n.diary = append(*n.diary, fmt.Sprintf("%v: %s", n.node.World.Elapsed().Round(time.Millisecond), fmt.Sprintf(format, args...)))
	if *trace {
		fmt.Println("NEMESIS", (*n.diary)[len(*n.diary)-1])
	}
}

// supervise keeps a node running for as long as it belongs to the cluster. It
// sometimes has the power fail again during recovery.
func (n *nemesis) supervise(victim *node.Node) {
	n.supervisors.Go("supervisor", func(t *sched.Task) {
		for t.Err() == nil && slices.Contains(n.cluster.Nodes, victim) {
			if !n.calm {
				victim.Disk.LosePowerAt(choose(n.random, 0, 0, 0, 0, 1+n.random.IntN(60)))
			}
			var died sched.Signal
			serving := victim.Launch()
			victim.Process.OnCrash(died.Notify)
			if err := serving(t); err != nil && !errors.Is(err, node.ErrCrashed) && t.Err() == nil && !n.excuses(err.Error()) {
				victim.World.Fail(fmt.Errorf("node %d cannot start: %w", victim.ID, err))
			}
			if t.Wait(&died, sched.Forever) == nil {
				_ = t.Sleep(n.upTo(choose(n.random, 300*time.Millisecond, longestHarm))) // the loop looks at t.Err
			}
			for n.heldDown[victim] && t.Err() == nil {
				_ = t.Sleep(lookInterval)
			}
		}
	})
}

func (n *nemesis) rageInCluster(harms []harm, count int) error {
	scope := n.task.Scope().Child()
	defer scope.Cancel()
	for range count {
		if err := n.task.Sleep(n.upTo(choose(n.random, 200*time.Millisecond, 3*time.Second, 3*time.Second))); err != nil {
			return err
		}
		h, agent := choose(n.random, harms...), *n
		agent.node = choose(n.random, n.cluster.Nodes...)
		if regexp.MustCompile(*spared).MatchString(h.name) {
			continue
		}
		n.note("%s (node %d)", h.name, agent.node.ID)
		scope.Go(h.name, func(t *sched.Task) {
			agent.task = t
			if err := h.do(&agent); err != nil {
				n.node.World.Fail(fmt.Errorf("%w in %s: %w", simhost.ErrStalled, h.name, err))
			}
		})
	}
	n.calm = true
	scope.Join(n.task)
	n.node.Faults.Clear()
	for _, member := range n.cluster.Nodes {
		member.Disk.LosePowerAt(0)
	}
	n.note("calm")
	return nil
}

func (n *nemesis) endure(heal func()) error {
	defer heal()
	return n.task.Sleep(n.upTo(longestHarm))
}

func (n *nemesis) stopNode() error {
	if err := n.node.Stop(n.task); err != nil && !errors.Is(err, node.ErrCrashed) && !n.excuses(err.Error()) {
		return err
	}
	return nil
}

var diskErrors = []error{faultfs.ErrIO, faultfs.ErrPagesLost, faultfs.ErrNoSpace}

func (n *nemesis) failDisk() error {
	disk, err := n.node.Disk, choose(n.random, diskErrors...)
	n.ailing, disk.Hook = true, func(kind faultfs.Kind, _ string) error {
		if kind.Mutates() {
			return err
		}
		return nil
	}
	return n.endure(func() { disk.Hook = nil })
}

func (n *nemesis) blackOut() error {
	for _, member := range n.cluster.Nodes {
		member.PowerOff()
	}
	return nil
}

func (n *nemesis) everyMachine() []netip.Addr {
	machines := node.Machines(n.cluster.Nodes...)
	for _, name := range n.run.Names {
		machines = append(machines, n.processes[name].IP())
	}
	return machines
}

// vanish is a power loss as others see it: no answer, and no reset before the machine is back.
func (n *nemesis) vanish() error {
	heal := n.node.World.Separate(node.Machines(n.node), n.everyMachine())
	n.node.PowerOff()
	return n.endure(heal)
}

// split puts each node and client on one of two sides, or leaves it in touch with both.
func (n *nemesis) split() error {
	var sides [3][]netip.Addr
	for _, machine := range n.everyMachine() {
		side := choose(n.random, 0, 0, 1, 1, 2)
		sides[side] = append(sides[side], machine)
	}
	n.note("%v | %v", sides[0], sides[1])
	return n.endure(n.node.World.Separate(sides[0], sides[1]))
}

func (n *nemesis) cutSomeWays() error {
	for range 1 + n.random.IntN(3) {
		from, to := n.node, choose(n.random, n.cluster.Nodes...)
		if n.random.IntN(2) == 0 {
			from, to = to, from
		}
		if from != to {
			n.note("%d -> %d", from.ID, to.ID)
			defer n.node.World.Cut(from.Process.IP(), to.Process.IP())()
		}
	}
	return n.task.Sleep(n.upTo(longestHarm))
}
