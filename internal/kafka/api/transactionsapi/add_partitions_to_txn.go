package transactionsapi

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/kafka/api"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/security/acl"
)

// v2 has PRODUCER_FENCED. v4 is for brokers: it batches transactions, and can verify
// without adding.
var addPartitionsToTxnAPI = api.Serve(0, 5, (*handlers).addPartitionsToTxn,
	api.Guarded("Write on the transactional id, and on every topic; from v4, ClusterAction on the cluster instead", guardAddPartitionsToTxn))

const firstBatchedAddVersion = 4

func (h *handlers) addPartitionsToTxn(t *sched.Task, _ api.Call, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	if req.Version >= firstBatchedAddVersion {
		for i := range req.Transactions {
			resp.Transactions = append(resp.Transactions, h.addToTransaction(t, req.Version, &req.Transactions[i]))
		}
		return resp
	}
	only := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, topic := range req.Topics {
		only.Topics = append(only.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	for _, topic := range h.addToTransaction(t, req.Version, &only).Topics {
		result := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(part))
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func (h *handlers) addToTransaction(t *sched.Task, version int16, req *kmsg.AddPartitionsToTxnRequestTransaction) kmsg.AddPartitionsToTxnResponseTransaction {
	var partitions []event.Partition
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, event.Partition{Topic: topic.Topic, Index: index})
		}
	}
	results := h.enrolOrVerify(t, version, req, partitions)
	resp := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: req.TransactionalID}
	for _, topic := range req.Topics {
		result := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{
				Partition: index, ErrorCode: fencedCode(results[0], version, 2),
			})
			results = results[1:]
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

// enrolOrVerify returns a result for each partition. If one cannot be added, none is.
func (h *handlers) enrolOrVerify(t *sched.Task, version int16, req *kmsg.AddPartitionsToTxnRequestTransaction, partitions []event.Partition) []error {
	results := make([]error, len(partitions))
	for i, p := range partitions {
		if meta.IsInternal(p.Topic) && (version < firstBatchedAddVersion || p.Topic != meta.OffsetsTopic) {
			results[i] = kerr.TopicAuthorizationFailed
		} else {
			results[i] = h.Catalog.CheckExists(cluster.Named(p.Topic), p.Index)
		}
	}
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	var included []bool
	var err error
	switch {
	case cmp.Or(results...) != nil:
		err = kerr.OperationNotAttempted
	case req.VerifyOnly:
		included, err = h.Transactions.Verify(t, req.TransactionalID, producer, partitions)
	default:
		err = h.Transactions.Enrol(t, req.TransactionalID, producer, txn.ProtocolOf(version, firstBatchedAddVersion), partitions)
	}
	for i := range results {
		results[i] = cmp.Or(results[i], err)
		if included != nil && !included[i] {
			results[i] = kerr.TransactionAbortable
		}
	}
	return results
}

// guardAddPartitionsToTxn adds no partition if one is denied.
func guardAddPartitionsToTxn(a *api.Access, req *kmsg.AddPartitionsToTxnRequest) api.Ruling {
	if req.Version >= firstBatchedAddVersion {
		if err := a.Need(acl.ClusterAction, acl.Cluster); err != nil {
			return api.Refuse(&kmsg.AddPartitionsToTxnResponse{ErrorCode: errcode.Of(err)})
		}
		return api.Ruling{}
	}
	whole := a.Need(acl.Write, acl.TransactionalID(req.TransactionalID))
	refusals := api.Mapped(req.Topics, func(topic kmsg.AddPartitionsToTxnRequestTopic) error {
		switch {
		case whole != nil:
			return whole
		case meta.IsInternal(topic.Topic):
			return kerr.TopicAuthorizationFailed
		}
		return a.Need(acl.Write, acl.Topic(topic.Topic))
	})
	if whole == nil && cmp.Or(refusals...) == nil {
		return api.Ruling{}
	}
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for i, topic := range req.Topics {
		answer, found := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}, a.Image.Topic(topic.Topic)
		for _, index := range topic.Partitions {
			var otherwise error = kerr.OperationNotAttempted
			if found == nil || index < 0 || index >= found.Partitions {
				otherwise = kerr.UnknownTopicOrPartition
			}
			answer.Partitions = append(answer.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: errcode.Of(cmp.Or(refusals[i], otherwise))})
		}
		resp.Topics = append(resp.Topics, answer)
	}
	return api.Refuse(resp)
}
