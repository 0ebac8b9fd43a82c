package verify

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
)

// transactor is a transactional id whose holder has frozen or died.
type transactor struct {
	id     string
	holder *incarnation
	state  processState
}

// isAbsent reports whether an incarnation is dead or frozen. It is false for nil.
func isAbsent(inc *incarnation) bool { return inc != nil && (inc.state == gone || inc.state == frozen) }

// fireTimeouts ends the sessions, transactions and share locks of processes that are dead or
// frozen. It must be called again and again: a session does not expire while the member's
// JoinGroup is waiting, and a waiting ShareFetch takes new locks.
func (r *run) fireTimeouts() error {
	var transactions []string
	var sessions, lockHolders []memberKey
	r.locked(func() {
		transactions = r.takeAbsentTransactors()
		sessions = r.absentMembers()
		lockHolders = r.absentLockHolders()
	})
	if len(transactions)+len(sessions)+len(lockHolders) == 0 {
		return nil
	}
	return r.node.call(r.ctx, func(b *broker.Broker, t *sched.Task) error {
		for _, id := range transactions {
			if err := b.Coordinators.Transactions.ExpireTransaction(t, id); err != nil {
				return fmt.Errorf("cannot end the transaction of %q: %w", id, err)
			}
		}
		for _, key := range sessions {
			if err := b.Coordinators.Groups.ExpireSession(t, key.group, key.id); err != nil {
				return fmt.Errorf("cannot end the session of %q: %w", key.id, err)
			}
		}
		for _, key := range lockHolders {
			b.Coordinators.Shares.Service.ExpireMemberLocks(t.Now(), key.group, key.id)
		}
		return nil
	})
}

// takeAbsentTransactors returns each transactional id once when its holder freezes, and once when it dies.
func (r *run) takeAbsentTransactors() []string {
	var ids []string
	for id, holder := range r.transactors {
		key := transactor{id, holder, holder.state}
		if isAbsent(holder) && !r.expired[key] {
			ids = append(ids, id)
			r.expired[key] = true
		}
	}
	return ids
}

func (w *watch) absentMembers() []memberKey {
	var keys []memberKey
	for key, m := range w.members {
		if !isAbsent(m.owner) {
			continue
		}
		keys = append(keys, key)
		if !m.admitted { // no event will tell of its end
			delete(w.members, key)
		}
	}
	return keys
}

func (w *watch) absentLockHolders() []memberKey {
	if !w.shares() {
		return nil
	}
	var keys []memberKey
	for _, e := range w.written {
		history := w.historyOf(e)
		key := memberKey{w.group, history.holderID}
		if isAbsent(history.holder) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}
