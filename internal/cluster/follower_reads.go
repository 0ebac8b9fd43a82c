package cluster

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/storage/partition"
)

// This file decides which replica a consumer reads from (KIP-392). A leader and its followers go by the same
// facts, so a consumer is sent back and forth only for as long as news takes between them.

// NearerReplica returns a follower in a consumer's rack, if this node leads the partition from another.
// isReachable tells whether the consumer could connect to a node.
func (r *Router) NearerReplica(topic TopicRef, index int32, rack string, isReachable func(node int32) bool) (node int32, found bool) {
	settings := r.catalog.Settings()
	if config.ReplicaSelector.Get(settings) != config.RackAwareSelector || config.BrokerRack.Get(settings) == rack {
		return -1, false
	}
	group, leader := r.replicaOf(topic, index)
	var near []int32
	for _, id := range leader.InSync {
		follower := r.catalog.Image().Node(id)
		if id != r.Self() && follower != nil && follower.Rack == rack && group.IsFit(id) && isReachable(id) {
			near = append(near, id)
		}
	}
	if len(near) == 0 {
		return -1, false
	}
	return near[int(index)%len(near)], true
}

// Followed is this node's copy of a partition that another leads.
type Followed struct {
	// Log has only what is committed, and may lag behind the leader's. It is nil if the replica has moved away.
	Log    *partition.Partition
	ID     PartitionID
	Leader replica.Leader
	// MayServe is unset if the leader would refer no consumer here.
	MayServe bool
}

// FollowedFor returns this node's replica to a consumer in its rack, or refuses as Kafka does.
// leaderEpoch is the one that the consumer knows, or -1.
func (r *Router) FollowedFor(topic TopicRef, index, leaderEpoch int32, rack string) (*Followed, error) {
	group, leader := r.replicaOf(topic, index)
	if group == nil {
		leader = r.leaderElsewhere(topic, index)
	}
	isInRack := rack != "" && config.BrokerRack.Get(r.catalog.Settings()) == rack
	switch {
	case !isInRack, !leader.Serving, leader.Node == r.Self():
		return nil, kerr.NotLeaderForPartition
	case leaderEpoch >= 0 && leaderEpoch < leader.Epoch:
		return nil, kerr.FencedLeaderEpoch
	case leaderEpoch > leader.Epoch:
		return nil, kerr.UnknownLeaderEpoch
	}
	if group == nil { // franz-go would go on asking here, as the leader has not changed
		return &Followed{Leader: leader}, nil
	}
	mayServe := slices.Contains(leader.InSync, r.Self()) && group.IsFit(r.Self())
	return &Followed{Log: group.Partition(), ID: PartitionID{group.Key().Topic, index}, Leader: leader, MayServe: mayServe}, nil
}

// replicaOf returns this node's replica of a partition, and its leader. Both are zero if no follower can serve it.
func (r *Router) replicaOf(topic TopicRef, index int32) (*replica.Group, replica.Leader) {
	held, err := r.catalog.holding(topic, index)
	if err != nil || held.groups == nil || held.groups[index] == nil || r.catalog.Image().FeatureLevel() < levelFollowerReads {
		return nil, replica.Leader{}
	}
	group := held.groups[index]
	return group, group.Leader()
}

// leaderElsewhere is for a partition that has no replica here. It is zero if no follower can have served it.
func (r *Router) leaderElsewhere(ref TopicRef, index int32) replica.Leader {
	image := r.catalog.Image()
	topic := ref.In(image)
	followersServe := config.ReplicaSelector.Get(r.catalog.Settings()) == config.RackAwareSelector && image.FeatureLevel() >= levelFollowerReads
	if !followersServe || topic == nil || r.catalog.CheckExists(ref, index) != nil {
		return replica.Leader{}
	}
	return r.LeaderOf(image, topic, index)
}
