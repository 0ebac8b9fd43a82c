package coordinators

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Groups is the group coordinator: membership of every kind of group, and committed offsets.
type Groups struct {
	Runtime *coord.Runtime[*group.Machine]

	catalog *cluster.Catalog
	topics  *Topics

	readBounds  cluster.LeadersCall[cluster.None, partition.Bounds]
	findBacklog cluster.LeadersCall[[]int64, *Backlog]
	inspect     cluster.CoordinatorCall[groupQuery, groupReport]
	disturb     cluster.CoordinatorCall[groupDisturbance, []string]
}

func newGroups(env Env, topics *Topics) *Groups {
	catalog, calls := env.Node.Catalog, env.Node.Calls
	g := &Groups{catalog: catalog, topics: topics}
	g.Runtime = coord.NewRuntime(env.runtimeEnv(env.Budgets.Groups), func(int32) *group.Machine {
		return group.NewMachine(catalog.Image, g.localBounds)
	})
	g.readBounds = cluster.DeclareForLeaders(calls, "partition.bounds", cluster.Repeatable, serveBounds)
	g.findBacklog = cluster.DeclareForLeaders(calls, "group.backlog", cluster.Repeatable, serveBacklog)
	g.inspect = cluster.DeclareForCoordinator(calls, "group.inspect", meta.OffsetsTopic, g.serveQuery)
	g.disturb = cluster.DeclareForCoordinator(calls, "group.disturb", meta.OffsetsTopic, g.serveDisturbance)
	topics.add(env.Background.Host(), meta.OffsetsTopic, g.Runtime.Lead)
	env.Node.Listen(cluster.Listener{OnTopicsDeleted: g.removeOffsetsOfDeletedTopics})
	return g
}

// removeOffsetsOfDeletedTopics neither waits nor minds a refusal: the offsets are hidden
// already, and a shard that misses this removes them when it next checks for expiry.
func (g *Groups) removeOffsetsOfDeletedTopics(t *sched.Task, deleted []*meta.Topic) {
	var names []string
	for _, topic := range deleted {
		names = append(names, topic.Name)
	}
	for _, shard := range g.Runtime.Shards() {
		_, _ = shard.Start(t.Now(), func(m *group.Machine, op *coord.Op) { m.TopicsDeleted(op, names) })
	}
}

// Shard returns the shard that coordinates a group.
func (g *Groups) Shard(t *sched.Task, id string) (*coord.Shard[*group.Machine], error) {
	if err := g.topics.Ensure(t, meta.OffsetsTopic); err != nil {
		return nil, err
	}
	return g.Runtime.ShardFor(id)
}

// Coordinates tells whether this node does, for a group. It takes no lock.
func (g *Groups) Coordinates(id string) bool {
	_, err := g.Runtime.ShardFor(id)
	return err == nil
}

// InGroup runs an operation for a group, and returns its result once that is committed.
func InGroup[R any](g *Groups, t *sched.Task, id string, operation func(*group.Machine, *coord.Op) (R, error)) (R, error) {
	results, failures := InEachGroup(g, t, []string{id}, func(_ int, m *group.Machine, op *coord.Op) (R, error) { return operation(m, op) })
	return results[0], failures[0]
}

// InEachGroup is InGroup for several groups, whose operations share their commits.
// A result is zero where there is a failure.
func InEachGroup[R any](g *Groups, t *sched.Task, ids []string, operation func(int, *group.Machine, *coord.Op) (R, error)) ([]R, []error) {
	results, failures := make([]R, len(ids)), make([]error, len(ids))
	started := make([]coord.Pending, len(ids))
	for i, id := range ids {
		shard, err := g.Shard(t, id)
		if err == nil {
			started[i], err = shard.Start(t.Now(), func(m *group.Machine, op *coord.Op) { results[i], failures[i] = operation(i, m, op) })
		}
		if err != nil {
			failures[i] = err
		}
	}
	for i := range ids {
		if err := started[i].Wait(t); err != nil {
			failures[i] = err
		}
		if failures[i] != nil {
			results[i] = *new(R)
		}
	}
	return results, failures
}

// ParkInGroup runs an operation that parks its request. The group's own timers see to it that an answer comes.
func ParkInGroup[R any](g *Groups, t *sched.Task, id string, operation func(*group.Machine, *coord.Op) *coord.Ticket[R]) (*coord.Ticket[R], error) {
	return InGroup(g, t, id, func(m *group.Machine, op *coord.Op) (*coord.Ticket[R], error) { return operation(m, op), nil })
}

// ExpireSession fires the session timeout of a member of a group that this node coordinates,
// for a caller that knows the member to be dead.
func (g *Groups) ExpireSession(t *sched.Task, groupID, memberID string) error {
	_, err := InGroup(g, t, groupID, func(m *group.Machine, op *coord.Op) (cluster.None, error) {
		m.ExpireSession(op, groupID, memberID)
		return cluster.None{}, nil
	})
	return err
}
