package sharesapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

var alterShareGroupOffsetsAPI = api.Serve(0, 0, (*handlers).alterShareGroupOffsets,
	api.Guarded("Read on the group, and on each topic", guardAlterShareGroupOffsets))

func (h *handlers) alterShareGroupOffsets(t *sched.Task, _ api.Call, req *kmsg.AlterShareGroupOffsetsRequest) kmsg.Response {
	resp := kmsg.NewPtrAlterShareGroupOffsetsResponse()
	var entries []state.Entry
	var rows []*kmsg.AlterShareGroupOffsetsResponseTopicPartition // of the entries
	for _, topic := range req.Topics {
		answer := kmsg.AlterShareGroupOffsetsResponseTopic{
			Topic: topic.Topic, TopicID: h.Catalog.TopicID(topic.Topic),
			Partitions: make([]kmsg.AlterShareGroupOffsetsResponseTopicPartition, len(topic.Partitions)),
		}
		for i, p := range topic.Partitions {
			err := h.Catalog.CheckExists(cluster.Named(topic.Topic), p.Partition)
			row := &answer.Partitions[i]
			row.Partition = p.Partition
			row.ErrorCode = errcode.Of(err)
			row.ErrorMessage = errcode.Message(err)
			if err == nil {
				key := state.Key{Group: req.GroupID, TopicID: answer.TopicID, Partition: p.Partition}
				entries, rows = append(entries, state.Entry{Key: key, Snapshot: state.Snapshot{Start: p.StartOffset}}), append(rows, row)
			}
		}
		resp.Topics = append(resp.Topics, answer)
	}
	refusals, err := h.Shares.ResetOffsets(t, req.GroupID, entries)
	for i, refusal := range refusals {
		rows[i].ErrorCode, rows[i].ErrorMessage = errcode.Of(refusal.Err), errcode.Message(refusal.Err)
	}
	if err != nil {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return resp
}

// guardAlterShareGroupOffsets keeps a denied topic's id to itself. Kafka sends it, and so shows that the topic exists.
func guardAlterShareGroupOffsets(a *api.Access, req *kmsg.AlterShareGroupOffsetsRequest) api.Ruling {
	if err := a.Need(acl.Read, acl.Group(req.GroupID)); err != nil {
		return api.Refuse(&kmsg.AlterShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.AlterShareGroupOffsetsRequestTopic) error {
		return a.Need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.AlterShareGroupOffsetsRequestTopic, err error) kmsg.AlterShareGroupOffsetsResponseTopic {
		answer, message := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: topic.Topic}, errcode.Message(err)
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), ErrorMessage: message})
		}
		return answer
	})
	return api.Amend(func(resp *kmsg.AlterShareGroupOffsetsResponse) {
		if resp.ErrorCode == 0 {
			resp.Topics = append(resp.Topics, denied...)
		}
	})
}
