package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// This file has what the model does when it has not seen everything: another node led the
// partition, this one crashed, or a coordinator's events did not arrive.

const (
	// ownNode is the origin of what this node has seen itself.
	ownNode = -1
	// unknownEnd is a subscription's end for a partition that this node had no replica of.
	unknownEnd = -1
)

// leads tells whether this node audits a partition. One node audits all.
func (m *model) leads(name event.Partition) bool {
	return !m.inCluster || m.logs[name] != nil && m.logs[name].isLed
}

// mayMissOwners tells whether a partition may have an owner that the model has not heard of.
func (m *model) mayMissOwners() bool { return m.inCluster || m.inProxy }

// lead goes on from the progress that was last relayed.
func (m *model) lead(now time.Time, name event.Partition, end int64) {
	log := m.log(name)
	log.isLed = true
	log.endWhenLed = end
	log.learn(Span{To: end})
	if end > 0 {
		log.takenOverAt = now
	}
	for _, group := range slices.Sorted(maps.Keys(log.groups)) {
		p := log.groups[group]
		p.stale = true
		p.inherited = true
		m.mayHaveMissed(now, p, end)
	}
	for _, owner := range slices.Clone(m.assignees[name]) {
		p := m.progressOf(owner.Group, name)
		if owner.isOutOfTouch && p != nil && p.tenure != nil {
			continue
		}
		m.subscribe(owner.Group, []string{name.Topic}, nil) // it has none if the topic has been created again
		m.give(now, name, owner, true)
		if p := m.progressOf(owner.Group, name); p != nil && owner.isOutOfTouch {
			m.interrupt(p)
		}
	}
}

// resign returns where each group stands in a partition that this node no longer leads.
func (m *model) resign(now time.Time, name event.Partition) (final []*storedProgress) {
	log := m.logs[name]
	if log == nil || !log.isLed {
		return nil
	}
	for _, group := range slices.Sorted(maps.Keys(log.groups)) {
		p := log.groups[group]
		if p.setBack != nil {
			p.setBack.Certainty = Inferred // the member may yet fetch there, from the next leader
		}
		m.concludeAll(now, p)
		m.discardTenures(p)
		p.handedOverAt = now
		final = append(final, p.clone())
	}
	m.closeStreams(log)
	m.rememberedWrites -= log.writes.records
	log.writes = recentWrites{}
	log.isLed = false
	return final
}

// deposedLeaderTime is how long after a change of leader a client may still be reading from the old one.
const deposedLeaderTime = time.Minute

// servedUnseenBelow is the end of what a group may just have been served without the audit's knowledge, or 0.
// A leader that has been replaced serves on until it learns of it, and a crash loses the news of the last reads.
func (m *model) servedUnseenBelow(now time.Time, p *progress) int64 {
	switch log := m.log(p.Partition); {
	case now.Sub(log.takenOverAt) < deposedLeaderTime:
		return log.endWhenLed
	case !m.inCluster && now.Sub(m.crashedAt) < deposedLeaderTime:
		return p.unseenTo
	default:
		return 0
	}
}

// handoverTime is how far apart a leader's last word and its successor's start may be, for
// nothing to have been served between them by a third.
const handoverTime = 2 * time.Second

// inherit keeps another leader's progress. isFinal marks its last word, as it resigned.
func (m *model) inherit(now time.Time, stored storedProgress, isFinal bool) {
	log := m.log(stored.Partition)
	old := log.groups[stored.Group]
	if !m.leads(stored.Partition) {
		if old != nil {
			m.untrack(old)
		}
		p := restoredProgress(stored)
		if isFinal {
			p.handedOverAt = now
		}
		log.add(p)
		m.touch(p)
		return
	}
	if old == nil || !isFinal || old.unseenDueAt.IsZero() {
		return
	}
	// The last word has come just after this node began to lead.
	old.unseenDueAt = time.Time{}
	old.unseenTo = 0
	old.Floor = max(old.Floor, stored.Floor)
	old.High = max(old.High, stored.High)
	for _, served := range stored.Served {
		old.Served.add(served)
	}
	for _, served := range stored.Maybe {
		old.Maybe.add(served)
	}
	for _, offsets := range stored.Trouble.Offsets {
		old.addTrouble(stored.Trouble.Cause, offsets, stored.Trouble.Member, stored.Trouble.Inferred)
	}
	m.touch(old)
}

// mayHaveMissed says that records below an end may have been served since a progress was recorded.
func (m *model) mayHaveMissed(now time.Time, p *progress, end int64) {
	if !p.handedOverAt.IsZero() && now.Sub(p.handedOverAt) <= handoverTime {
		return
	}
	p.unseenTo = end
	p.unseenFrom = p.High
	if p.Owned {
		m.awaitUnseen(now, p)
	}
}

// restoreUnseen is for an assignment that a node finds when it starts. If the audit had stored no
// progress for it, the group may have been served anything below the log's end.
func (m *model) restoreUnseen(now time.Time, group string, name event.Partition, end int64) {
	if m.progressOf(group, name) != nil {
		return
	}
	if p := m.ensureProgress(now, group, name); p != nil {
		m.blindSpot(p, Interrupted, Span{0, end}, now)
		p.High = max(p.High, end)
	}
}

// awaitUnseen gives a leader that has resigned the time to say what it served.
func (m *model) awaitUnseen(now time.Time, p *progress) {
	if p.unseenTo > p.unseenFrom && p.unseenDueAt.IsZero() {
		p.unseenDueAt = now.Add(settleTime)
		m.await(p)
	}
}

func (m *model) reviewUnseen(now time.Time, p *progress) {
	if !now.Before(p.unseenDueAt) {
		m.declareUnseen(now, p)
	}
}

func (m *model) declareUnseen(now time.Time, p *progress) {
	if p.unseenDueAt.IsZero() {
		return
	}
	m.blindSpot(p, Interrupted, Span{p.unseenFrom, p.unseenTo}, now)
	p.High = max(p.High, p.unseenTo)
	p.unseenFrom = p.unseenTo
	p.unseenDueAt = time.Time{}
	m.touch(p)
}

// hearFrom notes which node speaks of a group. When that changes, the last words of one
// coordinator may be lost, or may arrive after the first of the next.
func (m *model) hearFrom(origin int32, p *progress) {
	if p.hasOrigin && p.origin != origin {
		m.interrupt(p)
	}
	p.origin = origin
	p.hasOrigin = true
}

// interrupt is for a group that may have moved on unseen. Its owner is still followed,
// but nothing is certain of it until it next commits.
func (m *model) interrupt(p *progress) {
	p.gaps++
	p.stale = true
	p.inherited = true
	if p.tenure != nil {
		p.tenure.interrupted = true
	}
}

// loseTouchWith is for a node some of whose events may never arrive.
func (m *model) loseTouchWith(node int32) {
	for _, owner := range m.members { // unordered: each is changed alike
		if owner.origin == node {
			owner.isOutOfTouch = true
		}
	}
	m.eachProgress(func(p *progress) {
		if p.hasOrigin && p.origin == node {
			m.interrupt(p)
		}
	})
}

// regainTouchWith is for a node that has told all its present assignments, after a gap.
// Its members that were not among them have gone, unless another coordinator now has them.
func (m *model) regainTouchWith(now time.Time, node int32, stillCoordinates []string) {
	for _, owner := range m.sortedMembers() {
		if owner.origin == node && owner.isOutOfTouch && (len(owner.owned()) == 0 || slices.Contains(stillCoordinates, owner.Group)) {
			m.forgetMember(now, owner)
		}
	}
}

// forgetConnectionsOf is for a node that may not have told of every connection that closed.
func (m *model) forgetConnectionsOf(node int32) {
	maps.DeleteFunc(m.connections, func(id uint64, _ *connection) bool {
		return id>>connectionBits == firstConnectionOf(node)>>connectionBits
	})
}
