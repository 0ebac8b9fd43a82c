package broker

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
)

// v2 has PRODUCER_FENCED. v4 is for brokers: it batches transactions, and can verify
// without adding.
var _ = serve(0, 5, (*Broker).addPartitionsToTxn)

const firstBatchedAddVersion = 4

func (b *Broker) addPartitionsToTxn(t *sched.Task, _ *call, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	if req.Version >= firstBatchedAddVersion {
		for i := range req.Transactions {
			resp.Transactions = append(resp.Transactions, b.addToTransaction(t, req.Version, &req.Transactions[i]))
		}
		return resp
	}
	only := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: req.TransactionalID, ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	for _, topic := range req.Topics {
		only.Topics = append(only.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	for _, topic := range b.addToTransaction(t, req.Version, &only).Topics {
		result := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, part := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition(part))
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func (b *Broker) addToTransaction(t *sched.Task, version int16, req *kmsg.AddPartitionsToTxnRequestTransaction) kmsg.AddPartitionsToTxnResponseTransaction {
	var partitions []event.Partition
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, event.Partition{Topic: topic.Topic, Index: index})
		}
	}
	results := b.enrolOrVerify(t, version, req, partitions)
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
func (b *Broker) enrolOrVerify(t *sched.Task, version int16, req *kmsg.AddPartitionsToTxnRequestTransaction, partitions []event.Partition) []error {
	results := make([]error, len(partitions))
	for i, p := range partitions {
		if meta.IsInternal(p.Topic) && (version < firstBatchedAddVersion || p.Topic != meta.OffsetsTopic) {
			results[i] = kerr.TopicAuthorizationFailed
		} else {
			results[i] = b.checkExists(topicNamed(p.Topic), p.Index)
		}
	}
	producer := txn.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	var included []bool
	var err error
	switch {
	case cmp.Or(results...) != nil:
		err = kerr.OperationNotAttempted
	case req.VerifyOnly:
		included, err = b.transactions.Verify(t, req.TransactionalID, producer, partitions)
	default:
		err = b.transactions.Enrol(t, req.TransactionalID, producer, txn.ProtocolOf(version, firstBatchedAddVersion), partitions)
	}
	for i := range results {
		if results[i] = cmp.Or(results[i], err); included != nil && !included[i] {
			results[i] = kerr.TransactionAbortable
		}
	}
	return results
}
