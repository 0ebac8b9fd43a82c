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
)

var deleteRecordsAPI = api.Serve(0, 2, (*handlers).deleteRecords,
	api.Guarded("Delete on each topic", guardDeleteRecords))

func (h *handlers) deleteRecords(t *sched.Task, _ api.Call, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range req.Topics {
		rows := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			row := kmsg.DeleteRecordsResponseTopicPartition{Partition: part.Partition, LowWatermark: -1}
			p, err := h.Catalog.Partition(cluster.Named(topic.Topic), part.Partition)
			if err == nil && meta.IsInternal(topic.Topic) {
				err = kerr.InvalidTopicException
			} else if err == nil {
				row.LowWatermark, err = p.DeleteRecords(t, part.Offset)
			}
			row.ErrorCode = errcode.Of(err)
			rows.Partitions = append(rows.Partitions, row)
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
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
