package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
)

var _ = serve(0, 2, (*Broker).deleteRecords)

func (b *Broker) deleteRecords(t *sched.Task, _ *call, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range req.Topics {
		rows := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			row := kmsg.DeleteRecordsResponseTopicPartition{Partition: part.Partition, LowWatermark: -1}
			p, err := b.partition(topicNamed(topic.Topic), part.Partition)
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
