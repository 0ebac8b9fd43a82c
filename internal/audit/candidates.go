package audit

import (
	"slices"
	"time"
)

// maxCandidates bounds the streams that one owner might be. With more, it is not followed until it next commits.
const maxCandidates = 16

// doubt is how far it is to be doubted that the owner's stream is among a tenure's candidates.
// A commit of the owner's that only they explain removes it.
type doubt int

const (
	noDoubt doubt = iota
	// likely is enough for an inferred finding.
	likely
	// stray is enough for nothing. What such a stream is served is not counted until a commit vouches for it.
	stray
)

// provenance says how a stream came to be a candidate.
type provenance int

const (
	// fresh began during the search.
	fresh provenance = iota
	// carried was the same process's before the search.
	carried
	// inherited was some other member's of the group. It may be the same process under a new name.
	inherited
)

// candidate is a stream that may be the owner's, and what follows if it is.
type candidate struct {
	*stream
	provenance provenance
	doubt      doubt
	// exact is set if it stood just where the owner was expected.
	exact bool
	// isAfterthought is set if it came when the owner's stream seemed to have been found.
	isAfterthought bool
	// guessed is set if others were ruled out in its favour. Nothing about it is certain then.
	guessed bool

	// from is where it began to count, and countedTo how far it has been counted.
	from, countedTo int64
	// reach covers the positions that its reader had before its last move.
	reach Span
	// servedBefore is where all that the group may have been served ended when it began.
	servedBefore int64

	verdict
}

func (t *tenure) candidateFor(s *stream) *candidate {
	for _, c := range t.candidates {
		if c.stream == s {
			return c
		}
	}
	return nil
}

// explains tells whether the candidate's reader has been at an offset, and so could commit it.
// An entangled one may be any other such stream of its lane.
func (c *candidate) explains(commit int64) bool {
	furthest := max(c.reach.To, c.next)
	if c.entangled {
		for _, s := range c.peers.streams {
			if s.entangled && s.client.Connection == c.client.Connection {
				furthest = max(furthest, s.next)
			}
		}
	}
	return min(c.reach.From, c.from) <= commit && commit <= furthest
}

// isProvedBy tells whether a commit can only have come of this stream, and not of one that it took over from.
func (c *candidate) isProvedBy(move Span) bool {
	isFirstPosition := c.reach == Span{c.start, c.start} && move.To == c.start && !move.Empty()
	return isFirstPosition || c.start < move.To && move.To <= c.next
}

func (t *tenure) doubtOf(c *candidate) doubt {
	switch {
	case t.isContested():
		return stray
	case t.interrupted:
		return max(c.doubt, likely)
	default:
		return c.doubt
	}
}

// greatestDoubt is stray for a tenure without candidates.
func (t *tenure) greatestDoubt() doubt {
	if len(t.candidates) == 0 {
		return stray
	}
	greatest := noDoubt
	for _, c := range t.candidates {
		greatest = max(greatest, t.doubtOf(c))
	}
	return greatest
}

// isSureOf tells whether what a candidate is served is surely served to the owner.
func (t *tenure) isSureOf(c *candidate) bool {
	isSearching := t.search != nil && t.search.reason != reconnection
	hasRival := slices.ContainsFunc(c.tenures, func(other *tenure) bool { return other.progress != t.progress })
	return len(t.candidates) == 1 && !isSearching && !hasRival && t.doubtOf(c) == noDoubt && !c.guessed && !c.entangled
}

// isContested tells whether other owners could account for every candidate, so that
// this one's stream may be yet to show itself.
func (t *tenure) isContested() bool {
	if t.search == nil {
		return false
	}
	var rivals []*tenure
	for _, c := range t.candidates {
		for _, other := range c.tenures {
			if other.progress != t.progress && !slices.Contains(rivals, other) && c.yieldsTo(other.candidateFor(c.stream)) {
				rivals = append(rivals, other)
			}
		}
	}
	return len(rivals) > 0 && len(rivals) >= len(t.candidates)
}

// yieldsTo tells whether another owner has as good a claim to the same stream.
func (c *candidate) yieldsTo(theirs *candidate) bool {
	return (theirs.exact || !c.exact) && (theirs.doubt < stray || c.doubt == stray) && !theirs.isAfterthought
}

// hasNamesakes tells whether anybody but the owner is known to use its identity on the partition.
func (t *tenure) hasNamesakes(besides ...*stream) bool {
	for _, other := range t.peers.tenures {
		if other.progress != t.progress {
			return true
		}
	}
	for _, s := range t.peers.streams {
		if !slices.Contains(besides, s) && s.formerOwnerIn(t.progress.Group) == nil {
			return true
		}
	}
	return false
}

// admit makes a candidate of a stream.
func (m *model) admit(at time.Time, t *tenure, c *candidate) {
	if len(t.candidates) == maxCandidates {
		m.giveUp(at, t)
		return
	}
	for _, zombie := range slices.Clone(t.progress.zombies) {
		if zombie != t && zombie.candidateFor(c.stream) != nil {
			m.releaseZombie(zombie, c.stream)
		}
	}
	t.candidates = append(t.candidates, c)
	c.tenures = append(c.tenures, t)
	t.progress.High = max(t.progress.High, c.servedUpTo())
}

// servedUpTo is where what the candidate has been served since it became one ends, or 0.
func (c *candidate) servedUpTo() int64 {
	if c.next > c.from {
		return c.next
	}
	return 0
}

func (m *model) dropCandidates(t *tenure, isUnwanted func(*candidate) bool) {
	t.candidates = slices.DeleteFunc(t.candidates, func(c *candidate) bool {
		if !isUnwanted(c) {
			return false
		}
		c.tenures = without(c.tenures, t)
		m.markAdvanced(c.stream) // what it was served may be nobody's now
		return true
	})
}

// giveUp stops following an owner that has too many namesakes.
func (m *model) giveUp(at time.Time, t *tenure) {
	p := t.progress
	m.blindSpot(p, AmbiguousReader, Span{p.Floor, max(t.peers.log.known.To, p.Floor+1)}, at)
	m.dropCandidates(t, func(*candidate) bool { return true })
	t.stopSettling()
	t.search = nil
	t.interrupted = true
	t.isGivenUp = true
	p.Started = true
}

func (m *model) startSettling(at time.Time, t *tenure) {
	if t.settlesAt.IsZero() && len(t.candidates) > 0 {
		t.settlesAt = at.Add(settleTime)
	}
	if !t.settlesAt.IsZero() && !t.isListed {
		t.isListed = true
		m.settling = append(m.settling, t)
	}
}

func (t *tenure) stopSettling() { t.settlesAt = time.Time{} }

// settle narrows the candidates that a search has found, and ends it unless a doubt is left.
func (m *model) settle(at time.Time, t *tenure) {
	if t.settlesAt.IsZero() {
		return
	}
	t.stopSettling()
	if t.search != nil && t.search.reason == reconnection && !m.isAlive(t) {
		// A dead process's connections are seen to close in any order, so only a stream that died with it can be its own.
		for _, c := range t.candidates {
			switch {
			case c.provenance != fresh:
			case c.closed && c.exact:
				c.doubt = max(c.doubt, likely)
			default:
				c.doubt = stray
			}
		}
	}
	m.narrow(t)
	if t.greatestDoubt() == noDoubt && !m.awaitsMove(t) {
		m.judgeMove(t, noDoubt)
		t.search = nil
		m.expectReconnection(at, t)
	}
	t.remember()
	m.account(t)
}

// awaitsMove tells whether the owner's stream may be yet to come: every candidate is
// still where it was before, or a client that has reset has not begun to read.
func (m *model) awaitsMove(t *tenure) bool {
	if t.search == nil || t.search.reason != assignment {
		return false
	}
	if !slices.ContainsFunc(t.candidates, func(c *candidate) bool { return c.provenance == fresh || c.exact }) {
		return true
	}
	return t.search.mustReset && len(m.unusedListings(t)) > 0
}

// unusedListings returns the answers to ListOffsets of those open connections at none of whose answers a candidate began.
func (m *model) unusedListings(t *tenure) []listing {
	all := t.search.listings
	isUsed := func(l listing) bool {
		return slices.ContainsFunc(t.candidates, func(c *candidate) bool {
			beganEarlier := c.provenance == fresh && c.startedAt.Before(l.at)
			mustResetAgain := c.provenance == fresh && c.client.Connection == l.connection && c.next < t.peers.log.known.From
			return c.from == l.offset && !beganEarlier || mustResetAgain
		})
	}
	return slices.DeleteFunc(slices.Clone(all), func(l listing) bool {
		return m.connections[l.connection] == nil || slices.ContainsFunc(all, func(o listing) bool { return o.connection == l.connection && isUsed(o) })
	})
}

// narrow drops the candidates that others outrank.
func (m *model) narrow(t *tenure) {
	hasExact := slices.ContainsFunc(t.candidates, func(c *candidate) bool { return c.exact && c.provenance != inherited })
	outranked := map[*candidate]bool{}
	guessed := false
	for _, c := range t.candidates {
		switch c.provenance {
		case fresh:
			// The innocent reading wins: a stream that began at the commit is taken for the owner's.
			outranked[c] = hasExact && !c.exact
			guessed = guessed || outranked[c] && len(c.tenures) == 1
		case carried:
			// The owner's old stream has closed, or ends without a word because the new one shares its lane.
			outranked[c] = (c.closed || !c.exact) && slices.ContainsFunc(t.candidates, func(o *candidate) bool {
				replaces := o.client.Connection == c.client.Connection || c.closed && t.search != nil && t.search.reason == assignment
				return o.provenance == fresh && (o.exact || !hasExact) && replaces
			})
			c.superseded = outranked[c]
			// It may have reset to where it stood and read on before it closed, and the new one be a namesake.
			guessed = guessed || outranked[c] && c.closed && c.passage.inferred
			// One that stands below the log's start cannot go on, and another has done what the owner had to.
			if !outranked[c] && c.next < t.peers.log.known.From && t.hasFreshCandidate() {
				outranked[c] = true
				guessed = true
			}
		case inherited:
			outranked[c] = slices.ContainsFunc(t.candidates, func(o *candidate) bool { return o.provenance != inherited && o.doubt < stray })
		}
	}
	m.keepOnly(t, func(c *candidate) bool { return !outranked[c] }, guessed)
}

// keepOnly rules the other candidates out. What only they were served is then new if one that is kept gets it.
func (m *model) keepOnly(t *tenure, isKept func(*candidate) bool, guessed bool) {
	before := len(t.candidates)
	m.dropCandidates(t, func(c *candidate) bool { return !isKept(c) })
	if len(t.candidates) == before {
		return
	}
	for _, c := range t.candidates {
		c.guessed = c.guessed || guessed
	}
	if len(t.candidates) == 1 && t.candidates[0].countedTo == t.candidates[0].from {
		t.counted = nil
	}
}

func (t *tenure) reasonForDoubt() Cause {
	if t.interrupted && !t.isGivenUp {
		return Interrupted
	}
	return AmbiguousReader
}
