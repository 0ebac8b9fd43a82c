package broker

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
)

// groupOperations is what DescribeGroups reports that anyone may do to a group.
const groupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

func (b *Broker) addGroupCoordinator() {
	b.groups = coord.NewRuntime(b.coordinatorEnv(b.budgets.groups), func(int32) *group.Machine { return group.NewMachine(b.Image, b.localBounds) })
	b.addCoordinator(&coordinator{topic: meta.OffsetsTopic, layout: offsetsTopicLayout, lead: b.groups.Lead})
	b.deletionHooks = append(b.deletionHooks, b.removeOffsetsOfDeletedTopics)
}

func offsetsTopicLayout(settings config.Values) (int32, config.Overrides) {
	return int32(config.OffsetsTopicPartitions.Get(settings)), config.Overrides{}.
		With(config.Topic, config.CleanupPolicy.Name(), "compact").
		With(config.Topic, config.CompressionType.Name(), "producer").
		With(config.Topic, config.SegmentBytes.Name(), strconv.Itoa(config.OffsetsTopicSegmentBytes.Get(settings)))
}

// removeOffsetsOfDeletedTopics neither waits nor minds a refusal: the offsets are hidden
// already, and a shard that misses this removes them when it next checks for expiry.
func (b *Broker) removeOffsetsOfDeletedTopics(t *sched.Task, deleted []*meta.Topic) {
	names := mapped(deleted, func(topic *meta.Topic) string { return topic.Name })
	for _, shard := range b.groups.Shards() {
		_, _ = shard.Start(t.Now(), func(m *group.Machine, op *coord.Op) { m.TopicsDeleted(op, names) })
	}
}

// groupShard returns the shard that coordinates a group.
func (b *Broker) groupShard(t *sched.Task, id string) (*coord.Shard[*group.Machine], error) {
	if err := b.ensureCoordinator(t, meta.OffsetsTopic); err != nil {
		return nil, err
	}
	return b.groups.ShardFor(id)
}

// inGroup runs an operation for a group, and returns its result once that is committed.
func inGroup[R any](b *Broker, t *sched.Task, id string, operation func(*group.Machine, *coord.Op) (R, error)) (R, error) {
	results, failures := inEachGroup(b, t, []string{id}, func(_ int, m *group.Machine, op *coord.Op) (R, error) { return operation(m, op) })
	return results[0], failures[0]
}

// inEachGroup is inGroup for several groups, whose operations share their commits.
// A result is zero where there is a failure.
func inEachGroup[R any](b *Broker, t *sched.Task, ids []string, operation func(int, *group.Machine, *coord.Op) (R, error)) ([]R, []error) {
	results, failures := make([]R, len(ids)), make([]error, len(ids))
	started := make([]coord.Pending, len(ids))
	for i, id := range ids {
		shard, err := b.groupShard(t, id)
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

// parkInGroup runs an operation that parks its request. The group's own timers see to it that an answer comes.
func parkInGroup[R any](b *Broker, t *sched.Task, id string, operation func(*group.Machine, *coord.Op) *coord.Ticket[R]) (*coord.Ticket[R], error) {
	return inGroup(b, t, id, func(m *group.Machine, op *coord.Op) (*coord.Ticket[R], error) { return operation(m, op), nil })
}
