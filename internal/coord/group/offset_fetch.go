package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// OffsetQuery is one group's part of an OffsetFetch of any version. Null topics ask for all.
type OffsetQuery struct {
	kmsg.OffsetFetchRequestGroup
	Client        event.Client
	Version       int16
	RequireStable bool
}

// FetchOffsets returns committed offsets. A missing group, topic or commit is no
// error, and gives offset -1.
func (m *Machine) FetchOffsets(op *coord.Op, query *OffsetQuery) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
	if g, ok := m.group(query.Group).(offsetKeeper); ok {
		if err := g.admitFetch(query.MemberID, query.MemberEpoch); err != nil {
			return nil, err
		}
	}
	s := m.begin(op)
	if query.Topics == nil {
		return s.fetchAllOffsets(query), nil
	}
	byID := query.Version >= topicIDsVersion
	answers := make([]kmsg.OffsetFetchResponseGroupTopic, len(query.Topics))
	for i, asked := range query.Topics {
		topic := s.findTopic(byID, asked.Topic, asked.TopicID)
		answers[i] = kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, index := range asked.Partitions {
			row := UncommittedRow(index, 0)
			if topic != nil {
				row = s.fetchOffset(query, topic, index)
			} else if byID {
				row.ErrorCode = kerr.UnknownTopicID.Code
			}
			answers[i].Partitions = append(answers[i].Partitions, row)
		}
	}
	return answers, nil
}

// UncommittedRow is the answer for a partition that has no offset to show.
func UncommittedRow(partition int32, code int16) kmsg.OffsetFetchResponseGroupTopicPartition {
	return kmsg.OffsetFetchResponseGroupTopicPartition{Partition: partition, Offset: noOffset, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
}

func (s *step) fetchAllOffsets(query *OffsetQuery) []kmsg.OffsetFetchResponseGroupTopic {
	var answers []kmsg.OffsetFetchResponseGroupTopic
	for _, slot := range s.offsets.ofGroup(query.Group) {
		topic := s.image.Topic(slot.partition.Topic)
		if slot.inForce(topic) == nil {
			continue
		}
		if len(answers) == 0 || answers[len(answers)-1].Topic != topic.Name {
			answers = append(answers, kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Name, TopicID: topic.ID})
		}
		answer := &answers[len(answers)-1]
		answer.Partitions = append(answer.Partitions, s.fetchOffset(query, topic, slot.partition.Index))
	}
	return answers
}

func (s *step) fetchOffset(query *OffsetQuery, topic *meta.Topic, index int32) kmsg.OffsetFetchResponseGroupTopicPartition {
	key := offsetKey{query.Group, event.Partition{Topic: topic.Name, Index: index}}
	slot := s.offsets.get(key)
	if query.RequireStable && slot.unstable(topic) {
		return UncommittedRow(index, kerr.UnstableOffsetCommit.Code)
	}
	row := UncommittedRow(index, 0)
	if offset := slot.inForce(topic); offset != nil {
		row.Offset = offset.Offset
		row.LeaderEpoch = offset.LeaderEpoch
		*row.Metadata = offset.Metadata
	}
	if hasPartition(topic, index) {
		s.Emit(event.OffsetFetched{
			GroupMember: event.GroupMember{Client: query.Client, Group: query.Group, MemberID: wire.OrEmpty(query.MemberID)},
			Partition:   key.partition, Offset: row.Offset, All: query.Topics == nil,
		})
	}
	return row
}
