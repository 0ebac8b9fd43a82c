package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/security/acl"
)

func guardShareGroupHeartbeat(a *access, req *kmsg.ShareGroupHeartbeatRequest) ruling {
	if err := a.needToSubscribe(req.GroupID, req.SubscribedTopicNames); err != nil {
		return refuse(&kmsg.ShareGroupHeartbeatResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return ruling{}
}

func guardShareGroupDescribe(a *access, req *kmsg.ShareGroupDescribeRequest) ruling {
	refusal := func(id string, err error) kmsg.ShareGroupDescribeResponseGroup {
		answer := kmsg.NewShareGroupDescribeResponseGroup()
		answer.GroupID, answer.ErrorCode, answer.ErrorMessage = id, errcode.Of(err), errcode.Message(err)
		return answer
	}
	denied := withhold(&req.GroupIDs, a.judgeGroups(acl.Describe), refusal)
	return amend(func(resp *kmsg.ShareGroupDescribeResponse) {
		for i, described := range resp.Groups {
			var assigned []string
			for _, member := range described.Members {
				for _, topic := range member.Assignment.TopicPartitions {
					assigned = append(assigned, topic.Topic)
				}
			}
			if err := a.needToSeeAssigned(assigned); err != nil {
				resp.Groups[i] = refusal(described.GroupID, err)
			}
			a.narrow(&resp.Groups[i].AuthorizedOperations, acl.Group(described.GroupID))
		}
		resp.Groups = append(resp.Groups, denied...)
	})
}

// needToShare lets the handler judge a session's partitions, though the request does not name them.
func (a *access) needToShare(groupID *string) error {
	a.call.topics = a.readableTopics()
	return a.need(acl.Read, acl.Group(*cmp.Or(groupID, new(""))))
}

func guardShareFetch(a *access, req *kmsg.ShareFetchRequest) ruling {
	if err := a.needToShare(req.GroupID); err != nil {
		return refuse(&kmsg.ShareFetchResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return ruling{}
}

func guardShareAcknowledge(a *access, req *kmsg.ShareAcknowledgeRequest) ruling {
	if err := a.needToShare(req.GroupID); err != nil {
		return refuse(&kmsg.ShareAcknowledgeResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return ruling{}
}

func guardDescribeShareGroupOffsets(a *access, req *kmsg.DescribeShareGroupOffsetsRequest) ruling {
	req.Groups = slices.Clone(req.Groups)
	deniedGroups := withhold(&req.Groups, func(asked kmsg.DescribeShareGroupOffsetsRequestGroup) error {
		return a.need(acl.Describe, acl.Group(asked.GroupID))
	}, func(asked kmsg.DescribeShareGroupOffsetsRequestGroup, err error) kmsg.DescribeShareGroupOffsetsResponseGroup {
		return kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	deniedTopics := make([][]kmsg.DescribeShareGroupOffsetsResponseGroupTopic, len(req.Groups))
	for i := range req.Groups {
		deniedTopics[i] = withhold(&req.Groups[i].Topics, func(topic kmsg.DescribeShareGroupOffsetsRequestGroupTopic) error {
			return a.need(acl.Describe, acl.Topic(topic.Topic))
		}, refuseShareOffsets)
	}
	return amend(func(resp *kmsg.DescribeShareGroupOffsetsResponse) {
		for i := range resp.Groups {
			if found := &resp.Groups[i]; found.ErrorCode == 0 {
				found.Topics = append(slices.DeleteFunc(found.Topics, func(topic kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool {
					return !a.may(acl.Describe, acl.Topic(topic.Topic))
				}), deniedTopics[i]...)
			}
		}
		resp.Groups = append(resp.Groups, deniedGroups...)
	})
}

func refuseShareOffsets(topic kmsg.DescribeShareGroupOffsetsRequestGroupTopic, err error) kmsg.DescribeShareGroupOffsetsResponseGroupTopic {
	answer, message := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: topic.Topic}, errcode.Message(err)
	for _, index := range topic.Partitions {
		answer.Partitions = append(answer.Partitions, kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{
			Partition: index, StartOffset: -1, Lag: -1, ErrorCode: errcode.Of(err), ErrorMessage: message,
		})
	}
	return answer
}

// guardAlterShareGroupOffsets keeps a denied topic's id to itself. Kafka sends it, and so shows that the topic exists.
func guardAlterShareGroupOffsets(a *access, req *kmsg.AlterShareGroupOffsetsRequest) ruling {
	if err := a.need(acl.Read, acl.Group(req.GroupID)); err != nil {
		return refuse(&kmsg.AlterShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	denied := withhold(&req.Topics, func(topic kmsg.AlterShareGroupOffsetsRequestTopic) error {
		return a.need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.AlterShareGroupOffsetsRequestTopic, err error) kmsg.AlterShareGroupOffsetsResponseTopic {
		answer, message := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: topic.Topic}, errcode.Message(err)
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), ErrorMessage: message})
		}
		return answer
	})
	return amend(func(resp *kmsg.AlterShareGroupOffsetsResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}

func guardDeleteShareGroupOffsets(a *access, req *kmsg.DeleteShareGroupOffsetsRequest) ruling {
	if err := a.need(acl.Delete, acl.Group(req.GroupID)); err != nil {
		return refuse(&kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	denied := withhold(&req.Topics, func(topic kmsg.DeleteShareGroupOffsetsRequestTopic) error {
		return a.need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.DeleteShareGroupOffsetsRequestTopic, err error) kmsg.DeleteShareGroupOffsetsResponseTopic {
		return kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: topic.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	return amend(func(resp *kmsg.DeleteShareGroupOffsetsResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}
