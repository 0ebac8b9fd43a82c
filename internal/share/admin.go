package share

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/share/state"
)

// Initialize lets a group fetch from partitions that it has been assigned.
func (s *Service) Initialize(t *sched.Task, group string, keys []state.Key) error {
	var refusal error
	if err := s.env.State.Do(t, group, func(m *state.Machine, op *coord.Op) { refusal = m.Initialize(op, keys) }); err != nil {
		return err
	}
	return refusal
}

// Stored returns a group's committed state, by topic id and partition.
func (s *Service) Stored(t *sched.Task, group string) (entries []state.Entry, err error) {
	if len(s.env.State.Shards()) == 0 {
		return nil, nil
	}
	if err := s.env.State.Do(t, group, func(m *state.Machine, _ *coord.Op) { entries = m.Group(group) }); err != nil {
		return nil, err
	}
	return entries, nil
}

// Reset gives partitions new start offsets and forgets the rest of their state. The
// group must have no members until it returns. It gives a refusal for each entry.
func (s *Service) Reset(t *sched.Task, group string, entries []state.Entry) ([]error, error) {
	refusals := make([]error, len(entries))
	err := s.env.State.Do(t, group, func(m *state.Machine, op *coord.Op) {
		for i, entry := range entries {
			refusals[i] = m.Reset(op, entry.Key, entry.Start)
		}
	})
	for _, entry := range entries {
		if q := s.loaded(entry.Key); q != nil {
			q.close(errFenced)
		}
	}
	return refusals, err
}

// Remove deletes a group's state in the topics that pass a test, and returns those
// that it had any in. The group must have no members until it returns.
func (s *Service) Remove(t *sched.Task, group string, reason event.RemovalReason, test func(topicID [16]byte) bool) (removed [][16]byte, err error) {
	if len(s.env.State.Shards()) == 0 {
		return nil, nil
	}
	err = s.env.State.Do(t, group, func(m *state.Machine, op *coord.Op) {
		for _, entry := range m.Group(group) {
			if test(entry.TopicID) {
				m.Remove(op, entry.Key, reason)
				removed = append(removed, entry.TopicID)
			}
		}
	})
	for _, q := range s.queuesOf(group) {
		if test(q.key.TopicID) {
			q.close(errFenced)
		}
	}
	return slices.Compact(removed), err
}

// TopicDeleted drops every group's state in a topic that no longer exists. A shard that
// misses this does the same when it next loads.
func (s *Service) TopicDeleted(t *sched.Task, topicID [16]byte) {
	for _, q := range s.queuesOf("") {
		if q.key.TopicID == topicID {
			q.close(kerr.UnknownTopicOrPartition)
		}
	}
	for _, shard := range s.env.State.Shards() {
		_, _ = shard.Start(t.Now(), (*state.Machine).TopicsDeleted)
	}
}
