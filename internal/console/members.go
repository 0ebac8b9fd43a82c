package console

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Member is a member of a group of any type.
type Member struct {
	ID         string            `json:"id"`
	InstanceID *string           `json:"instance_id"`
	ClientID   string            `json:"client_id"`
	Host       string            `json:"host"`
	Assignment []TopicPartitions `json:"assignment"`
}

// TopicPartitions is some partitions of one topic.
type TopicPartitions struct {
	Topic      string  `json:"topic"`
	Partitions []int32 `json:"partitions"`
}

func topicPartitions(topic string, partitions []int32) TopicPartitions {
	return TopicPartitions{Topic: topic, Partitions: nonNil(slices.Sorted(slices.Values(partitions)))}
}

func (g *group) addMember(m Member) {
	m.Host = strings.TrimPrefix(m.Host, "/")
	m.Assignment = nonNil(m.Assignment)
	g.members = append(g.members, m)
	for _, topic := range m.Assignment {
		for _, index := range topic.Partitions {
			offset := g.offset(partitionID{topic.Topic, index})
			offset.OwnerCount++
			if offset.Owner == nil {
				offset.Owner = &Owner{MemberID: m.ID, ClientID: m.ClientID}
			}
		}
	}
}

// describeGroups adds each group's state and members. Each type has a request of its own.
func (q *inquiry) describeGroups(groups []*group) {
	askCoordinators(q, groups, []string{classicType},
		func(ids []string) kmsg.Request { return &kmsg.DescribeGroupsRequest{Version: 6, Groups: ids} }, takeClassicGroups)
	askCoordinators(q, groups, []string{consumerType},
		func(ids []string) kmsg.Request { return &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: ids} }, takeConsumerGroups)
	askCoordinators(q, groups, []string{shareType},
		func(ids []string) kmsg.Request { return &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: ids} }, takeShareGroups)
}

func takeClassicGroups(response *kmsg.DescribeGroupsResponse, accept acceptor) {
	for _, row := range response.Groups {
		g := accept(row.Group, row.ErrorCode, row.ErrorMessage)
		if g == nil {
			continue
		}
		g.State, g.assignor = row.State, row.Protocol
		for _, m := range row.Members {
			member := Member{ID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.ClientHost}
			// Other protocols, such as Connect's, assign other things, and their bytes may hold secrets.
			var assignment kmsg.ConsumerMemberAssignment
			if row.ProtocolType == "consumer" && assignment.ReadFrom(m.MemberAssignment) == nil {
				for _, topic := range assignment.Topics {
					member.Assignment = append(member.Assignment, topicPartitions(topic.Topic, topic.Partitions))
				}
			}
			g.addMember(member)
		}
	}
}

func takeConsumerGroups(response *kmsg.ConsumerGroupDescribeResponse, accept acceptor) {
	for _, row := range response.Groups {
		g := accept(row.Group, row.ErrorCode, row.ErrorMessage)
		if g == nil {
			continue
		}
		g.State, g.assignor = row.State, row.AssignorName
		for _, m := range row.Members {
			member := Member{ID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID, Host: m.ClientHost}
			for _, topic := range m.Assignment.TopicPartitions {
				member.Assignment = append(member.Assignment, topicPartitions(topic.Topic, topic.Partitions))
			}
			g.addMember(member)
		}
	}
}

func takeShareGroups(response *kmsg.ShareGroupDescribeResponse, accept acceptor) {
	for _, row := range response.Groups {
		g := accept(row.GroupID, row.ErrorCode, row.ErrorMessage)
		if g == nil {
			continue
		}
		g.State, g.assignor = row.GroupState, row.Assignor
		for _, m := range row.Members {
			member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost}
			for _, topic := range m.Assignment.TopicPartitions {
				member.Assignment = append(member.Assignment, topicPartitions(topic.Topic, topic.Partitions))
			}
			g.addMember(member)
		}
	}
}
