package broker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// Intervene injects a fault into a coordinator, and says in a sentence what it did.
// The clock belongs to the host, so the caller sees to fault.AdvanceClock.
func (b *Broker) Intervene(t *sched.Task, i fault.Intervention) (outcome string, err error) {
	if err := i.Validate(); err != nil {
		return "", err
	}
	switch i.Verb {
	case fault.Rebalance:
		return inGroup(b, t, i.Group, func(m *group.Machine, op *coord.Op) (string, error) {
			return fmt.Sprintf("Group %q is rebalancing.", i.Group), m.Rebalance(op, i.Group)
		})
	case fault.EvictMember:
		return inGroup(b, t, i.Group, func(m *group.Machine, op *coord.Op) (string, error) {
			members, err := m.Evict(op, i.Group, i.Member)
			return fmt.Sprintf("Evicted from group %q: %s.", i.Group, strings.Join(members, ", ")), err
		})
	case fault.FenceProducer:
		return fmt.Sprintf("The producer of %q is fenced.", i.TransactionalID), b.onTransactionalID(t, i.TransactionalID, b.transactions.Fence)
	case fault.AbortTransaction:
		return fmt.Sprintf("The transaction of %q is aborted.", i.TransactionalID), b.onTransactionalID(t, i.TransactionalID, b.transactions.Abort)
	case fault.ExpireLocks:
		return fmt.Sprintf("The locks of group %q have expired.", i.Group), b.expireLocks(t, i.Group)
	default:
		return "", fmt.Errorf("%s is up to the host that runs the broker", i.Verb)
	}
}

func (b *Broker) onTransactionalID(t *sched.Task, id string, act func(*sched.Task, string) error) error {
	if b.Image().Topic(meta.TransactionsTopic) != nil {
		if err := act(t, id); !errors.Is(err, kerr.TransactionalIDNotFound) {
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
	b.shares.ExpireLocks(t.Now(), id)
	return nil
}

// Write appends a batch that no client sent, such as a test's seed, and waits for its commit.
func (b *Broker) Write(t *sched.Task, p *partition.Partition, records batch.Batch) error {
	var unguarded partition.Guard
	receipt, err := p.Produce(t.Now(), records, unguarded)
	if err == nil {
		err = p.AwaitCommit(t, receipt, sched.Forever)
	}
	if err == nil {
		b.emit(event.Written{Partition: p.Name(), ProducerID: records.ProducerID(), FirstOffset: receipt.FirstOffset, LastOffset: receipt.LastOffset})
	}
	return err
}
