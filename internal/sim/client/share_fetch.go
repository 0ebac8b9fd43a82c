package client

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

func (c *ShareConsumer) fetchRequest(s *shareSession) *kmsg.ShareFetchRequest {
	request := &kmsg.ShareFetchRequest{
		GroupID: &c.config.group, MemberID: &c.member.id, ShareSessionEpoch: s.epoch,
		MaxWaitMillis: toMillis(c.config.fetchWait), MinBytes: int32(c.config.fetchMinBytes), MaxBytes: int32(c.config.fetchMaxBytes),
		MaxRecords: int32(c.config.maxPollRecords), BatchSize: int32(c.config.maxPollRecords),
	}
	if c.config.recordLimit {
		request.ShareAcquireMode = 1
	}
	wanted, acked := c.ledBy(s), partitionsOf(s.sent)
	listed := slices.Compact(slices.SortedFunc(slices.Values(append(without(wanted, s.partitions), acked...)), comparePartitions))
	for name, indexes := range indexesByTopic(listed) {
		topic := kmsg.ShareFetchRequestTopic{TopicID: c.topics[name].id}
		for _, index := range indexes {
			topic.Partitions = append(topic.Partitions,
				kmsg.ShareFetchRequestTopicPartition{Partition: index, AcknowledgementBatches: ackRuns(s.sent, Partition{Topic: name, Index: index})})
		}
		request.Topics = append(request.Topics, topic)
	}
	forgotten := slices.Compact(slices.SortedFunc(slices.Values(without(slices.Concat(s.partitions, acked), wanted)), comparePartitions))
	for name, indexes := range indexesByTopic(forgotten) {
		request.ForgottenTopicsData = append(request.ForgottenTopicsData,
			kmsg.ShareFetchRequestForgottenTopicsData{TopicID: c.topics[name].id, Partitions: indexes})
	}
	s.partitions = wanted
	return request
}

func (c *ShareConsumer) fetch(t *sched.Task, s *shareSession, askedAt time.Time) error {
	if s.epoch == openingEpoch {
		c.sessionsOpened++
		s.serial = c.sessionsOpened
	}
	response, err := send[*kmsg.ShareFetchResponse](&c.base, s.conn, c.fetchRequest(s))(t)
	if err == nil {
		err = refusal(response.ErrorCode, response.ErrorMessage)
	}
	s.conclude(err)
	if err != nil {
		c.settleAcks(s, askedAt, err, nil)
		return err
	}
	results := map[Partition]error{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			results[Partition{Topic: c.topicName("", topic.TopicID), Index: p.Partition}] = refusal(p.AcknowledgeErrorCode, p.AcknowledgeErrorMessage)
		}
	}
	c.settleAcks(s, askedAt, nil, results)
	lock := time.Duration(response.AcquisitionLockTimeoutMillis) * time.Millisecond
	for _, topic := range response.Topics {
		for i, p := range topic.Partitions {
			partition := Partition{Topic: c.topicName("", topic.TopicID), Index: p.Partition}
			err = cmp.Or(err, refusal(p.ErrorCode, p.ErrorMessage), c.takeLeases(s, partition, &topic.Partitions[i], askedAt, lock))
		}
	}
	return err
}

// takeLeases keeps the records that were acquired, out of the whole batches sent.
func (c *ShareConsumer) takeLeases(s *shareSession, p Partition, result *kmsg.ShareFetchResponseTopicPartition, askedAt time.Time, lock time.Duration) error {
	found, batchEnds := map[int64]Record{}, map[int64]int64{}
	err := eachBatch(result.Records, func(b batch.Batch) error {
		if b.Control() {
			return nil
		}
		records, err := decodeRecords(p, b)
		for _, r := range records {
			found[r.Offset], batchEnds[r.Offset] = r, b.LastOffset()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("reading partition %d of %s: %w", p.Index, p.Topic, err)
	}
	var previous *lease
	for _, run := range result.AcquiredRecords {
		c.hungry = false
		c.emit(Acquired{
			Actor: c.env.Actor, Group: c.config.group, Partition: p, FirstOffset: run.FirstOffset, LastOffset: run.LastOffset,
			DeliveryCount: int(run.DeliveryCount), AskedAt: askedAt, LockDuration: lock, Session: s.serial,
		})
		for offset := run.FirstOffset; offset <= run.LastOffset; offset++ {
			record, exists := found[offset]
			if !exists {
				s.unsent = append(s.unsent, &lease{Record: Record{Partition: p, Offset: offset}, session: s, ack: Gap})
				continue
			}
			if previous != nil && batchEnds[previous.Offset] == batchEnds[offset] {
				previous.endsBatch = false
			}
			record.DeliveryCount = int(run.DeliveryCount)
			previous = &lease{Record: record, session: s, ack: undecided, endsBatch: true}
			c.buffered = append(c.buffered, previous)
		}
	}
	return nil
}
