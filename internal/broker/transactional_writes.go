package broker

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
)

// transactionalWriter is the sender of a Produce or TxnOffsetCommit inside a transaction.
type transactionalWriter struct {
	id       string
	producer txn.Producer
	protocol txn.Protocol
	// knowsAbortable is set if the request's version has TRANSACTION_ABORTABLE.
	knowsAbortable bool
}

// confirm gets leave for writes to join a transaction, and gives each its guard or its
// error. Only a transaction's first write to a partition needs the coordinator.
func (b *Broker) confirm(t *sched.Task, writer transactionalWriter, writes []*write) {
	// The markers of the producer's last transaction may arrive while the coordinator is
	// being asked, and void the guards. Asking again writes nothing, and is quick.
	const maxRounds = 3
	for round := 0; len(writes) > 0; round++ {
		var partitions []event.Partition
		writes = slices.DeleteFunc(writes, func(w *write) bool {
			if round == maxRounds {
				w.err = kerr.ConcurrentTransactions
				return true
			}
			identity := batch.Producer{ID: writer.producer.ID, Epoch: writer.producer.Epoch, BaseSequence: -1, Transactional: true}
			if w.batch != nil {
				identity.BaseSequence = w.batch.BaseSequence()
			}
			var needed bool
			if w.guard, needed = w.partition.Guard(t.Now(), identity, writer.protocol == txn.V2); needed {
				partitions = append(partitions, w.partition.Name())
			}
			w.err = w.guard.Err()
			return !needed
		})
		if len(writes) == 0 {
			return
		}
		included, err := b.askCoordinator(t, writer, partitions)
		for i, w := range writes {
			if w.err = err; err == nil && included != nil && !included[i] {
				w.err = writer.notEnrolled()
			}
		}
		writes = slices.DeleteFunc(writes, func(w *write) bool {
			return w.err != nil || !w.partition.Voided(writer.producer.ID, w.guard)
		})
	}
}

// enrolment asks the coordinator for leave to write to some partitions.
type enrolment struct {
	ID         []byte
	Producer   txn.Producer
	Protocol   txn.Protocol
	Partitions []event.Partition
}

var confirmEnrolment = declareCoordinatorCall("txn.enrol", meta.TransactionsTopic, func(b *Broker, t *sched.Task, e enrolment) ([]bool, error) {
	if e.Protocol == txn.V2 {
		return nil, b.transactions.Enrol(t, string(e.ID), e.Producer, txn.V2, e.Partitions)
	}
	return b.transactions.Verify(t, string(e.ID), e.Producer, e.Partitions)
})

// askCoordinator returns which partitions are in the transaction, or nil if all are.
func (b *Broker) askCoordinator(t *sched.Task, writer transactionalWriter, partitions []event.Partition) (included []bool, err error) {
	included, err = confirmEnrolment.ask(b, t, writer.id, enrolment{[]byte(writer.id), writer.producer, writer.protocol, partitions})
	if errors.Is(err, kerr.ProducerFenced) {
		err = errcode.New(kerr.InvalidProducerEpoch,
			"epoch %d of producer %d is not the current one: its transaction timed out, or another producer has taken its transactional id",
			writer.producer.Epoch, writer.producer.ID)
	}
	return included, err
}

func (w transactionalWriter) notEnrolled() error {
	code := kerr.InvalidTxnState
	if w.knowsAbortable {
		code = kerr.TransactionAbortable
	}
	return errcode.New(code, "the partition was not added to the transaction, or the transaction has ended")
}

// confirmProduce is confirm for the transactional batches of a Produce.
func (b *Broker) confirmProduce(t *sched.Task, req *kmsg.ProduceRequest, writes []write) {
	const firstAbortableVersion, firstV2Version = 11, 12
	var transactional []*write
	var refusal error
	writer := transactionalWriter{protocol: txn.ProtocolOf(req.Version, firstV2Version), knowsAbortable: req.Version >= firstAbortableVersion}
	for i := range writes {
		w := &writes[i]
		if w.err != nil || !w.batch.Transactional() || !w.batch.HasProducer() {
			continue
		}
		producer := txn.Producer{ID: w.batch.ProducerID(), Epoch: w.batch.ProducerEpoch()}
		if len(transactional) > 0 && producer != writer.producer {
			refusal = errcode.New(kerr.InvalidProducerIDMapping, "the request holds transactional batches of more than one producer")
		}
		writer.producer, transactional = producer, append(transactional, w)
	}
	if len(transactional) == 0 {
		return
	}
	if req.TransactionID == nil {
		refusal = errcode.New(kerr.TransactionalIDAuthorizationFailed, "the request holds a transactional batch, and names no transactional id")
	}
	if refusal != nil {
		for i := range writes {
			writes[i] = write{err: refusal}
		}
		return
	}
	writer.id = *req.TransactionID
	b.confirm(t, writer, slices.Clone(transactional))
	for _, w := range transactional {
		if w.err != nil {
			w.batch, w.err = nil, retriableInProduce(w.err, writer.protocol)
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
