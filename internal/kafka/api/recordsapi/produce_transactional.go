package recordsapi

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/coordinators"
	"github.com/weirmq/weir/internal/coord/txn"
)

// verifyTransactional has the coordinator verify the transactional batches of a Produce.
func (h *handlers) verifyTransactional(t *sched.Task, req *kmsg.ProduceRequest, writes []write) {
	const firstAbortableVersion, firstV2Version = 11, 12
	var transactional []*coordinators.Write
	var refusal error
	writer := coordinators.TransactionalWriter{Protocol: txn.ProtocolOf(req.Version, firstV2Version), KnowsAbortable: req.Version >= firstAbortableVersion}
	for i := range writes {
		w := &writes[i]
		if w.Err != nil || !w.Batch.Transactional() || !w.Batch.HasProducer() {
			continue
		}
		producer := txn.Producer{ID: w.Batch.ProducerID(), Epoch: w.Batch.ProducerEpoch()}
		if len(transactional) > 0 && producer != writer.Producer {
			refusal = errcode.New(kerr.InvalidProducerIDMapping, "the request holds transactional batches of more than one producer")
		}
		writer.Producer = producer
		transactional = append(transactional, &w.Write)
	}
	if len(transactional) == 0 {
		return
	}
	if req.TransactionID == nil {
		refusal = errcode.New(kerr.TransactionalIDAuthorizationFailed, "the request holds a transactional batch, and names no transactional id")
	}
	if refusal != nil {
		for i := range writes {
			writes[i] = write{Write: coordinators.Write{Err: refusal}}
		}
		return
	}
	writer.ID = *req.TransactionID
	h.Transactions.VerifyWrites(t, writer, slices.Clone(transactional))
	for _, w := range transactional {
		if w.Err != nil {
			w.Batch, w.Err = nil, retriableInProduce(w.Err, writer.Protocol)
		}
	}
}

// retriableInProduce replaces a coordinator's passing errors, which producers do not
// expect from Produce, with one that makes them simply try again.
func retriableInProduce(err error, protocol txn.Protocol) error {
	if errors.Is(err, kerr.CoordinatorNotAvailable) || protocol == txn.V1 && errors.Is(err, kerr.ConcurrentTransactions) {
		return errcode.New(kerr.NotEnoughReplicas, "the transaction cannot be confirmed yet: %s", err.Error())
	}
	return err
}
