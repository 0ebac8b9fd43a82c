package replica

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/base/sched"
)

// timeoutsBetweenHandovers is the pause before a successor that has failed is tried again.
const timeoutsBetweenHandovers = 5

// handover moves leadership without failing a write: the partition stops admitting, what
// it had admitted is committed, and only then does Raft's leadership transfer begin.
type handover struct {
	transferee    uint64 // raft.None unless one is under way
	drainDeadline time.Time
	transferBegun bool
	// failed has the successors that did not take over. They are not tried again before
	// notBefore, or they would stall the group again and again. Others are tried at once.
	failed    []uint64
	notBefore time.Time
}

func (h *handover) underWay() bool { return h.transferee != raft.None }

func (h *handover) giveUp(now time.Time, pause time.Duration) {
	failed := []uint64{h.transferee}
	if now.Before(h.notBefore) {
		failed = append(failed, slices.DeleteFunc(h.failed, func(id uint64) bool { return id == h.transferee })...)
	}
	*h = handover{failed: failed, notBefore: now.Add(pause)}
}

func (g *Group) canTakeOver(id ID, least fitness) bool {
	f := g.leader.follower(uint64(id))
	isCaughtUp := f != nil && f.isInSync() && !f.progress.IsLearner && f.progress.Match > 0
	return isCaughtUp && g.fitnessOf(id.Node()) >= least && !g.node.isDeparting(id.Node())
}

// handOverToAny hands over to the fittest replica that could take over, and among equals to the most preferred.
func (g *Group) handOverToAny(now time.Time, least fitness) {
	for wanted := fit; wanted >= least; wanted-- {
		for _, id := range g.placement.Voters {
			if g.canTakeOver(id, wanted) && g.handOverInTurn(now, id) {
				return
			}
		}
	}
}

// handOverInTurn returns false for a successor that has just failed.
func (g *Group) handOverInTurn(now time.Time, to ID) (isChosen bool) {
	h := &g.leader.handover
	if now.Before(h.notBefore) && slices.Contains(h.failed, uint64(to)) {
		g.wakeBy(h.notBefore)
		return false
	}
	if g.takeTurn(true) {
		g.beginHandover(now, to)
	}
	return true
}

func (g *Group) beginHandover(now time.Time, to ID) {
	h := &g.leader.handover
	if h.underWay() {
		return
	}
	h.transferee = uint64(to)
	h.drainDeadline = now.Add(g.node.env.Timeout)
	if g.leader.service != nil {
		g.leader.service.partition.StopAdmitting()
	}
	g.wake.Notify()
}

// considerHandover begins one if this replica should not lead, or the preferred one has been in sync for long enough.
func (g *Group) considerHandover(now time.Time) {
	own := g.fitnessOf(g.node.env.Node)
	canLead := g.canLead() // before the next test, as the journal may fail between the two
	if g.hasJournalTrouble() && !g.hasAbleMajorityOfFollowers() {
		return // no successor could win without this node's vote, which it cannot store
	}
	if !canLead {
		g.handOverToAny(now, fitForReads)
		return
	}
	if own == fitForReads || own == fitButDamaged || own == fitButSlow && g.node.yieldsForSlowness.Load() {
		g.handOverToAny(now, own+1)
		return
	}
	delay := g.node.env.Policy.Rebalance
	if delay <= 0 || len(g.placement.Voters) == 0 {
		return
	}
	preferred := g.placement.Voters[0]
	if !g.canTakeOver(preferred, fit) {
		return
	}
	due := g.leader.follower(uint64(preferred)).inSyncSince.Add(delay)
	if now.Before(due) {
		g.wakeBy(due)
		return
	}
	g.handOverInTurn(now, preferred)
}

// advanceHandover takes the next step of a handover that is under way.
func (g *Group) advanceHandover(now time.Time) {
	h := &g.leader.handover
	switch {
	case !h.underWay():
	case !h.transferBegun && (g.isDrained() || g.hasDiskTrouble() || !now.Before(h.drainDeadline)):
		g.endService()
		g.raft.TransferLeader(h.transferee)
		h.transferBegun = true
	case h.transferBegun && g.raft.BasicStatus().LeadTransferee == raft.None: // Raft has given up
		h.giveUp(now, timeoutsBetweenHandovers*g.node.env.Timeout)
		g.wake.Notify() // to consider another
	}
	if h.underWay() {
		g.takeTurn(true) // which keeps it
	}
	mayBeginLater := g.askedForTurn || !g.node.leaving.Load() && len(g.leader.followers) > 0
	g.mayHandOver.Store(h.underWay() || mayBeginLater)
}

// isDrained tells whether every write that was admitted has been applied.
func (g *Group) isDrained() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.inbox.proposals) == 0 && g.log.applied.index == g.log.lastIndex()
}

// PreferLeader has the group's leader begin to hand over to the preferred replica.
func (g *Group) PreferLeader(t *sched.Task) error {
	return g.submit(func(t *sched.Task) error {
		if g.leader == nil {
			return kerr.NotLeaderForPartition
		}
		preferred := g.placement.Voters[0]
		if preferred == g.id {
			return kerr.ElectionNotNeeded
		}
		if !g.canTakeOver(preferred, max(g.fitnessOf(g.node.env.Node), fitForReads)) {
			return kerr.PreferredLeaderNotAvailable
		}
		g.beginHandover(t.Now(), preferred)
		return nil
	}).wait(t)
}
