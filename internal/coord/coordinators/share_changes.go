package coordinators

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/coord/share"
	"github.com/weirmq/weir/internal/coord/share/state"
	"github.com/weirmq/weir/internal/meta"
)

// This file changes a share group's stored state while the group is empty.

// ResetOffsets gives an empty group, which it creates if need be, new start offsets. It returns a refusal or nil for each entry.
func (s *Shares) ResetOffsets(t *sched.Task, id string, entries []state.Entry) (refusals []errcode.Carried, err error) {
	err = s.whileEmpty(t, id, true, func(from state.Authority) error {
		if err := s.prepareOrder(t, id, entries); err != nil {
			return err
		}
		return s.replacingShares(t, id, share.Order{From: from, Entries: entries}, func(order share.Order) (err error) {
			refusals, err = s.calls.reset.Ask(t, id, order)
			return err
		})
	})
	return refusals, err
}

// DeleteOffsets removes an empty group's state in the topics that pass a test, and returns what it had there.
func (s *Shares) DeleteOffsets(t *sched.Task, id string, test func(topicID [16]byte) bool) (removed []state.Entry, err error) {
	err = s.whileEmpty(t, id, false, func(from state.Authority) (err error) {
		removed, err = s.removeShares(t, id, share.Order{From: from, Reason: event.RemovedOnRequest}, test)
		return err
	})
	return removed, err
}

// DeleteGroup removes the state first, so that no crash leaves any for a new
// group of the same name to find.
func (s *Shares) DeleteGroup(t *sched.Task, id string) error {
	return s.whileEmpty(t, id, false, func(from state.Authority) error {
		if _, err := s.removeShares(t, id, share.Order{From: from, Reason: event.RemovedWithGroup}, func([16]byte) bool { return true }); err != nil {
			return err
		}
		_, err := InGroup(s.groups, t, id, func(m *group.Machine, op *coord.Op) (struct{}, error) { return struct{}{}, m.Delete(op, id) })
		return err
	})
}

// whileEmpty runs work if a share group has no members, and keeps it so while this node is its coordinator.
func (s *Shares) whileEmpty(t *sched.Task, id string, create bool, work func(state.Authority) error) error {
	return s.behindGate(t, id, func() error {
		authority, err := InGroup(s.groups, t, id, func(m *group.Machine, op *coord.Op) (state.Authority, error) {
			return s.authorityOver(id, op), m.RequireEmptyShare(op, id, create)
		})
		if err != nil {
			return err
		}
		return work(authority)
	})
}

// removeShares deletes a group's state in the topics that pass a test, and returns what it had there.
func (s *Shares) removeShares(t *sched.Task, id string, order share.Order, test func(topicID [16]byte) bool) ([]state.Entry, error) {
	entries, err := s.Stored(t, id)
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.DeleteFunc(entries, func(e state.Entry) bool { return !test(e.TopicID) }) {
		order.Entries = append(order.Entries, state.Entry{Key: entry.Key})
	}
	return order.Entries, s.replacingShares(t, id, order, func(order share.Order) error {
		_, err := s.calls.remove.Ask(t, id, order)
		return err
	})
}

// replacingShares runs a change of stored state, and has the leaders drop what they hold of it.
// An idle leader would never learn of it by itself. They are told beforehand, in case this
// node dies half way, and afterwards, in case a straggler's fetch has loaded it again.
func (s *Shares) replacingShares(t *sched.Task, id string, order share.Order, change func(share.Order) error) (err error) {
	if len(order.Entries) == 0 {
		return nil
	}
	drop := func() error {
		_, failures := s.calls.drop.Ask(t, []byte(id), partitionsOfShares(order.Entries))
		if i := slices.IndexFunc(failures, cluster.IsFailover); i >= 0 {
			return errcode.New(kerr.CoordinatorNotAvailable, "a partition's leader cannot be told: %s", failures[i].Error())
		}
		return nil // any other failure is of a topic that is gone
	}
	if err := drop(); err != nil {
		return err
	}
	order.Term, err = s.shareTermUnder(t, id, order.From)
	if err != nil {
		return err
	}
	return cmp.Or(change(order), drop())
}

// shareTermUnder returns a term of the share coordinator that began before any successor of
// from did. So the successor makes itself known in that term, or in a later one.
func (s *Shares) shareTermUnder(t *sched.Task, id string, from state.Authority) (int32, error) {
	term, err := s.calls.term.Ask(t, id, []byte(id))
	if err != nil {
		return 0, err
	}
	return InGroup(s.groups, t, id, func(_ *group.Machine, op *coord.Op) (int32, error) {
		if op.LeaderEpoch() != from.Epoch {
			return 0, kerr.NotCoordinator
		}
		return term, nil
	})
}

func partitionsOfShares(entries []state.Entry) []cluster.PartitionID {
	partitions := make([]cluster.PartitionID, len(entries))
	for i, entry := range entries {
		partitions[i] = cluster.PartitionID{TopicID: entry.TopicID, Index: entry.Partition}
	}
	return partitions
}

// prepareOrder bounds what a client can have put in an order, whose entries each repeat the group's id, and makes the topic for it.
func (s *Shares) prepareOrder(t *sched.Task, id string, entries []state.Entry) error {
	const maxIDBytes = 16 << 20
	if len(id)*len(entries) > maxIDBytes {
		return errcode.New(kerr.PolicyViolation, "a group id of %d bytes is too long to be stored for %d partitions at once; use a shorter one", len(id), len(entries))
	}
	return s.topics.Ensure(t, meta.ShareStateTopic)
}
