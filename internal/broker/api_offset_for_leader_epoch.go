package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// Consumers check a committed offset against the answer, and silently reset or rewind on a wrong one.
var _ = serve(2, 4, (*Broker).offsetForLeaderEpoch)

func (b *Broker) offsetForLeaderEpoch(_ *sched.Task, _ *call, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range req.Topics {
		rows := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			row := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: part.Partition, LeaderEpoch: -1, EndOffset: -1}
			p, err := b.partitionAt(topicNamed(topic.Topic), part.Partition, part.CurrentLeaderEpoch)
			if row.ErrorCode = errcode.Of(err); err == nil {
				row.LeaderEpoch, row.EndOffset = p.EndOfEpoch(part.LeaderEpoch)
			}
			rows.Partitions = append(rows.Partitions, row)
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}
