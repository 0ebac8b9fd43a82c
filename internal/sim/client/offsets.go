package client

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// Offset is a place in a partition. As a position or a commit it is the next
// offset to read.
type Offset struct {
	Partition
	Offset int64
}

// The timestamps that ask for the ends of a log.
const (
	Latest   int64 = -1
	Earliest int64 = -2
)

// GroupMetadata is a member's identity, by which a coordinator judges its commits.
type GroupMetadata struct {
	Group      string
	Generation int32 // -1 outside the group
	MemberID   string
	InstanceID string
}

// Outsider commits for a group without being a member.
func Outsider(group string) GroupMetadata { return GroupMetadata{Group: group, Generation: -1} }

func sortedOffsets(offsets []Offset) []Offset {
	return slices.SortedStableFunc(slices.Values(offsets), func(a, b Offset) int { return comparePartitions(a.Partition, b.Partition) })
}

func offsetPartition(o Offset) Partition { return o.Partition }

// commitOffsets makes one attempt.
func (b *base) commitOffsets(t *sched.Task, as GroupMetadata, offsets []Offset) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = as.Group
	request.Generation = as.Generation
	request.MemberID = as.MemberID
	request.InstanceID = optional(as.InstanceID)
	for name, run := range byTopic(sortedOffsets(offsets), offsetPartition) {
		topic := kmsg.OffsetCommitRequestTopic{Topic: name}
		for _, o := range run {
			topic.Partitions = append(topic.Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: o.Index, Offset: o.Offset, LeaderEpoch: -1, Metadata: new("")})
		}
		request.Topics = append(request.Topics, topic)
	}
	_, err := askCoordinator(b, t, groupKey(as.Group), request, func(response *kmsg.OffsetCommitResponse) (err error) {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return err
	})
	return err
}

// fetchOffsets makes one attempt, which fails while a transaction holds one of
// the offsets. No partitions means all. A partition without a commit has -1.
func (b *base) fetchOffsets(t *sched.Task, as GroupMetadata, stable bool, partitions []Partition) ([]Offset, error) {
	group := kmsg.OffsetFetchRequestGroup{Group: as.Group, MemberID: optional(as.MemberID), MemberEpoch: as.Generation}
	for topic, indexes := range indexesByTopic(partitions) {
		group.Topics = append(group.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: indexes})
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Groups, request.RequireStable = []kmsg.OffsetFetchRequestGroup{group}, stable
	var offsets []Offset
	_, err := askCoordinator(b, t, groupKey(as.Group), request, func(response *kmsg.OffsetFetchResponse) error {
		if len(response.Groups) == 0 {
			return errEmptyResponse
		}
		err := kerr.ErrorForCode(response.Groups[0].ErrorCode)
		for _, topic := range response.Groups[0].Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				offsets = append(offsets, Offset{Partition{Topic: topic.Topic, Index: p.Partition}, p.Offset})
			}
		}
		return err
	})
	return sortedOffsets(offsets), err
}

// listOffsets makes one attempt at one leader. Each query's Offset is a timestamp.
// It returns the answers that it got even if some partition failed.
func (b *base) listOffsets(t *sched.Task, leader string, readCommitted bool, queries []Offset) ([]Offset, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.TimeoutMillis = isolationLevel(readCommitted), toMillis(b.network.requestTimeout)
	for name, run := range byTopic(queries, offsetPartition) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, query := range run {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition = query.Index
			p.Timestamp = query.Offset
			p.CurrentLeaderEpoch = b.leadership(query.Partition).epoch
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := send[*kmsg.ListOffsetsResponse](b, b.conn(leader, dataLane), request)(t)
	var offsets []Offset
	if err == nil {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				if p.ErrorCode == 0 {
					offsets = append(offsets, Offset{Partition{Topic: topic.Topic, Index: p.Partition}, p.Offset})
				}
			}
		}
	}
	b.stale = b.stale || err != nil
	return offsets, err
}

func isolationLevel(readCommitted bool) int8 {
	if readCommitted {
		return 1
	}
	return 0
}
