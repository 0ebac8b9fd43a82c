package load

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
)

// Crowd brings so many of one thing into use, and leaves them so until the context ends.
type Crowd func(ctx context.Context, broker Broker, count int) error

// Partitions creates them in topics of ten, one topic at a time, writes a record to each, and reads them all with one consumer.
func Partitions(ctx context.Context, broker Broker, count int) error {
	const perTopic = 10
	client, err := Connect(ctx, broker.Addresses())
	if err != nil {
		return err
	}
	var topics []string
	var records []*kgo.Record
	for range count / perTopic {
		topic := kmsg.CreateTopicsRequestTopic{Topic: newName(), NumPartitions: perTopic, ReplicationFactor: -1}
		response, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 60_000}).RequestWith(ctx, client)
		if err != nil {
			return err
		} else if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
			return err
		}
		topics = append(topics, topic.Topic)
		for partition := range int32(perTopic) {
			records = append(records, &kgo.Record{Topic: topic.Topic, Partition: partition})
		}
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	client.AddConsumeTopics(topics...)
	return readAll(ctx, client, count, func(*kgo.Record) {})
}

// Groups has a member join each, and commit an offset.
func Groups(ctx context.Context, broker Broker, count int) error {
	topic, err := NewTopic(ctx, broker, 1)
	if err != nil {
		return err
	}
	described, err := topic.Metadata(ctx, topic.Client)
	if err != nil {
		return err
	}
	for range count {
		join := kmsg.NewPtrConsumerGroupHeartbeatRequest()
		join.Group, join.MemberID, join.RebalanceTimeoutMillis = newName(), newName(), 60_000
		join.SubscribedTopicNames, join.Topics = []string{topic.Name}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		joined, err := join.RequestWith(ctx, topic.Client)
		if err != nil {
			return err
		}
		committed, err := (&kmsg.OffsetCommitRequest{Group: join.Group, MemberID: join.MemberID, Generation: joined.MemberEpoch, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic.Name, TopicID: described.Topics[0].TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{}}},
		}}).RequestWith(ctx, topic.Client)
		if err != nil {
			return err
		}
		if err := errors.Join(kerr.ErrorForCode(joined.ErrorCode), kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)); err != nil {
			return fmt.Errorf("group %s: %w", join.Group, err)
		}
	}
	return nil
}

// Connections has each wait in a Fetch on one partition, and get ten records, which are written one at a time.
func Connections(ctx context.Context, broker Broker, count int) error {
	const records = 10
	topic, err := NewTopic(ctx, broker, 1)
	if err != nil {
		return err
	}
	conns := make([]*conn, count)
	for i := range conns {
		if conns[i], err = dial(ctx, topic.Leaders[0]); err != nil {
			return err
		}
	}
	for offset := range int64(records) {
		for _, c := range conns[1:] {
			if _, err := c.Write(fetchRequest(topic.Name, 0, offset)); err != nil {
				return err
			}
		}
		if err := conns[0].pipeline(produceRequest(topic.Name, 0, build(100, 0, batch.None)), 1); err != nil {
			return err
		}
		for _, c := range conns[1:] {
			if _, err := c.fetched(offset); err != nil {
				return err
			}
		}
	}
	return nil
}
