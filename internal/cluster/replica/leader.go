package replica

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/base/event"
)

// leaderState is what a replica keeps for one term in which it is Raft's leader.
type leaderState struct {
	term      uint64
	service   *service // nil while it takes no requests
	services  uint64   // how many it has begun
	lastClaim claim
	followers []follower

	nextTick       time.Time
	quiesced       bool // Raft's clock is stopped
	needsHeartbeat bool // one is to be sent even if all followers have caught up
	// pendingConfIndex is the entry of the last change of members or placement that it proposed.
	pendingConfIndex uint64
	handover         handover
	// Entries have awaited their commit since waitingSince, when appliedThen was the last applied. It is zero if none does.
	waitingSince time.Time
	appliedThen  uint64
}

// handleRoleChange comes before the messages of a new role are sent, so that a follower has the
// leader's claim by the time that it sees the term.
func (g *Group) handleRoleChange(now time.Time) {
	status := g.raft.BasicStatus()
	leads := status.RaftState == raft.StateLeader
	if g.leader != nil && (!leads || status.GetTerm() != g.leader.term) {
		g.stepDown()
	}
	if leads && g.leader == nil {
		g.becomeLeader(now, status.GetTerm())
	}
}

func (g *Group) becomeLeader(now time.Time, term uint64) {
	g.leader = &leaderState{term: term}
	g.election = electionTimer{}
	g.frames = nil
	for _, id := range g.log.applied.voters {
		if id != uint64(g.id) {
			// As in Kafka, a replica is in sync until it has had time to show otherwise.
			g.leader.followers = append(g.leader.followers, follower{id: id, caughtUpAt: now, inSyncSince: now})
		}
	}
	g.updateFollowers(now)
	g.updateClaim(now)
}

func (g *Group) stepDown() {
	if g.leader == nil {
		return
	}
	g.endService()
	g.announce(g.node.env.Scope.Host().Now(), claim{node: g.node.env.Node, term: g.leader.term})
	g.leader = nil
	g.mayHandOver.Store(false)
}

// runLeaderDuties is what a leader does in each round, after Raft has had its turn.
func (g *Group) runLeaderDuties(now time.Time, hasNodeArrived bool) {
	l := g.leader
	if hasNodeArrived {
		l.needsHeartbeat = true // a follower that has restarted may not know what is committed
		for i := range l.followers {
			l.followers[i].toldStart = 0 // and its last snapshot may be lost
		}
	}
	g.updateFollowers(now)
	isStuck := g.noteProgress(now)
	if isStuck && g.resignIfReplaceable(now) {
		return
	}
	g.considerHandover(now)
	g.advanceHandover(now)
	if !l.handover.underWay() {
		if l.service == nil && g.hasAppliedOwnTerm() {
			g.beginService()
		}
		if l.service != nil && g.log.applied.index >= l.pendingConfIndex {
			g.reconcileMembers(now)
		}
	}
	g.updateClaim(now)
	if l.service != nil {
		g.updateOutlook(isStuck)
	}
	g.compactLeaderLog()
	g.tickUnlessQuiescent(now)
}

// hasAppliedOwnTerm tells whether the whole log is applied, and ends in the leader's term.
func (g *Group) hasAppliedOwnTerm() bool {
	applied := &g.log.applied
	return applied.term == g.leader.term && applied.index == g.log.lastIndex() && !g.raft.HasReady()
}

// compactLeaderLog frees the entries that are applied, unless a live follower needs them and there is room.
func (g *Group) compactLeaderLog() {
	through := g.log.applied.index
	if g.node.heldBytes.Load() < maxHeldBytes {
		for _, f := range g.leader.followers {
			has := max(f.progress.Match, f.progress.PendingSnapshot)
			switch {
			case !f.stores, f.isSpared:
			case has >= g.log.compactedIndex:
				through = min(through, has)
			case f.progress.State == tracker.StateProbe && f.progress.Next > g.log.compactedIndex:
				through = g.log.compactedIndex // it has yet to say what it has
			}
		}
	}
	g.log.compactThrough(through)
}

// tickUnlessQuiescent runs Raft's clock only while something is unsettled: heartbeats then repair
// what was lost, and a leader without a majority steps down.
func (g *Group) tickUnlessQuiescent(now time.Time) {
	l := g.leader
	interval := g.node.env.Timeout / ticksPerTimeout
	// Ticks never come closer than their interval, or a majority would have too little time to answer.
	switch {
	case !l.needsHeartbeat && g.canQuiesce():
		l.quiesced = true
		return
	case !l.needsHeartbeat && l.quiesced:
		l.nextTick = now.Add(interval)
	case !now.Before(l.nextTick):
		g.raft.Tick()
		l.nextTick = now.Add(interval)
		l.needsHeartbeat = false
	}
	l.quiesced = false
	g.wakeBy(l.nextTick)
}

// canQuiesce tells whether the leader waits for nothing, and has a live majority.
func (g *Group) canQuiesce() bool {
	l := g.leader
	awaitsReadIndex := l.service != nil && l.service.lastReadConfirmed < l.service.lastReadAsked
	if l.handover.underWay() || awaitsReadIndex {
		return false
	}
	for _, f := range l.followers {
		isCaughtUp := f.progress.Match >= g.log.lastIndex() && f.progress.State == tracker.StateReplicate
		canBeLeft := f.isLeftBehind && f.toldStart >= g.log.applied.start && isMajority(1+l.followersInSync(), len(g.log.applied.voters))
		if f.stores && !isCaughtUp && !canBeLeft {
			return false
		}
	}
	return isMajority(l.liveVoters(), len(g.log.applied.voters))
}

// updateClaim tells every node of the leader's state, if that has changed.
func (g *Group) updateClaim(now time.Time) {
	l := g.leader
	var room [8]int32 // so that a round without a change allocates nothing
	current := claim{node: g.node.env.Node, term: l.term, leading: true, serving: l.service != nil, inSync: g.appendInSyncNodes(room[:0])}
	if g.matchesPlacement() && g.areMembersDurable() {
		current.settled = g.placement.Version
	}
	if current.equal(l.lastClaim) {
		return
	}
	l.lastClaim = current.clone()
	g.announce(now, l.lastClaim)
}

// appendInSyncNodes adds Kafka's ISR to an empty slice, in order.
func (g *Group) appendInSyncNodes(nodes []int32) []int32 {
	nodes = append(nodes, g.node.env.Node)
	for _, f := range g.leader.followers {
		node := ID(f.id).Node()
		// While a lost replica has a vote, the group cannot bear another loss, and an operator should see that.
		if f.isInSync() && !f.progress.IsLearner && !g.hasReplacedVoterOn(node) && g.soundnessOf(node) != unusable {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (g *Group) announce(now time.Time, c claim) {
	g.node.announce(g.key, c)
	g.node.env.Observer.Emit(now, event.LeaderChanged{Node: c.node, Partition: g.partition.Name(), Epoch: epochOf(c.term), Leading: c.leading, InSync: c.inSync})
}
