package wire

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

// ConsumerProtocolType is the classic protocol type whose subscriptions and
// assignments, opaque in any other, can be read.
const ConsumerProtocolType = "consumer"

// DecodeSubscription reads a classic consumer's metadata. Some clients claim a later
// version than the fields that they send, so it falls back on those of version 0.
func DecodeSubscription(metadata []byte) (subscription kmsg.ConsumerMemberMetadata, ok bool) {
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

// DecodeAssignment reads what a classic leader gave a consumer. No bytes are no partitions.
func DecodeAssignment(data []byte) (assignment kmsg.ConsumerMemberAssignment, ok bool) {
	ok = len(data) == 0 || assignment.ReadFrom(data) == nil
	return assignment, ok
}

// AssignedPartitions lists those of a classic consumer's assignment.
func AssignedPartitions(data []byte) (partitions []event.Partition, ok bool) {
	assignment, ok := DecodeAssignment(data)
	for _, topic := range assignment.Topics {
		partitions = event.AppendPartitions(partitions, topic.Topic, topic.Partitions)
	}
	return partitions, ok
}

// OrEmpty reads a nullable string.
func OrEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
