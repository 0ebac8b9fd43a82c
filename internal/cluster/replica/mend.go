package replica

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

const (
	// These bound the mends that a node works on at once. A copy may take hours, and must not hold up a patch.
	maxPatches, maxMendingCopies = 4, 2
	// maxMendDoublings has the pause between attempts grow from a tenth of the failure timeout to about fifty.
	maxMendDoublings = 9
)

var (
	errNoSource = errors.New("no other replica is up and sound")
	errBusy     = errors.New("the replica leads, or is catching up")
)

// mend is a replica's recovery from damage to its files. The group's rounds own it.
//
//  1. Whoever meets the damage reports it to the log, which wakes the group.
//  2. The group tells the other nodes (soundness.go). If it leads, it hands over to a sound replica.
//  3. A task patches the log in place, with batches from any other replica. Raft does not notice.
//  4. If that cannot be done, the task replaces the log with a copy of a sound replica's. The group
//     applies nothing meanwhile, as in a catch-up, so only a follower may do this.
//
// A replica that was found damaged at the start has no log to patch. It applies nothing until step 4 is done.
//
// Raft's state is in the journal, so a mend never costs a vote or an acknowledged entry. A copy
// reaches at least as far as the entries that were applied, and the rest are still held.
type mend struct {
	announced   soundness
	running     bool
	copying     bool
	failures    int // in a row
	notBefore   time.Time
	lastFailure string // that was logged
}

// hasten has the next attempt made at once, as a source may have appeared. m is nil on a sound replica.
func (m *mend) hasten() {
	if m != nil {
		m.notBefore = time.Time{}
	}
}

func (g *Group) isDamaged() bool { return g.partition.Damage() != nil }

// awaitsCopy tells whether committed entries must wait, because the partition is being copied or has to be.
func (g *Group) awaitsCopy() bool { return g.catchUp != nil || g.partition.IsCondemned() }

// isTooFarBehind tells whether a replica that cannot apply entries should take no more. Up to
// the node's bound it does take them, so that the group can still commit with another replica down.
func (g *Group) isTooFarBehind() bool {
	return g.awaitsCopy() && g.node.heldBytes.Load() >= maxHeldBytes
}

// mayNeedLeavers tells whether the replicas that a move leaves behind hold the only sound copy. They stay until another is mended.
func (g *Group) mayNeedLeavers() bool {
	isSound := func(id uint64) bool { return g.soundnessOf(ID(id).Node()) == sound }
	return !slices.ContainsFunc(sortedRaftIDs(g.placement.Voters), isSound) && slices.ContainsFunc(g.log.applied.voters, isSound)
}

// mendIfDamaged is a duty of every round.
func (g *Group) mendIfDamaged(now time.Time, hasNodeArrived bool) {
	if g.mend == nil && !g.isDamaged() {
		return
	}
	if g.mend == nil {
		g.mend = &mend{}
		g.logMend("a replica is damaged, and will be mended from another", "error", g.partition.Damage())
	}
	m := g.mend
	if hasNodeArrived {
		m.hasten()
	}
	switch {
	case m.running:
	case !g.isDamaged():
		g.logMend("a replica that was damaged is sound again")
		g.endMend()
		return
	case now.Before(m.notBefore):
		g.wakeBy(m.notBefore)
	default:
		g.startMendAttempt()
	}
	current := damaged
	if m.copying || g.partition.IsCondemned() {
		current = unusable
	}
	if current != m.announced {
		m.announced = current
		g.node.announceSoundness(g.key, current)
	}
}

// endMend also comes when the replica stops.
func (g *Group) endMend() {
	if g.mend != nil {
		g.mend = nil
		g.node.announceSoundness(g.key, sound)
	}
}

func (g *Group) logMend(message string, attributes ...any) {
	name := g.partition.Name()
	g.node.env.Logger.Warn(message, append([]any{"topic", name.Topic, "partition", name.Index}, attributes...)...)
}

func (g *Group) startMendAttempt() {
	g.mend.running = true
	others := g.liveOthers()
	g.scope.Go("mend", func(t *sched.Task) {
		err := g.patchFrom(t, others)
		if errors.Is(err, seglog.ErrNeedsCopy) {
			err = g.replaceLog(t)
		}
		g.submit(func(t *sched.Task) error {
			g.finishMendAttempt(t.Now(), err)
			return nil
		})
	})
}

func (g *Group) finishMendAttempt(now time.Time, err error) {
	m := g.mend
	m.running = false
	if m.copying {
		m.copying = false
		g.catchUp = nil // a snapshot that came meanwhile is sent again
	}
	// Even a success is followed by a pause, or a disk that keeps failing would be read without one.
	m.notBefore = now.Add((g.node.env.Timeout / ticksPerTimeout) << min(m.failures, maxMendDoublings))
	m.failures++
	// The first attempts often come before a handover has ended, or the other nodes have connected.
	const quietFailures = 4
	if err != nil && m.failures > quietFailures && err.Error() != m.lastFailure {
		m.lastFailure = err.Error()
		g.logMend("a damaged replica cannot be mended yet; it will try again", "error", err)
	}
}

// liveOthers lists the other nodes that are up and may have a replica, members first.
func (g *Group) liveOthers() (nodes []int32) {
	applied := &g.log.applied
	for _, id := range slices.Concat(applied.voters, applied.learners, sortedRaftIDs(g.placement.Voters)) {
		node := ID(id).Node()
		if node != g.node.env.Node && g.node.isAlive(id) && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// patchFrom asks damaged replicas too, as their damage is likely to lie elsewhere.
func (g *Group) patchFrom(t *sched.Task, nodes []int32) error {
	if err := g.node.patches.Acquire(t, 1); err != nil {
		return err
	}
	defer g.node.patches.Release(1)
	var sources []seglog.Source
	for _, node := range nodes {
		sources = append(sources, func(t *sched.Task, offset int64) ([]byte, error) {
			data, err := g.call(t, node, readMethod, offset)
			if errors.Is(err, kerr.OffsetOutOfRange) {
				err = seglog.ErrOutOfRange
			}
			return data, err
		})
	}
	return g.partition.Patch(t, sources)
}

// replaceLog copies the first sound replica that has got as far as this one. finishMendAttempt lets the group apply again.
func (g *Group) replaceLog(t *sched.Task) error {
	if err := g.node.mendingCopies.Acquire(t, 1); err != nil {
		return err
	}
	defer g.node.mendingCopies.Release(1)
	var applied snapshot
	var sources []int32
	err := g.submit(func(*sched.Task) error {
		sources = slices.DeleteFunc(g.liveOthers(), func(node int32) bool { return g.soundnessOf(node) != sound })
		if len(sources) == 0 {
			return errNoSource
		}
		g.unstageIfNeeded()
		if g.leader != nil || g.catchUp != nil || g.staging.awaitsJournal {
			return errBusy
		}
		g.catchUp = &catchUp{}
		g.mend.copying = true
		applied = g.log.applied
		applied.end = max(applied.end, g.endOfPointers())
		return nil
	}).wait(t)
	if err != nil {
		return err
	}
	for _, source := range sources {
		failure := g.withExport(t, source, func(manifest []byte, read seglog.StreamReader) error {
			return g.partition.Replace(t, applied.start, applied.end, manifest, read)
		})
		if failure == nil {
			return nil
		}
		if err == nil || errors.Is(err, partition.ErrCopyBehind) {
			err = failure
		}
	}
	return err
}
