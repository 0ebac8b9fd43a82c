package replica

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

func (g *Group) isMember(id uint64) bool {
	return slices.Contains(g.log.applied.voters, id) || slices.Contains(g.log.applied.learners, id)
}

// isReplaced tells whether a replica's node has since been given another, as after a lost disk.
func (g *Group) isReplaced(id uint64) bool {
	replaces := func(other ID) bool { return other.Node() == ID(id).Node() && other > ID(id) }
	return slices.ContainsFunc(g.placement.Voters, replaces) || slices.ContainsFunc(g.placement.Learners, replaces)
}

func (g *Group) hasReplacedVoterOn(node int32) bool {
	return slices.ContainsFunc(g.log.applied.voters, func(id uint64) bool { return ID(id).Node() == node && g.isReplaced(id) })
}

func (g *Group) matchesPlacement() bool {
	applied := &g.log.applied
	return applied.placement == g.placement.Version && hasExactly(applied.voters, g.placement.Voters) && hasExactly(applied.learners, g.placement.Learners)
}

func hasExactly(members []uint64, wanted []ID) bool {
	return len(members) == len(wanted) && !slices.ContainsFunc(members, func(id uint64) bool { return !slices.Contains(wanted, ID(id)) })
}

// reconcileMembers takes one step toward the placement. A replica joins as a learner, votes once
// it has caught up, and only when all have does an old one go.
//
// The placement's version is committed first. A later leader that has yet to hear of that placement
// then knows that its own is out of date, and does not change the members back.
func (g *Group) reconcileMembers(now time.Time) {
	committedVersion := g.log.applied.placement
	if committedVersion > g.placement.Version || g.matchesPlacement() {
		return
	}
	if committedVersion < g.placement.Version {
		g.leader.pendingConfIndex = g.log.lastIndex() + 1
		_ = g.raft.Propose(appendNumbers([]byte{placementEntry}, uint64(g.placement.Version)))
		return
	}
	pending := g.reconcileLearners()
	if !pending {
		g.removeVoter(now)
	}
}

// reconcileLearners adds, removes or promotes at most one learner. It tells whether any replica has
// yet to join or to be promoted, or any learner to leave.
func (g *Group) reconcileLearners() (pending bool) {
	wanted := slices.Concat(g.placement.Voters, g.placement.Learners)
	for _, id := range wanted {
		if !g.isMember(uint64(id)) {
			g.proposeConfChange(pb.ConfChangeAddLearnerNode, uint64(id))
			return true
		}
	}
	for _, id := range g.log.applied.learners {
		switch {
		case !slices.Contains(wanted, ID(id)):
			g.proposeConfChange(pb.ConfChangeRemoveNode, id)
			return true
		case !slices.Contains(g.placement.Voters, ID(id)): // it is to stay a learner
		case !g.leader.follower(id).isInSync():
			pending = true
		default:
			g.proposeConfChange(pb.ConfChangeAddNode, id)
			return true
		}
	}
	return pending
}

// removeVoter removes or demotes one voter that the placement lacks, if a live majority remains.
func (g *Group) removeVoter(now time.Time) {
	if g.mayNeedLeavers() {
		return
	}
	leaver := g.nextToLeave()
	if leaver == nil {
		g.handOverToAny(now, fitForReads) // only the leader is left to go, and its successor will remove it
		return
	}
	remainingLive := g.leader.liveVoters()
	if leaver.alive {
		remainingLive--
	}
	if !isMajority(remainingLive, len(g.log.applied.voters)-1) {
		return
	}
	if slices.Contains(g.placement.Learners, ID(leaver.id)) {
		g.proposeConfChange(pb.ConfChangeAddLearnerNode, leaver.id)
	} else {
		g.proposeConfChange(pb.ConfChangeRemoveNode, leaver.id)
	}
}

// nextToLeave returns a follower that votes and should not, a dead one if there is any, or nil.
func (g *Group) nextToLeave() *follower {
	var leaver *follower
	for i := range g.leader.followers {
		f := &g.leader.followers[i]
		isUnwanted := !f.progress.IsLearner && !slices.Contains(g.placement.Voters, ID(f.id))
		if isUnwanted && (leaver == nil || !f.alive) {
			leaver = f
		}
	}
	return leaver
}

func (g *Group) proposeConfChange(change pb.ConfChangeType, id uint64) {
	g.leader.pendingConfIndex = g.log.lastIndex() + 1
	_ = g.raft.ProposeConfChange(&pb.ConfChange{Type: &change, NodeId: &id}) // one that is dropped is made again
}
