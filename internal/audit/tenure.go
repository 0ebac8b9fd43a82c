package audit

import (
	"math"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/event"
)

const (
	// startWindow is how soon after asking for its commit a consumer is taken to start reading.
	startWindow = 5 * time.Second
	// maxCandidates bounds the streams that one owner might be. With more, it is not followed.
	maxCandidates = 16
	unbounded     = math.MaxInt64
)

// tenure is one member's ownership of one partition, and the search for its reader.
//
// A Fetch names no group. But an owner asks for its commit and then starts a stream
// under its own client id and address, so every such stream that starts soon after is
// a candidate. The audit need not pick one. It reports as skipped only what all the
// candidates passed, and as served only what all of them were served; as the owner's
// stream is among them, both hold for it too.
type tenure struct {
	progress *progress
	owner    *member
	reader   identity
	since    time.Time
	// armed is set by an assignment: the owner's next OffsetFetch is for a position,
	// and not an application's curiosity.
	armed, hasAsked bool
	// restored is a tenure from before a restart, which may have been served anything.
	restored bool

	// The search, from the owner's OffsetFetch until it is decided.
	searching    bool
	expected     int64 // the commit that it was told of, or -1
	highBefore   int64
	listedLatest []int64
	admitsUntil  time.Time
	startedAt    time.Time
	settlesAt    time.Time
	former       []*stream

	candidates []candidate
	// What the candidates are served from reviewedTo on is held against the group's past.
	reviewedTo int64
	repeat     suspicion

	// Until the owner is seen to read under its own name, it may be using any other.
	usesOwnName   bool
	strangersHigh int64

	lastSignAt, advancedAt time.Time
	lastAdvance            span // of its commits
}

// candidate is a stream that may be the owner's.
type candidate struct {
	*stream
	from int64
	// sureTo bounds what counts as served through a stream that only looks like a
	// reconnection. The owner's commit of a later offset lifts it.
	sureTo int64
	// continued marks a stream that went on from before the search, with no jump.
	continued bool
}

func (t *tenure) asMember() Member { return memberOf(Owner, t.owner.GroupMember, t.since) }

func (t *tenure) members() []Member {
	if previous := t.progress.Previous; previous != nil {
		return []Member{*previous, t.asMember()}
	}
	return []Member{t.asMember()}
}

func (t *tenure) candidateFor(s *stream) int {
	return slices.IndexFunc(t.candidates, func(c candidate) bool { return c.stream == s })
}

func (m *model) begin(at time.Time, p *progress, owner *member, restored bool) {
	t := &tenure{progress: p, owner: owner, reader: identityOf(owner.Client), since: at, restored: restored}
	if p.firstOwnedAt.IsZero() {
		p.firstOwnedAt = at
	}
	log := m.log(p.Partition)
	p.tenure, owner.tenures, log.tenures = t, append(owner.tenures, t), append(log.tenures, t)
}

// end closes a tenure whose owner has lost the partition.
func (m *model) end(at time.Time, t *tenure, orderly bool) {
	m.closeRun(at, t, orderly)
	m.discard(t)
	m.skipToCommit(at, t.progress, t.asMember())
}

func (m *model) discard(t *tenure) {
	t.dropCandidates()
	log := m.log(t.progress.Partition)
	log.tenures, t.owner.tenures, m.undecided = without(log.tenures, t), without(t.owner.tenures, t), without(m.undecided, t)
	t.progress.tenure, t.searching, t.former = nil, false, nil
}

// closeRun accounts for what the owner has read, as it is about to lose its position.
func (m *model) closeRun(at time.Time, t *tenure, orderly bool) {
	m.decide(t)
	m.reviewServed(t)
	p := t.progress
	if len(t.candidates) > 0 {
		p.Previous, p.HandedOver = new(memberOf(PreviousOwner, t.owner.GroupMember, at)), orderly && t.owner.hasCommitted
	}
	m.touch(p)
}

func (t *tenure) dropCandidates() {
	for _, c := range t.candidates {
		c.tenures = without(c.tenures, t)
	}
	t.candidates = nil
}

func (m *model) offsetFetched(at time.Time, e event.OffsetFetched) {
	p := m.progressOf(e.Group, e.Partition)
	if p == nil {
		return
	}
	// A commit that the audit did not see being made is from before it knew the group.
	if p.stale || !p.Started && e.Offset > p.Committed {
		p.trust(e.Offset)
	}
	p.Committed = e.Offset
	t := p.tenure
	// A search that has found nobody begins again, as the answer may have been lost.
	if t == nil || !t.armed && (!t.searching || len(t.candidates) > 0) || e.All || identityOf(e.Client) != t.reader {
		return
	}
	m.closeRun(at, t, true)
	t.former = m.streamsSoFar(t)
	t.dropCandidates()
	t.armed, t.hasAsked, t.searching, t.restored = false, true, true, false
	t.expected, t.highBefore, t.listedLatest = e.Offset, p.High, nil
	t.admitsUntil, t.lastSignAt = at.Add(startWindow), at
	c := m.connection(e.Connection)
	if len(c.awaited) == cap(c.awaited) {
		c.awaited = slices.DeleteFunc(c.awaited, func(other *tenure) bool { return other == t || !other.searching })
	}
	c.awaited = append(c.awaited, t)
	m.offerWaiting(at, t, e.Offset)
}

// streamsSoFar lists the open streams through which an owner may have been reading.
func (m *model) streamsSoFar(t *tenure) (streams []*stream) {
	isKnown := len(t.candidates) > 0 && t.candidates[0].sureTo == unbounded
	for _, s := range m.log(t.progress.Partition).streams {
		wasOwn := s.owner != nil && s.owner.MemberID == t.owner.MemberID && s.group == t.progress.Group
		if isKnown && t.candidateFor(s) >= 0 || !isKnown && s.reader == t.reader && (wasOwn || t.hasAsked || t.restored) {
			streams = append(streams, s)
		}
	}
	return streams
}

// offerWaiting admits the owner's old streams that already wait at an offset, as
// their next fetch need not name it.
func (m *model) offerWaiting(at time.Time, t *tenure, offset int64) {
	for _, s := range t.former {
		if !s.closed && s.asked == offset && t.candidateFor(s) < 0 {
			m.offerContinuation(at, t, s)
		}
	}
}

func (m *model) offsetListed(at time.Time, e event.OffsetListed) {
	const latest = -1
	log := m.logs[e.Partition]
	if log == nil {
		return
	}
	for _, t := range log.tenures {
		if !t.searching || at.After(t.admitsUntil) || t.reader != identityOf(e.Client) {
			continue
		}
		if t.usesOwnName = true; e.Timestamp == latest && len(t.listedLatest) < maxCandidates {
			if t.listedLatest = append(t.listedLatest, e.Offset); t.expected < 0 {
				m.offerWaiting(at, t, e.Offset)
			}
		}
	}
}

func (m *model) admit(at time.Time, t *tenure, c candidate) {
	t.usesOwnName = true
	if t.searching && len(t.candidates) == 0 && !slices.Contains(m.undecided, t) {
		t.startedAt, t.settlesAt, m.undecided = at, at.Add(settleTime), append(m.undecided, t)
	}
	if t.candidates, c.tenures = append(t.candidates, c), append(c.tenures, t); len(t.candidates) > maxCandidates {
		m.giveUp(t)
	}
}

// giveUp stops following an owner that cannot be told from others.
func (m *model) giveUp(t *tenure) {
	m.reviewServed(t)
	t.dropCandidates()
	t.searching, t.former, m.undecided = false, nil, without(m.undecided, t)
}

// offerContinuation sees a fetch that goes on from where its stream was.
func (m *model) offerContinuation(at time.Time, t *tenure, s *stream) {
	if t.candidateFor(s) >= 0 {
		t.lastSignAt = at
	} else if t.searching && slices.Contains(t.former, s) {
		m.admit(at, t, candidate{stream: s, from: s.asked, sureTo: unbounded, continued: true})
	}
}

// offerStart sees a new stream of the owner's identity; old, if it is not nil, is the
// one that its connection had before.
func (m *model) offerStart(at time.Time, t *tenure, old, s *stream) {
	if t.searching && len(t.candidates) > 0 && !at.Before(t.settlesAt) {
		m.decide(t)
	}
	if i := t.candidateFor(old); i >= 0 && t.searching && t.candidates[i].continued {
		// That was a last fetch from before the rebalance.
		t.candidates, old.tenures = slices.Delete(t.candidates, i, i+1), without(old.tenures, t)
	} else if i >= 0 {
		m.jumped(at, t, old, s)
		return
	}
	// An owner that fell off the start of the log may come back over a new connection.
	if len(t.candidates) == 1 {
		if c := t.candidates[0]; c.closed && c.outOfRange() && s.start >= c.logStart && !t.hasNamesakes(s) {
			m.jumped(at, t, c.stream, s)
			return
		}
	}
	if t.searching {
		if s.start == t.expected || !at.After(t.admitsUntil) || slices.Contains(t.listedLatest, s.start) {
			m.admit(at, t, candidate{stream: s, from: s.start, sureTo: unbounded})
		}
		return
	}
	if t.restored && len(t.candidates) == 0 && s.start >= t.progress.Committed {
		t.reviewedTo, t.highBefore = max(s.start, t.progress.High), t.progress.High
		m.admit(at, t, candidate{stream: s, from: s.start, sureTo: s.start})
		return
	}
	for i, c := range t.candidates {
		if c.closed && c.resumesAt(s.start) {
			s.next, s.servedAt = c.next, c.servedAt
			c.tenures, s.tenures = without(c.tenures, t), append(s.tenures, t)
			t.candidates[i] = candidate{stream: s, from: c.from, sureTo: min(c.sureTo, c.next)}
			return
		}
	}
}

// noteServed sees records go to any reader of the tenure's partition.
func (t *tenure) noteServed(at time.Time, s *stream, offsets span) {
	if s.reader != t.reader {
		t.strangersHigh = max(t.strangersHigh, offsets.To)
		return
	}
	p := t.progress
	p.High = max(p.High, offsets.To)
	if offsets.From <= max(p.Floor, p.Committed) {
		p.floorServedAt = at
	}
	if offsets.From <= p.sentInput.From && p.sentInput.From < offsets.To {
		p.sentInput, p.sentInputAborted = span{}, false
	}
}
