package staterecord

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/group/record"
)

// Groups is the Decoder of __consumer_offsets.
func Groups(key, value []byte) (Record, error) {
	return decode(key, value, func(Record) (object, error) { return groupKey(key) }, func(found Record) (object, error) {
		switch record.Type(found.Type) {
		case record.TypeOffset:
			return offsetValue(value)
		case record.TypeClassicGroup:
			return classicGroupValue(value)
		default:
			return consumerGroupValue(record.Type(found.Type), value)
		}
	})
}

func groupKey(data []byte) (object, error) {
	key, err := record.DecodeKey(data)
	if err != nil {
		return nil, err
	}
	switch key.Type {
	case record.TypeOffset:
		return object{"group", key.Group, "topic", key.Name, "partition", key.Partition}, nil
	case record.TypeClassicGroup:
		return object{"group", key.Group}, nil
	case record.TypeConsumerEpoch, record.TypeConsumerTargetEpoch, record.TypeShareEpoch, record.TypeShareTargetEpoch:
		return object{"groupId", key.Group}, nil
	case record.TypeConsumerMember, record.TypeConsumerTarget, record.TypeConsumerCurrent,
		record.TypeShareMember, record.TypeShareTarget, record.TypeShareCurrent:
		return object{"groupId", key.Group, "memberId", key.Name}, nil
	case record.TypeConsumerRegex:
		return object{"groupId", key.Group, "regularExpression", key.Name}, nil
	default:
		return nil, ErrUnknownType
	}
}

func offsetValue(data []byte) (object, error) {
	v := kmsg.NewOffsetCommitValue()
	err := v.ReadFrom(data)
	return object{"offset", v.Offset}.
		with(v.Version >= 3, "leaderEpoch", v.LeaderEpoch).
		with(true, "metadata", v.Metadata).
		with(true, "commitTimestamp", v.CommitTimestamp).
		with(v.Version == 1, "expireTimestamp", v.ExpireTimestamp).
		with(v.TopicID != [16]byte{}, "topicId", topicID(v.TopicID)), err
}

func classicGroupValue(data []byte) (object, error) {
	v := kmsg.NewGroupMetadataValue()
	err := v.ReadFrom(data)
	members := objects(v.Members, func(member kmsg.GroupMetadataValueMember) object {
		var subscription, assignment any = member.Subscription, member.Assignment
		if v.ProtocolType == "consumer" {
			subscription, assignment = consumerSubscription(member.Subscription), consumerAssignment(member.Assignment)
		}
		return append(object{"memberId", member.MemberID}.with(v.Version >= 3, "groupInstanceId", member.InstanceID),
			"clientId", member.ClientID, "clientHost", member.ClientHost, "rebalanceTimeout", member.RebalanceTimeoutMillis,
			"sessionTimeout", member.SessionTimeoutMillis, "subscription", subscription, "assignment", assignment)
	})
	return object{"protocolType", v.ProtocolType, "generation", v.Generation, "protocol", v.Protocol, "leader", v.Leader}.
		with(v.Version >= 2, "currentStateTimestamp", v.CurrentStateTimestamp).
		with(true, "members", members), err
}

// consumerSubscription and consumerAssignment return data as it is if a client put something else there.
func consumerSubscription(data []byte) any {
	v := kmsg.NewConsumerMemberMetadata()
	if v.ReadFrom(data) != nil {
		return data
	}
	owned := objects(v.OwnedPartitions, func(topic kmsg.ConsumerMemberMetadataOwnedPartition) object {
		return object{"topic", topic.Topic, "partitions", list(topic.Partitions)}
	})
	return object{"topics", list(v.Topics), "userData", v.UserData}.
		with(v.Version >= 1, "ownedPartitions", owned).
		with(v.Version >= 2, "generationId", v.Generation).
		with(v.Version >= 3, "rackId", v.Rack)
}

func consumerAssignment(data []byte) any {
	v := kmsg.NewConsumerMemberAssignment()
	if v.ReadFrom(data) != nil {
		return data
	}
	return object{"assignedPartitions", objects(v.Topics, func(topic kmsg.ConsumerMemberAssignmentTopic) object {
		return object{"topic", topic.Topic, "partitions", list(topic.Partitions)}
	}), "userData", v.UserData}
}

func consumerGroupValue(kind record.Type, data []byte) (object, error) {
	switch kind {
	case record.TypeConsumerEpoch:
		return decodeAs(data, func(v *record.ConsumerEpoch) object {
			return object{"epoch", v.Epoch}.with(v.TopicsHash != 0, "metadataHash", v.TopicsHash)
		})
	case record.TypeConsumerMember:
		return decodeAs(data, consumerMember)
	case record.TypeConsumerTargetEpoch, record.TypeShareTargetEpoch:
		return decodeAs(data, func(v *record.TargetEpoch) object {
			return object{"assignmentEpoch", v.Epoch}.with(v.ComputedAtMillis != 0, "assignmentTimestamp", v.ComputedAtMillis)
		})
	case record.TypeConsumerTarget, record.TypeShareTarget:
		return decodeAs(data, func(v *record.Target) object { return object{"topicPartitions", objects(v.Topics, topicPartitions)} })
	case record.TypeConsumerCurrent:
		return decodeAs(data, func(v *record.ConsumerCurrent) object {
			return object{
				"memberEpoch", v.Epoch, "previousMemberEpoch", v.PreviousEpoch, "state", v.State,
				"assignedPartitions", objects(v.Assigned, topicPartitions), "partitionsPendingRevocation", objects(v.Revoking, topicPartitions),
			}
		})
	case record.TypeConsumerRegex:
		return decodeAs(data, func(v *record.ConsumerRegex) object {
			return object{"topics", list(v.Topics), "version", v.MetadataVersion, "timestamp", v.ResolvedAtMillis}
		})
	default:
		return shareGroupValue(kind, data)
	}
}

func shareGroupValue(kind record.Type, data []byte) (object, error) {
	switch kind {
	case record.TypeShareEpoch:
		return decodeAs(data, func(v *record.ShareEpoch) object { return object{"epoch", v.Epoch, "metadataHash", v.TopicsHash} })
	case record.TypeShareMember:
		return decodeAs(data, func(v *record.ShareMember) object {
			return object{"rackId", v.RackID, "clientId", v.ClientID, "clientHost", v.ClientHost, "subscribedTopicNames", list(v.Topics)}
		})
	case record.TypeShareCurrent:
		const stable = 0 // the one state of a share group's member
		return decodeAs(data, func(v *record.ShareCurrent) object {
			return object{"memberEpoch", v.Epoch, "previousMemberEpoch", v.PreviousEpoch, "state", stable, "assignedPartitions", objects(v.Assigned, topicPartitions)}
		})
	default:
		return nil, ErrUnknownType
	}
}

func decodeAs[T any, Pointer interface {
	*T
	record.Value
}](data []byte, show func(Pointer) object) (object, error) {
	value := Pointer(new(T))
	err := record.Decode(data, value)
	return show(value), err
}

func consumerMember(v *record.ConsumerMember) object {
	var classic any
	if v.Classic != nil {
		classic = object{"sessionTimeoutMs", v.Classic.SessionTimeoutMillis, "supportedProtocols", objects(v.Classic.Protocols, func(p record.Protocol) object {
			return object{"name", p.Name, "metadata", p.Metadata}
		})}
	}
	return object{
		"instanceId", v.InstanceID, "rackId", v.RackID, "clientId", v.ClientID, "clientHost", v.ClientHost,
		"subscribedTopicNames", list(v.Topics), "subscribedTopicRegex", v.Regex, "rebalanceTimeoutMs", v.RebalanceTimeoutMillis,
		"serverAssignor", v.Assignor, "classicMemberMetadata", classic,
	}
}

func topicPartitions(v record.TopicPartitions) object {
	return object{"topicId", topicID(v.TopicID), "partitions", list(v.Partitions)}.with(v.Epochs != nil, "assignmentEpochs", v.Epochs)
}
