package audit

import (
	"slices"
	"time"
)

// vouch takes an owner's commit as evidence of which stream is its own.
func (m *model) vouch(at time.Time, t *tenure, move Span) {
	commit := move.To
	isExplained := func(c *candidate) bool { return c.explains(commit) }
	// Records that were served before the search began say nothing of a stream that may be yet to come.
	if t.mayBeYetToRead(at) && commit <= t.search.servedBefore {
		return
	}
	if move.To > t.told {
		t.told = -1
	}
	// Spring commits the position that it has reset to before it fetches there.
	if t.search != nil && slices.ContainsFunc(m.unusedListings(t), func(l listing) bool { return l.offset == commit }) {
		return
	}
	if !slices.ContainsFunc(t.candidates, isExplained) {
		m.findByCommit(at, t, move)
		return
	}
	if slices.ContainsFunc(t.candidates, func(c *candidate) bool { return c.entangled && c.explains(commit) }) {
		t.progress.High = max(t.progress.High, commit) // the stream that got those records may be no candidate
	}
	if len(t.candidates) == 1 && t.search == nil && t.greatestDoubt() == noDoubt {
		return
	}
	if !t.settlesAt.IsZero() && move.Empty() {
		return // it says nothing that the search does not know
	}
	t.stopSettling()
	m.narrow(t)
	before := len(t.candidates)
	if slices.ContainsFunc(t.candidates, isExplained) {
		rulesOutAnother := slices.ContainsFunc(t.candidates, func(c *candidate) bool { return !isExplained(c) && c.doubt == noDoubt && !c.closed })
		m.keepOnly(t, isExplained, rulesOutAnother)
	}
	if slices.ContainsFunc(t.candidates, func(c *candidate) bool { return (c.doubt != noDoubt || t.isContested()) && !c.isProvedBy(move) }) {
		m.account(t)
		return
	}
	// A namesake that is no candidate may explain the commit just as well.
	hasOther := slices.ContainsFunc(t.peers.streams, func(s *stream) bool {
		return len(s.tenures) == 0 && s.start <= commit && commit <= s.next && s.formerOwnerIn(t.progress.Group) == nil
	})
	for _, c := range t.candidates {
		if c.doubt == stray && t.hasOutsiderAt(commit) {
			m.blindSpot(t.progress, AmbiguousReader, c.passage.offsets, at)
			t.progress.High = max(t.progress.High, c.passage.offsets.To)
			c.passage = passage{}
		}
		// The stream that it seems to go on from explains the commit too.
		mayBePredecessors := c.doubt != noDoubt && t.search != nil && t.search.reason == reconnection && commit <= c.reach.To
		c.guessed = c.guessed || mayBePredecessors || hasOther && (c.doubt != noDoubt || len(t.candidates) < before)
		c.doubt = noDoubt
	}
	if m.awaitsMove(t) && move.Empty() {
		m.account(t)
		return
	}
	m.judgeMove(t, noDoubt)
	t.search = nil
	m.account(t)
	t.interrupted = false
	t.isGivenUp = false
	t.remember()
	m.expectReconnection(at, t)
}

// hasOutsiderAt tells whether a namesake that is no candidate has been served up to an offset.
func (t *tenure) hasOutsiderAt(offset int64) bool {
	return t.peers.areSeveral() && slices.ContainsFunc(t.peers.streams, func(s *stream) bool {
		return s.start < offset && offset <= s.next && t.candidateFor(s) == nil
	})
}

// mayBeYetToRead tells whether the owner may not have begun the stream that is searched for.
// kafka-go asks where to start, commits what it handled before the rebalance, and only then starts.
// After a change of leader, any client may commit before it connects to this node.
func (t *tenure) mayBeYetToRead(at time.Time) bool {
	hasJustResumed := t.search != nil && t.search.reason == resumption && at.Sub(t.search.since) <= startWindow
	return hasJustResumed || t.isAboutToStart()
}

// findByCommit is for a commit that no candidate explains. If somebody was served those records,
// the audit has lost the owner, and looks for it among them.
func (m *model) findByCommit(at time.Time, t *tenure, move Span) {
	p := t.progress
	if move.Empty() || t.search.hasListed(move.To) {
		return
	}
	servedTo := t.peers.servedTo
	if !t.peers.hasRead {
		servedTo = t.peers.log.servedTo // it may fetch under another client id
	}
	unseenTo := min(move.To, servedTo)
	if t.interrupted {
		unseenTo = move.To
	}
	if unseenTo > p.High {
		m.blindSpot(p, t.reasonForDoubt(), Span{p.High, unseenTo}, at)
		p.High = unseenTo
		p.Started = true
	}

	found := slices.DeleteFunc(slices.Clone(t.peers.streams), func(s *stream) bool { return move.To <= s.start || s.next < move.To })
	if len(found) == 0 || len(found) > maxCandidates {
		return
	}
	m.conclude(at, t)
	m.dropCandidates(t, func(*candidate) bool { return true })
	t.search = nil
	t.hasStarted = true
	for _, s := range found {
		m.admit(at, t, m.adopted(at, t, s, move.To))
	}
}
