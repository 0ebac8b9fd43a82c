package topics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
)

const useDefault = -1

func (t *tool) planCreate() (func(context.Context, *client.Client) error, error) {
	assignment, err := parseAssignment(t.replicaAssignment)
	configs, configsErr := props.Load("", t.configs)
	if err := command.FirstError(err, configsErr,
		command.AtMostOne(t.cmd, "replica-assignment", "partitions"),
		command.AtMostOne(t.cmd, "replica-assignment", "replication-factor"),
	); err != nil {
		return nil, err
	}
	topic := kmsg.CreateTopicsRequestTopic{Topic: t.topic, NumPartitions: useDefault, ReplicationFactor: useDefault}
	if t.has("partitions") {
		topic.NumPartitions = t.partitions
	}
	if t.has("replication-factor") {
		topic.ReplicationFactor = t.replicationFactor
	}
	for partition, replicas := range assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: replicas})
	}
	for _, key := range configs.Keys() {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: new(strings.TrimSpace(configs.Peek(key)))})
	}
	return func(ctx context.Context, c *client.Client) error { return t.create(ctx, c, topic) }, nil
}

func (t *tool) create(ctx context.Context, c *client.Client, topic kmsg.CreateTopicsRequestTopic) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, result := range response.Topics {
		switch err := client.Error(result.ErrorCode, result.ErrorMessage); {
		case err == nil:
			t.out.Linef("Created topic %s.", result.Topic)
		case !errors.Is(err, kerr.TopicAlreadyExists) || !t.has("if-not-exists"):
			return err
		}
	}
	return nil
}

func (t *tool) planAlter() (func(context.Context, *client.Client) error, error) {
	assignment, err := parseAssignment(t.replicaAssignment)
	if err := command.FirstError(err, command.Require(t.cmd, "partitions")); err != nil {
		return nil, err
	}
	if len(assignment) > 0 && len(assignment) != int(t.partitions) {
		return nil, command.Usagef("--replica-assignment lists %d partitions; list all %d, old and new", len(assignment), t.partitions)
	}
	return func(ctx context.Context, c *client.Client) error { return t.alter(ctx, c, assignment) }, nil
}

func (t *tool) alter(ctx context.Context, c *client.Client, assignment [][]int32) error {
	topics, err := t.matching(ctx, c)
	if err != nil || len(topics) == 0 {
		return err
	}
	request := kmsg.NewPtrCreatePartitionsRequest()
	for _, topic := range topics {
		grown := kmsg.CreatePartitionsRequestTopic{Topic: topic.Name, Count: t.partitions}
		// The flag lists every partition, and the request only the new ones.
		for _, replicas := range assignment[min(len(topic.Partitions), len(assignment)):] {
			grown.Assignment = append(grown.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
		}
		request.Topics = append(request.Topics, grown)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, result := range response.Topics {
		if refusal := client.Error(result.ErrorCode, result.ErrorMessage); refusal != nil {
			err = errors.Join(err, fmt.Errorf("cannot add partitions to topic '%s': %w", result.Topic, refusal))
		}
	}
	return err
}

// parseAssignment reads "1:2,2:3" as the brokers of partition 0, then of partition 1.
func parseAssignment(text string) ([][]int32, error) {
	if text == "" {
		return nil, nil
	}
	var assignment [][]int32
	for list := range strings.SplitSeq(text, ",") {
		var replicas []int32
		for field := range strings.SplitSeq(list, ":") {
			broker, err := strconv.ParseInt(strings.TrimSpace(field), 10, 32)
			if err != nil || slices.Contains(replicas, int32(broker)) {
				return nil, command.Usagef("--replica-assignment holds %q; give each partition distinct broker ids, as in 1:2,2:3", list)
			}
			replicas = append(replicas, int32(broker))
		}
		assignment = append(assignment, replicas)
	}
	return assignment, nil
}
