package groupsapi

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 adds the group's error and null for all topics, v7 RequireStable, v8 many groups,
// v9 member epochs, and v10 topic ids.
var offsetFetchAPI = api.Serve(1, 10, (*handlers).offsetFetch,
	api.Guarded("Describe on each group, and on each topic", guardOffsetFetch))

func (h *handlers) offsetFetch(t *sched.Task, c api.Call, req *kmsg.OffsetFetchRequest) kmsg.Response {
	groups := req.Groups
	if req.Version < 8 {
		groups = []kmsg.OffsetFetchRequestGroup{onlyGroupOf(req)}
	}
	ids := make([]string, len(groups))
	for i := range groups {
		ids[i] = groups[i].Group
	}
	topics, failures := coordinators.InEachGroup(h.Groups, t, ids, func(i int, m *group.Machine, op *coord.Op) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
		return m.FetchOffsets(op, &group.OffsetQuery{
			OffsetFetchRequestGroup: groups[i], Client: c.Client, Version: req.Version, RequireStable: req.RequireStable,
		})
	})
	if req.Version < 8 {
		return oneGroupOffsets(req, topics[0], errcode.Of(failures[0]))
	}
	resp := kmsg.NewPtrOffsetFetchResponse()
	for i, id := range ids {
		resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: id, Topics: topics[i], ErrorCode: errcode.Of(failures[i])})
	}
	return resp
}

func onlyGroupOf(req *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	only := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil || req.Version < 2 {
		only.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, topic := range req.Topics {
		only.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions}
	}
	return only
}

func oneGroupOffsets(req *kmsg.OffsetFetchRequest, topics []kmsg.OffsetFetchResponseGroupTopic, code int16) *kmsg.OffsetFetchResponse {
	if code != 0 && req.Version < 2 {
		// Only the partitions can carry the error.
		for _, asked := range req.Topics {
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic}
			for _, index := range asked.Partitions {
				topic.Partitions = append(topic.Partitions, group.UncommittedRow(index, code))
			}
			topics = append(topics, topic)
		}
	}
	resp := &kmsg.OffsetFetchResponse{ErrorCode: code}
	for _, found := range topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: found.Topic}
		for _, row := range found.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(row))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func guardOffsetFetch(a *api.Access, req *kmsg.OffsetFetchRequest) api.Ruling {
	if req.Version < 8 {
		return guardOneOffsetFetch(a, req)
	}
	req.Groups = slices.Clone(req.Groups)
	deniedGroups := api.Withhold(&req.Groups, func(asked kmsg.OffsetFetchRequestGroup) error {
		return a.Need(acl.Describe, acl.Group(asked.Group))
	}, func(asked kmsg.OffsetFetchRequestGroup, err error) kmsg.OffsetFetchResponseGroup {
		return kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: errcode.Of(err)}
	})
	byID := req.Version >= firstOffsetsVersionByID
	deniedTopics := make([][]kmsg.OffsetFetchResponseGroupTopic, len(req.Groups))
	for i := range req.Groups {
		deniedTopics[i] = withholdOffsets(a, &req.Groups[i], byID)
	}
	return api.Amend(func(resp *kmsg.OffsetFetchResponse) {
		for i := range resp.Groups {
			switch found := &resp.Groups[i]; {
			case req.Groups[i].Topics == nil:
				found.Topics = slices.DeleteFunc(found.Topics, func(topic kmsg.OffsetFetchResponseGroupTopic) bool {
					return !a.May(acl.Describe, acl.Topic(cmp.Or(topic.Topic, a.TopicName(topic.TopicID))))
				})
			case found.ErrorCode == 0:
				found.Topics = append(found.Topics, deniedTopics[i]...)
			}
		}
		resp.Groups = append(resp.Groups, deniedGroups...)
	})
}

func guardOneOffsetFetch(a *api.Access, req *kmsg.OffsetFetchRequest) api.Ruling {
	if err := a.Need(acl.Describe, acl.Group(req.Group)); err != nil {
		return api.Refuse(oneGroupOffsets(req, nil, errcode.Of(err)))
	}
	only := onlyGroupOf(req)
	denied := oneGroupOffsets(req, withholdOffsets(a, &only, false), 0).Topics
	if len(denied) > 0 {
		req.Topics = api.Mapped(only.Topics, func(topic kmsg.OffsetFetchRequestGroupTopic) kmsg.OffsetFetchRequestTopic {
			return kmsg.OffsetFetchRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions}
		})
	}
	return api.Amend(func(resp *kmsg.OffsetFetchResponse) {
		resp.Topics = slices.DeleteFunc(resp.Topics, func(topic kmsg.OffsetFetchResponseTopic) bool { return !a.May(acl.Describe, acl.Topic(topic.Topic)) })
		if resp.ErrorCode == 0 || req.Version < 2 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}

func withholdOffsets(a *api.Access, asked *kmsg.OffsetFetchRequestGroup, byID bool) []kmsg.OffsetFetchResponseGroupTopic {
	return api.Withhold(&asked.Topics, func(topic kmsg.OffsetFetchRequestGroupTopic) error {
		return a.NeedTopic(acl.Describe, cluster.TopicRef{Name: topic.Topic, ID: topic.TopicID, ByID: byID})
	}, func(topic kmsg.OffsetFetchRequestGroupTopic, err error) kmsg.OffsetFetchResponseGroupTopic {
		return kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: api.Mapped(topic.Partitions,
			func(index int32) kmsg.OffsetFetchResponseGroupTopicPartition {
				return group.UncommittedRow(index, errcode.Of(err))
			})}
	})
}
