package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

const (
	// maxDepartures is how many of a partition's last owners can still turn out to have had trouble.
	maxDepartures = 4
	// maxEpisodesOfADeparture bounds the expected redeliveries that such news revises.
	maxEpisodesOfADeparture = 16
	// closingTime is how soon after leaving its group a client that closes has hung up.
	closingTime = 3 * time.Second
)

// trouble is served records that a death, an eviction or a refused commit followed. To be served
// one of them again is not expected. That, or a commit past it, takes it out.
type trouble struct {
	Offsets spanSet `json:"Offsets"`
	// The latest cause, and the member that it befell.
	Cause    Cause  `json:"Cause"`
	Member   Member `json:"Member"`
	Inferred bool   `json:"Inferred,omitempty"`
}

func (p *progress) addTrouble(cause Cause, offsets Span, who Member, inferred bool) {
	if offsets.Empty() {
		return
	}
	// An evicted member's commit is refused because it was evicted.
	if len(p.Trouble.Offsets) == 0 || cause != RefusedCommit {
		p.Trouble.Cause = cause
		p.Trouble.Member = who
		p.Trouble.Inferred = inferred
	}
	p.Trouble.Offsets.add(offsets)
}

// doneBelow is the offset below which trouble no longer matters. That is the commit, unless the
// owner has been served lower records that are yet to be counted: they may be repeats.
func (p *progress) doneBelow() int64 {
	done := p.Committed
	if p.tenure == nil {
		return done
	}
	for _, c := range p.tenure.candidates {
		if c.countedTo < c.next {
			done = min(done, c.countedTo)
		}
	}
	return done
}

// ending is how an owner lost a partition.
type ending struct {
	// evicted is set if it did not give the partition up. It may have died, or only have been too slow.
	evicted bool
	// overran is set if it left because its application did not poll in time.
	overran bool
	// pollInterval is set if it left and gave no reason, so that it may have overrun this.
	pollInterval time.Duration
	// vanished is set if it went while the audit could not see.
	vanished bool
}

func endingOf(e event.MemberLeft) ending {
	switch e.Reason {
	case event.LeftOnRequest, event.LeftForNow:
		return ending{pollInterval: e.PollInterval}
	case event.LeftPollTimeout:
		return ending{overran: true}
	default:
		return ending{evicted: true}
	}
}

// departure is an owner that seemed to give a partition up in order.
//
// Many clients leave a group in the same words whether they close or their application is stuck
// in a handler, and the next owner is served before the difference shows. So a departure keeps
// the redeliveries that were taken as expected, and revises them if the member's commit is then
// refused, if it comes back, or if it was stalled and does not hang up.
type departure struct {
	progress   *progress
	member     Member
	connection uint64
	// uncommitted is what it may have been served beyond the commit, and pending the part that has not been served again.
	uncommitted Span
	pending     spanSet
	episodes    []*episode
	// mayRejoin is set until its connection closes, if it may have overrun its poll interval.
	mayRejoin bool
	// hangsUpBy is set if its records had waited a whole poll interval for a commit.
	hangsUpBy time.Time
}

func (t *tenure) asPreviousOwner(at time.Time) Member {
	return memberOf(PreviousOwner, t.owner.GroupMember, at)
}

// hasSignedOff tells an owner that stopped in order from one that died. Static members and
// Kafka Streams send no LeaveGroup, but close their fetch sessions.
func (m *model) hasSignedOff(t *tenure) bool {
	hasAny := false
	for _, c := range t.candidates {
		isNamesakes := !c.closed && !m.isAlive(t)
		if !c.hasSignedOff && !isNamesakes {
			return false
		}
		hasAny = hasAny || c.hasSignedOff
	}
	return hasAny
}

func (m *model) noteDeparture(at time.Time, t *tenure, how ending) {
	p := t.progress
	who := t.asPreviousOwner(at)
	uncommitted := Span{max(p.Committed, 0), p.High}
	if how.vanished {
		p.High = max(p.High, t.peers.log.servedTo)
		m.blindSpot(p, Interrupted, Span{max(p.Committed, p.Floor), p.High}, at)
	}
	hasListed := t.search != nil && len(t.search.listings) > 0
	if len(t.candidates) == 0 && !t.hasStarted && !hasListed {
		return // it never had a position
	}
	p.Previous = &who
	m.touch(p)

	isConnected := slices.ContainsFunc(t.candidates, func(c *candidate) bool { return !c.closed }) && m.isAlive(t)
	switch {
	case how.evicted && !isConnected:
		p.addTrouble(Takeover, uncommitted, who, false)
	case how.evicted, how.overran:
		p.addTrouble(Eviction, uncommitted, who, false)
	case !uncommitted.Empty():
		d := &departure{progress: p, member: who, connection: t.owner.Connection, uncommitted: uncommitted, pending: spanSet{uncommitted}}
		p.departures = appendBounded(p.departures, d, maxDepartures)
		// A commit may have been sent a little after the last poll.
		shortestOverrun := how.pollInterval * 4 / 5
		if how.pollInterval == 0 || at.Sub(t.since) < shortestOverrun {
			return
		}
		m.expectRejoin(d)
		if at.Sub(p.uncommittedSince) >= shortestOverrun {
			d.hangsUpBy = at.Add(closingTime)
			m.stalled = append(m.stalled, d)
		}
	}
}

// reviewStalled blames the stalled members that have left their groups and are still connected.
func (m *model) reviewStalled(now time.Time) {
	m.stalled = slices.DeleteFunc(m.stalled, func(d *departure) bool {
		if !d.mayRejoin {
			return true // it has hung up, or has been blamed
		}
		if now.Before(d.hangsUpBy) {
			return false
		}
		m.blame(d, Eviction, d.uncommitted.To, true)
		return true
	})
}

func (m *model) expectRejoin(d *departure) {
	if len(m.leavers) >= maxLeavers {
		clear(m.leavers)
	}
	if len(m.leavers[d.connection]) < MaxTracked {
		d.mayRejoin = true
		m.leavers[d.connection] = append(m.leavers[d.connection], d)
	}
}

// rejoined sees a member come back over the connection by which it left: it had not been closing.
func (m *model) rejoined(e event.JoinRequested) {
	if len(m.leavers[e.Connection]) == 0 {
		return
	}
	m.leavers[e.Connection] = slices.DeleteFunc(m.leavers[e.Connection], func(d *departure) bool {
		if d.progress.Group != e.Group {
			return false
		}
		d.mayRejoin = false
		m.blame(d, Eviction, d.uncommitted.To, true)
		return true
	})
}

func (m *model) commitRefused(seen sighting, e event.CommitRefused) {
	p := m.progressFrom(seen.origin, e.Group, e.Partition)
	if p == nil {
		return
	}
	for _, d := range p.departures {
		isItsOwn := e.MemberID == d.member.MemberID || e.MemberID == "" && e.Connection == d.connection
		if isItsOwn && e.Offset > d.uncommitted.From {
			m.blame(d, RefusedCommit, e.Offset, false)
		}
	}
	// What the owner was served before the refusal must be counted first, or that would count as its second serving.
	if t := p.tenure; t != nil && e.MemberID == t.owner.MemberID {
		m.settle(seen.at, t)
		m.account(t)
		p.addTrouble(RefusedCommit, Span{max(p.Committed, 0), min(e.Offset, p.High)}, memberOf(Committer, e.GroupMember, seen.at), false)
		m.touch(p)
	}
}

// blame takes the news that a departure had trouble with the offsets below an end.
func (m *model) blame(d *departure, cause Cause, end int64, inferred bool) {
	p := d.progress
	for _, e := range d.episodes {
		m.yield.revisions = append(m.yield.revisions, revision{e, cause, inferred})
	}
	d.episodes = nil
	for _, offsets := range d.pending.inside(Span{p.doneBelow(), end}) {
		p.addTrouble(cause, offsets, d.member, inferred)
	}
	if p.element != nil {
		m.touch(p)
	}
}

// noteExpectedRepeat keeps an episode with each departure that may yet be blamed for it.
func (p *progress) noteExpectedRepeat(e *episode, offsets Span) {
	for _, d := range p.departures {
		if len(d.pending.inside(offsets)) > 0 && !slices.Contains(d.episodes, e) {
			d.episodes = appendBounded(d.episodes, e, maxEpisodesOfADeparture)
		}
	}
}

// noteServedAgain ends the effect that earlier trouble has on some records.
func (p *progress) noteServedAgain(offsets Span) {
	p.Trouble.Offsets.remove(offsets)
	for _, d := range p.departures {
		d.pending.remove(offsets)
	}
}
