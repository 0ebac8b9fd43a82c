package replica

import (
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
)

// step gives Raft a message from another replica, unless this one cannot act on it.
func (g *Group) step(t *sched.Task, m *pb.Message) {
	kind := m.GetType()
	switch {
	case kind == pb.MsgSnap && snapshotOf(m.Snapshot).index > g.log.hardState.commit:
		g.startCatchUp(m)
		return
	case kind == pb.MsgTimeoutNow && !g.canLead():
		return
	case len(m.Entries) > 0 && (g.applyFailed || g.isTooFarBehind()):
		return // they would only pile up in memory
	case kind == pb.MsgTimeoutNow:
		g.processReady(t) // Raft will not campaign while a change of members is unapplied
		g.postponeCampaign(t.Now())
	case kind == pb.MsgHeartbeat && m.GetCommit() > g.log.lastIndex() && m.GetTerm() >= g.log.hardState.term:
		g.reportDiskFault(errors.New("it lacks entries that it has acknowledged, as an old copy of its disk would; empty its data directory"))
		return // Raft would panic
	case kind == pb.MsgPreVote && g.leader != nil:
		g.leader.needsHeartbeat = true // the sender does not know that there is a leader
	}
	_ = g.raft.Step(m) // it refuses only messages from strangers
}

// processReady does what Raft asks for, until all that is left waits for the disk or for other nodes.
func (g *Group) processReady(t *sched.Task) {
	now := t.Now()
	for {
		g.sendSyncedResponses(now)
		g.applyCommitted(t)
		if !g.raft.HasReady() {
			return
		}
		ready := g.raft.Ready()
		isNewTerm := ready.HardState != nil && ready.GetTerm() != g.log.hardState.term
		if ready.SoftState != nil || isNewTerm {
			g.handleRoleChange(now)
		}
		for _, m := range ready.Messages {
			g.route(now, m)
		}
		for _, read := range ready.ReadStates {
			g.handleReadState(read)
		}
	}
}

// route takes a message of Raft's to the journal, the partition, Raft itself or another node.
func (g *Group) route(now time.Time, m *pb.Message) {
	to := m.GetTo()
	network := g.node.env.Network
	switch {
	case to == raft.LocalAppendThread:
		g.handleStorageAppend(now, m)
	case to == raft.LocalApplyThread:
		g.unapplied = append(g.unapplied, m)
	case to == uint64(g.id):
		_ = g.raft.Step(m)
	case len(m.Entries) > 0 && !g.maySend(to, m.Entries):
		g.raft.ReportUnreachable(to)
	default:
		if isVoteGranted(m) {
			g.postponeCampaign(now)
		}
		if m.GetType() == pb.MsgSnap && g.leader != nil && g.leader.follower(to) != nil {
			g.leader.follower(to).toldStart = snapshotOf(m.Snapshot).start
		}
		network.Send(ID(to).Node(), encodeMessage(g.key, m)...)
	}
}

// maySend holds entries back from a follower that could only pile them up in memory.
func (g *Group) maySend(to uint64, entries []*pb.Entry) bool {
	node := ID(to).Node()
	if !g.node.isAlive(to) || g.node.env.Network.IsCongested(node) || g.conditionOf(node).Has(peer.DiskFailing) {
		return false
	}
	return !g.isSparedRecords(node) || !slices.ContainsFunc(entries, func(e *pb.Entry) bool { return batchOf(e) != nil })
}

// isSparedRecords is true of a node with a full disk that the majority can do without. If it cannot, producers
// are refused, and the few records under way go into the room that a full disk keeps, so that later entries can commit.
func (g *Group) isSparedRecords(node int32) bool {
	return g.conditionOf(node).Has(peer.DiskFull) && g.hasMajorityWithout(peer.DiskFull|peer.DiskFailing)
}

func isVoteRequest(m *pb.Message) bool {
	return m.GetType() == pb.MsgPreVote || m.GetType() == pb.MsgVote
}

func isVoteGranted(m *pb.Message) bool {
	return (m.GetType() == pb.MsgPreVoteResp || m.GetType() == pb.MsgVoteResp) && !m.GetReject()
}
