package cluster

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// NewTopic is a topic for [Controller.EnsureTopics].
type NewTopic struct {
	Name string
	// Partitions is num.partitions if it is 0.
	Partitions int32
	Configs    config.Overrides
}

// EnsureTopics creates those of the topics that are missing, and returns the first refusal.
func (c *Controller) EnsureTopics(t *sched.Task, topics []NewTopic) error {
	given := make([]config.Overrides, len(topics)) // to those that were missing
	refusals := c.ChangeEach(t, len(topics), false, func(draft *meta.Draft, i int) error {
		topic := topics[i]
		if draft.Topic(topic.Name) != nil {
			return nil
		}
		if err := CheckReplicationFactor(draft.Image, DefaultReplicationFactor(draft.Image, topic.Name)); err != nil {
			return err
		}
		given[i] = topic.Configs
		partitions, configs := DefaultLayout(draft.Values(), topic.Name)
		for name, text := range topic.Configs.All() {
			configs = configs.With(config.Topic, name, text)
		}
		_, err := draft.CreateTopic(topic.Name, meta.NewID(c.background.Host()), cmp.Or(topic.Partitions, partitions), configs)
		return err
	})
	deadline := c.router.ElectionDeadline(t)
	for i, err := range refusals {
		if err != nil {
			return fmt.Errorf("creating topic %.300q: %w", topics[i].Name, err)
		}
		c.router.AwaitTopicLeaders(t, topics[i].Name, deadline)
		c.WarnOfNoEffect(meta.Resource{Scope: config.Topic, Name: topics[i].Name}, config.Overrides{}, given[i])
	}
	return nil
}

// WarnOfNoEffect logs those of a resource's changed settings that Weir ignores.
func (c *Controller) WarnOfNoEffect(resource meta.Resource, before, after config.Overrides) {
	var names []string
	for name, text := range after.All() {
		if old, was := before.Lookup(name); (!was || old != text) && config.HasNoEffect(resource.Scope, name, text) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		c.logger.Warn("these settings have no effect in Weir", resource.Scope.String(), resource.Name, "settings", names)
	}
}

// CheckReplicationFactor refuses more replicas than there are nodes.
func CheckReplicationFactor(image *meta.Image, factor int) error {
	if nodes := image.ActiveNodeCount(); factor > nodes {
		return errcode.New(kerr.InvalidReplicationFactor, "a replication factor of %d needs %d brokers, and this cluster has %d; use a factor of %[3]d", factor, factor, nodes)
	}
	return nil
}

// DefaultReplicationFactor is that of a topic whose creator names none.
func DefaultReplicationFactor(image *meta.Image, topic string) int {
	setting := config.DefaultReplicationFactor
	switch topic {
	case meta.OffsetsTopic:
		setting = config.OffsetsTopicReplicas
	case meta.TransactionsTopic:
		setting = config.TransactionsTopicReplicas
	case meta.ShareStateTopic:
		setting = config.ShareTopicReplicas
	}
	if setting.IsSet(image.Values()) {
		return setting.Get(image.Values())
	}
	return image.SafeReplicationFactor()
}

// Place spreads those of a topic's partitions that have no place yet.
func (c *Controller) Place(draft *meta.Draft, topic string, factor int) {
	c.membership.place(draft, topic, factor)
}

// PlaceAlike gives new partitions as many replicas as their topic's others have, or else the default.
func (c *Controller) PlaceAlike(draft *meta.Draft, name string) {
	if topic := draft.Topic(name); topic != nil && len(topic.Placements) > 0 {
		c.Place(draft, name, len(topic.Placements[0].Replicas))
	} else {
		c.Place(draft, name, DefaultReplicationFactor(draft.Image, name))
	}
}

// coordinatorTopics hold the state of the coordinators.
var coordinatorTopics = []string{meta.OffsetsTopic, meta.TransactionsTopic, meta.ShareStateTopic}

// DefaultLayout is what a new topic has unless it is given something else. A coordinator's needs compaction, whoever creates it.
func DefaultLayout(values config.Values, name string) (partitions int32, configs config.Overrides) {
	compacted := func(compression string, segmentBytes config.Setting[int]) config.Overrides {
		return config.Overrides{}.
			With(config.Topic, config.CleanupPolicy.Name(), "compact").
			With(config.Topic, config.CompressionType.Name(), compression).
			With(config.Topic, config.SegmentBytes.Name(), strconv.Itoa(segmentBytes.Get(values)))
	}
	switch name {
	case meta.OffsetsTopic:
		return int32(config.OffsetsTopicPartitions.Get(values)), compacted("producer", config.OffsetsTopicSegmentBytes)
	case meta.TransactionsTopic:
		return int32(config.TransactionsTopicPartitions.Get(values)), compacted("uncompressed", config.TransactionsTopicSegmentBytes)
	case meta.ShareStateTopic:
		return int32(config.ShareStateTopicPartitions.Get(values)), compacted("producer", config.ShareStateTopicSegmentBytes)
	default:
		return int32(config.NumPartitions.Get(values)), config.Overrides{}
	}
}
