package replica

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
)

// stallTimeouts is how many of the network's timeouts a sync or a commit may take before it counts as stuck.
const stallTimeouts = 10

// fitness says how well a node could lead a group. Leadership moves only toward a node that is no less fit.
type fitness int

const (
	unfit         fitness = iota
	fitForReads           // its disk is full
	fitButDamaged         // its replica cannot serve every read
	fitButSlow            // every write would wait for its disk
	fit
)

// conditionOf leaves out the troubles that do not concern a group. The metadata must be led before any node can
// serve, and can use the last of a disk. For a coordinator's log a disk is full only once it is exhausted.
func (g *Group) conditionOf(node int32) peer.Condition {
	condition := g.node.env.Network.Condition(node)
	switch {
	case g.key.isMetadata():
		return condition &^ (peer.NotServing | peer.DiskFull | peer.DiskExhausted)
	case g.isInternal && !condition.Has(peer.DiskExhausted):
		return condition &^ peer.DiskFull
	}
	return condition
}

func (g *Group) fitnessOf(node int32) fitness {
	if !g.node.env.Network.Alive(node) {
		return unfit
	}
	return min(fitnessIn(g.conditionOf(node)), g.soundnessOf(node).bestFitness())
}

func fitnessIn(condition peer.Condition) fitness {
	switch {
	case condition.Has(peer.NotServing | peer.DiskFailing):
		return unfit
	case condition.Has(peer.DiskFull):
		return fitForReads
	case condition.Has(peer.DiskSlow):
		return fitButSlow
	}
	return fit
}

// hasMajorityWithout tells whether most voters are alive and free of some troubles.
func (g *Group) hasMajorityWithout(troubles peer.Condition) bool {
	count := 0
	for _, id := range g.log.applied.voters {
		if g.node.isAlive(id) && !g.conditionOf(ID(id).Node()).Has(troubles) {
			count++
		}
	}
	return isMajority(count, len(g.log.applied.voters))
}

// watchDisk tells the other nodes when this one's journal is slow, fails or hangs, and when it works again.
// It counts its looks and does not time them, so that a paused process does not blame its disk.
func (n *Node) watchDisk(t *sched.Task) {
	const looksPerTimeout = 5
	const hungLooks, forgivingLooks = stallTimeouts * looksPerTimeout, 30 * looksPerTimeout
	// One hiccup moves no leadership. Meanwhile the others also say whether their disks are slow too.
	const lateLooksToYield = looksPerTimeout
	journal, network := n.env.Journal, n.env.Network
	var journalWatch, segmentWatch progressWatch
	var lateLooks, looksSinceLate int // a look is late if its sync has taken more than a timeout
	for t.Sleep(n.env.Timeout/looksPerTimeout) == nil {
		segmentSyncs := n.segmentSyncs.ended.Load()
		stuckLooks := max(
			journalWatch.look(int64(journal.Synced()), journal.IsSyncing()),
			segmentWatch.look(segmentSyncs, n.segmentSyncs.begun.Load() > segmentSyncs))
		hasFailed := journal.Err() != nil
		network.Report(peer.DiskFailing, hasFailed || stuckLooks >= hungLooks)

		looksSinceLate++
		if stuckLooks > looksPerTimeout && !hasFailed {
			lateLooks++
			looksSinceLate = 0
		} else if looksSinceLate >= forgivingLooks {
			lateLooks = 0
		}
		network.Report(peer.DiskSlow, lateLooks > 0)
		yields := lateLooks >= lateLooksToYield
		if yielded := n.yieldsForSlowness.Swap(yields); yields && !yielded {
			n.env.Logger.Warn("the disk is slow to sync; nodes with faster ones lead where they can")
			n.NodeChanged(n.env.Node)
		}
	}
}

// progressWatch counts the looks in a row at which something was under way, and had got no further.
type progressWatch struct {
	progress   int64
	stuckLooks int
}

func (w *progressWatch) look(progress int64, isUnderWay bool) (stuckLooks int) {
	w.stuckLooks++
	if progress > w.progress || !isUnderWay {
		*w = progressWatch{progress: progress}
	}
	return w.stuckLooks
}

// nodeSet is a set of nodes that may also hold others, as ids share its 64 bits.
type nodeSet = uint64

func setOf(node int32) nodeSet { return 1 << (uint32(node) % 64) }

// watchMembers has the group woken by a change in any node that has a replica. A round must call it
// before it looks at those nodes, or a change could fall between.
func (g *Group) watchMembers() {
	watched := setOf(g.node.env.Node)
	for _, id := range g.log.applied.voters {
		watched |= setOf(ID(id).Node())
	}
	for _, id := range g.log.applied.learners {
		watched |= setOf(ID(id).Node())
	}
	g.watched.Store(watched)
}

// NodeChanged is for a node that has come or gone, or whose condition has changed. It does no more
// than note that, as its caller also sends the pings.
func (n *Node) NodeChanged(node int32) {
	if n.env.Network.Alive(node) {
		n.arrivals.Add(1)
	}
	n.changedNodes.Or(setOf(node))
	n.nodeNews.Notify()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers.Notify()
}

// wakeConcerned gives a round to each group that a change of nodes concerns. A follower of a leader that
// is well is not among them. The leaders come last, as they only have to update the list of replicas in sync.
func (n *Node) wakeConcerned(t *sched.Task) {
	for t.Wait(&n.nodeNews, sched.Forever) == nil {
		changed := n.changedNodes.Swap(0)
		var leaders []*Group
		for _, g := range n.allGroups() {
			switch {
			case g.watched.Load()&changed == 0:
			case g.Leading() != nil && !g.isInternal:
				leaders = append(leaders, g)
			default:
				g.wakeSoon()
			}
		}
		for _, g := range leaders {
			g.wakeSoon()
		}
	}
}
