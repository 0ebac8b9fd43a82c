package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/meta"
)

// What a client may do where no authorizer stands in its way, as sets of ACL operations.
const (
	sharedOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	TopicOperations   = sharedOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	ClusterOperations = sharedOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

// GroupOperations is what DescribeGroups reports that anyone may do to a group.
const GroupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

// MissingTopic is the answer for a name that no topic has.
func MissingTopic(name string) error {
	if err := meta.CheckTopicName(name); err != nil {
		return err
	}
	return errcode.New(kerr.UnknownTopicOrPartition, "topic %s does not exist", name)
}

// Distinct returns the first item of each key, in order, and the keys that several items have.
func Distinct[T any, K comparable](items []T, key func(T) K) (first []T, repeated map[K]bool) {
	repeated = make(map[K]bool, len(items))
	for _, item := range items {
		_, seen := repeated[key(item)]
		if !seen {
			first = append(first, item)
		}
		repeated[key(item)] = seen
	}
	return first, repeated
}

// Itself is the key for Distinct of items that can be compared.
func Itself[T any](item T) T { return item }

// Mapped returns what convert makes of each item.
func Mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
