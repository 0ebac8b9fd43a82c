package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// startWindow is how soon a client is expected to take its next step: to read after it has
// asked for its commit, or to come back after its connection broke. One that takes longer is
// still followed, but with a doubt.
const startWindow = 5 * time.Second

// sharedStartWindow takes its place for an identity that several applications are known to use.
// The longer an owner takes, the likelier it is that the next reader to start is one of the others.
const sharedStartWindow = settleTime

// maxListings bounds those of one search. Some clients list both ends twice.
const maxListings = 4 * maxCandidates

// searchReason is why an owner is expected to start a new stream.
type searchReason int

const (
	// assignment: it has been given the partition. It asks for its commit, and starts there or resets.
	assignment searchReason = iota
	// reconnection: a candidate's connection has closed.
	reconnection
	// resumption: it was reading before this node began to watch.
	resumption
)

// search is the time in which a new stream of the owner's identity becomes a candidate.
type search struct {
	reason searchReason
	since  time.Time
	// servedBefore is where all that the group may have been served ended at that time.
	servedBefore int64

	// For an assignment: whether the owner has asked for its commit, and the answer.
	hasAsked bool
	told     int64
	// mustReset is set if there was no commit, or the log does not hold it.
	mustReset bool
	listings  []listing

	// broken holds candidates whose connections closed, and that have been given a successor.
	broken []*candidate
}

// listing is an answer to ListOffsets that the owner's identity got during a search.
type listing struct {
	connection        uint64
	timestamp, offset int64
	at                time.Time
	isPrompt          bool
}

func (t *tenure) isPrompt(at time.Time) bool {
	if t.peers.mayBeSeveral() {
		return at.Sub(t.search.since) <= sharedStartWindow
	}
	return at.Sub(t.search.since) <= startWindow
}

// listingOf prefers a listing of the latest offset to others with the same answer.
func (s *search) listingOf(offset int64) (found *listing) {
	for i := range s.listings {
		if l := &s.listings[i]; l.offset == offset && (found == nil || l.timestamp == latestTimestamp && found.timestamp != latestTimestamp) {
			found = l
		}
	}
	return found
}

func (s *search) hasListed(offset int64) bool { return s != nil && s.listingOf(offset) != nil }

func (m *model) offsetFetched(seen sighting, e event.OffsetFetched) {
	p := m.progressFrom(seen.origin, e.Group, e.Partition)
	if p == nil {
		return
	}
	log := m.log(e.Partition)
	log.learn(seen.offsets)
	told := max(e.Offset, -1)
	m.learnCommit(seen.at, p, told)

	t := p.tenure
	if t == nil || !t.isOwner(e.GroupMember) {
		return
	}
	m.noteAlive(t, e.Connection)
	// An owner that has not started may ask again: the answer was lost, or was out of range.
	asksAgain := t.search != nil && t.search.reason == assignment && !t.hasFreshCandidate()
	if !t.armed && !asksAgain {
		return
	}
	if t.search != nil && t.search.hasAsked && !asksAgain || t.search != nil && t.search.reason != assignment {
		m.conclude(seen.at, t)
	}
	if t.search != nil && t.search.reason == assignment && !t.search.hasAsked && t.isPrompt(seen.at) {
		// It does ask, so what started before it did was somebody else's.
		m.dropCandidates(t, func(c *candidate) bool { return c.provenance == fresh })
	}
	m.account(t)
	if t.armed && t.search != nil && t.search.hasAsked {
		m.giveUpOnStrays(seen.at, t)
	}
	m.connection(e.Connection)
	t.armed = false
	t.askedOver = e.Connection
	t.told = told
	t.interrupted = false
	t.isGivenUp = false
	t.stopSettling()
	m.keepOnly(t, func(c *candidate) bool { return !c.closed && c.doubt < stray }, true)

	next := &search{reason: assignment, since: seen.at, hasAsked: true, told: told, servedBefore: p.High, mustReset: !log.holds(told)}
	if asksAgain {
		next.listings = t.search.listings
	}
	t.search = next
	if !t.hasStarted {
		m.carryOver(seen.at, t)
	}
	if len(t.candidates) == 0 {
		t.counted = nil
		m.startAtCommit(seen.at, t, told)
	}
	for _, c := range t.candidates {
		c.provenance = carried
		c.exact = c.next == told && !next.mustReset
		if c.exact {
			m.startSettling(seen.at, t)
		}
	}
}

// giveUpOnStrays leaves a blind spot for what no commit has vouched for since the last assignment.
func (m *model) giveUpOnStrays(at time.Time, t *tenure) {
	for _, c := range t.candidates {
		if c.doubt == stray {
			m.blindSpot(t.progress, t.reasonForDoubt(), Span{c.countedTo, c.next}, at)
		}
	}
}

// noteAlive sees an owner whose connection to its coordinator had closed ask over another.
func (m *model) noteAlive(t *tenure, connection uint64) {
	if m.isAlive(t) {
		return
	}
	m.connection(connection)
	t.askedOver = connection
	for _, c := range t.candidates {
		if c.exact {
			c.doubt = min(c.doubt, likely)
		}
	}
}

func (t *tenure) hasFreshCandidate() bool {
	return slices.ContainsFunc(t.candidates, func(c *candidate) bool { return c.provenance == fresh && c.doubt < stray })
}

// isAboutToStart tells whether the owner has asked for its commit, and no stream has been seen to start after that.
func (t *tenure) isAboutToStart() bool {
	hasExact := slices.ContainsFunc(t.candidates, func(c *candidate) bool { return c.exact })
	return t.search != nil && t.search.hasAsked && !t.hasFreshCandidate() && !hasExact
}

// carryOver admits the streams through which the owner's process read the partition before.
// After an eviction most clients come back over the same connections, and some just read on.
func (m *model) carryOver(at time.Time, t *tenure) {
	for _, s := range slices.Clone(t.peers.streams) {
		former := s.formerOwnerIn(t.progress.Group)
		if t.search == nil {
			return // it had too many candidates
		}
		if former == nil || s.superseded || t.candidateFor(s) != nil {
			continue
		}
		sameConnection := former.askedOver != 0 && (former.askedOver == t.owner.Connection || former.askedOver == t.askedOver)
		if former.member.MemberID != t.owner.MemberID && !sameConnection {
			continue
		}
		c := m.adopted(at, t, s, s.next)
		c.provenance = carried
		if former.isSure {
			c.doubt = noDoubt
		}
		m.admit(at, t, c)
	}
}

// adopted makes a candidate of a stream that is already under way. It counts from an offset on.
func (m *model) adopted(at time.Time, t *tenure, s *stream, from int64) *candidate {
	c := &candidate{stream: s, doubt: likely, from: from, countedTo: s.next, reach: Span{s.start, s.next}, servedBefore: t.progress.High}
	c.repeat = m.newRepeat(at, t, max(from, t.progress.Committed))
	t.progress.Maybe.add(Span{from, s.next})
	return c
}

// resume looks for an owner that was reading before this node began to watch the partition.
func (m *model) resume(at time.Time, t *tenure) {
	p := t.progress
	t.search = &search{reason: resumption, since: at, servedBefore: t.peers.log.known.To}
	t.hasStarted = p.Started
	t.interrupted = true
	if p.unseenDueAt.IsZero() {
		p.unseenFrom = p.High
	}
	p.unseenTo = max(p.unseenTo, t.peers.servedTo)
	m.awaitUnseen(at, p)
	for _, s := range slices.Clone(t.peers.streams) {
		if len(s.tenures) == 0 && s.next >= p.Committed && t.search != nil {
			m.admit(at, t, m.adopted(at, t, s, max(s.start, p.Committed)))
		}
	}
}

// offerListing sees an answer to ListOffsets, by which the owner may be resetting.
func (m *model) offerListing(at time.Time, t *tenure, e event.OffsetListed) {
	s := t.search
	if s == nil || s.reason == assignment && !s.hasAsked {
		return
	}
	s.listings = appendBounded(s.listings, listing{e.Connection, e.Timestamp, e.Offset, at, t.isPrompt(at)}, maxListings)
	if !s.mustReset || e.Timestamp != latestTimestamp {
		return
	}
	// A reader that already waits at the end need not fetch anew, so nothing more would be seen of its reset.
	for _, waiting := range slices.Clone(t.peers.streams) {
		isFormer := waiting.formerOwnerIn(t.progress.Group) != nil
		mayBeOwners := isFormer && !t.progress.isZombies(waiting)
		if waiting.client.Connection == e.Connection {
			mayBeOwners = isFormer || len(waiting.tenures) == 0 || t.progress.isZombies(waiting)
		}
		if waiting.next != e.Offset || !mayBeOwners || t.search == nil {
			continue
		}
		c := t.candidateFor(waiting)
		if c == nil {
			c = m.adopted(at, t, waiting, e.Offset)
			c.provenance = inherited
			m.admit(at, t, c)
		}
		if t.search != nil && c.provenance != fresh {
			c.passage = m.passageOfStart(at, t, e.Offset)
			c.passage.inferred = true
			c.doubt = max(c.doubt, likely)
			m.startSettling(at, t)
		}
	}
}

// offerFormer sees a fetch go on from a stream that was once some member's, and may be its successor's.
func (m *model) offerFormer(at time.Time, s *stream) {
	for _, former := range s.formerOwners {
		p := s.peers.log.groups[former.group]
		if p == nil || p.tenure == nil {
			continue
		}
		t := p.tenure
		if t.peers != s.peers || t.search == nil || !t.search.hasAsked || t.search.told != s.next || t.candidateFor(s) != nil || p.isZombies(s) {
			continue
		}
		c := m.adopted(at, t, s, s.next)
		c.provenance = inherited
		c.exact = true
		m.admit(at, t, c)
		m.startSettling(at, t)
	}
}

// offerStream sees a new stream of the owner's identity. If movedFrom is not nil, it is the same reader's.
func (m *model) offerStream(at time.Time, t *tenure, movedFrom, s *stream) {
	reconnects := slices.ContainsFunc(t.candidates, func(c *candidate) bool {
		hasBegun := c.provenance == fresh && c.servedUpTo() > 0
		return c.closed && (c.resumesAt(s.start) || hasBegun && !t.hasNamesakes(s))
	})
	if reconnects || !at.Before(t.settlesAt) {
		m.settle(at, t)
	}
	if t.candidateFor(movedFrom) != nil {
		m.moved(at, t, movedFrom, s)
		return
	}
	var c *candidate
	switch {
	case t.isZombie:
	case t.search != nil:
		c = m.newcomer(at, t, s)
	case s.start == t.told && movedFrom == nil:
		// The stream that was taken for the owner's may have been a namesake's, and this the owner's.
		c = m.starter(at, t, s)
		c.exact = true
		c.isAfterthought = true
	}
	if c != nil {
		m.admit(at, t, c)
		m.startSettling(at, t)
	}
}

// newcomer makes a candidate of a stream that began during a search.
func (m *model) newcomer(at time.Time, t *tenure, s *stream) *candidate {
	search := t.search
	isAtCommit := search.hasAsked && s.start == search.told
	isReset := search.mustReset && search.hasListed(s.start) && !t.hasFreshCandidate()
	broken := t.brokenCandidate(s)
	switch {
	case broken != nil && !isAtCommit && !isReset && (search.reason == reconnection || broken.resumesAt(s.start)):
		return m.reconnected(at, t, broken, s)
	case search.reason == assignment:
		return m.startedAfterAssignment(at, t, s)
	case search.reason == resumption:
		c := m.starter(at, t, s)
		c.doubt = likely
		if s.start < t.progress.Committed || t.hasNamesakes(s) && s.start > max(t.progress.High, t.progress.unseenTo) {
			c.doubt = stray
		}
		c.passage = passage{offsets: Span{t.progress.High, s.start}, at: at, isUnexplained: true}
		return c
	}
	return nil
}

func (m *model) starter(at time.Time, t *tenure, s *stream) *candidate {
	c := &candidate{stream: s, from: s.start, countedTo: s.start, reach: Span{s.start, s.start}, servedBefore: t.progress.High}
	c.repeat = m.newRepeat(at, t, s.start)
	if !t.isZombie {
		t.noteSeek(c)
		t.noteRewind(at, s.start)
	}
	return c
}

func (m *model) startedAfterAssignment(at time.Time, t *tenure, s *stream) *candidate {
	search := t.search
	if search.hasAsked && !t.hasFreshCandidate() {
		t.counted.remove(Span{s.start, unbounded})
	}
	c := m.starter(at, t, s)
	c.passage = m.passageOfStart(at, t, s.start)
	c.exact = search.hasAsked && s.start == search.told
	listed := search.listingOf(s.start)
	isReset := search.mustReset && listed != nil
	isPrompt := t.isPrompt(at) || isReset && listed.isPrompt
	// An owner that announces its reader does so once it knows where to start.
	isEarlierReader := s.wasAnnounced() && s.announcedAt.Before(search.since) && (!isReset || s.awaitsAnother)
	switch {
	case isEarlierReader && !c.exact:
		c.doubt = stray
	case !search.hasAsked: // an application that keeps its offsets itself seeks at once, and never asks
		c.doubt = stray
		if isPrompt && !t.hasNamesakes(s) {
			c.doubt = likely
		}
	case c.exact || isReset:
		if !isPrompt || !m.isAlive(t) && !c.exact {
			c.doubt = likely
		}
		if !m.isAlive(t) && !isPrompt {
			c.doubt = stray
		}
	case !isPrompt || !m.isAlive(t) || t.hasNamesakes(s):
		c.doubt = stray
	}
	if !c.exact && !c.passage.offsets.Empty() && t.peers.areSeveral() {
		c.doubt = max(c.doubt, likely) // a namesake would skip nothing by starting there
	}
	return c
}
