package coord

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
)

// Ticket is a parked request. The machine keeps it, and a later operation answers it.
type Ticket[T any] struct {
	loaded *sched.Scope
	answer atomic.Pointer[T]
	done   sched.Signal
	// commitDue is nil until an operation has answered.
	commitDue atomic.Pointer[time.Time]
}

// NewTicket parks the current request.
func NewTicket[T any](op *Op) *Ticket[T] { return &Ticket[T]{loaded: op.run.scope} }

// Answer gives the waiter value once op is committed. Only the first answer counts.
// The value must not alias the machine's state.
func (k *Ticket[T]) Answer(op *Op, value T) {
	k.commitDue.CompareAndSwap(nil, new(op.Now.Add(CommitTimeout)))
	op.Then(func() { k.settle(value) })
}

func (k *Ticket[T]) settle(value T) {
	k.answer.CompareAndSwap(nil, &value)
	k.done.Notify()
}

// Wait returns the answer, or NOT_COORDINATOR if the shard unloads first. Whatever
// the deadline, it waits no longer than CommitTimeout for the commit of an answer.
func (k *Ticket[T]) Wait(t *sched.Task, deadline time.Time) (T, error) {
	var none T
	if answer := k.answer.Load(); answer != nil {
		return *answer, nil
	}
	defer k.loaded.OnCancel(k.done.Notify)()
	if err := k.awaitDone(t, deadline); err != nil {
		return none, err
	}
	if answer := k.answer.Load(); answer != nil {
		return *answer, nil
	}
	return none, kerr.NotCoordinator
}

// awaitDone looks once in each CommitTimeout whether there is an answer, so that none has to wake it twice.
func (k *Ticket[T]) awaitDone(t *sched.Task, deadline time.Time) error {
	for {
		lookAt := t.Now().Add(CommitTimeout)
		commitDue := k.commitDue.Load()
		if commitDue != nil {
			lookAt = *commitDue
		}
		if !deadline.Equal(sched.Forever) && !deadline.After(lookAt) {
			return t.Wait(&k.done, deadline)
		}
		err := t.Wait(&k.done, lookAt)
		if !errors.Is(err, sched.ErrDeadline) {
			return err
		}
		if commitDue != nil {
			return unconfirmed(err)
		}
	}
}
