package share

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/share/state"
)

// These methods are the share coordinator's side. Each serves a group whose shard is on
// this node, answers once its outcome is committed, and may be repeated.

func inShard[Result any](s *Service, t *sched.Task, group string, operation func(*state.Machine, *coord.Op) (Result, error)) (Result, error) {
	var result Result
	var refusal error
	if err := s.env.State.Do(t, group, func(m *state.Machine, op *coord.Op) { result, refusal = operation(m, op) }); err != nil {
		return *new(Result), err
	}
	return result, refusal
}

// Order is what a group's coordinator wants done with some of the group's partitions.
type Order struct {
	From state.Authority `json:"From"`
	// Term is the share coordinator's from before From was last known to lead. Reset and Remove need it.
	Term int32 `json:"Term"`
	// Entries has at least one. Their snapshots are empty but for the start that Reset takes.
	Entries []state.Entry       `json:"Entries"`
	Reason  event.RemovalReason `json:"Reason"`
}

func obey[Result any](s *Service, t *sched.Task, order Order, operation func(*state.Machine, *coord.Op) (Result, error)) (Result, error) {
	return inShard(s, t, order.Entries[0].Group, func(m *state.Machine, op *coord.Op) (result Result, err error) {
		if err := m.Heed(order.From); err != nil {
			return result, err
		}
		return operation(m, op)
	})
}

// obeyInTerm is obey for an order that destroys state. A shard remembers who has been there
// only for its term, so it takes no such order that was decided in an earlier one.
func obeyInTerm[Result any](s *Service, t *sched.Task, order Order, operation func(*state.Machine, *coord.Op) (Result, error)) (Result, error) {
	return obey(s, t, order, func(m *state.Machine, op *coord.Op) (result Result, err error) {
		if order.Term != op.LeaderEpoch() {
			return result, errcode.New(kerr.CoordinatorNotAvailable, "the share coordinator has been replaced; try again")
		}
		return operation(m, op)
	})
}

// Term returns the leader epoch of a group's shard.
func (s *Service) Term(t *sched.Task, group string) (int32, error) {
	return inShard(s, t, group, func(_ *state.Machine, op *coord.Op) (int32, error) { return op.LeaderEpoch(), nil })
}

// Initialize lets a group fetch from partitions that it has been assigned.
func (s *Service) Initialize(t *sched.Task, order Order) (struct{}, error) {
	return obey(s, t, order, func(m *state.Machine, op *coord.Op) (struct{}, error) {
		return struct{}{}, m.Initialize(op, order.Entries)
	})
}

// Reset gives partitions new start offsets and forgets the rest of their state. The
// group must have no members. It gives a refusal for each entry.
func (s *Service) Reset(t *sched.Task, order Order) ([]errcode.Carried, error) {
	return obeyInTerm(s, t, order, func(m *state.Machine, op *coord.Op) (refusals []errcode.Carried, _ error) {
		for _, entry := range order.Entries {
			refusals = append(refusals, errcode.Carried{Err: m.Reset(op, entry.Key, entry.Start)})
		}
		return refusals, nil
	})
}

// Remove deletes the state of partitions. The group must have no members.
func (s *Service) Remove(t *sched.Task, order Order) (struct{}, error) {
	return obeyInTerm(s, t, order, func(m *state.Machine, op *coord.Op) (struct{}, error) {
		for _, entry := range order.Entries {
			if _, found := m.Get(entry.Key); found {
				m.Remove(op, entry.Key, order.Reason)
			}
		}
		return struct{}{}, nil
	})
}

// Stored returns a group's state, by topic id and partition.
func (s *Service) Stored(t *sched.Task, group string) ([]state.Entry, error) {
	return inShard(s, t, group, func(m *state.Machine, _ *coord.Op) ([]state.Entry, error) { return m.Group(group), nil })
}

// Read returns the state of one partition, or UNKNOWN_TOPIC_OR_PARTITION.
func (s *Service) Read(t *sched.Task, key state.Key) (state.Entry, error) {
	return inShard(s, t, key.Group, func(m *state.Machine, _ *coord.Op) (state.Entry, error) {
		snapshot, found := m.Get(key)
		if !found {
			return state.Entry{}, errcode.New(kerr.UnknownTopicOrPartition, "share group %s has not been assigned this partition; join it first", key.Group)
		}
		return state.Entry{Key: key, Snapshot: snapshot}, nil
	})
}

// Claim makes a partition's leader the only writer of its state, and returns that.
func (s *Service) Claim(t *sched.Task, claimant state.Claimant) (state.Entry, error) {
	return inShard(s, t, claimant.Key.Group, func(m *state.Machine, op *coord.Op) (state.Entry, error) {
		snapshot, err := m.Claim(op, claimant)
		return state.Entry{Key: claimant.Key, Snapshot: snapshot}, err
	})
}

// Save stores a claimant's snapshot.
func (s *Service) Save(t *sched.Task, entry state.Entry) (struct{}, error) {
	return inShard(s, t, entry.Group, func(m *state.Machine, op *coord.Op) (struct{}, error) {
		return struct{}{}, m.Save(op, entry.Key, entry.Snapshot)
	})
}

// TopicsDeleted drops every group's state in the topics that no longer exist. A shard that
// misses this does the same when it next loads.
func (s *Service) TopicsDeleted(t *sched.Task) {
	for _, q := range s.queuesOf("") {
		if s.env.Image().TopicByID(q.key.TopicID) == nil {
			q.close(kerr.UnknownTopicOrPartition)
		}
	}
	for _, shard := range s.env.State.Shards() {
		_, _ = shard.Start(t.Now(), (*state.Machine).TopicsDeleted)
	}
}
