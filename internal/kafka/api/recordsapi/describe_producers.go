package recordsapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/storage/partition"
)

var describeProducersAPI = api.Serve(0, 0, (*handlers).describeProducers,
	api.Guarded("Read on each topic", guardDescribeProducers))

func (h *handlers) describeProducers(_ *sched.Task, _ api.Call, req *kmsg.DescribeProducersRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeProducersResponse()
	// A partition may know a million producers, so naming it again does not list them again.
	described := map[event.Partition]bool{}
	for _, topic := range req.Topics {
		topicErr := meta.CheckTopicName(topic.Topic)
		if topicErr == nil && h.Catalog.Image().Topic(topic.Topic) == nil {
			topicErr = errcode.New(kerr.UnknownTopicOrPartition, "there is no topic %q", topic.Topic)
		}
		result := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			p, err := h.Catalog.Partition(cluster.Named(topic.Topic), index)
			row := kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(cmp.Or(topicErr, err)), ErrorMessage: errcode.Message(topicErr)}
			if row.ErrorCode == 0 {
				if described[p.Name()] {
					continue
				}
				described[p.Name()], row.ActiveProducers = true, activeProducers(p)
			}
			result.Partitions = append(result.Partitions, row)
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func activeProducers(p *partition.Partition) (rows []kmsg.DescribeProducersResponseTopicPartitionActiveProducer) {
	for _, known := range p.Producers() {
		rows = append(rows, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: known.ID, ProducerEpoch: int32(known.Epoch), LastSequence: known.LastSequence, LastTimestamp: known.LastTimestamp,
			CoordinatorEpoch: known.CoordinatorEpoch, CurrentTxnStartOffset: known.TransactionStart,
		})
	}
	return rows
}

func guardDescribeProducers(a *api.Access, req *kmsg.DescribeProducersRequest) api.Ruling {
	denied := api.Withhold(&req.Topics, func(topic kmsg.DescribeProducersRequestTopic) error {
		return cmp.Or(meta.CheckTopicName(topic.Topic), a.Need(acl.Read, acl.Topic(topic.Topic)))
	}, func(topic kmsg.DescribeProducersRequestTopic, err error) kmsg.DescribeProducersResponseTopic {
		answer, message := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}, errcode.Message(err)
		for _, index := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: message})
		}
		return answer
	})
	return api.Amend(func(resp *kmsg.DescribeProducersResponse) { resp.Topics = append(resp.Topics, denied...) })
}
