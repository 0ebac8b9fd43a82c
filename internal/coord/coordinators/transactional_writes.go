package coordinators

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/storage/partition"
)

// TransactionalWriter is the sender of a Produce or TxnOffsetCommit inside a transaction.
type TransactionalWriter struct {
	ID       string
	Producer txn.Producer
	Protocol txn.Protocol
	// KnowsAbortable is set if the request's version has TRANSACTION_ABORTABLE.
	KnowsAbortable bool
}

// Write is a batch on its way to a partition. Batch is nil for offsets, which their coordinator writes.
type Write struct {
	Partition *partition.Partition
	Batch     batch.Batch
	Guard     partition.Guard
	Err       error
}

// VerifyWrites asks the coordinator whether each partition belongs to the producer's open transaction,
// and gives each write its guard or its error. Only a transaction's first write to a partition needs the coordinator.
func (x *Transactions) VerifyWrites(t *sched.Task, writer TransactionalWriter, writes []*Write) {
	// The markers of the producer's last transaction may arrive while the coordinator is
	// being asked, and void the guards. Asking again writes nothing, and is quick.
	const maxRounds = 3
	for round := 0; len(writes) > 0; round++ {
		var partitions []event.Partition
		writes = slices.DeleteFunc(writes, func(w *Write) bool {
			if round == maxRounds {
				w.Err = kerr.ConcurrentTransactions
				return true
			}
			identity := batch.Producer{ID: writer.Producer.ID, Epoch: writer.Producer.Epoch, BaseSequence: -1, Transactional: true}
			if w.Batch != nil {
				identity.BaseSequence = w.Batch.BaseSequence()
			}
			var needed bool
			w.Guard, needed = w.Partition.Guard(t.Now(), identity, writer.Protocol == txn.V2)
			if needed {
				partitions = append(partitions, w.Partition.Name())
			}
			w.Err = w.Guard.Err()
			return !needed
		})
		if len(writes) == 0 {
			return
		}
		included, err := x.askCoordinator(t, writer, partitions)
		for i, w := range writes {
			w.Err = err
			if err == nil && included != nil && !included[i] {
				w.Err = writer.notEnrolled()
			}
		}
		writes = slices.DeleteFunc(writes, func(w *Write) bool {
			return w.Err != nil || !w.Partition.Voided(writer.Producer.ID, w.Guard)
		})
	}
}

// enrolment asks the coordinator to add some partitions to a transaction, or to verify that it has them.
type enrolment struct {
	ID         []byte            `json:"ID"`
	Producer   txn.Producer      `json:"Producer"`
	Protocol   txn.Protocol      `json:"Protocol"`
	Partitions []event.Partition `json:"Partitions"`
}

// askCoordinator returns which partitions are in the transaction, or nil if all are.
func (x *Transactions) askCoordinator(t *sched.Task, writer TransactionalWriter, partitions []event.Partition) (included []bool, err error) {
	included, err = x.enrol.Ask(t, writer.ID, enrolment{[]byte(writer.ID), writer.Producer, writer.Protocol, partitions})
	if errors.Is(err, kerr.ProducerFenced) {
		err = errcode.New(kerr.InvalidProducerEpoch,
			"epoch %d of producer %d is not the current one: its transaction timed out, or another producer has taken its transactional id",
			writer.Producer.Epoch, writer.Producer.ID)
	}
	return included, err
}

func (w TransactionalWriter) notEnrolled() error {
	code := kerr.InvalidTxnState
	if w.KnowsAbortable {
		code = kerr.TransactionAbortable
	}
	return errcode.New(code, "the partition was not added to the transaction, or the transaction has ended")
}

func (x *Transactions) serveEnrolment(t *sched.Task, e enrolment) ([]bool, error) {
	if e.Protocol == txn.V2 {
		return nil, x.Enrol(t, string(e.ID), e.Producer, txn.V2, e.Partitions)
	}
	return x.Verify(t, string(e.ID), e.Producer, e.Partitions)
}
