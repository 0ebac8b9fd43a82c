package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// stuckAfter is how many starts at one offset it takes to say that a group is stuck there.
const stuckAfter = 3

// repeat is one occasion on which a reader went to an offset, and so may be served records again.
type repeat struct {
	// cause applies to the records that no trouble followed.
	cause   Cause
	at      time.Time
	members []Member
	// isRestart is set for a new owner's first position.
	isRestart bool
	// isBelowCommit is set if nothing but the offset speaks against the reader, and isMove if
	// it was seen to go there from another.
	isBelowCommit, isMove bool
	// isConfirmed is set once every commit that was made before it has had the time to arrive.
	isConfirmed bool
	// attempts is how many owners in a row have started here, once that has been counted.
	attempts int
	// An episode for the records that trouble followed, and one for the others.
	troubled, untroubled episode
}

func (r *repeat) expected() bool {
	return r.cause == Refetch || r.cause == Handover || r.cause == AbortedTransaction
}

// newRepeat applies the rule for redeliveries to a reader that goes to an offset now.
func (m *model) newRepeat(at time.Time, t *tenure, offset int64) *repeat {
	p := t.progress
	r := &repeat{cause: Refetch, at: at, members: []Member{t.asMember()}, isRestart: !t.hasStarted}
	// A commit that slips in between an owner's question and its first fetch does not make that a rewind.
	startsAsTold := offset == t.told || t.isAboutToStart() && t.search.told < 0
	isBelowCommit := offset < p.Committed && !startsAsTold && p.Committed <= t.peers.log.known.To
	switch {
	case p.Committed < 0 && p.Removed != "":
		r.cause = p.Removed
		r.members = t.members()
	case m.hasAborted(p):
		r.cause = AbortedTransaction
	case offset < p.SetBackFrom || isBelowCommit:
		r.cause = Rewind
		r.isBelowCommit = isBelowCommit
	case !t.hasStarted && p.Previous != nil:
		r.cause = Handover
		r.members = t.members()
	}
	return r
}

// reviewStream accounts for what a stream has been served since the last review.
func (m *model) reviewStream(s *stream) {
	isHeld := false
	for _, t := range slices.Clone(s.tenures) {
		m.dismissIfGone(t, s)
		m.account(t)
		isHeld = isHeld || !t.settlesAt.IsZero()
	}
	if isHeld {
		m.markAdvanced(s) // until it is known whose it is
		return
	}
	if len(s.tenures) == 0 {
		for _, t := range s.peers.tenures {
			if len(t.candidates) == 0 && !t.isGivenUp && t.askedOver != 0 && m.isAlive(t) && s.formerOwnerIn(t.progress.Group) == nil {
				t.unclaimed = t.unclaimed.hull(Span{s.delivered, s.next})
			}
		}
		m.deliver(s, event.GroupMember{Client: s.client}, Span{s.delivered, s.next}, false)
		s.delivered = s.next
	}
	m.noteUncommittedRead(s)
}

// account counts what a tenure's candidates have been served.
func (m *model) account(t *tenure) {
	if !t.settlesAt.IsZero() {
		return
	}
	for _, c := range t.candidates {
		served := Span{c.countedTo, c.next}
		if served.Empty() || t.doubtOf(c) == stray {
			continue
		}
		c.countedTo = c.next
		for _, part := range t.counted.outside(served) {
			m.count(t, c, part)
		}
		t.counted.add(served)
		c.delivered = c.next
	}
}

// count adds records to what the group has been served, and reports those that it had been before.
func (m *model) count(t *tenure, c *candidate, served Span) {
	p := t.progress
	isSure := t.isSureOf(c)
	for _, again := range p.Maybe.inside(served) {
		p.Served.split(again, func(part Span, wasSure bool) {
			p.Trouble.Offsets.split(part, func(part Span, isTroubled bool) {
				m.reportRepeat(t, c, part, isSure && wasSure && !t.peers.areSeveral(), isTroubled)
			})
		})
	}
	p.Maybe.add(served)
	if isSure {
		p.Served.add(served)
	}
	p.noteServedAgain(served)
	if t.isZombie {
		p.addTrouble(Eviction, served, t.asPreviousOwner(c.servedAt), false)
	}
	p.count(m.mark, tally{Served: served.count()})
	m.touch(p)

	reader := t.owner.GroupMember
	reader.Client = c.client
	m.deliver(c.stream, reader, served, !isSure)
}

func (m *model) reportRepeat(t *tenure, c *candidate, offsets Span, isCertain, isTroubled bool) {
	p := t.progress
	r := c.repeat
	s := m.suspicionOf(p, Redelivered, r.cause, offsets, r.at, r.members...).inferredIf(!isCertain)
	s.episode = &r.untroubled
	s.Expected = r.expected()
	// Until a group has sent offsets to a transaction, an abort may have been anybody's.
	isExplainedByAbort := r.cause == AbortedTransaction && p.producerID >= 0
	switch {
	case t.isZombie:
		s = m.suspicionOf(p, Redelivered, Eviction, offsets, c.servedAt, t.asPreviousOwner(c.servedAt)).inferredIf(!isCertain)
		s.episode = &r.troubled
	case isTroubled && (s.Expected && !isExplainedByAbort || t.mayBeStrangersStart(c)):
		s = m.suspicionOf(p, Redelivered, p.Trouble.Cause, offsets, r.at, p.Trouble.Member, t.asMember()).inferredIf(!isCertain || p.Trouble.Inferred)
		s.episode = &r.troubled
	case s.Expected:
		p.noteExpectedRepeat(s.episode, offsets)
	case t.mayBeStrangersStart(c), slices.ContainsFunc(t.candidates, func(other *candidate) bool { return other.repeat.cause != r.cause }):
		m.blindSpot(p, AmbiguousReader, offsets, r.at) // it may be a namesake that went back
		return
	case r.isBelowCommit && !isTroubled:
		s.rewind = r
	}
	if r.isRestart && r.attempts == 0 && offsets.From == c.from {
		r.attempts = p.countAttempt(c.from)
	}
	if r.attempts >= stuckAfter {
		s.Attempts = r.attempts
	}
	m.suspect(s)
}

// mayBeStrangersStart tells whether what looks like the owner's rewind may be a namesake that began
// to read. No commit can tell them apart, as one that reads from further back passes the same offsets.
func (t *tenure) mayBeStrangersStart(c *candidate) bool {
	return c.repeat.isBelowCommit && t.peers.mayBeSeveral() && (!c.repeat.isMove || !t.isSureOf(c))
}

// countAttempt returns how many owners in a row have been served an offset, given that one more starts there.
func (p *progress) countAttempt(offset int64) int {
	if p.Stuck.Offset != offset || p.Stuck.Attempts == 0 {
		p.Stuck = stuck{Offset: offset, Attempts: 1}
	}
	p.Stuck.Attempts++
	return p.Stuck.Attempts
}

func (m *model) deliver(s *stream, reader event.GroupMember, offsets Span, inferred bool) {
	if offsets.Empty() {
		return
	}
	first := s.firstServedAt
	if first.IsZero() {
		first = s.startedAt
	}
	m.yield.deliveries = append(m.yield.deliveries, event.Delivered{
		GroupMember: reader, Partition: s.peers.log.name, FirstOffset: offsets.From, LastOffset: offsets.To - 1,
		FirstAt: first, LastAt: later(first, s.servedAt), Inferred: inferred,
	})
}
