package audit

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// maxReturnedRanges bounds the ranges of one share partition that await another delivery.
const maxReturnedRanges = 256

// returnedRange is records that came back without their holder's word. One that the
// holder released was meant to come again, and is no finding.
type returnedRange struct {
	offsets Span
	// deliveries is how often they had been delivered.
	deliveries int16
	cause      Cause
	holder     Member
	isInferred bool
}

func spanOf(r event.ShareRange) Span { return Span{r.FirstOffset, r.LastOffset + 1} }

// foldShare needs no attribution, as a share consumer names its group in every request.
func (m *model) foldShare(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.ShareStarted:
		m.shareStarted(at, e)
	case event.ShareReset:
		p := m.ensureProgress(at, e.Group, e.Partition)
		if p != nil && e.Previous >= 0 && !p.stale {
			m.skip(p, Span{max(e.Previous, p.High), e.Offset}, CommitPastServed, at, false)
		}
	case event.ShareRemoved:
		if p := m.progressOf(e.Group, e.Partition); p != nil {
			p.Removed = OffsetsDeleted
			m.touch(p)
		}
	case event.ShareChanged:
		m.shareChanged(at, e)
	case event.ShareAcquired:
		m.shareAcquired(at, e)
	case event.ShareArchived:
		kind, cause := Archived, DeliveryLimit
		switch e.Cause {
		case event.ShareRejected:
			cause = Rejected
		case event.ShareTrimmed:
			kind, cause = Skipped, Retention
		}
		m.suspect(m.newSuspicion(kind, cause, e.Group, e.Partition, spanOf(e.ShareRange), at, m.holder(PreviousOwner, e.Group, e.MemberID, at)...).inferredIf(e.Inferred))
	case event.SharePassedUnseen:
		if p := m.progressOf(e.Group, e.Partition); p != nil {
			m.blindSpot(p, Bypassed, spanOf(e.ShareRange), at)
		}
	}
}

func (m *model) shareStarted(at time.Time, e event.ShareStarted) {
	p := m.ensureProgress(at, e.Group, e.Partition)
	if p == nil {
		return
	}
	isFirst := !p.Started || p.Removed != "" && !p.stale
	if isFirst && e.MayBeLower {
		m.blindSpot(p, Interrupted, Span{p.High, e.Offset}, at)
	} else if isFirst {
		m.skip(p, Span{p.High, e.Offset}, cmp.Or(p.Removed, p.firstCause()), at, false)
	}
	p.Shared = true
	p.Started = true
	p.Removed = ""
	p.stale = false
	p.High = max(p.High, e.Offset)
	p.count(m.mark, tally{Starts: 1})
	m.touch(p)
}

func (m *model) holder(role Role, group, memberID string, at time.Time) []Member {
	if memberID == "" {
		return nil
	}
	who := event.GroupMember{MemberID: memberID}
	if known := m.members[memberKey{group, memberID}]; known != nil {
		who = known.GroupMember
	}
	return []Member{memberOf(role, who, at)}
}

func (m *model) shareChanged(at time.Time, e event.ShareChanged) {
	p := m.ensureProgress(at, e.Group, e.Partition)
	if p == nil {
		return
	}
	var cause Cause
	switch e.Cause {
	case event.ShareAccepted:
		p.count(m.mark, tally{Committed: spanOf(e.ShareRange).count()})
		return
	case event.ShareLockExpired:
		cause = LockExpired
	case event.ShareSessionClosed:
		cause = Takeover
	default:
		return
	}
	if e.State != "available" || e.MemberID == "" {
		return
	}
	holder := m.holder(PreviousOwner, e.Group, e.MemberID, at)[0]
	if e.NextMemberID != "" {
		owner := m.holder(Owner, e.Group, e.NextMemberID, at)[0]
		m.suspect(m.newSuspicion(Redelivered, cause, e.Group, e.Partition, spanOf(e.ShareRange), at, holder, owner).inferredIf(e.Inferred))
		return
	}
	p.returned = appendBounded(p.returned, returnedRange{spanOf(e.ShareRange), e.DeliveryCount, cause, holder, e.Inferred}, maxReturnedRanges)
}

func (m *model) shareAcquired(at time.Time, e event.ShareAcquired) {
	p := m.ensureProgress(at, e.Group, e.Partition)
	if p == nil {
		return
	}
	p.stale = false
	p.Shared = true
	p.Started = true
	p.Owned = true
	owner := memberOf(Owner, event.GroupMember{Client: e.Client, MemberID: e.MemberID}, at)
	for _, acquired := range e.Ranges {
		p.High = max(p.High, acquired.LastOffset+1)
		p.count(m.mark, tally{Served: spanOf(acquired).count()})
		for i := range p.returned {
			r := &p.returned[i]
			again := r.offsets.Within(spanOf(acquired))
			if acquired.DeliveryCount == r.deliveries+1 && !again.Empty() {
				m.suspect(m.newSuspicion(Redelivered, r.cause, e.Group, e.Partition, again, at, r.holder, owner).inferredIf(r.isInferred))
				r.offsets.From = again.To // the lowest offsets are always handed out first
			}
		}
	}
	p.returned = slices.DeleteFunc(p.returned, func(r returnedRange) bool { return r.offsets.Empty() })
	m.touch(p)
}
