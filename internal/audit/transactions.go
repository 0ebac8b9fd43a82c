package audit

import (
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// transactionalInput is what a progress keeps for a group that commits in transactions.
type transactionalInput struct {
	// producerID is that of the last such commit, or -1.
	producerID                int64
	committedAt, firstOwnedAt time.Time
	// sentAt is when offsets were last sent to a transaction.
	sentAt time.Time
	// floorServedAt is when the first record beyond the commit was last served.
	floorServedAt time.Time
	// sentInput is what the last offsets covered, until that is committed or served again.
	sentInput        Span
	sentInputAborted bool
}

func (in *transactionalInput) forgetSentInput() {
	in.sentInput = Span{}
	in.sentInputAborted = false
}

func (m *model) sentToTransaction(at time.Time, p *progress, e event.Committed) {
	p.producerID = e.ProducerID
	t := p.tenure
	if t == nil || p.sentInputAborted {
		return
	}
	// A first commit covers all since the owner began reading, and nothing if that is not known.
	p.sentInput = Span{e.Previous, e.Offset}
	if e.Previous < 0 {
		p.sentInput.From = e.Offset
		for _, c := range t.candidates {
			p.sentInput.From = min(p.sentInput.From, c.from)
		}
	}
	p.sentInputAborted = m.hasAbortedInput(t)
	p.sentAt = at
}

func (m *model) commitDecided(seen sighting, e event.CommitDecided) {
	p := m.progressFrom(seen.origin, e.Group, e.Partition)
	if p == nil || e.Superseded {
		return
	}
	if e.Aborted {
		p.sentInputAborted = !p.sentInput.Empty()
		return
	}
	committer := Member{Role: Committer, At: seen.at.UTC()}
	if t := p.tenure; t != nil {
		committer = t.asMember()
		if t.owner.firstCommitAt.IsZero() {
			t.owner.firstCommitAt = seen.at
		}
		if p.sentInputAborted && t.greatestDoubt() < stray && !t.interrupted {
			// The application may have kept the records, and tried again from its own memory.
			m.skip(p, p.sentInput.Within(Span{p.Floor, e.Offset}), AbortedWithoutRewind, seen.at, true, committer)
		}
	} else if m.mayMissOwners() {
		m.trust(seen.at, p, e.Offset)
	}
	p.forgetSentInput()
	m.applyCommit(seen.at, p, Span{e.Previous, e.Offset}, committer)
}

func (m *model) transactionDecided(at time.Time, e event.TransactionDecided) {
	if e.Commit {
		return
	}
	if len(m.aborts) >= maxAborters {
		clear(m.aborts)
	}
	m.lastAbortAt = at
	m.aborts[e.ProducerID] = aborts{appendBounded(m.aborts[e.ProducerID].times, at, maxAbortsOfAProducer), e.By}
}

// hasAborted tells whether a transaction that may have held the group's input has
// aborted since the group last committed. Until a group has committed, any may have.
func (m *model) hasAborted(p *progress) bool {
	if p.producerID >= 0 {
		return m.aborts[p.producerID].countAfter(p.committedAt) > 0
	}
	return p.Committed < 0 && m.lastAbortAt.After(p.firstOwnedAt)
}
