package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/security/acl"
)

// firstOffsetsVersionByID is that of OffsetCommit and of OffsetFetch.
const firstOffsetsVersionByID = 10

func guardOffsetCommit(a *access, req *kmsg.OffsetCommitRequest) ruling {
	if err := a.need(acl.Read, acl.Group(req.Group)); err != nil {
		return refuse(group.RefuseCommit(req, err))
	}
	denied := withhold(&req.Topics, func(topic kmsg.OffsetCommitRequestTopic) error {
		return a.needTopic(acl.Read, topicRef{topic.Topic, topic.TopicID, req.Version >= firstOffsetsVersionByID})
	}, func(topic kmsg.OffsetCommitRequestTopic, err error) kmsg.OffsetCommitResponseTopic {
		return group.RefuseCommit(&kmsg.OffsetCommitRequest{Topics: []kmsg.OffsetCommitRequestTopic{topic}}, err).Topics[0]
	})
	if len(req.Topics) == 0 {
		return refuse(&kmsg.OffsetCommitResponse{Topics: denied})
	}
	return amend(func(resp *kmsg.OffsetCommitResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func guardOffsetFetch(a *access, req *kmsg.OffsetFetchRequest) ruling {
	if req.Version < 8 {
		return guardOneOffsetFetch(a, req)
	}
	req.Groups = slices.Clone(req.Groups)
	deniedGroups := withhold(&req.Groups, func(asked kmsg.OffsetFetchRequestGroup) error {
		return a.need(acl.Describe, acl.Group(asked.Group))
	}, func(asked kmsg.OffsetFetchRequestGroup, err error) kmsg.OffsetFetchResponseGroup {
		return kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: errcode.Of(err)}
	})
	byID := req.Version >= firstOffsetsVersionByID
	deniedTopics := make([][]kmsg.OffsetFetchResponseGroupTopic, len(req.Groups))
	for i := range req.Groups {
		deniedTopics[i] = a.withholdOffsets(&req.Groups[i], byID)
	}
	return amend(func(resp *kmsg.OffsetFetchResponse) {
		for i := range resp.Groups {
			switch found := &resp.Groups[i]; {
			case req.Groups[i].Topics == nil:
				found.Topics = slices.DeleteFunc(found.Topics, func(topic kmsg.OffsetFetchResponseGroupTopic) bool {
					return !a.may(acl.Describe, acl.Topic(cmp.Or(topic.Topic, a.broker.topicName(topic.TopicID))))
				})
			case found.ErrorCode == 0:
				found.Topics = append(found.Topics, deniedTopics[i]...)
			}
		}
		resp.Groups = append(resp.Groups, deniedGroups...)
	})
}

func guardOneOffsetFetch(a *access, req *kmsg.OffsetFetchRequest) ruling {
	if err := a.need(acl.Describe, acl.Group(req.Group)); err != nil {
		return refuse(oneGroupOffsets(req, nil, errcode.Of(err)))
	}
	only := onlyGroupOf(req)
	denied := oneGroupOffsets(req, a.withholdOffsets(&only, false), 0).Topics
	if len(denied) > 0 {
		req.Topics = mapped(only.Topics, func(topic kmsg.OffsetFetchRequestGroupTopic) kmsg.OffsetFetchRequestTopic {
			return kmsg.OffsetFetchRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions}
		})
	}
	return amend(func(resp *kmsg.OffsetFetchResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(topic kmsg.OffsetFetchResponseTopic) bool { return !a.may(acl.Describe, acl.Topic(topic.Topic)) })
		if resp.ErrorCode == 0 || req.Version < 2 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}

func (a *access) withholdOffsets(asked *kmsg.OffsetFetchRequestGroup, byID bool) []kmsg.OffsetFetchResponseGroupTopic {
	return withhold(&asked.Topics, func(topic kmsg.OffsetFetchRequestGroupTopic) error {
		return a.needTopic(acl.Describe, topicRef{topic.Topic, topic.TopicID, byID})
	}, func(topic kmsg.OffsetFetchRequestGroupTopic, err error) kmsg.OffsetFetchResponseGroupTopic {
		return kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: mapped(topic.Partitions,
			func(index int32) kmsg.OffsetFetchResponseGroupTopicPartition {
				return group.UncommittedRow(index, errcode.Of(err))
			})}
	})
}

func guardOffsetDelete(a *access, req *kmsg.OffsetDeleteRequest) ruling {
	if err := a.need(acl.Delete, acl.Group(req.Group)); err != nil {
		return refuse(&kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err)})
	}
	denied := withhold(&req.Topics, func(topic kmsg.OffsetDeleteRequestTopic) error {
		return a.need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.OffsetDeleteRequestTopic, err error) kmsg.OffsetDeleteResponseTopic {
		answer := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err)})
		}
		return answer
	})
	return amend(func(resp *kmsg.OffsetDeleteResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}
