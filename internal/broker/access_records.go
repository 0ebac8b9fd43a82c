package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

func guardProduce(a *access, req *kmsg.ProduceRequest) ruling {
	var whole error
	if req.TransactionID != nil && holdsTransaction(req) { // without an id, the handler refuses it
		whole = a.need(acl.Write, acl.TransactionalID(*req.TransactionID))
	}
	denied := withhold(&req.Topics, func(topic kmsg.ProduceRequestTopic) error {
		if whole != nil {
			return whole
		}
		return a.needTopic(acl.Write, topicRef{topic.Topic, topic.TopicID, req.Version >= 13})
	}, func(topic kmsg.ProduceRequestTopic, err error) kmsg.ProduceResponseTopic {
		refused := write{err: err}
		return kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: mapped(topic.Partitions,
			func(part kmsg.ProduceRequestTopicPartition) kmsg.ProduceResponseTopicPartition {
				return refused.outcome(part.Partition)
			})}
	})
	switch {
	case denied == nil:
		return ruling{}
	case req.Acks == 0: // closing the connection is the only way to tell such a client
		return ruling{amend: func(kmsg.Response) kmsg.Response { return nil }}
	}
	return amend(func(resp *kmsg.ProduceResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func holdsTransaction(req *kmsg.ProduceRequest) bool {
	for _, topic := range req.Topics {
		for _, part := range topic.Partitions {
			if first, _, err := batch.Split(part.Records); err == nil && first.Transactional() {
				return true
			}
		}
	}
	return false
}

// guardFetch judges a session's partitions at every request, though the request does not name them.
func guardFetch(a *access, req *kmsg.FetchRequest) ruling {
	replica := req.ReplicaID
	if req.Version >= 15 {
		replica = req.ReplicaState.ID
	}
	if replica < 0 {
		a.call.topics = a.readableTopics()
	} else if a.need(acl.ClusterAction, acl.Cluster) != nil {
		a.call.topics = func(topicRef) error { return kerr.TopicAuthorizationFailed }
	}
	return ruling{}
}

func guardListOffsets(a *access, req *kmsg.ListOffsetsRequest) ruling {
	denied := withhold(&req.Topics, func(topic kmsg.ListOffsetsRequestTopic) error {
		return a.need(acl.Describe, acl.Topic(topic.Topic))
	}, func(topic kmsg.ListOffsetsRequestTopic, err error) kmsg.ListOffsetsResponseTopic {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.ListOffsetsResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), Timestamp: -1, Offset: -1, LeaderEpoch: -1})
		}
		return answer
	})
	return amend(func(resp *kmsg.ListOffsetsResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func guardOffsetForLeaderEpoch(a *access, req *kmsg.OffsetForLeaderEpochRequest) ruling {
	if a.may(acl.ClusterAction, acl.Cluster) {
		return ruling{}
	}
	denied := withhold(&req.Topics, func(topic kmsg.OffsetForLeaderEpochRequestTopic) error {
		return a.need(acl.Describe, acl.Topic(topic.Topic))
	}, func(topic kmsg.OffsetForLeaderEpochRequestTopic, err error) kmsg.OffsetForLeaderEpochResponseTopic {
		answer := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), LeaderEpoch: -1, EndOffset: -1})
		}
		return answer
	})
	return amend(func(resp *kmsg.OffsetForLeaderEpochResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func guardDeleteRecords(a *access, req *kmsg.DeleteRecordsRequest) ruling {
	denied := withhold(&req.Topics, func(topic kmsg.DeleteRecordsRequestTopic) error {
		return a.need(acl.Delete, acl.Topic(topic.Topic))
	}, func(topic kmsg.DeleteRecordsRequestTopic, err error) kmsg.DeleteRecordsResponseTopic {
		answer := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: part.Partition, ErrorCode: errcode.Of(err), LowWatermark: -1})
		}
		return answer
	})
	return amend(func(resp *kmsg.DeleteRecordsResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func guardDescribeProducers(a *access, req *kmsg.DescribeProducersRequest) ruling {
	denied := withhold(&req.Topics, func(topic kmsg.DescribeProducersRequestTopic) error {
		return cmp.Or(meta.CheckTopicName(topic.Topic), a.need(acl.Read, acl.Topic(topic.Topic)))
	}, func(topic kmsg.DescribeProducersRequestTopic, err error) kmsg.DescribeProducersResponseTopic {
		answer, message := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}, errcode.Message(err)
		for _, index := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(err), ErrorMessage: message})
		}
		return answer
	})
	return amend(func(resp *kmsg.DescribeProducersResponse) { resp.Topics = append(resp.Topics, denied...) })
}
