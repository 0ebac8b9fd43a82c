package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
)

// setBackPatience is how long a member that has lowered its commit has to fetch there.
// KafkaJS seeks in that way, and may first sit out a Fetch of 5 s.
const setBackPatience = 10 * time.Second

func (m *model) committed(seen sighting, e event.Committed) {
	p := m.progressFrom(seen.origin, e.Group, e.Partition)
	if p == nil {
		return
	}
	if e.ProducerID != batch.NoProducerID {
		m.sentToTransaction(seen.at, p, e)
		return
	}
	log := p.log
	log.learn(seen.offsets)
	committer := memberOf(Committer, e.GroupMember, seen.at)
	move := Span{max(e.Previous, -1), max(e.Offset, -1)}
	m.reportSetBack(p)
	if e.MemberID != "" {
		m.noteSetBack(seen, p, move, committer)
	} else {
		m.commitFromOutside(p, log, identityOf(e.Client), move)
	}
	m.applyCommit(seen.at, p, move, committer)
}

// maxOutsiders bounds those that one log remembers.
const maxOutsiders = 16

// outsider is a reader of no group that has gone. In a cluster its last commit may arrive after that.
type outsider struct {
	identity identity
	servedTo int64
}

// commitFromOutside sees a tool's commit, or that of a consumer that assigns partitions to itself.
func (m *model) commitFromOutside(p *progress, log *logModel, committer identity, move Span) {
	peers := log.readers[committer]
	hasRead := peers != nil && slices.ContainsFunc(peers.streams, func(s *stream) bool { return s.start < s.next && s.next >= move.To })
	hadRead := slices.ContainsFunc(log.outsiders, func(o outsider) bool { return o.identity == committer && o.servedTo >= move.To })
	if hasRead || hadRead {
		p.High = max(p.High, move.To)
	}
	if move.To < move.From {
		p.SetBackFrom = max(p.SetBackFrom, min(move.From, p.High))
	}
}

// noteSetBack holds a member's backward commit until it is clear that it was no seek.
func (m *model) noteSetBack(seen sighting, p *progress, move Span, committer Member) {
	if move.To < 0 || move.To >= move.From {
		return
	}
	t := p.tenure
	mayBeLate := seen.origin != ownNode || m.inProxy
	if t != nil && mayBeLate {
		t.excuseSeeks(seen.at, move.To)
	}
	if t != nil && t.hasSought(seen.at, move.To) {
		return
	}
	s := m.newSuspicion(AtRisk, BackwardCommit, p.Group, p.Partition, Span{move.To, move.From}, seen.at, committer)
	mayMissFetch := t == nil && m.mayMissOwners() || t != nil && t.interrupted
	p.setBack = new(s.inferredIf(mayMissFetch))
	m.await(p)
}

// noteFetchAt takes a backward commit to the same offset for a seek.
func (p *progress) noteFetchAt(offset int64) {
	if p.setBack != nil && p.setBack.offsets.From == offset {
		p.setBack = nil
	}
}

func (m *model) reviewSetBack(now time.Time, p *progress) {
	if p.setBack != nil && now.Sub(p.setBack.At) >= setBackPatience {
		m.reportSetBack(p)
	}
}

func (m *model) reportSetBack(p *progress) {
	if p.setBack != nil {
		m.suspect(*p.setBack)
		p.setBack = nil
	}
}

// applyCommit moves the offset in force from the start of the span to its end.
func (m *model) applyCommit(at time.Time, p *progress, move Span, committer Member) {
	t := p.tenure
	isOwners := t != nil && committer.MemberID == t.owner.MemberID
	if isOwners && move.To >= 0 {
		m.vouch(at, t, move)
	}
	m.learnCommit(at, p, move.From)
	isStrangers := committer.MemberID != "" && !isOwners
	if isStrangers && m.mayMissOwners() || t != nil && t.interrupted {
		m.trust(at, p, move.To)
	}
	p.Committed = move.To
	p.committedAt = at
	if move.To > move.From {
		p.uncommittedSince = at
	}
	if move.To > move.From && len(p.Trouble.Offsets) > 0 && (t == nil || !t.isAboutToStart()) {
		p.Trouble.Offsets.remove(Span{0, min(p.doneBelow(), p.High)})
	}
	if t == nil {
		m.skipToCommit(at, p, committer)
	} else {
		m.followCommit(p)
	}
}

// learnCommit takes the coordinator's word for the offset in force.
func (m *model) learnCommit(at time.Time, p *progress, offset int64) {
	isUsable := offset <= p.log.known.To
	switch {
	case p.stale:
		m.trust(at, p, offset)
	case !p.Started && offset > p.Committed && isUsable:
		// It is from before the audit knew the group.
		p.Floor = max(p.Floor, offset)
		p.High = max(p.High, offset)
	}
	p.stale = false
	p.Committed = offset
}

// trust takes the group's word that all below an offset is done with.
func (m *model) trust(at time.Time, p *progress, offset int64) {
	m.blindSpot(p, Interrupted, Span{p.High, offset}, at)
	p.Floor = max(p.Floor, offset)
	p.High = max(p.High, offset)
	p.inherited = p.inherited && offset < 0
}

// followCommit raises the floor over what is both served and committed. While an owner looks
// for its position it stays, as the owner may commit a position that skips records.
func (m *model) followCommit(p *progress) {
	t := p.tenure
	isLooking := t != nil && t.search != nil && t.search.hasAsked && t.search.mustReset && !t.hasStarted
	done := min(p.Committed, p.High)
	if !isLooking && done > p.Floor {
		p.count(m.mark, tally{Committed: done - p.Floor})
		p.Floor = done
	}
	m.touch(p)
}

// skipToCommit is for a partition without an owner, who might yet have fetched what was committed.
// A commit beyond the log's end skips nothing by itself: the next owner resets.
func (m *model) skipToCommit(at time.Time, p *progress, by Member) {
	if !p.stale && p.Committed <= p.log.known.To {
		m.skip(p, Span{max(p.Floor, p.High), p.Committed}, CommitPastServed, at, false, by)
	}
	m.followCommit(p)
}

func (m *model) offsetRemoved(seen sighting, e event.OffsetRemoved) {
	p := m.progressFrom(seen.origin, e.Group, e.Partition)
	if p == nil || e.Offset < 0 || e.Reason == event.RemovedWithTopic {
		return
	}
	m.learnCommit(seen.at, p, e.Offset)
	p.Committed = -1
	p.Removed = OffsetsDeleted
	if e.Reason == event.RemovedExpired {
		p.Removed = OffsetsExpired
	}
	m.touch(p)
	m.urgent = true
}
