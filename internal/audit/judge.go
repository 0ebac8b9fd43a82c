package audit

import (
	"cmp"
	"slices"
	"time"
)

// decide ends a search that has candidates, and judges where the owner started.
func (m *model) decide(t *tenure) {
	if !t.searching || len(t.candidates) == 0 {
		return
	}
	// The innocent reading wins: a stream that began at the commit is taken for the owner's.
	if slices.ContainsFunc(t.candidates, func(c candidate) bool { return c.from == t.expected }) {
		t.candidates = slices.DeleteFunc(t.candidates, func(c candidate) bool {
			if c.from != t.expected {
				c.tenures = without(c.tenures, t)
			}
			return c.from != t.expected
		})
	}
	p := t.progress
	if t.isContested() || t.expected >= 0 && t.candidates[0].from != t.expected && t.hasNamesakes() {
		for _, c := range t.candidates {
			c.contested = c.contested || len(c.tenures) > len(t.candidates)
		}
		p.Started = true
		m.giveUp(t)
		m.followCommit(p)
		return
	}
	t.searching, t.former, m.undecided = false, nil, without(m.undecided, t)
	lowest := slices.MinFunc(t.candidates, byStart)
	t.reviewedTo, t.repeat = lowest.from, m.repeatOf(t, t.startedAt, m.restartCause(t, lowest.from))
	if !p.Started && p.Previous == nil {
		// A group is owed all from its first position on, which is no later than this.
		p.Floor = min(p.Floor, slices.MaxFunc(t.candidates, byStart).from)
	}
	if c := t.candidates[0]; len(t.candidates) == 1 && len(c.tenures) == 1 {
		c.group, c.owner = p.Group, new(t.asMember())
	}
	m.judgeStart(t, lowest)
	p.Started, p.Removed, p.inherited, m.urgent = true, "", false, m.urgent || !p.Started
	m.followCommit(p)
	m.reviewServed(t)
}

func byStart(a, b candidate) int { return cmp.Compare(a.from, b.from) }

func (m *model) judgeStart(t *tenure, lowest candidate) {
	p, start := t.progress, lowest.from
	passed, cause := span{p.Floor, start}, Seek
	listed := slices.Contains(t.listedLatest, start)
	switch {
	case t.expected >= 0:
		// What an earlier owner was served, the application may have its own record of.
		passed.From = max(passed.From, t.highBefore)
		m.skip(p, span{passed.From, min(t.expected, start)}, CommitPastServed, t.startedAt, false, t.members()...)
	case lowest.continued && !listed:
		return // it asked for its commit, and kept its position
	case p.Removed != "":
		cause = p.Removed
	case listed && !p.Started && p.Previous == nil:
		cause = p.firstCause()
	case listed:
		cause = ResetToLatest
	}
	m.skip(p, passed, cause, t.startedAt, lowest.continued, t.members()...)
	p.Floor = max(p.Floor, start)
}

// isContested tells whether there are more owners than streams for them, so that
// this one's stream may not have shown itself.
func (t *tenure) isContested() bool {
	return slices.ContainsFunc(t.candidates, func(c candidate) bool { return c.contested || len(c.tenures) > len(t.candidates) })
}

// hasNamesakes tells whether anybody else reads the partition under the owner's identity.
func (t *tenure) hasNamesakes(besides ...*stream) bool {
	log := t.candidates[0].log
	return len(t.candidates) > 1 ||
		slices.ContainsFunc(log.tenures, func(other *tenure) bool { return other != t && other.reader == t.reader }) ||
		slices.ContainsFunc(log.streams, func(s *stream) bool {
			return s.reader == t.reader && s != t.candidates[0].stream && !slices.Contains(besides, s)
		})
}

// restartCause is why an owner that starts at an offset would be served records again.
func (m *model) restartCause(t *tenure, start int64) Cause {
	switch p := t.progress; {
	case t.expected < 0 && p.Removed != "":
		return p.Removed
	case m.hasAborted(p):
		return AbortedTransaction
	case start < t.expected || t.expected >= 0 && start < p.Floor:
		return Rewind
	case p.HandedOver:
		return Handover
	default:
		return Takeover
	}
}

// hasAborted tells whether a transaction that may have held the group's input has
// aborted since the group last committed. Until a group has committed, any may have.
func (m *model) hasAborted(p *progress) bool {
	if p.producerID >= 0 {
		return m.abortedAt[p.producerID].After(p.committedAt)
	}
	return p.Committed < 0 && m.lastAbortAt.After(p.firstOwnedAt)
}

func (m *model) repeatOf(t *tenure, at time.Time, cause Cause) suspicion {
	members := t.members()
	if cause == Rewind || cause == AbortedTransaction {
		members = []Member{t.asMember()}
	}
	s := newSuspicion(Redelivered, cause, t.progress.Group, t.progress.Partition, span{}, at, members...)
	s.Expected = cause == Handover || cause == AbortedTransaction
	return s
}

// jumped judges a candidate's connection moving from the stream old to s.
func (m *model) jumped(at time.Time, t *tenure, old, s *stream) {
	m.decide(t)
	i := t.candidateFor(old)
	if i < 0 {
		return
	}
	if len(t.candidates) > 1 || len(old.tenures) > 1 || t.candidates[i].sureTo != unbounded && t.hasNamesakes(s) {
		// If they all fell off the start of the log together, it matters not which is which.
		if !slices.ContainsFunc(t.candidates, func(c candidate) bool { return !c.outOfRange() || c.sureTo != unbounded || c.next > old.next }) {
			m.skip(t.progress, span{old.next, min(s.start, old.logStart)}, Retention, at, false, t.asMember())
		}
		m.giveUp(t)
		return
	}
	m.reviewServed(t)
	p, sureTo := t.progress, t.candidates[i].sureTo
	if sureTo != unbounded {
		sureTo = s.start
	}
	switch {
	case s.start < old.next:
		cause := Rewind
		if m.hasAborted(p) {
			cause = AbortedTransaction
		}
		t.repeat, t.highBefore = m.repeatOf(t, at, cause), p.High
	case old.outOfRange():
		m.skip(p, span{old.next, s.start}, ResetToLatest, at, sureTo != unbounded, t.asMember())
	default:
		m.skip(p, span{max(old.next, t.highBefore), s.start}, Seek, at, sureTo != unbounded, t.asMember())
	}
	t.dropCandidates()
	t.reviewedTo, s.group, s.owner = s.start, old.group, old.owner
	m.admit(at, t, candidate{stream: s, from: s.start, sureTo: sureTo})
}

// reviewServed reports what the owner has surely been served that the group had been before.
func (m *model) reviewServed(t *tenure) {
	if t.searching || len(t.candidates) == 0 {
		return
	}
	sure := span{t.reviewedTo, unbounded}
	for _, c := range t.candidates {
		sure = sure.within(span{c.from, min(c.next, c.sureTo)})
	}
	if sure.empty() {
		return
	}
	p := t.progress
	if t.repeat.episode != nil {
		for _, again := range p.Served.inside(sure) {
			s := t.repeat
			s.offsets = again
			m.suspect(s)
		}
	}
	t.reviewedTo = sure.To
	p.Served.add(sure)
	m.touch(p)
}
