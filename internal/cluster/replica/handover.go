package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/base/sched"
)

// timeoutsBetweenHandovers is the pause after a handover that failed.
const timeoutsBetweenHandovers = 5

// handover moves leadership without failing a write: the partition stops admitting, what
// it had admitted is committed, and only then does Raft's leadership transfer begin.
type handover struct {
	transferee    uint64 // raft.None unless one is under way
	drainDeadline time.Time
	transferBegun bool
	// notBefore keeps a successor that does not take over from stalling the group again and again.
	notBefore time.Time
}

func (h *handover) underWay() bool { return h.transferee != raft.None }

func (g *Group) canTakeOver(id ID) bool {
	f := g.leader.follower(uint64(id))
	return f != nil && f.isInSync() && !f.progress.IsLearner && f.progress.Match > 0 && !g.node.isDeparting(id.Node())
}

// handOverToAny begins a handover to the most preferred replica that could take over, if there is one.
func (g *Group) handOverToAny(now time.Time) {
	for _, id := range g.placement.Voters {
		if g.canTakeOver(id) {
			g.beginHandover(now, id)
			return
		}
	}
}

func (g *Group) beginHandover(now time.Time, to ID) {
	h := &g.leader.handover
	if h.underWay() {
		return
	}
	if now.Before(h.notBefore) {
		g.wakeBy(h.notBefore)
		return
	}
	*h = handover{transferee: uint64(to), drainDeadline: now.Add(g.node.env.Timeout)}
	if g.leader.service != nil {
		g.leader.service.partition.StopAdmitting()
	}
	g.wake.Notify()
}

// considerHandover begins one if this replica should not lead, or the preferred one has been in sync for long enough.
func (g *Group) considerHandover(now time.Time) {
	if !g.canLead() {
		g.handOverToAny(now)
		return
	}
	delay := g.node.env.Policy.Rebalance
	if delay <= 0 || len(g.placement.Voters) == 0 {
		return
	}
	preferred := g.placement.Voters[0]
	if !g.canTakeOver(preferred) {
		return
	}
	due := g.leader.follower(uint64(preferred)).inSyncSince.Add(delay)
	if now.Before(due) {
		g.wakeBy(due)
		return
	}
	g.beginHandover(now, preferred)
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
		*h = handover{notBefore: now.Add(timeoutsBetweenHandovers * g.node.env.Timeout)}
	}
	mayBeginLater := !g.node.leaving.Load() && len(g.leader.followers) > 0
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
		if !g.canTakeOver(preferred) {
			return kerr.PreferredLeaderNotAvailable
		}
		g.leader.handover.notBefore = time.Time{}
		g.beginHandover(t.Now(), preferred)
		return nil
	}).wait(t)
}
