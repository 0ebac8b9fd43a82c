package recordsapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/security/acl"
)

// Consumers check a committed offset against the answer, and silently reset or rewind on a wrong one.
var offsetForLeaderEpochAPI = api.Serve(2, 4, (*handlers).offsetForLeaderEpoch,
	api.Guarded("Describe on each topic, or ClusterAction on the cluster", guardOffsetForLeaderEpoch))

func (h *handlers) offsetForLeaderEpoch(_ *sched.Task, _ api.Call, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range req.Topics {
		rows := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			row := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: part.Partition, LeaderEpoch: -1, EndOffset: -1}
			p, err := h.Catalog.PartitionAt(cluster.Named(topic.Topic), part.Partition, part.CurrentLeaderEpoch)
			row.ErrorCode = errcode.Of(err)
			if err == nil {
				row.LeaderEpoch, row.EndOffset = p.EndOfEpoch(part.LeaderEpoch)
			}
			rows.Partitions = append(rows.Partitions, row)
		}
		resp.Topics = append(resp.Topics, rows)
	}
	return resp
}

func guardOffsetForLeaderEpoch(a *api.Access, req *kmsg.OffsetForLeaderEpochRequest) api.Ruling {
	if a.May(acl.ClusterAction, acl.Cluster) {
		return api.Ruling{}
	}
	denied := api.Withhold(&req.Topics, func(topic kmsg.OffsetForLeaderEpochRequestTopic) error {
		return a.Need(acl.Describe, acl.Topic(topic.Topic))
	}, func(topic kmsg.OffsetForLeaderEpochRequestTopic, err error) kmsg.OffsetForLeaderEpochResponseTopic {
		answer := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), LeaderEpoch: -1, EndOffset: -1})
		}
		return answer
	})
	return api.Amend(func(resp *kmsg.OffsetForLeaderEpochResponse) { resp.Topics = append(resp.Topics, denied...) })
}
