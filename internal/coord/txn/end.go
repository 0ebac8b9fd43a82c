package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
)

// End commits or aborts the producer's transaction, and returns what the producer is
// from now on. It returns once the decision is durable, before the markers are.
func (c *Coordinator) End(t *sched.Task, id string, p Producer, protocol Protocol, commit bool) (Producer, error) {
	var successor Producer
	err := c.doWithSpare(t, id, func(spareID int64) step {
		return func(m *machine, op *coord.Op, x *Transaction) (err error) {
			if protocol == V2 {
				err = m.endAndBump(op, x, p, commit, spareID)
			} else {
				err = m.end(op, x, p, commit)
			}
			if err == nil {
				successor = m.byID[id].successor()
			}
			return err
		}
	})
	if err != nil {
		return NoProducer, err
	}
	return successor, nil
}

// end is V1's EndTxn, in which a retry differs from a new request only by the state.
func (m *machine) end(op *coord.Op, x *Transaction, p Producer, commit bool) error {
	if err := checkHolder(x, p); err != nil {
		return err
	}
	if x.State == Ongoing {
		m.advance(op, decide(op, *x, commit, V1, event.DecidedByProducer))
	} else if !x.complete() || x.commits() != commit {
		return kerr.InvalidTxnState
	}
	return nil
}

// endAndBump is V2's EndTxn, in which a retry carries the epoch before the present one.
func (m *machine) endAndBump(op *coord.Op, x *Transaction, p Producer, commit bool, spareID int64) error {
	if x != nil && x.complete() && (x.replaced(p) || p.ID == x.Producer.ID && int(p.Epoch)+1 == int(x.Producer.Epoch)) {
		return m.repeatEnd(op, *x, commit, spareID)
	}
	if err := checkHolder(x, p); err != nil {
		return err
	}
	next := *x
	if x.State != Ongoing {
		if commit {
			return kerr.InvalidTxnState
		}
		// The producer cannot know whether a write enrolled anything, so it may
		// always abort, and the bump shuts out writes that are still on their way.
		next.StartedAtMillis = op.Now.UnixMilli()
	}
	if p.Epoch == finalEpoch {
		if spareID == batch.NoProducerID {
			return errNeedsProducerID
		}
		next.nextProducerID = spareID
	}
	m.advance(op, decide(op, next, commit, V2, event.DecidedByProducer))
	return nil
}

func (m *machine) repeatEnd(op *coord.Op, x Transaction, commit bool, spareID int64) error {
	switch {
	case x.commits() != commit:
		return kerr.InvalidTxnState
	case x.Producer.Epoch != retiredEpoch:
		return nil
	case spareID == batch.NoProducerID:
		return errNeedsProducerID
	}
	// The coordinator aborted at the final epoch, and the producer needs one to go on with.
	x.rotate(spareID)
	m.advance(op, x)
	return nil
}

// decide returns x with its outcome fixed, for the caller to store.
func decide(op *coord.Op, x Transaction, commit bool, protocol Protocol, by event.Decider) Transaction {
	op.Emit(event.TransactionDecided{Transactor: x.transactor(), Partitions: partitionsOf(x.Targets), Commit: commit, By: by})
	x.State = PrepareAbort
	x.protocol = protocol
	x.previousProducerID = batch.NoProducerID
	if commit {
		x.State = PrepareCommit
	}
	if protocol == V2 {
		x.lastEpoch = x.Producer.Epoch
		x.Producer.Epoch++
	}
	return x
}
