package topicsapi

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

var describeTopicPartitionsAPI = api.Serve(0, 0, (*handlers).describeTopicPartitions,
	api.Guarded("Describe on each topic", guardDescribeTopicPartitions))

// describeTopicPartitions serves DescribeTopicPartitions: one page of partitions,
// in the order of their topics' names, and a cursor if there are more.
func (h *handlers) describeTopicPartitions(_ *sched.Task, c api.Call, req *kmsg.DescribeTopicPartitionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		cursor = *req.Cursor
	}
	listed := make([]string, len(req.Topics))
	for i, topic := range req.Topics {
		listed[i] = topic.Topic
	}
	if cursor.Partition < 0 || req.Cursor != nil && len(listed) > 0 && !slices.Contains(listed, cursor.Topic) {
		for _, name := range listed {
			result := kmsg.NewDescribeTopicPartitionsResponseTopic()
			result.Topic, result.ErrorCode = &name, kerr.InvalidRequest.Code
			resp.Topics = append(resp.Topics, result)
		}
		return resp
	}

	image := h.Catalog.Image()
	room := max(min(req.ResponsePartitionLimit, int32(config.MaxRequestPartitions.Get(image.Values()))), 1)
	for name := range namesFrom(image, listed, cursor.Topic) {
		if !c.Topics.Passes(name) {
			continue
		}
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		var first int32
		if name == cursor.Topic {
			first = cursor.Partition
		}
		page, more := h.topicPage(c, image, name, first, room)
		resp.Topics = append(resp.Topics, page)
		if more {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: first + room}
			break
		}
		room -= int32(len(page.Partitions))
	}
	return resp
}

// namesFrom yields the listed names, or every topic's if none is listed, in order from first.
func namesFrom(image *meta.Image, listed []string, first string) iter.Seq[string] {
	if len(listed) > 0 {
		listed = slices.Compact(slices.Sorted(slices.Values(listed)))
		start, _ := slices.BinarySearch(listed, first)
		return slices.Values(listed[start:])
	}
	return func(yield func(string) bool) {
		for topic := range image.TopicsFrom(first) {
			if !yield(topic.Name) {
				return
			}
		}
	}
}

func (h *handlers) topicPage(c api.Call, image *meta.Image, name string, first, room int32) (page kmsg.DescribeTopicPartitionsResponseTopic, more bool) {
	page = kmsg.DescribeTopicPartitionsResponseTopic{Topic: &name, IsInternal: meta.IsInternal(name), AuthorizedOperations: api.TopicOperations}
	topic := image.Topic(name)
	if topic == nil {
		page.ErrorCode = errcode.Of(api.MissingTopic(name))
		return page, false
	}
	page.TopicID = topic.ID
	none := []int32{}
	for i := range min(topic.Partitions-first, room) {
		p := h.describePartition(c, image, topic, first+i)
		page.Partitions = append(page.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: first + i, LeaderID: p.leader, LeaderEpoch: p.epoch,
			Replicas: p.replicas, ISR: p.inSync, OfflineReplicas: p.offline, EligibleLeaderReplicas: none, LastKnownELR: none,
		})
	}
	return page, topic.Partitions-first > room
}

// guardDescribeTopicPartitions has the handler skip topics, so that no cursor names a hidden one.
func guardDescribeTopicPartitions(a *api.Access, req *kmsg.DescribeTopicPartitionsRequest) api.Ruling {
	a.Topics = a.DescribableTopics()
	return api.Amend(func(resp *kmsg.DescribeTopicPartitionsResponse) {
		for i, topic := range resp.Topics {
			if topic.ErrorCode == kerr.InvalidRequest.Code {
				return // every topic that was named has this answer
			}
			a.Narrow(&resp.Topics[i].AuthorizedOperations, acl.Topic(*topic.Topic))
		}
		listed, _ := api.Distinct(req.Topics, func(topic kmsg.DescribeTopicPartitionsRequestTopic) string { return topic.Topic })
		for _, topic := range listed {
			if req.Cursor != nil && topic.Topic < req.Cursor.Topic {
				continue
			}
			if err := a.Need(acl.Describe, acl.Topic(topic.Topic)); err != nil {
				answer := kmsg.NewDescribeTopicPartitionsResponseTopic()
				answer.Topic, answer.ErrorCode = &topic.Topic, errcode.Of(err)
				resp.Topics = append(resp.Topics, answer)
			}
		}
	})
}
