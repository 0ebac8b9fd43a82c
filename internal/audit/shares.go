package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/event"
)

// maxReturnedRanges bounds the ranges of one share partition that await another delivery.
const maxReturnedRanges = 256

// returnedRange is records that came back without their holder's word. One that the
// holder released was meant to come again, and is no finding.
type returnedRange struct {
	offsets span
	// deliveries is how often they had been delivered.
	deliveries int16
	cause      Cause
	holder     Member
}

func spanOf(r event.ShareRange) span { return span{r.FirstOffset, r.LastOffset + 1} }

// foldShare needs no attribution, as a share consumer names its group in every request.
func (m *model) foldShare(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.ShareStarted:
		if p := m.shareProgress(e.SharePartition); p != nil {
			cause := p.firstCause()
			if p.Removed != "" {
				cause = p.Removed
			}
			if !p.Started || p.Removed != "" && !p.stale {
				m.skip(p, span{p.High, e.Offset}, cause, at, false)
			}
			p.Started, p.Removed, p.stale, p.High = true, "", false, max(p.High, e.Offset)
			m.touch(p)
		}
	case event.ShareReset:
		if p := m.shareProgress(e.SharePartition); p != nil && e.Previous >= 0 && !p.stale {
			m.skip(p, span{max(e.Previous, p.High), e.Offset}, CommitPastServed, at, false)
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
		m.suspect(newSuspicion(kind, cause, e.Group, e.Partition, spanOf(e.ShareRange), at, m.holder(PreviousOwner, e.Group, e.MemberID, at)...))
	}
}

func (m *model) shareProgress(where event.SharePartition) *progress {
	if m.subscriptions[subscriptionKey{where.Group, where.Topic}] == nil || !m.leads(where.Partition) {
		return m.progressOf(where.Group, where.Partition)
	}
	return m.ensureProgress(where.Group, where.Partition)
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
	cause := Takeover
	if e.Cause == event.ShareLockExpired {
		cause = LockExpired
	} else if e.Cause != event.ShareSessionClosed {
		return
	}
	if p := m.shareProgress(e.SharePartition); p != nil && e.State == "available" && e.MemberID != "" {
		p.returned = append(p.returned, returnedRange{spanOf(e.ShareRange), e.DeliveryCount, cause, m.holder(PreviousOwner, e.Group, e.MemberID, at)[0]})
		if len(p.returned) > maxReturnedRanges {
			p.returned = slices.Delete(p.returned, 0, 1)
		}
	}
}

func (m *model) shareAcquired(at time.Time, e event.ShareAcquired) {
	p := m.shareProgress(e.SharePartition)
	if p == nil {
		return
	}
	owner := memberOf(Owner, event.GroupMember{Client: e.Client, MemberID: e.MemberID}, at)
	for _, acquired := range e.Ranges {
		p.High, p.stale = max(p.High, acquired.LastOffset+1), false
		for i := range p.returned {
			r := &p.returned[i]
			if again := r.offsets.within(spanOf(acquired)); acquired.DeliveryCount == r.deliveries+1 && !again.empty() {
				m.suspect(newSuspicion(Redelivered, r.cause, e.Group, e.Partition, again, at, r.holder, owner))
				r.offsets.From = again.To // the lowest offsets are always handed out first
			}
		}
	}
	p.returned = slices.DeleteFunc(p.returned, func(r returnedRange) bool { return r.offsets.empty() })
	m.touch(p)
}
