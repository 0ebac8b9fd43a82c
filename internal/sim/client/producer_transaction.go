package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// What a transactional producer's errors say of its future. After neither, but
// ErrTimeout, the same call must be made again.
var (
	ErrMustAbort = errors.New("the transaction must be aborted")
	ErrMustClose = errors.New("the producer must be closed")

	errAborted = errors.New("the transaction was aborted")
)

type transactionState int

const (
	transactionUninitialized transactionState = iota
	transactionIdle
	transactionOpen
	transactionCommitting
	transactionAborting
	transactionFailed
	transactionFatal
)

var transactionStateNames = []string{"uninitialized", "outside a transaction", "in a transaction", "committing", "aborting"}

type transaction struct {
	state transactionState
	// started is set once the coordinator may know of the transaction.
	started bool
	// needsEpoch is set when sequence numbers are in doubt.
	needsEpoch bool
	// inDoubt is set while it is unknown whether the transaction has started.
	inDoubt bool
	err     error
}

func (x *transaction) require(states ...transactionState) error {
	switch {
	case slices.Contains(states, x.state):
		return nil
	case x.state == transactionFatal:
		return fmt.Errorf("%w: %w", ErrMustClose, x.err)
	case x.state == transactionFailed:
		return fmt.Errorf("%w: %w", ErrMustAbort, x.err)
	}
	return fmt.Errorf("%w: the producer is %s", ErrIllegalState, transactionStateNames[x.state])
}

func (p *Producer) failTransaction(err error) {
	x := &p.transaction
	if x.state == transactionFatal || x.state == transactionFailed && !isFatal(err) {
		return
	}
	x.state = transactionFailed
	x.err = err
	x.needsEpoch = true
	if isFatal(err) {
		x.state = transactionFatal
	}
	p.giveUpWaiting(err)
}

func isFatal(err error) bool {
	return isAny(err, kerr.ProducerFenced, kerr.InvalidProducerIDMapping, kerr.TransactionalIDAuthorizationFailed, kerr.UnsupportedVersion)
}

// coordinatorError reads an old epoch, from a coordinator, as a newer producer.
func coordinatorError(code int16) error {
	if code == kerr.InvalidProducerEpoch.Code {
		return kerr.ProducerFenced
	}
	return kerr.ErrorForCode(code)
}

// settle turns the failure of a call into the transaction's.
func (p *Producer) settle(err error) error {
	if err == nil || isAny(err, ErrTimeout, sched.ErrCanceled) {
		return err
	}
	p.failTransaction(err)
	return p.transaction.require()
}

func (p *Producer) report(step TransactionStep, err error) error {
	p.emit(Transacted{
		Actor: p.env.Actor, TransactionalID: p.config.transactionalID, Step: step,
		ProducerID: p.identity.id, Epoch: p.identity.epoch, Err: err,
	})
	return err
}

// InitTransactions fences every earlier producer with the same transactional.id.
func (p *Producer) InitTransactions(t *sched.Task) error {
	defer p.enter()()
	if !p.transactional() {
		return fmt.Errorf("%w: transactions need a transactional.id", ErrIllegalState)
	} else if err := p.transaction.require(transactionUninitialized); err != nil {
		return err
	}
	err := p.retry(t, p.now().Add(p.config.maxBlock), func() error {
		if err := p.learnGeneration(t); err != nil {
			return err
		}
		return p.initProducerID(t)
	})
	if err == nil {
		p.transaction.state = transactionIdle
	}
	return p.report(StepInit, err)
}

func (p *Producer) learnGeneration(t *sched.Task) error {
	versions, err := p.ready(t, p.conn(p.anyBroker(), metadataLane))
	if err != nil {
		return err
	}
	p.network.firstGeneration = p.config.onlyFirstGeneration || versions.FinalizedFeaturesEpoch < 0 ||
		!slices.ContainsFunc(versions.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
			return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
		})
	return nil
}

// initProducerID makes one attempt to get an id, or a new epoch of the present one.
func (p *Producer) initProducerID(t *sched.Task) (err error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = optional(p.config.transactionalID), toMillis(p.config.transactionTimeout)
	request.ProducerID, request.ProducerEpoch = p.identity.id, p.identity.epoch
	outcome := func(response *kmsg.InitProducerIDResponse) error { return coordinatorError(response.ErrorCode) }
	var response *kmsg.InitProducerIDResponse
	if p.transactional() {
		response, err = askCoordinator(&p.base, t, transactionKey(p.config.transactionalID), request, outcome)
	} else if response, err = ask[*kmsg.InitProducerIDResponse](&p.base, t, request); err == nil {
		err = outcome(response)
	}
	if err == nil {
		p.identity = identity{response.ProducerID, response.ProducerEpoch}
	}
	return err
}

// BeginTransaction opens a transaction. It sends nothing.
func (p *Producer) BeginTransaction() error {
	defer p.enter()()
	err := p.transaction.require(transactionIdle)
	if err == nil {
		p.transaction.state = transactionOpen
	}
	return p.report(StepBegin, err)
}

// CommitTransaction flushes and commits. It returns once the decision is durable.
func (p *Producer) CommitTransaction(t *sched.Task) error {
	defer p.enter()()
	return p.endTransaction(t, StepCommit)
}

// AbortTransaction drops what has not been sent, and aborts.
func (p *Producer) AbortTransaction(t *sched.Task) error {
	defer p.enter()()
	return p.endTransaction(t, StepAbort)
}

func (p *Producer) endTransaction(t *sched.Task, step TransactionStep) error {
	x := &p.transaction
	ending := transactionCommitting
	from := transactionOpen
	if step == StepAbort {
		ending, from = transactionAborting, transactionFailed
	}
	if err := x.require(transactionOpen, from, ending); err != nil {
		return p.report(step, err)
	}
	x.state = ending
	if step == StepAbort {
		p.giveUpWaiting(errAborted)
	}
	deadline := p.now().Add(p.config.maxBlock)
	if err := cmp.Or(p.flush(t, deadline), p.await(t, deadline, func() bool { return !p.enrolling }), x.require(ending)); err != nil {
		return p.report(step, err)
	}
	// The second generation gets a new epoch from EndTxn itself.
	x.needsEpoch = p.network.firstGeneration && (x.needsEpoch || x.inDoubt || slices.ContainsFunc(p.queues, func(q *sendQueue) bool {
		return q.gap && q.identity == p.identity
	}))
	err := p.retry(t, deadline, func() error {
		if x.started {
			if err := p.requestEnd(t, step == StepCommit); err != nil {
				return err
			}
			x.started = false
		}
		if x.needsEpoch {
			return p.initProducerID(t)
		}
		return nil
	})
	if err == nil {
		*x = transaction{state: transactionIdle}
		for _, queue := range p.queues {
			queue.enrolled = false
		}
	} else if !isAny(err, ErrTimeout, sched.ErrCanceled) && (step == StepAbort || !errors.Is(err, kerr.TransactionAbortable)) {
		x.state, x.err = transactionFatal, err
	}
	return p.report(step, p.settle(err))
}

func (p *Producer) requestEnd(t *sched.Task, commit bool) error {
	request := &kmsg.EndTxnRequest{TransactionalID: p.config.transactionalID, ProducerID: p.identity.id, ProducerEpoch: p.identity.epoch, Commit: commit}
	response, err := askCoordinator(&p.base, t, transactionKey(p.config.transactionalID), request,
		func(response *kmsg.EndTxnResponse) error { return coordinatorError(response.ErrorCode) })
	if err == nil && response.Version >= 5 && response.ProducerID >= 0 {
		p.identity = identity{response.ProducerID, response.ProducerEpoch}
	}
	return err
}
