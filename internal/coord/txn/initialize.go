package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
)

// Initialize gives a transactional id to a producer. claimed is NoProducer for one
// that has just started, and otherwise what a running producer believes itself to be.
// An open transaction is aborted, and the producer told to ask again.
func (c *Coordinator) Initialize(t *sched.Task, id string, timeoutMillis int32, claimed Producer) (Producer, error) {
	longest := config.TransactionMaxTimeout.Get(c.env.Image().Values()).Milliseconds()
	if id != "" && (timeoutMillis <= 0 || int64(timeoutMillis) > longest) {
		return NoProducer, errcode.New(kerr.InvalidTransactionTimeout, "transaction.timeout.ms must be from 1 to %d", longest)
	}
	var granted Producer
	err := c.doWithSpare(t, id, func(spareID int64) step {
		return func(m *machine, op *coord.Op, x *Transaction) error {
			next, err := m.grant(op, x, claimed, spareID)
			if err != nil {
				return err
			}
			next.ID = id
			next.State = Empty
			next.TimeoutMillis = timeoutMillis
			next.StartedAtMillis = -1
			m.advance(op, next)
			op.Emit(event.ProducerInitialized{Transactor: next.transactor(), TimeoutMillis: timeoutMillis})
			granted = next.Producer
			return nil
		}
	})
	if err != nil {
		return NoProducer, err
	}
	return granted, nil
}

// grant returns the id's state with the producer id and epoch that the caller is to have.
func (m *machine) grant(op *coord.Op, x *Transaction, claimed Producer, spareID int64) (Transaction, error) {
	if x == nil {
		return m.create(op, spareID)
	}
	next := *x
	isNewcomer := claimed == NoProducer
	switch {
	case !isNewcomer && claimed.ID != x.Producer.ID && !x.replaced(claimed):
		return next, kerr.ProducerFenced
	case x.State == Ongoing:
		m.advance(op, decide(op, next, false, V2, event.DecidedBySuccessor))
		return next, kerr.ConcurrentTransactions
	case isNewcomer || claimed == x.Producer:
	case claimed.Epoch != x.lastEpoch:
		return next, kerr.ProducerFenced
	case x.Producer.Epoch != retiredEpoch:
		return next, nil // a retry, or the return of a producer that timed out
	}

	next.lastEpoch = claimed.Epoch
	switch {
	case x.Producer.Epoch < finalEpoch:
		next.Producer.Epoch++
		next.previousProducerID = batch.NoProducerID
	case spareID == batch.NoProducerID:
		return next, errNeedsProducerID
	default:
		next.rotate(spareID)
	}
	return next, nil
}

func (m *machine) create(op *coord.Op, spareID int64) (Transaction, error) {
	if err := op.CheckRoom(); err != nil {
		return Transaction{}, err
	}
	if limit := config.MaxTransactionalIDs.Get(m.settings()); len(m.byID) >= limit {
		return Transaction{}, errcode.New(kerr.PolicyViolation,
			"the coordinator already has %d transactional ids in this partition; reuse ids, lower %s or raise %s",
			limit, config.TransactionalIDExpiration.Name(), config.MaxTransactionalIDs.Name())
	}
	if spareID == batch.NoProducerID {
		return Transaction{}, errNeedsProducerID
	}
	return Transaction{
		Producer: Producer{ID: spareID}, lastEpoch: noEpoch,
		nextProducerID: batch.NoProducerID, previousProducerID: batch.NoProducerID,
	}, nil
}
