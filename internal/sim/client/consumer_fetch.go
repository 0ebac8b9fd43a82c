package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// collect returns buffered records, and moves the positions past them. A position
// also moves, with no record, over markers and aborted batches.
func (c *Consumer) collect() (records []Record, moved bool) {
	for _, cur := range slices.Clone(c.buffered) {
		room := c.config.maxPollRecords - len(records)
		if room == 0 {
			break
		} else if cur.paused {
			continue
		}
		taken := cur.buffer[:min(room, len(cur.buffer))]
		records = append(records, taken...)
		cur.buffer = cur.buffer[len(taken):]
		moved = true
		if len(taken) == room { // it has not yet looked at what follows the last one
			cur.position = taken[room-1].Offset + 1
		} else {
			cur.position = cur.bufferEnd
		}
		if cur.position == cur.bufferEnd {
			c.dropBuffer(cur)
		}
	}
	return records, moved
}

// sendFetches asks each broker that has no fetch under way, and whose last one
// has been used up.
func (c *Consumer) sendFetches() {
	byBroker := map[string][]*cursor{}
	for _, cur := range c.assigned {
		if cur.position != noPosition && !cur.paused && !slices.Contains(c.buffered, cur) && c.isValid(cur) {
			broker := c.source(cur)
			byBroker[broker] = append(byBroker[broker], cur)
		}
	}
	delete(byBroker, "")
	for _, cur := range c.buffered {
		if !cur.paused {
			delete(byBroker, c.source(cur))
		}
	}
	for _, broker := range slices.Sorted(maps.Keys(byBroker)) {
		if !c.fetching[broker] {
			c.fetch(broker, byBroker[broker])
		}
	}
}

// referral is a follower that a leader has named. It holds for that leader's epoch, and for as long as metadata does.
type referral struct {
	address     string
	leaderEpoch int32
	until       time.Time
}

// source is the broker to fetch a partition from, or empty if none is known.
func (c *Consumer) source(cur *cursor) string {
	leader := c.leadership(cur.Partition)
	if r := cur.referral; r != nil && r.address != "" && r.leaderEpoch == leader.epoch && c.now().Before(r.until) {
		return r.address
	}
	return leader.address
}

func (c *Consumer) fetch(broker string, cursors []*cursor) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis = toMillis(c.config.fetchWait)
	request.IsolationLevel = isolationLevel(c.config.readCommitted)
	request.SessionEpoch = -1
	request.Rack = c.config.rack
	request.MinBytes, request.MaxBytes = int32(c.config.fetchMinBytes), int32(c.config.fetchMaxBytes)
	asked := map[Partition]*kmsg.FetchRequestTopicPartition{}
	for name, run := range byTopic(cursors, func(cur *cursor) Partition { return cur.Partition }) {
		topic := kmsg.FetchRequestTopic{Topic: name, TopicID: c.topics[name].id}
		for _, cur := range run {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition = cur.Index
			p.FetchOffset = cur.position
			p.PartitionMaxBytes = int32(c.config.partitionBytes)
			p.CurrentLeaderEpoch = c.leadership(cur.Partition).epoch
			topic.Partitions, asked[cur.Partition] = append(topic.Partitions, p), &p
		}
		request.Topics = append(request.Topics, topic)
	}
	c.fetching[broker] = true
	wait := send[*kmsg.FetchResponse](&c.base, c.conn(broker, dataLane), request)
	c.background("fetch", func(t *sched.Task) {
		response, err := wait(t)
		if err == nil {
			err = c.absorb(response, asked)
		}
		if err != nil {
			c.stale = true
			c.progress++ // other partitions may have brought records
			for _, cur := range cursors {
				cur.referral = nil
			}
		}
		if isAny(err, kerr.FencedLeaderEpoch, kerr.NotLeaderForPartition) { // news of the leader ends the pause
			_ = c.await(t, c.now().Add(c.network.retryBackoff), func() bool {
				return slices.ContainsFunc(cursors, func(cur *cursor) bool {
					return c.leadership(cur.Partition).epoch > asked[cur.Partition].CurrentLeaderEpoch
				})
			})
		} else if err != nil {
			c.failed(t, err)
		}
		c.fetching[broker] = false
	})
}

func (c *Consumer) absorb(response *kmsg.FetchResponse, asked map[Partition]*kmsg.FetchRequestTopicPartition) error {
	failure := kerr.ErrorForCode(response.ErrorCode)
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			result := &topic.Partitions[i]
			cur := c.cursor(Partition{Topic: c.topicName(topic.Topic, topic.TopicID), Index: result.Partition})
			if cur == nil {
				continue
			} else if p := asked[cur.Partition]; p == nil || p.FetchOffset != cur.position || slices.Contains(c.buffered, cur) {
				continue // it has moved since, or a new leader has answered first
			}
			err := kerr.ErrorForCode(result.ErrorCode)
			if err == nil && result.PreferredReadReplica >= 0 {
				cur.referral = &referral{c.brokers[result.PreferredReadReplica], asked[cur.Partition].CurrentLeaderEpoch, c.now().Add(c.network.metadataMaxAge)}
				c.stale = c.stale || cur.referral.address == ""
			} else if errors.Is(err, kerr.OffsetOutOfRange) && cur.referral != nil {
				cur.referral = nil // the leader is asked before a reset
				continue
			} else if errors.Is(err, kerr.OffsetOutOfRange) {
				c.requestReset(cur, c.config.reset, FromOutOfRange)
				if cur.reset != nil {
					continue
				}
			} else if err == nil {
				err = c.buffer(cur, result, asked[cur.Partition].CurrentLeaderEpoch)
			} else {
				c.learnLeader(cur.Partition, result.CurrentLeader.LeaderID, result.CurrentLeader.LeaderEpoch)
			}
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

// buffer decodes a partition's part of a response. Under read_committed it is the
// client that leaves out aborted batches.
func (c *Consumer) buffer(cur *cursor, result *kmsg.FetchResponseTopicPartition, leaderEpoch int32) error {
	var records []Record
	end := cur.position
	aborted := slices.SortedFunc(slices.Values(result.AbortedTransactions), func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	err := eachBatch(result.RecordBatches, func(b batch.Batch) error {
		end, cur.seen = max(end, b.NextOffset()), &sighting{batchEpoch: b.LeaderEpoch(), end: b.NextOffset(), leaderEpoch: leaderEpoch}
		for ; c.config.readCommitted && len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		if b.Control() {
			if marker, err := b.Marker(); err == nil && !marker.Commit {
				delete(aborting, b.ProducerID())
			}
			return nil
		} else if b.Transactional() && aborting[b.ProducerID()] {
			return nil
		}
		decoded, err := decodeRecords(cur.Partition, b)
		records = append(records, slices.DeleteFunc(decoded, func(r Record) bool { return r.Offset < cur.position })...)
		return err
	})
	if err != nil {
		return fmt.Errorf("reading partition %d of %s from offset %d: %w", cur.Index, cur.Topic, cur.position, err)
	}
	if end > cur.position {
		cur.buffer = records
		cur.bufferEnd = end
		c.buffered = append(c.buffered, cur)
		c.emit(Fetched{Actor: c.env.Actor, Group: c.config.group, Partition: cur.Partition, FirstOffset: cur.position, LastOffset: end - 1})
	}
	return nil
}
