package replica

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/weirmq/weir/internal/cluster/peer"
)

// follower is another replica as its leader sees it.
//
// Commits need only a majority. Whether a follower is in sync decides what clients are told the ISR
// is, who may take over, and when a learner becomes a voter. It is judged by time, as in Kafka: under
// steady writes a follower may never have the very last entry, so the leader notes its last index as
// a target. A follower that reaches the target was caught up as of the time when that was noted.
type follower struct {
	id       uint64
	progress tracker.Progress
	alive    bool
	stores   bool // it is alive, and its disk works
	// isLeftBehind is set while its disk is full, and it lacks entries for that reason. toldStart is the log's start in the
	// last snapshot that it was sent, by which it can free room.
	isLeftBehind bool
	toldStart    int64
	isSpared     bool // see isSparedRecords

	targetIndex uint64
	targetSetAt time.Time
	caughtUpAt  time.Time
	inSyncSince time.Time // zero unless it is in sync

	snapshotSentAt time.Time // zero unless a snapshot is pending
}

func (f *follower) isInSync() bool { return !f.inSyncSince.IsZero() }

// follower returns nil for a replica that is not one.
func (l *leaderState) follower(id uint64) *follower {
	i := slices.IndexFunc(l.followers, func(f follower) bool { return f.id == id })
	if i < 0 {
		return nil
	}
	return &l.followers[i]
}

// liveVoters counts the leader too.
func (l *leaderState) liveVoters() int {
	count := 1
	for _, f := range l.followers {
		if f.alive && !f.progress.IsLearner {
			count++
		}
	}
	return count
}

// followersInSync counts those that vote.
func (l *leaderState) followersInSync() int {
	count := 0
	for _, f := range l.followers {
		if f.isInSync() && !f.progress.IsLearner {
			count++
		}
	}
	return count
}

// hasAbleMajorityOfFollowers tells whether the group could elect a leader and commit without this one.
func (g *Group) hasAbleMajorityOfFollowers() bool {
	return isMajority(g.leader.followersInSync(), len(g.log.applied.voters))
}

// updateFollowers brings the followers up to date with what Raft and the network know.
func (g *Group) updateFollowers(now time.Time) {
	l := g.leader
	tracked := 0
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if id == uint64(g.id) {
			return
		}
		tracked++
		if l.follower(id) == nil {
			l.followers = append(l.followers, follower{id: id})
		}
		l.follower(id).progress = progress
	})
	if tracked < len(l.followers) {
		l.followers = slices.DeleteFunc(l.followers, func(f follower) bool { return !g.isMember(f.id) })
	}
	for i := range l.followers {
		f := &l.followers[i]
		f.alive = g.node.isAlive(f.id) && !g.isReplaced(f.id)
		f.stores = f.alive && !g.conditionOf(ID(f.id).Node()).Has(peer.DiskFailing)
		f.isSpared = g.isSparedRecords(ID(f.id).Node())
		f.updateCaughtUpTime(now, g.log.lastIndex())
		g.updateInSync(now, f)
		g.retrySnapshot(now, f)
	}
}

func (f *follower) updateCaughtUpTime(now time.Time, lastIndex uint64) {
	if f.progress.Match >= lastIndex {
		f.targetIndex = lastIndex
		f.targetSetAt = now
	}
	if f.progress.Match < f.targetIndex {
		return
	}
	if f.targetSetAt.After(f.caughtUpAt) {
		f.caughtUpAt = f.targetSetAt
	}
	f.targetIndex = lastIndex
	f.targetSetAt = now
}

// updateInSync drops a follower that lags by more than MaxLag, and takes it back once it lags by less than a timeout.
func (g *Group) updateInSync(now time.Time, f *follower) {
	lag := now.Sub(f.caughtUpAt)
	// In a new term every follower is probed, and has matched nothing until it answers.
	isBehind := f.progress.State != tracker.StateReplicate && f.progress.Match < g.log.applied.index
	isKnownBehind := isBehind && (f.isLeftBehind || f.progress.Match > 0 || f.progress.State == tracker.StateSnapshot)
	f.isLeftBehind = isKnownBehind && g.conditionOf(ID(f.id).Node()).Has(peer.DiskFull)
	switch {
	case !f.stores || f.isLeftBehind || lag > g.node.env.Policy.MaxLag:
		f.inSyncSince = time.Time{}
	case !f.isInSync() && lag < g.node.env.Timeout && f.progress.State == tracker.StateReplicate:
		f.inSyncSince = now
	}
}

// retrySnapshot has a snapshot sent again if it may be lost, or has been overtaken. That is cheap:
// it holds no records, and a follower that is copying goes on from where it is.
func (g *Group) retrySnapshot(now time.Time, f *follower) {
	switch {
	case f.progress.State != tracker.StateSnapshot:
		f.snapshotSentAt = time.Time{}
	case f.snapshotSentAt.IsZero():
		f.snapshotSentAt = now
	case now.Sub(f.snapshotSentAt) > g.node.env.Timeout || f.progress.Match >= f.progress.PendingSnapshot:
		g.raft.ReportSnapshot(f.id, raft.SnapshotFailure)
		f.snapshotSentAt = time.Time{}
		g.leader.needsHeartbeat = true
	}
}
