package txn

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/sched"
)

// Describe returns the state of one transactional id.
func (c *Coordinator) Describe(t *sched.Task, id string) (Transaction, error) {
	if id == "" {
		return Transaction{}, kerr.InvalidRequest
	}
	var x *Transaction
	if err := c.runtime.Do(t, id, func(m *machine, _ *coord.Op) { x = m.byID[id] }); err != nil {
		return Transaction{}, err
	}
	if x == nil {
		return Transaction{}, kerr.TransactionalIDNotFound
	}
	return *x, nil
}

// List returns the state of every transactional id, sorted by id.
func (c *Coordinator) List(t *sched.Task) ([]*Transaction, error) {
	var list []*Transaction
	err := c.onEveryShard(t, func(m *machine, _ *coord.Op) {
		for _, x := range m.byID { // unordered: sorted below
			list = append(list, x)
		}
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list, func(a, b *Transaction) int { return cmp.Compare(a.ID, b.ID) })
	return list, nil
}

// onEveryShard runs an operation on each shard in turn, and then waits for them all.
func (c *Coordinator) onEveryShard(t *sched.Task, operation func(*machine, *coord.Op)) error {
	var started []coord.Pending
	for _, shard := range c.runtime.Shards() {
		pending, err := shard.Start(t.Now(), operation)
		if err != nil {
			return err
		}
		started = append(started, pending)
	}
	for _, pending := range started {
		if err := pending.Wait(t); err != nil {
			return err
		}
	}
	return nil
}
