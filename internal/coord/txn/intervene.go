package txn

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
)

// completionAttempts bounds how many times an injected fault waits for CompletionWait.
const completionAttempts = 30

// Fence does what a new producer with the same transactional id would: it aborts any
// open transaction, and shuts the present producer out for good.
func (c *Coordinator) Fence(t *sched.Task, id string) error {
	x, err := c.Describe(t, id)
	if err != nil {
		return err
	}
	return pastCompletion(func() error {
		_, err := c.Initialize(t, id, x.TimeoutMillis, NoProducer)
		return err
	})
}

// Abort ends an open transaction as its timeout would, so its producer may recover. It
// returns once the markers are written.
func (c *Coordinator) Abort(t *sched.Task, id string) error {
	err := pastCompletion(func() error {
		return c.do(t, id, func(m *machine, op *coord.Op, x *Transaction) error {
			switch {
			case x == nil:
				return kerr.TransactionalIDNotFound
			case x.State != Ongoing:
				return fmt.Errorf("%q has no open transaction; one opens with its first write", id)
			}
			m.advance(op, decide(op, *x, false, V2, event.DecidedByFault))
			return nil
		})
	})
	if err != nil {
		return err
	}
	return c.awaitMarkers(t, id)
}

// Expire fires the timeout of an id's open transaction now, if it has one. It returns once
// the markers of the id's last transaction are written.
func (c *Coordinator) Expire(t *sched.Task, id string) error {
	err := pastCompletion(func() error {
		return c.do(t, id, func(_ *machine, op *coord.Op, x *Transaction) error {
			if x != nil && x.State == Ongoing {
				op.Fire(x.ID)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	return c.awaitMarkers(t, id)
}

// awaitMarkers runs an empty operation, which waits for a transaction that is completing.
func (c *Coordinator) awaitMarkers(t *sched.Task, id string) error {
	return pastCompletion(func() error { return c.do(t, id, func(*machine, *coord.Op, *Transaction) error { return nil }) })
}

// pastCompletion repeats a request for as long as it finds a transaction completing.
func pastCompletion(request func() error) error {
	err := request()
	for attempt := 1; attempt < completionAttempts && errors.Is(err, kerr.ConcurrentTransactions); attempt++ {
		err = request()
	}
	return err
}
