package replica

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/base/event"
)

// leadership is what a replica keeps while it is Raft's leader.
type leadership struct {
	term      uint64
	service   *service // nil while it takes no requests
	services  uint64
	claimed   claim
	followers []follower

	nextTick time.Time
	idle     bool
	owesBeat bool
	// changeIndex is the entry of the last change of members or placement that it proposed.
	changeIndex uint64
	handover    handover
}

// follower is another replica as its leader sees it.
type follower struct {
	id       uint64
	progress tracker.Progress
	alive    bool
	// It is caught up as of markedAt once it has the entry at mark. Under steady writes it
	// may never have the very last one.
	mark                 uint64
	markedAt, caughtUpAt time.Time
	inSyncSince          time.Time // zero unless it is
	snapshotAt           time.Time // zero unless it has been sent one
}

func (l *leadership) follower(id uint64) *follower {
	if i := slices.IndexFunc(l.followers, func(f follower) bool { return f.id == id }); i >= 0 {
		return &l.followers[i]
	}
	return nil
}

// noteRole comes before the messages of a new role, so that a follower has the claim
// by the time that it sees the term.
func (g *Group) noteRole(now time.Time) {
	status := g.raft.BasicStatus()
	leads := status.RaftState == raft.StateLeader
	if g.lead != nil && (!leads || status.GetTerm() != g.lead.term) {
		g.stepDown()
	}
	if leads && g.lead == nil {
		g.lead, g.election = &leadership{term: status.GetTerm()}, election{}
		for _, id := range g.log.applied.voters {
			if id != uint64(g.id) {
				// As in Kafka, a replica is in sync until it has had time to show otherwise.
				g.lead.followers = append(g.lead.followers, follower{id: id, caughtUpAt: now, inSyncSince: now})
			}
		}
		g.survey(now)
		g.claim(now)
	}
}

func (g *Group) stepDown() {
	if g.lead == nil {
		return
	}
	g.endService()
	g.announce(g.node.env.Scope.Host().Now(), claim{node: g.node.env.Node, term: g.lead.term})
	g.lead = nil
	g.mayHandOver.Store(false)
}

// govern is a leader's round of duties.
func (g *Group) govern(now time.Time, linksChanged bool) {
	l := g.lead
	l.owesBeat = l.owesBeat || linksChanged
	g.survey(now)
	g.handOver(now)
	if l.service == nil && !l.handover.underWay() && g.log.applied.term == l.term && g.log.applied.index == g.log.last() && !g.raft.HasReady() {
		g.beginService()
	}
	if l.service != nil && !l.handover.underWay() && g.log.applied.index >= l.changeIndex {
		g.reconcile(now)
	}
	g.claim(now)
	g.dropEntries()
	g.tick(now)
}

// survey brings the followers up to date with what Raft knows.
func (g *Group) survey(now time.Time) {
	l, last := g.lead, g.log.last()
	members := 0
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id == uint64(g.id) {
			return
		}
		if members++; l.follower(id) == nil {
			l.followers = append(l.followers, follower{id: id})
		}
		l.follower(id).progress = progress
	})
	if members < len(l.followers) {
		l.followers = slices.DeleteFunc(l.followers, func(f follower) bool { return !g.isMember(f.id) })
	}
	for i := range l.followers {
		f := &l.followers[i]
		f.alive = g.node.isAlive(f.id) && !g.isReplaced(f.id)
		if f.progress.Match >= last {
			f.mark, f.markedAt = last, now
		}
		if f.progress.Match >= f.mark {
			f.caughtUpAt = later(f.caughtUpAt, f.markedAt)
			f.mark, f.markedAt = last, now
		}
		switch lag := now.Sub(f.caughtUpAt); {
		case !f.alive || lag > g.node.env.Policy.MaxLag:
			f.inSyncSince = time.Time{}
		case f.inSyncSince.IsZero() && lag < g.node.env.Timeout && f.progress.State == tracker.StateReplicate:
			f.inSyncSince = now
		}
		g.watchSnapshot(now, f)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (g *Group) isMember(id uint64) bool {
	return slices.Contains(g.log.applied.voters, id) || slices.Contains(g.log.applied.learners, id)
}

// watchSnapshot has a snapshot sent again if it may be lost, or has been overtaken. It is
// only a manifest, and a follower that is copying goes on from where it is.
func (g *Group) watchSnapshot(now time.Time, f *follower) {
	switch {
	case f.progress.State != tracker.StateSnapshot:
		f.snapshotAt = time.Time{}
	case f.snapshotAt.IsZero():
		f.snapshotAt = now
	case now.Sub(f.snapshotAt) > g.node.env.Timeout || f.progress.Match >= f.progress.PendingSnapshot:
		g.raft.ReportSnapshot(f.id, raft.SnapshotFailure)
		f.snapshotAt, g.lead.owesBeat = time.Time{}, true
	}
}

// dropEntries frees what is applied, unless a live follower needs it and there is room.
func (g *Group) dropEntries() {
	through := g.log.applied.index
	if g.node.heldBytes.Load() < maxHeldBytes {
		for _, f := range g.lead.followers {
			if has := max(f.progress.Match, f.progress.PendingSnapshot); f.alive && has >= g.log.droppedIndex {
				through = min(through, has)
			} else if f.alive && f.progress.State == tracker.StateProbe && f.progress.Next > g.log.droppedIndex {
				through = g.log.droppedIndex // it has yet to say what it has
			}
		}
	}
	g.log.dropThrough(through)
}

// tick runs Raft's clock only while something is unsettled: heartbeats then repair what was
// lost, and a leader without a majority steps down.
func (g *Group) tick(now time.Time) {
	l := g.lead
	quiet, reached := !l.handover.underWay() && (l.service == nil || l.service.answered >= l.service.asked), 1
	for _, f := range l.followers {
		quiet = quiet && (!f.alive || f.progress.Match >= g.log.last() && f.progress.State == tracker.StateReplicate)
		if f.alive && !f.progress.IsLearner {
			reached++
		}
	}
	quiet = quiet && 2*reached > len(g.log.applied.voters)
	interval := g.node.env.Timeout / ticksPerTimeout
	// Ticks never come closer than their interval, or a majority would have too little time to answer.
	switch {
	case quiet && !l.owesBeat:
		l.idle = true
		return
	case l.idle && !l.owesBeat:
		l.nextTick = now.Add(interval)
	case !now.Before(l.nextTick):
		g.raft.Tick()
		l.nextTick, l.owesBeat = now.Add(interval), false
	}
	l.idle = false
	g.wakeBy(l.nextTick)
}

// claim tells every node of the leader's state, if that has changed.
func (g *Group) claim(now time.Time) {
	l := g.lead
	var nodes [8]int32
	inSync := append(nodes[:0], g.node.env.Node)
	for _, f := range l.followers {
		if !f.inSyncSince.IsZero() && !f.progress.IsLearner {
			inSync = append(inSync, ID(f.id).Node())
		}
	}
	// While a lost replica has a vote, the group cannot bear another loss, and an operator should see that.
	inSync = slices.DeleteFunc(inSync, func(node int32) bool {
		return node != g.node.env.Node && slices.ContainsFunc(g.log.applied.voters, func(id uint64) bool { return ID(id).Node() == node && g.isReplaced(id) })
	})
	slices.Sort(inSync)
	c := claim{node: g.node.env.Node, term: l.term, leading: true, serving: l.service != nil, inSync: slices.Compact(inSync)}
	if g.isSettled() && g.areMembersDurable() {
		c.settled = g.placement.Version
	}
	if !c.equal(l.claimed) {
		l.claimed = claim{c.node, c.term, c.leading, c.serving, c.settled, slices.Clone(c.inSync)}
		g.announce(now, l.claimed)
	}
}

func (g *Group) announce(now time.Time, c claim) {
	g.node.announce(g.key, c)
	g.node.env.Observer.Emit(now, event.LeaderChanged{Node: c.node, Partition: g.partition.Name(), Epoch: epochOf(c.term), Leading: c.leading, InSync: c.inSync})
}
