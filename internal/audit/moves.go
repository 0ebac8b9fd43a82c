package audit

import (
	"slices"
	"time"
)

// This file follows a candidate's reader when it goes to another offset, or to another connection.

// brokenCandidate returns the closed candidate that a new stream most likely goes on from, or nil.
func (t *tenure) brokenCandidate(s *stream) (found *candidate) {
	for _, c := range slices.Concat(t.candidates, t.search.broken) {
		if c.closed && (found == nil || c.resumesAt(s.start) && !found.resumesAt(s.start)) {
			found = c
		}
	}
	return found
}

// reconnected makes a candidate of a stream that may go on from one whose connection closed.
func (m *model) reconnected(at time.Time, t *tenure, broken *candidate, s *stream) *candidate {
	search := t.search
	m.account(t)
	c := m.successor(at, t, broken, s)
	if slices.Contains(t.candidates, broken) {
		m.dropCandidates(t, func(other *candidate) bool { return other == broken })
		search.broken = appendBounded(search.broken, broken, maxCandidates)
	}
	c.exact = broken.resumesAt(s.start) && (broken.exact || search.reason == reconnection)
	hasReset := broken.next < t.peers.log.known.From || search.hasListed(s.start)
	isAlone := !t.hasNamesakes(s)
	isHarmless := c.passage.offsets.Empty() && c.repeat.expected()
	switch {
	case !m.isAlive(t):
		c.doubt = stray
	case broken.resumesAt(s.start) && isAlone && t.isPrompt(at):
	case broken.resumesAt(s.start), isHarmless, hasReset && isAlone:
		c.doubt = max(c.doubt, likely)
	default:
		c.doubt = stray
	}
	return c
}

// streamBroke sees a candidate's connection close.
func (m *model) streamBroke(at time.Time, t *tenure, s *stream) {
	if t.isZombie {
		m.expectZombie(t, Span{s.asked, s.next})
		m.releaseZombie(t, s)
		return
	}
	hadSearch := t.search != nil
	m.expectReconnection(at, t)
	if hadSearch {
		return
	}
	// A client may have fetched over its new connection before the old one is seen to close.
	for _, recent := range slices.Clone(t.peers.streams) {
		if len(recent.tenures) == 0 && at.Sub(recent.startedAt) < settleTime && recent.startedAt.After(s.servedAt) {
			m.offerStream(at, t, nil, recent)
		}
	}
}

func (m *model) expectReconnection(at time.Time, t *tenure) {
	if t.search != nil || !slices.ContainsFunc(t.candidates, func(c *candidate) bool { return c.closed }) {
		return
	}
	t.search = &search{reason: reconnection, since: at}
	for _, c := range t.candidates {
		c.provenance = carried
		c.exact = false
	}
}

// moved sees a candidate's reader go to another offset over the same connection.
func (m *model) moved(at time.Time, t *tenure, from, s *stream) {
	if t.isZombie {
		m.followZombie(at, t, from, s)
		return
	}
	old := t.candidateFor(from)
	isStart := t.search != nil && t.search.hasAsked && old.provenance != fresh
	if !isStart {
		m.settle(at, t)
		if t.candidateFor(from) == nil {
			return
		}
	}
	t.stopSettling()
	m.account(t)

	var c *candidate
	if isStart {
		c = m.startedAfterAssignment(at, t, s)
		t.counted.remove(Span{s.start, unbounded})
		if old.provenance == carried && old.doubt <= c.doubt {
			c.doubt = old.doubt // however long it took, it is the same reader
			c.guessed = old.guessed
		}
	} else {
		c = m.successor(at, t, old, s)
	}
	c.repeat.isMove = c.repeat.isMove || c.repeat != old.repeat
	m.dropCandidates(t, func(other *candidate) bool { return other == old })
	m.admit(at, t, c)
	if t.search != nil {
		m.startSettling(at, t)
	} else if t.greatestDoubt() == noDoubt {
		m.judgeMove(t, noDoubt)
	}
}

// successor makes the candidate that takes over from one whose reader has moved.
func (m *model) successor(at time.Time, t *tenure, old *candidate, s *stream) *candidate {
	p := t.progress
	c := m.starter(at, t, s)
	c.doubt = old.doubt
	c.guessed = old.guessed || old.entangled
	c.exact = old.exact
	c.provenance = old.provenance
	if old.closed {
		c.provenance = fresh
	}
	c.reach = Span{min(old.reach.From, old.from), max(old.reach.To, old.next)}
	switch {
	case s.start == old.next && !old.wentOutOfRange:
		// It reads on, and takes over all that is not yet judged.
		c.from = old.from
		c.countedTo = old.countedTo
		c.servedBefore = old.servedBefore
		c.verdict = old.verdict
		return c
	case old.next > old.countedTo:
		m.blindSpot(p, t.reasonForDoubt(), Span{old.countedTo, old.next}, at)
	}
	t.counted.remove(Span{s.start, unbounded})
	c.passage = old.passage
	if s.start > old.next || s.start == old.next && old.wentOutOfRange {
		c.servedBefore = old.servedBefore
		c.repeat = old.repeat
		m.replacePassage(t, c, m.passageOfMove(at, t, old, s.start))
	}
	return c
}
