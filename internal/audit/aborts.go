package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// A transaction that aborts before it has sent its offsets does not say what its input was. Records that were
// served before the abort may have been that input, or may have waited in the client's buffer for the next
// transaction. The audit takes them for input unless the member has done what a correct one would.

// maxAbortsOfAProducer bounds those that are remembered.
const maxAbortsOfAProducer = 8

// aborts is a producer's last ones.
type aborts struct {
	times  []time.Time
	lastBy event.Decider
}

func (a aborts) countAfter(at time.Time) (count int) {
	for _, abortedAt := range a.times {
		if abortedAt.After(at) {
			count++
		}
	}
	return count
}

// rewinds is the times in a row that an owner has gone back to one offset.
type rewinds struct {
	offset int64
	count  int
	lastAt time.Time
}

// noteRewind sees a stream begin that is about to become a candidate.
func (t *tenure) noteRewind(at time.Time, offset int64) {
	if !slices.ContainsFunc(t.candidates, func(old *candidate) bool { return old.next > offset }) {
		return
	}
	if t.rewinds.offset != offset {
		t.rewinds = rewinds{offset: offset}
	}
	t.rewinds.count++
	t.rewinds.lastAt = at
}

// hasAbortedInput tells whether the offsets that an owner sends now pass the input of such a transaction.
func (m *model) hasAbortedInput(t *tenure) bool {
	p := t.progress
	aborted := m.aborts[p.producerID]
	if p.floorServedAt.IsZero() || aborted.countAfter(later(p.floorServedAt, p.committedAt)) == 0 {
		return false
	}
	// A client may go back first and abort afterwards.
	if t.rewinds.offset == p.sentInput.From && t.rewinds.count >= aborted.countAfter(later(t.since, p.committedAt)) {
		return false
	}
	// Once a transaction has committed, the assignment and the rewinds that came with it explain no later abort.
	if first := t.owner.firstCommitAt; !first.IsZero() && aborted.countAfter(first) > 0 {
		return !t.hasRewoundElsewhere(later(p.committedAt, first))
	}
	return !t.hasRewoundElsewhere(p.committedAt) && !m.mayBeFromBeforeAssignment(t, aborted)
}

// hasRewoundElsewhere tells whether the input may all have come from the owner's other partitions.
func (t *tenure) hasRewoundElsewhere(since time.Time) bool {
	return slices.ContainsFunc(t.owner.tenures, func(other *tenure) bool {
		return other != t && other.rewinds.lastAt.After(since)
	})
}

// mayBeFromBeforeAssignment tells whether the one transaction that has aborted since the owner's last assignment
// may have begun before it. franz-go aborts such a one when it has already fetched from the commits again.
func (m *model) mayBeFromBeforeAssignment(t *tenure, aborted aborts) bool {
	assignedAt := t.owner.assignedAt
	if t.progress.sentAt.After(assignedAt) || aborted.countAfter(assignedAt) > 1 {
		return false
	}
	mayBePredecessors := aborted.lastBy != event.DecidedByProducer
	return t.owner.wasReassigned || mayBePredecessors || m.wasAnotherMember(t)
}

// wasAnotherMember tells whether the owner's process has read for the group under an earlier member id.
func (m *model) wasAnotherMember(t *tenure) bool {
	isAnothers := func(s *stream) bool {
		former := s.formerOwnerIn(t.progress.Group)
		return former != nil && former.member.MemberID != t.owner.MemberID
	}
	return slices.ContainsFunc(t.candidates, func(c *candidate) bool {
		over := m.connections[c.client.Connection]
		return over != nil && slices.ContainsFunc(over.order, func(l *lane) bool { return slices.ContainsFunc(l.streams, isAnothers) })
	})
}
