package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord/group/assignor"
)

// consumerProtocolType is the classic protocol type whose subscriptions and
// assignments, opaque in any other, the coordinator can read.
const consumerProtocolType = "consumer"

// decodeSubscription reads a classic consumer's metadata. Some clients claim a later
// version than the fields that they send, so it falls back on those of version 0.
func decodeSubscription(metadata []byte) (subscription kmsg.ConsumerMemberMetadata, ok bool) {
	const versionBytes = 2
	if subscription.ReadFrom(metadata) == nil {
		return subscription, subscription.Version >= 0
	}
	if len(metadata) < versionBytes {
		return subscription, false
	}
	subscription = kmsg.ConsumerMemberMetadata{}
	err := subscription.ReadFrom(slices.Concat([]byte{0, 0}, metadata[versionBytes:]))
	return subscription, err == nil
}

// decodeAssignment reads what a classic leader gave a consumer. No bytes are no partitions.
func decodeAssignment(data []byte) (assignment kmsg.ConsumerMemberAssignment, ok bool) {
	ok = len(data) == 0 || assignment.ReadFrom(data) == nil
	return assignment, ok
}

// encodeAssignment writes partitions for the classic consumer that sent metadata.
func (s *step) encodeAssignment(partitions assignor.Set, metadata []byte) []byte {
	const latestVersion = 3
	subscription, _ := decodeSubscription(metadata)
	assignment := kmsg.ConsumerMemberAssignment{Version: min(subscription.Version, latestVersion)}
	for _, topic := range s.describePartitions(partitions).TopicPartitions {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	return assignment.AppendTo(nil)
}

// describePartitions adds the topics' names, and leaves out topics that were deleted.
func (s *step) describePartitions(partitions assignor.Set) kmsg.Assignment {
	var described kmsg.Assignment
	for id, indexes := range partitions.ByTopic() {
		if topic := s.image.TopicByID(id); topic != nil {
			described.TopicPartitions = append(described.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: indexes})
		}
	}
	return described
}

// namePartitions is describePartitions for events.
func (s *step) namePartitions(partitions assignor.Set) []event.Partition {
	var named []event.Partition
	for _, topic := range s.describePartitions(partitions).TopicPartitions {
		named = appendNamed(named, topic.Topic, topic.Partitions)
	}
	return named
}

func appendNamed(named []event.Partition, topic string, indexes []int32) []event.Partition {
	for _, index := range indexes {
		named = append(named, event.Partition{Topic: topic, Index: index})
	}
	return named
}

// appendByName adds some partitions of a topic on the way to a Set, if the topic exists.
func (s *step) appendByName(partitions []assignor.Partition, name string, indexes []int32) []assignor.Partition {
	if topic := s.image.Topic(name); topic != nil {
		return assignor.AppendTopic(partitions, topic.ID, indexes)
	}
	return partitions
}
