package workload_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/host/faultfs"

	"github.com/weirmq/weir/internal/sim/node"
)

// An affliction is a fault that lasts until its ordeal heals. It says in the ordeal what it has done to its victim.
type affliction struct {
	name string
	// bound is how long it may hold up what has a majority without the victim.
	bound   time.Duration
	inflict func(o *ordeal, victim *node.Node) error
	// prepare, if set, runs while the cluster is still well.
	prepare func(o *ordeal, victim *node.Node) error
	// fills is set if it needs disks that have a capacity, and segments that take large batches.
	fills bool
	// settings are what it needs of the brokers.
	settings map[string]string
}

var (
	deadNode   = affliction{name: "dead node", bound: shortBound, inflict: (*ordeal).killForGood}
	cutLink    = affliction{name: "cut link", bound: shortBound, inflict: (*ordeal).cutLink}
	oneWayCut  = affliction{name: "one-way cut", bound: shortBound, inflict: (*ordeal).cutOneWay}
	cutOff     = affliction{name: "cut off", bound: shortBound, inflict: (*ordeal).cutOff}
	brokenDisk = affliction{name: "broken disk", bound: shortBound, inflict: (*ordeal).breakDisk}
	fullDisk   = affliction{name: "full disk", bound: shortBound, inflict: (*ordeal).fillDisk, prepare: (*ordeal).prepareToFill, fills: true}
	slowDisk   = affliction{name: "slow disk", bound: longBound, inflict: (*ordeal).slowDisk}
	hungDisk   = affliction{name: "hung disk", bound: longBound, inflict: (*ordeal).hangDisk}
	notReady   = affliction{name: "not ready", bound: shortBound, inflict: (*ordeal).restartUnfit, prepare: (*ordeal).prepareToFill, fills: true}
)

// afflict marks a node as one that no majority can count on.
func (o *ordeal) afflict(victim *node.Node) {
	o.health.Unwell = append(o.health.Unwell, victim.ID)
	o.probeNode(victim)
}

func (o *ordeal) killForGood(victim *node.Node) error {
	o.afflict(victim)
	o.frozen = append(o.frozen, victim.ID)
	how := choose(o.random, "killed", "paused", "vanished")
	o.note("%s", how)
	if how != "killed" {
		o.silent = append(o.silent, victim.ID)
	}
	if how == "paused" {
		victim.Process.Pause()
		o.atHeal(victim.Process.Resume)
		return nil
	}
	o.heldDown[victim] = true
	o.atHeal(func() { delete(o.heldDown, victim) })
	if how == "vanished" {
		o.atHeal(victim.World.Separate(node.Machines(victim), append(o.everyMachine(), o.clients.IP())))
		victim.PowerOff()
	}
	victim.Kill()
	return nil
}

// breakLink picks one of the victim's links, and returns the node at its other end.
func (o *ordeal) breakLink(victim *node.Node) *node.Node {
	other := choose(o.random, o.others(victim)...)
	o.note("with node %d", other.ID)
	o.health.Broken = append(o.health.Broken, [2]int32{victim.ID, other.ID})
	return other
}

func (o *ordeal) others(victim *node.Node) []*node.Node {
	return slices.DeleteFunc(slices.Clone(o.cluster.Nodes), func(other *node.Node) bool { return other == victim })
}

func (o *ordeal) cutLink(victim *node.Node) error {
	o.atHeal(victim.World.Separate(node.Machines(victim), node.Machines(o.breakLink(victim))))
	return nil
}

func (o *ordeal) cutOneWay(victim *node.Node) error {
	o.atHeal(victim.World.Cut(victim.Process.IP(), o.breakLink(victim).Process.IP()))
	return nil
}

// cutOff leaves the victim deaf to all other nodes, or unheard by them, or both. Clients still reach it.
func (o *ordeal) cutOff(victim *node.Node) error {
	how := choose(o.random, "deaf", "unheard", "both ways")
	o.note("%s", how)
	o.afflict(victim)
	o.frozen = append(o.frozen, victim.ID) // or, if it does store, no leader can know
	for _, other := range o.others(victim) {
		if how != "unheard" {
			o.atHeal(victim.World.Cut(other.Process.IP(), victim.Process.IP()))
		}
		if how != "deaf" {
			o.atHeal(victim.World.Cut(victim.Process.IP(), other.Process.IP()))
		}
	}
	return nil
}

// breakDisk leaves a node that answers and cannot store: every change fails, or every sync.
func (o *ordeal) breakDisk(victim *node.Node) error {
	err, onlySyncs := choose(o.random, faultfs.ErrIO, faultfs.ErrPagesLost), o.random.IntN(2) == 0
	o.note("only syncs: %v", onlySyncs)
	o.afflict(victim)
	o.frozen = append(o.frozen, victim.ID)
	o.ailing = true
	victim.Disk.Hook = func(kind faultfs.Kind, _ string) error {
		if kind == faultfs.Sync || kind == faultfs.SyncDir || kind.Mutates() && !onlySyncs {
			return err
		}
		return nil
	}
	o.atHeal(func() { victim.Disk.Hook = nil })
	return nil
}

func (o *ordeal) slowDisk(victim *node.Node) error {
	o.delaySyncs(victim, choose(o.random, 300*time.Millisecond, 1500*time.Millisecond, 4*time.Second, 9*time.Second))
	return nil
}

func (o *ordeal) hangDisk(victim *node.Node) error {
	o.frozen = append(o.frozen, victim.ID)
	o.delaySyncs(victim, time.Hour)
	return nil
}

func (o *ordeal) delaySyncs(victim *node.Node, by time.Duration) {
	o.note("by %v", by)
	o.afflict(victim)
	victim.Disk.SyncDelay = by
	o.atHeal(func() { victim.Disk.SyncDelay = 0 })
}

// restartUnfit restarts a node whose disk cannot take what it needs in order to catch up.
func (o *ordeal) restartUnfit(victim *node.Node) error {
	if err := choose(o.random, o.breakDisk, o.breakDisk, o.fillDisk)(victim); err != nil {
		return err
	}
	if o.core(metadataLog) != nil {
		if err := o.admin.CreateTopic(o.task, fmt.Sprint("missed-by-", victim.ID), 1, nil); err != nil {
			return err
		}
	}
	if o.random.IntN(5) == 0 {
		o.note("killed")
		victim.Kill()
		return nil
	}
	// A disk that fails from the start may only make the process exit. This one lasts through the recovery.
	o.note("killed, and the disk works while it opens")
	hook := victim.Disk.Hook
	victim.Kill()
	victim.Disk.Hook = func(kind faultfs.Kind, name string) error {
		if hook == nil || !victim.Opened {
			return nil
		}
		return hook(kind, name)
	}
	o.frozen = slices.DeleteFunc(o.frozen, func(id int32) bool { return id == victim.ID })
	return nil
}
