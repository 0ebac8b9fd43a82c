package group

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// encodeAssignment writes partitions for the classic consumer that sent metadata.
func (s *step) encodeAssignment(partitions assignor.Set, metadata []byte) []byte {
	const latestVersion = 3
	subscription, _ := wire.DecodeSubscription(metadata)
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
		named = event.AppendPartitions(named, topic.Topic, topic.Partitions)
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
