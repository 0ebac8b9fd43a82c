package cluster

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/meta"
)

// Router says where partitions are, and waits for their leaders.
type Router struct {
	View
	catalog *Catalog
	prefer  Call[replica.Key, None]
}

func newRouter(view View, catalog *Catalog, calls *Calls) *Router {
	r := &Router{View: view, catalog: catalog}
	r.prefer = Declare(calls, "partition.prefer", r.servePreference)
	return r
}

// ReplicasOf lists a partition's nodes: those that it should be on, then those that it is leaving.
func (r *Router) ReplicasOf(topic *meta.Topic, index int32) []int32 {
	return meta.NodesOf(r.PlacementOf(topic, index).Holders())
}

// ReplicationFactor is how many nodes a partition should be on.
func (r *Router) ReplicationFactor(topic *meta.Topic, index int32) int {
	if int(index) >= len(topic.Placements) {
		return 1
	}
	return len(topic.Placements[index].Replicas)
}

// PlacementOf is a partition's. One that has none is on this node alone.
func (r *Router) PlacementOf(topic *meta.Topic, index int32) *meta.Placement {
	if int(index) >= len(topic.Placements) {
		return &meta.Placement{Replicas: []meta.Replica{{Node: r.Self()}}}
	}
	return &topic.Placements[index]
}

// AwaitLeader tells whether a partition's leader is as wanted by the deadline.
func (r *Router) AwaitLeader(t *sched.Task, topic *meta.Topic, index int32, deadline time.Time, isWanted func(replica.Leader) bool) bool {
	isSo := func() bool { return isWanted(r.LeaderOf(r.catalog.Image(), topic, index)) }
	if isSo() {
		return true
	}
	var news sched.Signal
	r.Watch(&news)
	defer r.Unwatch(&news)
	for !isSo() {
		if t.Wait(&news, deadline) != nil {
			return false
		}
	}
	return true
}

// IsServing is a condition for AwaitLeader.
func IsServing(leader replica.Leader) bool { return leader.Serving }

// ElectionDeadline is when an election that begins now has had time enough. A node that is out of touch would
// not hear the result, so it does not wait at all, and its client asks another.
func (r *Router) ElectionDeadline(t *sched.Task) time.Time {
	if !r.IsCurrent() {
		return t.Now()
	}
	return t.Now().Add(failoverPatience(r))
}

// AwaitTopicLeaders gives new partitions the moment that they need to elect, which spares clients a back-off.
func (r *Router) AwaitTopicLeaders(t *sched.Task, name string, deadline time.Time) {
	if topic := r.catalog.Image().Topic(name); topic != nil {
		for index := range int32(len(topic.Placements)) {
			r.AwaitLeader(t, topic, index, deadline, IsServing)
		}
	}
}

// PreferLeader asks a partition's leader to hand it over to its first replica.
func (r *Router) PreferLeader(t *sched.Task, leader int32, topic *meta.Topic, index int32) error {
	_, err := r.prefer.On(t, leader, groupKeyOf(topic, index))
	return err
}

func (r *Router) servePreference(t *sched.Task, _ int32, key replica.Key) (None, error) {
	held, err := r.catalog.holding(WithID(key.Topic), key.Index)
	if err != nil || held.groups[key.Index] == nil {
		return None{}, kerr.NotLeaderForPartition
	}
	return None{}, held.groups[key.Index].PreferLeader(t)
}

// CheckReplicas refuses a placement on no node, on one that cannot take replicas, or on one twice.
func (r *Router) CheckReplicas(image *meta.Image, replicas []int32) error {
	allowed := slices.DeleteFunc(slices.Clone(r.Members(image)), func(id int32) bool {
		node := image.Node(id)
		return node != nil && isLeaving(node)
	})
	hasRepeat := len(slices.Compact(slices.Sorted(slices.Values(replicas)))) < len(replicas)
	hasStranger := slices.ContainsFunc(replicas, func(id int32) bool { return !slices.Contains(allowed, id) })
	if len(replicas) == 0 || hasRepeat || hasStranger {
		return errcode.New(kerr.InvalidReplicaAssignment, "a partition cannot be placed on brokers %v; list one or more of %v, each once",
			replicas[:min(len(replicas), 10)], allowed)
	}
	return nil
}
