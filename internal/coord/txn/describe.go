package txn

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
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

// List returns the state of every transactional id that this node coordinates, sorted by id.
func (c *Coordinator) List(t *sched.Task) ([]*Transaction, error) {
	list, err := coord.Gather(t, c.runtime, func(m *machine, _ *coord.Op) (held []*Transaction) {
		for _, x := range m.byID { // unordered: sorted below
			held = append(held, x)
		}
		return held
	})
	slices.SortFunc(list, func(a, b *Transaction) int { return cmp.Compare(a.ID, b.ID) })
	return list, err
}
