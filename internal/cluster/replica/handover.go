package replica

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

// handover moves leadership without failing a write: the partition stops admitting, what
// it had admitted is committed, and only then is the successor told to campaign.
type handover struct {
	to       uint64 // 0 unless one is under way
	deadline time.Time
	told     bool
	// notBefore keeps a successor that does not take over from stalling the group again and again.
	notBefore time.Time
}

func (h *handover) underWay() bool { return h.to != 0 }

func (g *Group) canSucceed(id uint64) bool {
	f := g.lead.follower(id)
	return f != nil && !f.inSyncSince.IsZero() && !f.progress.IsLearner && f.progress.Match > 0 && !g.node.isDeparting(ID(id).Node())
}

// successor is the most preferred replica that could take over, or 0.
func (g *Group) successor() uint64 {
	if i := slices.IndexFunc(g.placement.Voters, func(id ID) bool { return g.canSucceed(uint64(id)) }); i >= 0 {
		return uint64(g.placement.Voters[i])
	}
	return 0
}

func (g *Group) beginHandover(now time.Time, to uint64) {
	h := &g.lead.handover
	if to == 0 || h.underWay() {
		return
	} else if now.Before(h.notBefore) {
		g.wakeBy(h.notBefore)
		return
	}
	*h = handover{to: to, deadline: now.Add(g.node.env.Timeout)}
	if g.lead.service != nil {
		g.lead.service.partition.StopAdmitting()
	}
	g.wake.Notify()
}

// handOver begins a handover where one is called for, and sees it through.
func (g *Group) handOver(now time.Time) {
	const timeoutsBetweenTries = 5
	h := &g.lead.handover
	if !g.isFit() {
		g.beginHandover(now, g.successor())
	} else if wait := g.node.env.Policy.Rebalance; wait > 0 && len(g.placement.Voters) > 0 && g.canSucceed(uint64(g.placement.Voters[0])) {
		preferred := g.lead.follower(uint64(g.placement.Voters[0]))
		if due := preferred.inSyncSince.Add(wait); now.Before(due) {
			g.wakeBy(due)
		} else {
			g.beginHandover(now, preferred.id)
		}
	}

	switch {
	case !h.underWay():
	case !h.told && (g.isDrained() || g.isAiling() || !now.Before(h.deadline)):
		g.endService()
		g.raft.TransferLeader(h.to)
		h.told = true
	case h.told && g.raft.BasicStatus().LeadTransferee == 0: // Raft has given up
		*h = handover{notBefore: now.Add(timeoutsBetweenTries * g.node.env.Timeout)}
	}
	g.mayHandOver.Store(h.underWay() || !g.node.leaving.Load() && len(g.lead.followers) > 0)
}

func (g *Group) isDrained() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.inbox.proposals) == 0 && g.log.applied.index == g.log.last()
}

// PreferLeader has the group's leader begin to hand over to the preferred replica.
func (g *Group) PreferLeader(t *sched.Task) error {
	return g.ask(func(t *sched.Task) error {
		switch {
		case g.lead == nil:
			return kerr.NotLeaderForPartition
		case g.placement.Voters[0] == g.id:
			return kerr.ElectionNotNeeded
		case !g.canSucceed(uint64(g.placement.Voters[0])):
			return kerr.PreferredLeaderNotAvailable
		}
		g.lead.handover.notBefore = time.Time{}
		g.beginHandover(t.Now(), uint64(g.placement.Voters[0]))
		return nil
	}).wait(t)
}
