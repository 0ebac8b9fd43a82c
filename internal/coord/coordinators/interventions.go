package coordinators

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/meta"
)

// Intervene injects a fault into a coordinator, on whichever node, and says in a sentence
// what it did. The clock belongs to the host, so the caller sees to fault.AdvanceClock.
func (s *Set) Intervene(t *sched.Task, i fault.Intervention) (outcome string, err error) {
	if err := i.Validate(); err != nil {
		return "", err
	}
	switch i.Verb {
	case fault.Rebalance:
		_, err := s.Groups.askToDisturb(t, groupDisturbance{Group: []byte(i.Group)})
		return fmt.Sprintf("Group %q is rebalancing.", i.Group), err
	case fault.EvictMember:
		members, err := s.Groups.askToDisturb(t, groupDisturbance{Group: []byte(i.Group), Evict: true, Member: []byte(i.Member)})
		return fmt.Sprintf("Evicted from group %q: %s.", i.Group, strings.Join(members, ", ")), err
	case fault.FenceProducer:
		return fmt.Sprintf("The producer of %q is fenced.", i.TransactionalID), s.onTransactionalID(t, i.TransactionalID, s.Transactions.fence)
	case fault.AbortTransaction:
		return fmt.Sprintf("The transaction of %q is aborted.", i.TransactionalID), s.onTransactionalID(t, i.TransactionalID, s.Transactions.abort)
	case fault.ExpireLocks:
		return fmt.Sprintf("The locks of group %q have expired.", i.Group), s.expireLocks(t, i.Group)
	default:
		return "", fmt.Errorf("%s is up to the host that runs the broker", i.Verb)
	}
}

// groupDisturbance is an eviction, or else a rebalance.
type groupDisturbance struct {
	Group  []byte `json:"Group"`
	Member []byte `json:"Member"`
	Evict  bool   `json:"Evict"`
}

func (s *Set) onTransactionalID(t *sched.Task, id string, act cluster.CoordinatorCall[[]byte, cluster.None]) error {
	if s.catalog.Image().Topic(meta.TransactionsTopic) != nil {
		if _, err := act.Ask(t, id, []byte(id)); !errors.Is(err, kerr.TransactionalIDNotFound) {
			return err
		}
	}
	return fmt.Errorf("no producer has the transactional id %q; `weir transactions list` shows those in use", id)
}

func (s *Set) expireLocks(t *sched.Task, id string) error {
	status, err := s.Groups.Status(t, id)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return err
	}
	if status.Protocol != event.ShareProtocol {
		return fmt.Errorf("there is no share group %q, and only share groups lock records", id)
	}
	_, _, err = s.Shares.calls.expireLocks.OnAll(t, []byte(id))
	return err
}

func (g *Groups) askToDisturb(t *sched.Task, d groupDisturbance) (evicted []string, err error) {
	if err := g.topics.Ensure(t, meta.OffsetsTopic); err != nil {
		return nil, err
	}
	return g.disturb.Ask(t, string(d.Group), d)
}

func (g *Groups) serveDisturbance(t *sched.Task, d groupDisturbance) ([]string, error) {
	return InGroup(g, t, string(d.Group), func(m *group.Machine, op *coord.Op) (evicted []string, err error) {
		if d.Evict {
			return m.Evict(op, string(d.Group), string(d.Member))
		}
		return nil, m.Rebalance(op, string(d.Group))
	})
}
