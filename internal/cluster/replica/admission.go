package replica

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/storage/partition"
)

// This file decides whether a leader takes producers' writes, and when they are acknowledged.

var (
	errOwnDisk       = errcode.New(kerr.KafkaStorageError, "the leader's disk fails, and no other replica can take over")
	errFollowersDisk = errcode.New(kerr.NotEnoughReplicas, "too few of the partition's replicas can store records, as their disks fail")
	errStuck         = errcode.New(kerr.NotEnoughReplicas, "the partition's replicas have committed nothing for some time")
	errFull          = errcode.New(kerr.KafkaStorageError, "too few of the partition's replicas have room on their disks; delete a topic, or lower retention")
)

// HasRoom gives a partition a quarter of the node's budget. Past the whole budget a partition may still have
// one batch under way, so that those which are stuck cannot shut out the others, up to four times the budget.
func (s *service) HasRoom() bool {
	const shares, overdraft = 4, 4
	node := s.group.node
	budget := node.env.UncommittedBytes
	own, all := s.uncommittedBytes.Load(), node.uncommittedBytes.Load()
	if own == 0 {
		return all < overdraft*budget
	}
	return own < budget/shares && all < budget
}

// noteProgress tells whether entries have waited so long, without any being applied, that the leader is stuck.
func (g *Group) noteProgress(now time.Time) (isStuck bool) {
	l := g.leader
	applied := g.log.applied.index
	if applied == g.log.lastIndex() {
		l.waitingSince = time.Time{}
		return false
	}
	if l.waitingSince.IsZero() || applied > l.appliedThen {
		l.waitingSince = now
		l.appliedThen = applied
	}
	stuckAt := l.waitingSince.Add(stallTimeouts * g.node.env.Timeout)
	if now.Before(stuckAt) {
		g.wakeBy(stuckAt)
	}
	return !now.Before(stuckAt)
}

// resignIfReplaceable has a stuck leader step down if the others could make a majority without it. If they
// could not, it does more good by serving reads.
func (g *Group) resignIfReplaceable(now time.Time) (hasResigned bool) {
	const timeoutsAside = 3
	l := g.leader
	if !g.hasAbleMajorityOfFollowers() {
		return false
	}
	name := g.partition.Name()
	g.node.env.Logger.Warn("giving up a partition's lead, as nothing gets committed", "topic", name.Topic, "partition", name.Index)
	// Raft has no call for this, but word of a later term has that effect, and is always safe.
	_ = g.raft.Step(&pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: new(l.followers[0].id), To: new(uint64(g.id)), Term: new(l.term + 1)})
	g.election.due = now.Add(timeoutsAside * g.node.env.Timeout)
	g.wake.Notify()
	return true
}

// updateOutlook tells the partition how its writes stand.
func (g *Group) updateOutlook(isStuck bool) {
	s := g.leader.service
	outlook := partition.Outlook{Replicas: len(g.log.applied.voters)}
	own := g.conditionOf(g.node.env.Node)
	switch {
	case g.hasDiskTrouble():
		outlook.Blockage = errOwnDisk
	case isStuck:
		outlook.Blockage = errStuck
	case !g.hasMajorityWithout(0): // that may be a moment's flap, and otherwise the leader soon steps down
	case !g.hasMajorityWithout(peer.DiskFailing):
		outlook.Blockage = errFollowersDisk
	case own.Has(peer.DiskFull) || !g.hasMajorityWithout(peer.DiskFailing|peer.DiskFull):
		outlook.NoRoom = errFull
	}
	if wanted := outlook.CopiesBeyondMajority(g.partition.Config()); wanted > 0 {
		outlook.Copies = wanted
		outlook.CopiedEnd = g.endHeldBy(wanted)
		outlook.AreTooFewInSync = len(g.leader.lastClaim.inSync) < wanted
	}
	if outlook != s.outlook {
		s.outlook = outlook
		s.partition.SetOutlook(outlook)
	}
}

// milestone says that a replica which has the entries through an index has the records below an offset.
type milestone struct {
	index uint64
	end   int64
}

// endHeldBy returns an offset below which so many voters have every record.
func (g *Group) endHeldBy(copies int) int64 {
	const maxMilestones = 1024
	s := g.leader.service
	var end int64
	if s.outlook.Copies == copies {
		end = s.outlook.CopiedEnd
	}
	reached := milestone{g.log.applied.index, g.log.applied.end}
	last := len(s.milestones) - 1
	switch {
	case last >= 0 && s.milestones[last].index == reached.index:
	case len(s.milestones) == maxMilestones:
		s.milestones[last] = reached // its writers wait a little longer
	default:
		s.milestones = append(s.milestones, reached)
	}
	for len(s.milestones) > 0 && g.leader.votersHolding(s.milestones[0].index) >= copies {
		end = s.milestones[0].end
		s.milestones = s.milestones[1:]
	}
	return end
}

// votersHolding counts the leader too, so the index must be one that it has applied.
func (l *leaderState) votersHolding(index uint64) int {
	count := 1
	for _, f := range l.followers {
		if !f.progress.IsLearner && f.progress.Match >= index {
			count++
		}
	}
	return count
}
