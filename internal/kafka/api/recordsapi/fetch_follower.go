package recordsapi

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/storage/partition"
)

// This file has what a Fetch does for a consumer that names its rack (KIP-392).

// rackOf is empty unless the request is a consumer's, from a rack.
func rackOf(c api.Call, req *kmsg.FetchRequest) string {
	if !c.IsConnected() || replicaOf(req) >= 0 {
		return ""
	}
	return req.Rack
}

// chooseReplica has a leader refer the consumer to a follower in its rack, and has that follower serve it.
func (h *handlers) chooseReplica(c api.Call, part *fetchedPartition, leaderEpoch int32, rack string) {
	switch {
	case errors.Is(part.refusal, kerr.NotLeaderForPartition):
		part.followed, part.refusal = h.Router.FollowedFor(part.topic, part.index, leaderEpoch, rack)
		if part.refusal != nil {
			return
		}
		part.partition = part.followed.Log
		if !part.followed.MayServe {
			part.referToLeader()
		}
	case part.refusal == nil && part.lastFetchedEpoch < 0:
		// Only the leader can say for sure that a log has diverged, or that an offset is out of range.
		if bounds := part.partition.Bounds(); bounds.Start <= part.offset && part.offset <= bounds.HighWatermark {
			isReachable := func(node int32) bool { return h.Addresses.Has(c, h.Catalog.Image(), node) }
			part.referredTo, part.isReferred = h.Router.NearerReplica(part.topic, part.index, rack, isReachable)
		}
	}
}

// isAheadOfFollower is true of an offset that the follower may yet reach.
func (f *fetchedPartition) isAheadOfFollower() bool {
	return f.followed != nil && f.offset > f.Bounds.HighWatermark
}

// leaveDoubtsToLeader keeps a follower from saying what it could get wrong by lagging.
func (f *fetchedPartition) leaveDoubtsToLeader() {
	isOutOfRange := errors.Is(f.err, kerr.OffsetOutOfRange)
	switch {
	case isOutOfRange && f.offset < f.Bounds.Start: // the log's start never falls, so that much is sure
	case isOutOfRange, f.isAheadOfFollower(), f.diverging != nil:
		f.referToLeader()
	case f.err != nil:
		f.err = kerr.NotLeaderForPartition // the leader may not know of the fault, and an error makes the consumer pause
	}
}

// referToLeader is how a follower declines. After an error, franz-go would only ask the follower again.
func (f *fetchedPartition) referToLeader() {
	f.Release()
	f.Fetched = partition.Fetched{Bounds: f.Bounds}
	f.err = nil
	f.diverging = nil
	f.isReferred = true
	f.referredTo = f.followed.Leader.Node
}

// reportToLeaders has the leaders observe the positions that they have not been told of, and the records that are
// about to be sent. Where a leader did not, the consumer is referred to it.
func (h *handlers) reportToLeaders(t *sched.Task, c api.Call, req *kmsg.FetchRequest, parts []fetchedPartition, isSending bool) {
	var shares []leaderShare
	for i := range parts {
		part := &parts[i]
		isServed := isSending && part.Length > 0
		if part.followed == nil || part.isReferred || !part.named && !isServed {
			continue
		}
		read := cluster.Read{Partition: part.followed.ID, LeaderEpoch: part.followed.Leader.Epoch, Offset: part.offset, NamesOffset: part.named}
		if isServed {
			read.NextOffset = part.NextOffset
			read.ReadCommitted = req.IsolationLevel == isolationReadCommitted
		}
		part.named = false
		shares = addToShare(shares, part, read)
	}
	if len(shares) == 0 {
		return
	}
	sched.FanOut(t, "report reads", len(shares), len(shares), func(t *sched.Task, i int) {
		shares[i].areObserved = h.ReadReports.Report(t, shares[i].leader, c.Client, shares[i].reads)
	})
	for _, share := range shares {
		for i, part := range share.parts {
			if !share.areObserved[i] {
				part.referToLeader()
			}
		}
	}
}

// leaderShare is the partitions of a Fetch that one other node leads.
type leaderShare struct {
	leader      int32
	parts       []*fetchedPartition
	reads       []cluster.Read
	areObserved []bool
}

func addToShare(shares []leaderShare, part *fetchedPartition, read cluster.Read) []leaderShare {
	leader := part.followed.Leader.Node
	i := slices.IndexFunc(shares, func(share leaderShare) bool { return share.leader == leader })
	if i < 0 {
		i = len(shares)
		shares = append(shares, leaderShare{leader: leader})
	}
	shares[i].parts = append(shares[i].parts, part)
	shares[i].reads = append(shares[i].reads, read)
	return shares
}
