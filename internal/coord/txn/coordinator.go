package txn

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

const (
	// MaxIDBytes is the longest transactional id, as a record's key can hold no more.
	MaxIDBytes = math.MaxInt16
	// MaxPartitions bounds the partitions of one transaction.
	MaxPartitions = 100_000
	// CompletionWait is how long a request waits for its id's markers to be written
	// before it is told CONCURRENT_TRANSACTIONS.
	CompletionWait = time.Second
	// maxWaiters bounds the requests that wait for one id.
	maxWaiters = 64
)

// Env is what the coordinator needs from the rest of the broker.
type Env struct {
	coord.Env
	// Image returns the current metadata, without waiting.
	Image func() *meta.Image
	// NewProducerID returns an id that has never been used.
	NewProducerID func(*sched.Task) (int64, error)
	Markers       MarkerWriter
	// HighWatermark returns a partition's, or UnknownOffset, without waiting.
	HighWatermark func(Target) int64
	// NeedsRecovery is set where a log can lose what it has committed. Shards then resume
	// their work after Recover, and otherwise as soon as they load.
	NeedsRecovery bool
}

// Coordinator serves the transactional ids of the shards that this node leads. Its
// errors carry Kafka's codes, as the newest version of each API has them.
type Coordinator struct {
	env     Env
	runtime *coord.Runtime[*machine]
	// recovered holds back markers and timeouts until Recover has seen the partitions.
	recovered atomic.Bool
}

// New returns a coordinator that leads nothing yet.
func New(env Env) *Coordinator {
	c := &Coordinator{env: env}
	c.recovered.Store(!env.NeedsRecovery)
	c.runtime = coord.NewRuntime(env.Env, func(int32) *machine {
		return &machine{coordinator: c, byID: map[string]*Transaction{}, waiting: map[string][]waiter{}}
	})
	return c
}

// Lead loads the partitions of __transaction_state that this node leads, and unloads the rest.
func (c *Coordinator) Lead(t *sched.Task, logs []*partition.Partition) error {
	return c.runtime.Lead(t, logs)
}

// step is one request's operation on an id that is not completing. x is nil if the
// id is unknown.
type step func(m *machine, op *coord.Op, x *Transaction) error

// waiter is a request that found the id's last transaction still completing.
//
// A producer that commits in a loop nearly always does, since EndTxn is answered
// before the markers are written. Sending it away would cost a back-off of many
// milliseconds for each transaction. Instead its step runs in the operation that
// completes the transaction, so that the two records also share one commit.
type waiter struct {
	step   step
	ticket *coord.Ticket[error]
}

// do runs a step, and returns its result once the state that it rests on is committed.
func (c *Coordinator) do(t *sched.Task, id string, s step) error {
	if id == "" || len(id) > MaxIDBytes {
		return errcode.New(kerr.InvalidRequest, "a transactional id must be 1 to %d bytes long", MaxIDBytes)
	}
	shard, err := c.runtime.ShardFor(id)
	if err != nil {
		return err
	}
	var result error
	var ticket *coord.Ticket[error]
	restsOn := int64(math.MaxInt64)
	pending, err := shard.Start(t.Now(), func(m *machine, op *coord.Op) {
		if x := m.byID[id]; x != nil && x.completing() {
			ticket = coord.NewTicket[error](op)
			m.admit(op, id, waiter{s, ticket})
			return
		}
		result = s(m, op, m.byID[id])
		if x := m.byID[id]; x != nil {
			restsOn = x.offset
		}
	})
	if err != nil {
		return err
	}
	if ticket != nil {
		result, err = ticket.Wait(t, t.Now().Add(coord.CommitTimeout))
	} else {
		err = pending.WaitForRecord(t, restsOn)
	}
	if errors.Is(err, sched.ErrDeadline) || errors.Is(err, sched.ErrCanceled) {
		return errcode.New(kerr.CoordinatorNotAvailable, "the coordinator's write was not confirmed: %w", err)
	}
	if err != nil {
		return err
	}
	return result
}

// admit runs a request, or has it wait if the id is completing.
func (m *machine) admit(op *coord.Op, id string, w waiter) {
	switch x, ahead := m.byID[id], m.waiting[id]; {
	case !x.completing():
		w.ticket.Answer(op, w.step(m, op, x))
		return
	case len(ahead) >= maxWaiters:
		w.ticket.Answer(op, kerr.ConcurrentTransactions)
		return
	case len(ahead) == 0:
		op.Schedule(id, op.Now.Add(CompletionWait), func(op *coord.Op) {
			for _, w := range m.takeWaiters(id) {
				w.ticket.Answer(op, kerr.ConcurrentTransactions)
			}
		})
	}
	m.waiting[id] = append(m.waiting[id], w)
}

func (m *machine) takeWaiters(id string) []waiter {
	waiters := m.waiting[id]
	delete(m.waiting, id)
	return waiters
}

// errNeedsProducerID comes from a step that wrote nothing, and must run again with a
// spare id. Reserving one may wait, which an operation cannot.
var errNeedsProducerID = errors.New("a producer id is needed")

// doWithSpare is do for a step that may need a new producer id.
func (c *Coordinator) doWithSpare(t *sched.Task, id string, stepWith func(spareID int64) step) error {
	err := c.do(t, id, stepWith(batch.NoProducerID))
	if !errors.Is(err, errNeedsProducerID) {
		return err
	}
	spareID, err := c.env.NewProducerID(t)
	if err != nil {
		return err
	}
	return c.do(t, id, stepWith(spareID))
}

// checkHolder refuses any producer but the id's present one.
func checkHolder(x *Transaction, p Producer) error {
	switch {
	case x == nil || x.Producer.ID != p.ID:
		return kerr.InvalidProducerIDMapping
	case x.Producer.Epoch != p.Epoch || p.Epoch == retiredEpoch:
		return kerr.ProducerFenced
	}
	return nil
}
