package recordsapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/storage/partition"
)

var deleteRecordsAPI = api.Serve(0, 2, (*handlers).deleteRecords,
	api.Guarded("Delete on each topic", guardDeleteRecords))

func (h *handlers) deleteRecords(t *sched.Task, _ api.Call, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	var deletions []partition.Deletion // every one starts before any is awaited
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			deletions = append(deletions, h.startDeletion(topic.Topic, part))
		}
	}
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range req.Topics {
		rows := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			start, err := deletions[0].Wait(t)
			deletions = deletions[1:]
			rows.Partitions = append(rows.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: part.Partition, LowWatermark: start, ErrorCode: errcode.Of(err)})
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}

func (h *handlers) startDeletion(topic string, part kmsg.DeleteRecordsRequestTopicPartition) partition.Deletion {
	p, err := h.Catalog.Partition(cluster.Named(topic), part.Partition)
	switch {
	case err != nil:
		return partition.Deletion{Err: err}
	case meta.IsInternal(topic):
		return partition.Deletion{Err: kerr.InvalidTopicException}
	}
	return p.StartDeleteRecords(part.Offset)
}

func guardDeleteRecords(a *api.Access, req *kmsg.DeleteRecordsRequest) api.Ruling {
	denied := api.Withhold(&req.Topics, func(topic kmsg.DeleteRecordsRequestTopic) error {
		return a.Need(acl.Delete, acl.Topic(topic.Topic))
	}, func(topic kmsg.DeleteRecordsRequestTopic, err error) kmsg.DeleteRecordsResponseTopic {
		answer := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), LowWatermark: -1})
		}
		return answer
	})
	return api.Amend(func(resp *kmsg.DeleteRecordsResponse) { resp.Topics = append(resp.Topics, denied...) })
}
