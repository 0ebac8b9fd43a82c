package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
)

// v2 adds the group's error and null for all topics, v7 RequireStable, v8 many groups,
// v9 member epochs, and v10 topic ids.
var _ = serve(1, 10, (*Broker).offsetFetch)

func (b *Broker) offsetFetch(t *sched.Task, c *call, req *kmsg.OffsetFetchRequest) kmsg.Response {
	groups := req.Groups
	if req.Version < 8 {
		groups = []kmsg.OffsetFetchRequestGroup{onlyGroupOf(req)}
	}
	ids := make([]string, len(groups))
	for i := range groups {
		ids[i] = groups[i].Group
	}
	topics, failures := inEachGroup(b, t, ids, func(i int, m *group.Machine, op *coord.Op) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
		return m.FetchOffsets(op, &group.OffsetQuery{
			OffsetFetchRequestGroup: groups[i], Client: c.client, Version: req.Version, RequireStable: req.RequireStable,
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
