package broker

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
)

// ExpireSession fires the session timeout of a member of a group that this node coordinates,
// for a caller that knows the member to be dead.
func (b *Broker) ExpireSession(t *sched.Task, groupID, memberID string) error {
	_, err := inGroup(b, t, groupID, func(m *group.Machine, op *coord.Op) (none, error) {
		m.ExpireSession(op, groupID, memberID)
		return none{}, nil
	})
	return err
}

// ExpireTransaction fires the timeout of the open transaction, if any, of an id that this
// node coordinates. It returns once the markers are written.
func (b *Broker) ExpireTransaction(t *sched.Task, transactionalID string) error {
	if b.Image().Topic(meta.TransactionsTopic) == nil {
		return nil
	}
	return b.transactions.Expire(t, transactionalID)
}
