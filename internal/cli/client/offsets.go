package client

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The times that ListOffsets takes for the two ends of a log.
const (
	Latest   int64 = -1
	Earliest int64 = -2
)

// OffsetQuery asks for the first offset at or after a time in milliseconds, or for one such as Latest.
type OffsetQuery struct {
	Time          int64
	ReadCommitted bool
}

// Listed is one partition's answer to an OffsetQuery. Offset is -1 if no record is as late as the time.
type Listed struct {
	Offset int64
	Err    error
}

// ListOffsets returns an answer for each of the partitions.
func (c *Client) ListOffsets(ctx context.Context, partitions []Partition, query OffsetQuery) map[Partition]Listed {
	listed := map[Partition]Listed{}
	if len(partitions) == 0 {
		return listed
	}
	request := kmsg.NewPtrListOffsetsRequest()
	if query.ReadCommitted {
		request.IsolationLevel = 1
	}
	for name, numbers := range ByTopic(partitions) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, number := range numbers {
			partition := kmsg.NewListOffsetsRequestTopicPartition()
			partition.Partition, partition.Timestamp = number, query.Time
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	unanswered := error(kerr.UnknownTopicOrPartition)
	for _, shard := range c.RequestSharded(ctx, request) {
		response, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if shard.Err != nil || !ok {
			unanswered = shard.Err
			continue
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				listed[Partition{topic.Topic, partition.Partition}] = Listed{partition.Offset, Error(partition.ErrorCode, nil)}
			}
		}
	}
	for _, partition := range partitions {
		if _, answered := listed[partition]; !answered {
			listed[partition] = Listed{-1, unanswered}
		}
	}
	return listed
}

// Offsets is ListOffsets for a caller that needs every answer. A time later than every record gives the log's end.
func (c *Client) Offsets(ctx context.Context, partitions []Partition, query OffsetQuery) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	listed := c.ListOffsets(ctx, partitions, query)
	var ends map[Partition]Listed
	for _, partition := range partitions {
		answer := listed[partition]
		if answer.Err == nil && answer.Offset < 0 {
			if ends == nil {
				ends = c.ListOffsets(ctx, partitions, OffsetQuery{Latest, query.ReadCommitted})
			}
			answer = ends[partition]
		}
		if answer.Err != nil {
			return nil, fmt.Errorf("cannot get the offsets of %s: %w", partition, answer.Err)
		}
		offsets[partition] = answer.Offset
	}
	return offsets, nil
}
