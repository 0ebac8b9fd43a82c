package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

func guardInitProducerID(a *access, req *kmsg.InitProducerIDRequest) ruling {
	var err error
	switch {
	case req.TransactionalID != nil:
		err = a.need(acl.Write, acl.TransactionalID(*req.TransactionalID))
	case !a.policy.AllowsSome(a.subject, acl.Write, kmsg.ACLResourceTypeTopic):
		err = a.need(acl.IdempotentWrite, acl.Cluster)
	}
	if err != nil {
		return refuse(&kmsg.InitProducerIDResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1})
	}
	return ruling{}
}

// guardAddPartitionsToTxn adds no partition if one is denied.
func guardAddPartitionsToTxn(a *access, req *kmsg.AddPartitionsToTxnRequest) ruling {
	if req.Version >= firstBatchedAddVersion {
		if err := a.need(acl.ClusterAction, acl.Cluster); err != nil {
			return refuse(&kmsg.AddPartitionsToTxnResponse{ErrorCode: errcode.Of(err)})
		}
		return ruling{}
	}
	whole := a.need(acl.Write, acl.TransactionalID(req.TransactionalID))
	refusals := mapped(req.Topics, func(topic kmsg.AddPartitionsToTxnRequestTopic) error {
		switch {
		case whole != nil:
			return whole
		case meta.IsInternal(topic.Topic):
			return kerr.TopicAuthorizationFailed
		}
		return a.need(acl.Write, acl.Topic(topic.Topic))
	})
	if whole == nil && cmp.Or(refusals...) == nil {
		return ruling{}
	}
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for i, topic := range req.Topics {
		answer, found := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}, a.image.Topic(topic.Topic)
		for _, index := range topic.Partitions {
			var otherwise error = kerr.OperationNotAttempted
			if found == nil || index < 0 || index >= found.Partitions {
				otherwise = kerr.UnknownTopicOrPartition
			}
			answer.Partitions = append(answer.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(cmp.Or(refusals[i], otherwise))})
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return refuse(resp)
}

func (a *access) needToCommitInTransaction(transactionalID, groupID string) error {
	if err := a.need(acl.Write, acl.TransactionalID(transactionalID)); err != nil {
		return err
	}
	return a.need(acl.Read, acl.Group(groupID))
}

func guardAddOffsetsToTxn(a *access, req *kmsg.AddOffsetsToTxnRequest) ruling {
	if err := a.needToCommitInTransaction(req.TransactionalID, req.Group); err != nil {
		return refuse(&kmsg.AddOffsetsToTxnResponse{ErrorCode: errcode.Of(err)})
	}
	return ruling{}
}

func guardTxnOffsetCommit(a *access, req *kmsg.TxnOffsetCommitRequest) ruling {
	if err := a.needToCommitInTransaction(req.TransactionalID, req.Group); err != nil {
		return refuse(group.RefuseCommitInTransaction(req, err))
	}
	denied := withhold(&req.Topics, func(topic kmsg.TxnOffsetCommitRequestTopic) error {
		return a.need(acl.Read, acl.Topic(topic.Topic))
	}, func(topic kmsg.TxnOffsetCommitRequestTopic, err error) kmsg.TxnOffsetCommitResponseTopic {
		return group.RefuseCommitInTransaction(&kmsg.TxnOffsetCommitRequest{Topics: []kmsg.TxnOffsetCommitRequestTopic{topic}}, err).Topics[0]
	})
	return amend(func(resp *kmsg.TxnOffsetCommitResponse) { resp.Topics = append(resp.Topics, denied...) })
}

func guardEndTxn(a *access, req *kmsg.EndTxnRequest) ruling {
	if err := a.need(acl.Write, acl.TransactionalID(req.TransactionalID)); err != nil {
		return refuse(&kmsg.EndTxnResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1})
	}
	return ruling{}
}

func guardWriteTxnMarkers(a *access, req *kmsg.WriteTxnMarkersRequest) ruling {
	if a.may(acl.Alter, acl.Cluster) || a.need(acl.ClusterAction, acl.Cluster) == nil {
		return ruling{}
	}
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, marker := range req.Markers {
		answer := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			answer.Topics = append(answer.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic, Partitions: mapped(topic.Partitions,
				func(index int32) kmsg.WriteTxnMarkersResponseMarkerTopicPartition {
					return kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: kerr.ClusterAuthorizationFailed.Code}
				})})
		}
		resp.Markers = append(resp.Markers, answer)
	}
	return refuse(resp)
}

func guardDescribeTransactions(a *access, req *kmsg.DescribeTransactionsRequest) ruling {
	denied := withhold(&req.TransactionalIDs, func(id string) error {
		return a.need(acl.Describe, acl.TransactionalID(id))
	}, func(id string, err error) kmsg.DescribeTransactionsResponseTransactionState {
		return kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
	})
	return amend(func(resp *kmsg.DescribeTransactionsResponse) {
		for i := range resp.TransactionStates {
			state := &resp.TransactionStates[i]
			state.Topics = slices.DeleteFunc(state.Topics, func(topic kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
				return !a.may(acl.Describe, acl.Topic(topic.Topic))
			})
		}
		resp.TransactionStates = append(resp.TransactionStates, denied...)
	})
}

func guardListTransactions(a *access, _ *kmsg.ListTransactionsRequest) ruling {
	return amend(func(resp *kmsg.ListTransactionsResponse) {
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(state kmsg.ListTransactionsResponseTransactionState) bool {
			return !a.may(acl.Describe, acl.TransactionalID(state.TransactionalID))
		})
	})
}
