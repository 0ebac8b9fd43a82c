package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

type description struct {
	Topic             string            `json:"topic"`
	TopicID           string            `json:"topic_id"`
	PartitionCount    int               `json:"partition_count"`
	ReplicationFactor int               `json:"replication_factor"`
	Configs           map[string]string `json:"configs"` // those that differ from the defaults
	Partitions        []partition       `json:"partitions"`
}

type partition struct {
	Partition        int32   `json:"partition"`
	Leader           *int32  `json:"leader"`
	Replicas         []int32 `json:"replicas"`
	InSync           []int32 `json:"isr"`
	AddingReplicas   []int32 `json:"adding_replicas,omitempty"`
	RemovingReplicas []int32 `json:"removing_replicas,omitempty"`
	Eligible         []int32 `json:"elr"` // nil if the cluster does not say
	LastEligible     []int32 `json:"last_known_elr"`
}

// replicationFactor leaves out the replicas that a reassignment is still adding.
func (p partition) replicationFactor() int { return len(p.Replicas) - len(p.AddingReplicas) }

// reports are the flags that narrow --describe to partitions in trouble.
var reports = []struct {
	flag, help string
	includes   func(p partition, minInSync int) bool
}{
	{"under-replicated-partitions", "that have a replica out of sync", func(p partition, _ int) bool { return len(p.InSync) < p.replicationFactor() }},
	{"unavailable-partitions", "that have no leader", func(p partition, _ int) bool { return p.Leader == nil }},
	{"under-min-isr-partitions", "with fewer in-sync replicas than min.insync.replicas", func(p partition, minInSync int) bool {
		return p.Leader == nil || len(p.InSync) < minInSync
	}},
	{"at-min-isr-partitions", "with exactly min.insync.replicas in sync", func(p partition, minInSync int) bool { return len(p.InSync) == minInSync }},
}

func reportFlags() []string {
	flags := make([]string, len(reports))
	for i, report := range reports {
		flags[i] = report.flag
	}
	return flags
}

func (t *tool) describe(ctx context.Context, c *client.Client) error {
	topics, err := t.matching(ctx, c)
	if err != nil {
		return err
	}
	var descriptions []description
	if len(topics) > 0 {
		descriptions, err = t.gather(ctx, c, topics)
		if err != nil {
			return err
		}
	}
	return t.out.Result(descriptions, func() {
		for _, each := range descriptions {
			t.print(each)
		}
	})
}

func (t *tool) gather(ctx context.Context, c *client.Client, topics []client.Topic) ([]description, error) {
	configs, configsErr := c.Admin.DescribeTopicConfigs(ctx, namesOf(topics)...)
	eligible, eligibleErr := t.eligibleLeaders(ctx, c, topics)
	moves, movesErr := reassignments(ctx, c, topics)
	if err := command.FirstError(configsErr, eligibleErr, movesErr); err != nil {
		return nil, err
	}
	var descriptions []description
	for _, topic := range topics {
		settings, err := configs.On(topic.Name, nil)
		if err := command.FirstError(topic.Err, err, settings.Err); err != nil {
			return nil, fmt.Errorf("cannot describe topic '%s': %w", topic.Name, err)
		}
		described := description{Topic: topic.Name, TopicID: formatID(topic.ID), PartitionCount: len(topic.Partitions)}
		var minInSync int
		described.Configs, minInSync = overrides(settings.Configs)
		described.Partitions = []partition{}
		for _, state := range topic.Partitions {
			move := moves[topic.Name][state.Partition]
			each := partition{
				Partition: state.Partition, Leader: output.Known(state.Leader), Replicas: orEmpty(state.Replicas), InSync: orEmpty(state.ISR),
				AddingReplicas: move.AddingReplicas, RemovingReplicas: move.RemovingReplicas,
			}
			if lists, known := eligible[client.Partition{Topic: topic.Name, Number: state.Partition}]; known {
				each.Eligible, each.LastEligible = orEmpty(lists.EligibleLeaderReplicas), orEmpty(lists.LastKnownELR)
			}
			if state.Partition == 0 {
				described.ReplicationFactor = each.replicationFactor()
			}
			if t.shows(each, minInSync) {
				described.Partitions = append(described.Partitions, each)
			}
		}
		if len(described.Partitions) > 0 || t.has("topics-with-overrides") && len(described.Configs) > 0 {
			descriptions = append(descriptions, described)
		}
	}
	return descriptions, nil
}

func orEmpty(brokers []int32) []int32 { return append([]int32{}, brokers...) }

func overrides(configs []kadm.Config) (changed map[string]string, minInSync int) {
	changed = map[string]string{}
	for _, config := range configs {
		if config.Source != kmsg.ConfigSourceDefaultConfig {
			changed[config.Key] = config.MaybeValue()
		}
		if config.Key == "min.insync.replicas" {
			minInSync, _ = strconv.Atoi(config.MaybeValue())
		}
	}
	return changed, minInSync
}

func (t *tool) shows(p partition, minInSync int) bool {
	for _, report := range reports {
		if t.has(report.flag) && report.includes(p, minInSync) {
			return true
		}
	}
	return !command.Has(t.cmd, append(reportFlags(), "topics-with-overrides")...)
}

// eligibleLeaders returns nothing for a cluster that is too old to have them.
func (t *tool) eligibleLeaders(
	ctx context.Context, c *client.Client, topics []client.Topic,
) (map[client.Partition]kmsg.DescribeTopicPartitionsResponseTopicPartition, error) {
	found := map[client.Partition]kmsg.DescribeTopicPartitionsResponseTopicPartition{}
	if served, err := c.Serves(ctx, kmsg.DescribeTopicPartitions, 0); !served {
		return found, err
	}
	request := kmsg.NewPtrDescribeTopicPartitionsRequest()
	request.ResponsePartitionLimit = t.pageSize
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: topic.Name})
	}
	for {
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.Topics {
			for _, state := range topic.Partitions {
				found[client.Partition{Topic: client.Text(topic.Topic), Number: state.Partition}] = state
			}
		}
		if response.NextCursor == nil {
			return found, nil
		}
		request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: response.NextCursor.Topic, Partition: response.NextCursor.Partition}
	}
}

// reassignments returns nothing where the cluster cannot list them, or does not let this user.
func reassignments(ctx context.Context, c *client.Client, topics []client.Topic) (kadm.ListPartitionReassignmentsResponses, error) {
	if served, err := c.Serves(ctx, kmsg.ListPartitionReassignments, 0); !served {
		return nil, err
	}
	var all kadm.TopicsSet
	for _, topic := range topics {
		for _, state := range topic.Partitions {
			all.Add(topic.Name, state.Partition)
		}
	}
	moves, err := c.Admin.ListPartitionReassignments(ctx, all)
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		err = nil
	}
	return moves, err
}

func (t *tool) print(topic description) {
	if !command.Has(t.cmd, reportFlags()...) {
		var configs []string
		for _, key := range slices.Sorted(maps.Keys(topic.Configs)) {
			configs = append(configs, key+"="+topic.Configs[key])
		}
		t.out.Linef("Topic: %s\tTopicId: %s\tPartitionCount: %d\tReplicationFactor: %d\tConfigs: %s",
			topic.Topic, topic.TopicID, topic.PartitionCount, topic.ReplicationFactor, output.Join(configs))
	}
	for _, p := range topic.Partitions {
		leader := "none"
		if p.Leader != nil {
			leader = strconv.Itoa(int(*p.Leader))
		}
		format := "\tTopic: %s\tPartition: %d\tLeader: %s\tReplicas: %s\tIsr: %s"
		values := []any{topic.Topic, p.Partition, leader, output.Join(p.Replicas), output.Join(p.InSync)}
		if len(p.AddingReplicas)+len(p.RemovingReplicas) > 0 {
			format += "\tAdding Replicas: %s\tRemoving Replicas: %s"
			values = append(values, output.Join(p.AddingReplicas), output.Join(p.RemovingReplicas))
		}
		t.out.Linef(format+"\tElr: %s\tLastKnownElr: %s", append(values, joinIfKnown(p.Eligible), joinIfKnown(p.LastEligible))...)
	}
}

func joinIfKnown(brokers []int32) string {
	if brokers == nil {
		return "N/A"
	}
	return output.Join(brokers)
}
