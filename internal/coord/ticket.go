package coord

import (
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
}

// NewTicket parks the current request.
func NewTicket[T any](op *Op) *Ticket[T] { return &Ticket[T]{loaded: op.run.scope} }

// Answer gives the waiter value once op is committed. Only the first answer counts.
// The value must not alias the machine's state.
func (k *Ticket[T]) Answer(op *Op, value T) { op.Then(func() { k.settle(value) }) }

func (k *Ticket[T]) settle(value T) {
	k.answer.CompareAndSwap(nil, &value)
	k.done.Notify()
}

// Wait returns the answer, or NOT_COORDINATOR if the shard unloads first.
func (k *Ticket[T]) Wait(t *sched.Task, deadline time.Time) (T, error) {
	var none T
	if answer := k.answer.Load(); answer != nil {
		return *answer, nil
	}
	defer k.loaded.OnCancel(k.done.Notify)()
	if err := t.Wait(&k.done, deadline); err != nil {
		return none, err
	}
	if answer := k.answer.Load(); answer != nil {
		return *answer, nil
	}
	return none, kerr.NotCoordinator
}
