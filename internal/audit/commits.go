package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/event"
)

func (m *model) committed(at time.Time, e event.Committed) {
	if !m.leads(e.Partition) {
		return
	}
	p := m.progressOf(e.Group, e.Partition)
	if e.ProducerID != batch.NoProducerID {
		if p != nil {
			m.sentToTransaction(p, e)
		}
		return
	}
	committer := memberOf(Committer, e.GroupMember, at)
	m.suspect(newSuspicion(AtRisk, BackwardCommit, e.Group, e.Partition, span{max(e.Offset, 0), e.Previous}, at, committer))
	if p == nil {
		return
	}
	// A consumer that assigns partitions to itself commits from outside the group.
	reader := identityOf(e.Client)
	if e.MemberID == "" && slices.ContainsFunc(m.log(e.Partition).streams, func(s *stream) bool { return s.reader == reader && s.next >= e.Offset }) {
		p.High = max(p.High, e.Offset)
	}
	m.applyCommit(at, p, span{e.Previous, e.Offset}, committer)
	if t := p.tenure; t != nil && t.owner.MemberID == e.MemberID && e.Offset > e.Previous {
		t.advancedAt, t.lastAdvance = at, t.coveredBy(e)
	}
}

func (m *model) sentToTransaction(p *progress, e event.Committed) {
	p.producerID = e.ProducerID
	t := p.tenure
	if t == nil || p.sentInputAborted {
		return
	}
	p.sentInput = t.coveredBy(e)
	// A transaction that aborted before it sent its offsets had its input somewhere among these.
	abortedAt := m.abortedAt[e.ProducerID]
	p.sentInputAborted = !p.floorServedAt.IsZero() && abortedAt.After(p.floorServedAt) && abortedAt.After(p.committedAt)
}

// coveredBy is the offsets that a commit moves over. A first one covers all since the owner
// began reading, and nothing if that is not known.
func (t *tenure) coveredBy(e event.Committed) span {
	if e.Previous >= 0 {
		return span{e.Previous, e.Offset}
	}
	from := e.Offset
	for _, c := range t.candidates {
		from = min(from, c.from)
	}
	return span{from, e.Offset}
}

// applyCommit moves the offset in force from the start of the span to its end.
func (m *model) applyCommit(at time.Time, p *progress, move span, committer Member) {
	t := p.tenure
	if p.stale && move.From >= 0 {
		p.trust(move.From)
	}
	if t != nil && t.restored {
		p.trust(move.To)
	}
	p.Committed, p.committedAt, p.stale = move.To, at, false
	if t == nil {
		m.skipToCommit(at, p, committer)
		return
	}
	if t.owner.hasCommitted, t.lastSignAt = true, at; !t.usesOwnName {
		p.High = max(p.High, min(t.strangersHigh, move.To))
	}
	for i, c := range t.candidates {
		if c.sureTo < move.To && move.To <= c.next && !t.hasNamesakes() {
			t.candidates[i].sureTo = unbounded
			m.markAdvanced(c.stream)
		}
	}
	m.followCommit(p)
}

// followCommit raises the floor over what is both served and committed.
func (m *model) followCommit(p *progress) {
	if t := p.tenure; t == nil || !t.searching || len(t.candidates) == 0 {
		p.Floor = max(p.Floor, min(p.Committed, p.High))
	}
	m.touch(p)
}

// skipToCommit is for a partition without an owner, who might yet have fetched what was committed.
func (m *model) skipToCommit(at time.Time, p *progress, by Member) {
	if !p.stale {
		m.skip(p, span{p.High, p.Committed}, CommitPastServed, at, false, by)
	}
	m.followCommit(p)
}

func (m *model) commitDecided(at time.Time, e event.CommitDecided) {
	p := m.progressOf(e.Group, e.Partition)
	switch {
	case p == nil || e.Superseded:
	case e.Aborted:
		p.sentInputAborted = !p.sentInput.empty()
	default:
		committer := Member{Role: Committer, At: at.UTC()}
		if p.tenure != nil {
			committer = p.tenure.asMember()
		}
		if p.sentInputAborted {
			// The application may have kept the records, and tried again from its own memory.
			m.skip(p, p.sentInput.within(span{0, e.Offset}), AbortedWithoutRewind, at, true, committer)
		}
		p.sentInput, p.sentInputAborted = span{}, false
		m.applyCommit(at, p, span{e.Previous, e.Offset}, committer)
	}
}

func (m *model) transactionDecided(at time.Time, e event.TransactionDecided) {
	if e.Commit {
		return
	}
	if len(m.abortedAt) >= maxAborters {
		clear(m.abortedAt)
	}
	m.lastAbortAt, m.abortedAt[e.ProducerID] = at, at
}

func (m *model) offsetRemoved(e event.OffsetRemoved) {
	p := m.progressOf(e.Group, e.Partition)
	if p == nil || e.Offset < 0 || e.Reason == event.RemovedWithTopic {
		return
	}
	if p.stale {
		p.trust(e.Offset)
	}
	if p.Committed, p.Removed = -1, OffsetsDeleted; e.Reason == event.RemovedExpired {
		p.Removed = OffsetsExpired
	}
	m.touch(p)
	m.urgent = true
}
