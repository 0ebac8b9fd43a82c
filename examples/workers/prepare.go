package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	group        = "workers"
	jobsTopic    = "jobs"
	lettersTopic = "dlq.jobs"
)

// prepare creates the topics and configures the group. A share group's policies are
// kept on the broker, and not in its members.
func prepare(ctx context.Context, broker string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker))
	if err != nil {
		return err
	}
	defer client.Close()
	for topic, configs := range map[string]map[string]*string{jobsTopic: nil, lettersTopic: {"errors.deadletterqueue.group.enable": new("true")}} {
		if _, err := kadm.NewClient(client).CreateTopic(ctx, 1, -1, configs, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("creating the topics on %s: %w", broker, err)
		}
	}
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
			{Name: "share.auto.offset.reset", Value: new("earliest")},
			{Name: "errors.deadletterqueue.topic.name", Value: new(lettersTopic)},
			{Name: "errors.deadletterqueue.copy.record.enable", Value: new("true")},
		},
	}}}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.Resources[0].ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("configuring group %s: %w", group, err)
	}
	return nil
}
