package replica

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// isReplaced tells whether a replica's node has since been given another, as after a lost disk.
func (g *Group) isReplaced(id uint64) bool {
	replaces := func(other ID) bool { return other.Node() == ID(id).Node() && other > ID(id) }
	return slices.ContainsFunc(g.placement.Voters, replaces) || slices.ContainsFunc(g.placement.Learners, replaces)
}

func (g *Group) isSettled() bool {
	applied := &g.log.applied
	return applied.placement == g.placement.Version && hasJust(applied.voters, g.placement.Voters) && hasJust(applied.learners, g.placement.Learners)
}

func hasJust(members []uint64, wanted []ID) bool {
	return len(members) == len(wanted) && !slices.ContainsFunc(members, func(id uint64) bool { return !slices.Contains(wanted, ID(id)) })
}

// reconcile takes one step toward the placement. A replica joins as a learner, votes once
// it has caught up, and only when all have does an old one go.
func (g *Group) reconcile(now time.Time) {
	switch applied := &g.log.applied; {
	case applied.placement > g.placement.Version || g.isSettled():
	case applied.placement < g.placement.Version:
		g.lead.changeIndex = g.log.last() + 1
		_ = g.raft.Propose(appendNumbers([]byte{placementEntry}, uint64(g.placement.Version)))
	case !g.addOrPromote():
		g.removeVoter(now)
	}
}

// addOrPromote tells whether any replica has yet to join, or any learner to leave.
func (g *Group) addOrPromote() (pending bool) {
	wanted := slices.Concat(g.placement.Voters, g.placement.Learners)
	for _, id := range wanted {
		if !g.isMember(uint64(id)) {
			return g.changeMembers(pb.ConfChangeAddLearnerNode, uint64(id))
		}
	}
	for _, id := range g.log.applied.learners {
		switch {
		case !slices.Contains(wanted, ID(id)):
			return g.changeMembers(pb.ConfChangeRemoveNode, id)
		case !slices.Contains(g.placement.Voters, ID(id)):
		case g.lead.follower(id).inSyncSince.IsZero():
			pending = true
		default:
			return g.changeMembers(pb.ConfChangeAddNode, id)
		}
	}
	return pending
}

// removeVoter takes away one whose loss leaves a live majority, the dead first.
func (g *Group) removeVoter(now time.Time) {
	live := 1
	var leaver *follower
	for i := range g.lead.followers {
		f := &g.lead.followers[i]
		if f.progress.IsLearner {
			continue
		}
		if f.alive {
			live++
		}
		if !slices.Contains(g.placement.Voters, ID(f.id)) && (leaver == nil || !f.alive) {
			leaver = f
		}
	}
	if leaver == nil {
		g.beginHandover(now, g.successor())
		return
	}
	if leaver.alive {
		live--
	}
	switch {
	case 2*live <= len(g.log.applied.voters)-1:
	case slices.Contains(g.placement.Learners, ID(leaver.id)):
		g.changeMembers(pb.ConfChangeAddLearnerNode, leaver.id)
	default:
		g.changeMembers(pb.ConfChangeRemoveNode, leaver.id)
	}
}

func (g *Group) changeMembers(change pb.ConfChangeType, id uint64) bool {
	g.lead.changeIndex = g.log.last() + 1
	_ = g.raft.ProposeConfChange(&pb.ConfChange{Type: &change, NodeId: &id}) // one that is dropped is made again
	return true
}
