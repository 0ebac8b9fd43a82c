package broker

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/security/acl"
)

func guardFindCoordinator(a *access, req *kmsg.FindCoordinatorRequest) ruling {
	judge := func(key string) error {
		switch {
		case req.CoordinatorType == groupKey:
			return a.need(acl.Describe, acl.Group(key))
		case req.CoordinatorType == transactionKey:
			return a.need(acl.Describe, acl.TransactionalID(key))
		case req.CoordinatorType == shareStateKey && req.Version >= 6:
			return a.need(acl.ClusterAction, acl.Cluster)
		}
		return nil // there is no such coordinator to find
	}
	if req.Version < 4 {
		if err := judge(req.CoordinatorKey); err != nil {
			return refuse(&kmsg.FindCoordinatorResponse{NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
		}
		return ruling{}
	}
	denied := withhold(&req.CoordinatorKeys, judge, func(key string, err error) kmsg.FindCoordinatorResponseCoordinator {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return amend(func(resp *kmsg.FindCoordinatorResponse) { resp.Coordinators = append(resp.Coordinators, denied...) })
}

func guardJoinGroup(a *access, req *kmsg.JoinGroupRequest) ruling {
	if err := a.need(acl.Read, acl.Group(req.Group)); err != nil {
		return refuse(group.RefuseJoin("", err))
	}
	return ruling{}
}

func guardSyncGroup(a *access, req *kmsg.SyncGroupRequest) ruling {
	if err := a.need(acl.Read, acl.Group(req.Group)); err != nil {
		return refuse(group.RefuseSync(err))
	}
	return ruling{}
}

func guardHeartbeat(a *access, req *kmsg.HeartbeatRequest) ruling {
	if err := a.need(acl.Read, acl.Group(req.Group)); err != nil {
		return refuse(&kmsg.HeartbeatResponse{ErrorCode: errcode.Of(err)})
	}
	return ruling{}
}

func guardLeaveGroup(a *access, req *kmsg.LeaveGroupRequest) ruling {
	if err := a.need(acl.Read, acl.Group(req.Group)); err != nil {
		return refuse(&kmsg.LeaveGroupResponse{ErrorCode: errcode.Of(err)})
	}
	return ruling{}
}

func guardConsumerGroupHeartbeat(a *access, req *kmsg.ConsumerGroupHeartbeatRequest) ruling {
	if err := a.needToSubscribe(req.Group, req.SubscribedTopicNames); err != nil {
		return refuse(&kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	a.call.topics = a.describableTopics() // for the group's regular expressions
	return ruling{}
}

func (a *access) needToSubscribe(id string, topics []string) error {
	if err := a.need(acl.Read, acl.Group(id)); err != nil {
		return err
	}
	for _, name := range topics {
		if err := a.need(acl.Describe, acl.Topic(name)); err != nil {
			return fmt.Errorf("%w %.300q", err, name)
		}
	}
	return nil
}

func guardListGroups(a *access, _ *kmsg.ListGroupsRequest) ruling {
	if a.may(acl.Describe, acl.Cluster) {
		return ruling{}
	}
	return amend(func(resp *kmsg.ListGroupsResponse) {
		resp.Groups = slices.DeleteFunc(resp.Groups, func(listed kmsg.ListGroupsResponseGroup) bool { return !a.may(acl.Describe, acl.Group(listed.Group)) })
	})
}

func guardDescribeGroups(a *access, req *kmsg.DescribeGroupsRequest) ruling {
	denied := withhold(&req.Groups, a.judgeGroups(acl.Describe), func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		answer := kmsg.NewDescribeGroupsResponseGroup()
		answer.Group, answer.ErrorCode, answer.ErrorMessage = id, errcode.Of(err), errcode.Message(err)
		return answer
	})
	return amend(func(resp *kmsg.DescribeGroupsResponse) {
		for i := range resp.Groups {
			a.narrow(&resp.Groups[i].AuthorizedOperations, acl.Group(resp.Groups[i].Group))
		}
		resp.Groups = append(resp.Groups, denied...)
	})
}

func guardConsumerGroupDescribe(a *access, req *kmsg.ConsumerGroupDescribeRequest) ruling {
	refusal := func(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
		answer := kmsg.NewConsumerGroupDescribeResponseGroup()
		answer.Group, answer.ErrorCode, answer.ErrorMessage = id, errcode.Of(err), errcode.Message(err)
		return answer
	}
	denied := withhold(&req.Groups, a.judgeGroups(acl.Describe), refusal)
	return amend(func(resp *kmsg.ConsumerGroupDescribeResponse) {
		for i, described := range resp.Groups {
			var assigned []string
			for _, member := range described.Members {
				for _, topic := range slices.Concat(member.Assignment.TopicPartitions, member.TargetAssignment.TopicPartitions) {
					assigned = append(assigned, topic.Topic)
				}
			}
			if err := a.needToSeeAssigned(assigned); err != nil {
				resp.Groups[i] = refusal(described.Group, err)
			}
			a.narrow(&resp.Groups[i].AuthorizedOperations, acl.Group(described.Group))
		}
		resp.Groups = append(resp.Groups, denied...)
	})
}

func (a *access) needToSeeAssigned(topics []string) error {
	topics, _ = distinct(topics, itself)
	for _, name := range topics {
		if err := a.need(acl.Describe, acl.Topic(name)); err != nil {
			return fmt.Errorf("the group reads a topic, and %w", err)
		}
	}
	return nil
}

func guardDeleteGroups(a *access, req *kmsg.DeleteGroupsRequest) ruling {
	req.Groups, _ = distinct(req.Groups, itself)
	denied := withhold(&req.Groups, a.judgeGroups(acl.Delete), func(id string, err error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(err)}
	})
	return amend(func(resp *kmsg.DeleteGroupsResponse) { resp.Groups = append(resp.Groups, denied...) })
}
