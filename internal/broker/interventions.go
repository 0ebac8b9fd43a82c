package broker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Intervene injects a fault into a coordinator, on whichever node, and says in a sentence
// what it did. The clock belongs to the host, so the caller sees to fault.AdvanceClock.
func (b *Broker) Intervene(t *sched.Task, i fault.Intervention) (outcome string, err error) {
	if err := i.Validate(); err != nil {
		return "", err
	}
	switch i.Verb {
	case fault.Rebalance:
		_, err := b.disturb(t, groupDisturbance{Group: []byte(i.Group)})
		return fmt.Sprintf("Group %q is rebalancing.", i.Group), err
	case fault.EvictMember:
		members, err := b.disturb(t, groupDisturbance{Group: []byte(i.Group), Evict: true, Member: []byte(i.Member)})
		return fmt.Sprintf("Evicted from group %q: %s.", i.Group, strings.Join(members, ", ")), err
	case fault.FenceProducer:
		return fmt.Sprintf("The producer of %q is fenced.", i.TransactionalID), b.onTransactionalID(t, i.TransactionalID, fenceProducer)
	case fault.AbortTransaction:
		return fmt.Sprintf("The transaction of %q is aborted.", i.TransactionalID), b.onTransactionalID(t, i.TransactionalID, abortTransaction)
	case fault.ExpireLocks:
		return fmt.Sprintf("The locks of group %q have expired.", i.Group), b.expireLocks(t, i.Group)
	default:
		return "", fmt.Errorf("%s is up to the host that runs the broker", i.Verb)
	}
}

// groupDisturbance is an eviction, or else a rebalance.
type groupDisturbance struct {
	Group, Member []byte
	Evict         bool
}

var (
	disturbGroup = declareCoordinatorCall("group.disturb", meta.OffsetsTopic, func(b *Broker, t *sched.Task, d groupDisturbance) ([]string, error) {
		return inGroup(b, t, string(d.Group), func(m *group.Machine, op *coord.Op) (evicted []string, err error) {
			if d.Evict {
				return m.Evict(op, string(d.Group), string(d.Member))
			}
			return nil, m.Rebalance(op, string(d.Group))
		})
	})
	fenceProducer = declareCoordinatorCall("txn.fence", meta.TransactionsTopic, func(b *Broker, t *sched.Task, id []byte) (none, error) {
		return none{}, b.transactions.Fence(t, string(id))
	})
	abortTransaction = declareCoordinatorCall("txn.abort", meta.TransactionsTopic, func(b *Broker, t *sched.Task, id []byte) (none, error) {
		return none{}, b.transactions.Abort(t, string(id))
	})
)

func (b *Broker) disturb(t *sched.Task, d groupDisturbance) (evicted []string, err error) {
	if err := b.ensureCoordinator(t, meta.OffsetsTopic); err != nil {
		return nil, err
	}
	return disturbGroup.ask(b, t, string(d.Group), d)
}

func (b *Broker) onTransactionalID(t *sched.Task, id string, act coordinatorCall[[]byte, none]) error {
	if b.Image().Topic(meta.TransactionsTopic) != nil {
		if _, err := act.ask(b, t, id, []byte(id)); !errors.Is(err, kerr.TransactionalIDNotFound) {
			return err
		}
	}
	return fmt.Errorf("no producer has the transactional id %q; `weir transactions list` shows those in use", id)
}

func (b *Broker) expireLocks(t *sched.Task, id string) error {
	status, err := b.GroupStatus(t, id)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	if status.Protocol != event.ShareProtocol {
		return fmt.Errorf("there is no share group %q, and only share groups lock records", id)
	}
	_, _, err = expireShareLocks.callAll(b, t, []byte(id))
	return err
}

// ownBatch is one that no client sent. If it is Announced, the observer hears of it as of a client's.
type ownBatch struct {
	Batch     batch.Batch
	Announced bool
}

var appendBatch = declareLeadersCall("partition.append", atMostOnce, func(b *Broker, t *sched.Task, own ownBatch, p *partition.Partition) (awaited[none], error) {
	var unguarded partition.Guard
	var receipt partition.Receipt
	err := b.storage.Store.Inflating.Do(t, func(maxInflatedBytes int) (err error) {
		receipt, err = p.ProduceWithin(t.Now(), own.Batch, unguarded, maxInflatedBytes)
		return err
	})
	return func(t *sched.Task) (none, error) {
		err := p.AwaitCommit(t, receipt, sched.Forever)
		if err == nil && own.Announced {
			b.emit(event.Written{Partition: p.Name(), ProducerID: own.Batch.ProducerID(), FirstOffset: receipt.FirstOffset, LastOffset: receipt.LastOffset})
		}
		return none{}, err
	}, err
})

// Write has a partition's leader append a batch that no client sent, such as a test's seed, and waits for its commit.
func (b *Broker) Write(t *sched.Task, to event.Partition, records batch.Batch) error {
	_, err := appendBatch.askOne(b, t, ownBatch{Batch: records, Announced: true}, partitionID{b.topicID(to.Topic), to.Index})
	return err
}
