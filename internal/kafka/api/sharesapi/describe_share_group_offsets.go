package sharesapi

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// v1 adds the lag.
var describeShareGroupOffsetsAPI = api.Serve(0, 1, (*handlers).describeShareGroupOffsets,
	api.Guarded("Describe on each group, and on each topic", guardDescribeShareGroupOffsets))

func (h *handlers) describeShareGroupOffsets(t *sched.Task, _ api.Call, req *kmsg.DescribeShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeShareGroupOffsetsResponse()
	resp.Groups = make([]kmsg.DescribeShareGroupOffsetsResponseGroup, len(req.Groups))
	api.Concurrently(t, len(req.Groups), func(t *sched.Task, i int) {
		asked := req.Groups[i]
		entries, err := h.storedSharesOfOwnGroup(t, asked.GroupID)
		described := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
		if err == nil {
			described.Topics = h.describeShareOffsets(t, asked, entries)
		}
		resp.Groups[i] = described
	})
	return resp
}

// storedSharesOfOwnGroup refuses a group that another node coordinates.
func (h *handlers) storedSharesOfOwnGroup(t *sched.Task, id string) ([]state.Entry, error) {
	if h.Catalog.Image().Topic(meta.OffsetsTopic) != nil {
		if _, err := coordinators.InGroup(h.Groups, t, id, func(*group.Machine, *coord.Op) (cluster.None, error) { return cluster.None{}, nil }); err != nil {
			return nil, err
		}
	}
	return h.Shares.Stored(t, id)
}

func (h *handlers) describeShareOffsets(t *sched.Task, asked kmsg.DescribeShareGroupOffsetsRequestGroup, entries []state.Entry) (topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	bounds, failures := h.Shares.Bounds(t, entries)
	places := make(map[state.Key]int, len(entries))
	all := asked.Topics == nil
	for i, entry := range entries {
		places[entry.Key] = i
		if name := h.Catalog.TopicName(entry.TopicID); all && name != "" {
			if n := len(asked.Topics); n == 0 || asked.Topics[n-1].Topic != name {
				asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: name})
			}
			topic := &asked.Topics[len(asked.Topics)-1]
			topic.Partitions = append(topic.Partitions, entry.Partition)
		}
	}
	for _, topic := range asked.Topics {
		described := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: topic.Topic, TopicID: h.Catalog.TopicID(topic.Topic)}
		for _, index := range topic.Partitions {
			row := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{Partition: index, StartOffset: state.Unresolved, Lag: -1}
			if i, found := places[state.Key{Group: asked.GroupID, TopicID: described.TopicID, Partition: index}]; found {
				row.StartOffset, row.LeaderEpoch = entries[i].Start, entries[i].LeaderEpoch
				if failures[i] == nil {
					row.Lag = entries[i].Lag(bounds[i].HighWatermark)
				}
			}
			described.Partitions = append(described.Partitions, row)
		}
		topics = append(topics, described)
	}
	return topics
}

func guardDescribeShareGroupOffsets(a *api.Access, req *kmsg.DescribeShareGroupOffsetsRequest) api.Ruling {
	req.Groups = slices.Clone(req.Groups)
	deniedGroups := api.Withhold(&req.Groups, func(asked kmsg.DescribeShareGroupOffsetsRequestGroup) error {
		return a.Need(acl.Describe, acl.Group(asked.GroupID))
	}, func(asked kmsg.DescribeShareGroupOffsetsRequestGroup, err error) kmsg.DescribeShareGroupOffsetsResponseGroup {
		return kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	})
	deniedTopics := make([][]kmsg.DescribeShareGroupOffsetsResponseGroupTopic, len(req.Groups))
	for i := range req.Groups {
		deniedTopics[i] = api.Withhold(&req.Groups[i].Topics, func(topic kmsg.DescribeShareGroupOffsetsRequestGroupTopic) error {
			return a.Need(acl.Describe, acl.Topic(topic.Topic))
		}, refuseShareOffsets)
	}
	return api.Amend(func(resp *kmsg.DescribeShareGroupOffsetsResponse) {
		for i := range resp.Groups {
			if found := &resp.Groups[i]; found.ErrorCode == 0 {
				found.Topics = append(slices.DeleteFunc(found.Topics, func(topic kmsg.DescribeShareGroupOffsetsResponseGroupTopic) bool {
					return !a.May(acl.Describe, acl.Topic(topic.Topic))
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
