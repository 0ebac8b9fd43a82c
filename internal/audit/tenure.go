package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// tenure is one member's ownership of one partition.
//
// A Fetch names no group, so a tenure holds candidates: the streams that may be its owner's.
// The audit never picks one by a guess. It works out what would hold if each were the owner's,
// and is certain of what they agree on. Where they disagree on something that would fail a
// gate, it leaves a blind spot.
//
// Invariants: a candidate's stream lists the tenure in its tenures. While settlesAt is set,
// the tenure is in the model's settling list, and nothing is counted.
type tenure struct {
	progress *progress
	owner    *member
	peers    *namesakes
	since    time.Time

	candidates []*candidate
	// search is nil while no new stream can be the owner's.
	search *search
	// settlesAt is when every stream that started with the newest candidates will have shown itself.
	settlesAt time.Time
	isListed  bool
	// counted is what has been counted as served. Candidates that get the same records count them once.
	counted spanSet
	recentSeeks
	rewinds rewinds

	// armed is set by an assignment: the owner's next OffsetFetch is for a position,
	// and not an application's curiosity.
	armed bool
	// askedOver is the connection of that request, or 0. While it is open, the owner's process lives.
	askedOver uint64
	// told is the commit that the owner was told of, until it commits a later one; otherwise it is negative.
	told int64
	// hasStarted is set once the owner's first position has been judged.
	hasStarted bool
	// startsAtEarliest is set if the owner is known to reset to the start of the log.
	startsAtEarliest bool

	// unclaimed covers what its namesakes were served while it had asked for its commit and had no candidate.
	unclaimed Span
	lookalike *lookalike
	// interrupted is set while the audit may have missed events of the group.
	interrupted bool
	// isGivenUp is set as well if that is because it had too many candidates.
	isGivenUp bool
	// isZombie is set after an eviction. The member reads on until it learns of it.
	isZombie bool
}

// formerOwner is a stream's memory of a member that it may have belonged to. It never changes.
type formerOwner struct {
	group     string
	member    Member
	askedOver uint64
	// isSure is set if the stream was that member's only candidate, and beyond doubt.
	isSure bool
}

func (t *tenure) asMember() Member { return memberOf(Owner, t.owner.GroupMember, t.since) }

// members names the owner, and the one before it.
func (t *tenure) members() []Member {
	if previous := t.progress.Previous; previous != nil {
		return []Member{*previous, t.asMember()}
	}
	return []Member{t.asMember()}
}

// isOwner tells whether a request comes from the owner. Some clients forget their member id
// when they leave the group, and classic ones send none with OffsetFetch.
func (t *tenure) isOwner(who event.GroupMember) bool {
	if who.MemberID != "" {
		return who.MemberID == t.owner.MemberID
	}
	return identityOf(who.Client) == t.peers.identity
}

func (m *model) isAlive(t *tenure) bool { return t.askedOver == 0 || m.connections[t.askedOver] != nil }

// begin gives a partition that has no owner to a member.
func (m *model) begin(at time.Time, p *progress, owner *member, restored bool) {
	peers := m.log(p.Partition).namesakesOf(identityOf(owner.Client))
	t := &tenure{progress: p, owner: owner, peers: peers, since: at, told: -1}
	p.tenure = t
	p.Owned = true
	if p.firstOwnedAt.IsZero() {
		p.firstOwnedAt = at
	}
	if slices.ContainsFunc(peers.tenures, func(other *tenure) bool { return other.progress != p }) {
		peers.noteShared(proved)
	}
	owner.add(t)
	peers.tenures = append(peers.tenures, t)
	m.recallSharedConnection(t, restored)
	m.touch(p)
	m.urgent = true

	if restored {
		m.resume(at, t)
		return
	}
	t.search = &search{reason: assignment, since: at}
	m.carryOver(at, t)
}

// end closes a tenure. If its owner was evicted, the tenure stays as a zombie's.
func (m *model) end(at time.Time, t *tenure, how ending) {
	p := t.progress
	m.conclude(at, t)
	m.reportSetBack(p)
	how.evicted = how.evicted && !m.hasSignedOff(t)
	m.noteDeparture(at, t, how)

	isReading := slices.ContainsFunc(t.candidates, func(c *candidate) bool { return !c.closed })
	if how.evicted && isReading {
		m.unseat(t)
		m.keepAsZombie(t)
		m.expectZombie(t, Span{t.candidates[0].asked, t.candidates[0].next})
	} else {
		switch {
		case !how.evicted:
		case t.interrupted: // it may only have lost its connection to this node
			m.expectZombie(t, Span{p.Floor, p.High})
		case t.askedOver != 0 && m.isAlive(t): // it may be about to start, or to reconnect
			m.expectZombie(t, t.peers.log.known)
		}
		m.discard(t)
	}
	m.skipToCommit(at, p, t.asMember())
}

// unseat leaves the partition without an owner.
func (m *model) unseat(t *tenure) {
	if t.progress.tenure == t {
		t.progress.tenure = nil
		t.progress.Owned = false
	}
}

// discard forgets a tenure, and judges nothing.
func (m *model) discard(t *tenure) {
	m.unseat(t)
	// The stream that others share with it may have been this owner's, and theirs yet to come.
	for _, c := range t.candidates {
		for _, rival := range c.tenures {
			if rival != t && rival.isContested() {
				rival.candidateFor(c.stream).doubt = stray
			}
		}
	}
	m.dropCandidates(t, func(*candidate) bool { return true })
	t.stopSettling()
	t.search = nil
	t.progress.zombies = without(t.progress.zombies, t)
	t.peers.tenures = without(t.peers.tenures, t)
	t.peers.releaseIfUnused()
}

// remember lets the candidates' streams be recognised if their member gets the partition again.
func (t *tenure) remember() {
	for _, c := range t.candidates {
		owner := &formerOwner{group: t.progress.Group, member: t.asMember(), askedOver: t.askedOver, isSure: t.isSureOf(c)}
		c.formerOwners = slices.DeleteFunc(c.formerOwners, func(o *formerOwner) bool { return o.group == owner.group })
		c.formerOwners = appendBounded(c.formerOwners, owner, maxCandidates)
	}
}

func (s *stream) formerOwnerIn(group string) *formerOwner {
	for _, former := range s.formerOwners {
		if former.group == group {
			return former
		}
	}
	return nil
}
