package audit

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// This file has what the model does behind a proxy, when a group does something out of its sight.
// While it has an obstacle, whatever would be a finding of the group is a blind spot.

// kindsOfAGroup are the kinds that name a group.
var kindsOfAGroup = []Kind{Skipped, Redelivered, AtRisk, AbortedRead, Archived}

// obstacleTo is empty for a group that is in sight, and for a producer or a reader of no group.
func (m *model) obstacleTo(group string) Cause {
	if len(m.obstacles) == 0 || group == "" {
		return ""
	}
	return cmp.Or(m.obstacles[group], m.obstacles[""])
}

// mayConcern tells whether a blind spot of a whole group belongs in a report. An empty name stands for all groups.
func (f Filter) mayConcern(group string) bool {
	return f.Group == "" || group == "" || f.Group == group
}

// BlindSpotOfGroup is for a group that a proxy cannot see now. An empty name stands for all groups.
func BlindSpotOfGroup(group string, obstacle Cause) BlindSpot {
	f := Finding{Kind: unseen, Cause: obstacle, Group: group, TopicDeleted: true}
	f.explain()
	return blindSpotOf(f)
}

func (m *model) groupsOutOfSight(filter Filter) []BlindSpot {
	spots := []BlindSpot{}
	for _, group := range slices.Sorted(maps.Keys(m.obstacles)) {
		if filter.mayConcern(group) {
			spots = append(spots, BlindSpotOfGroup(group, m.obstacles[group]))
		}
	}
	return spots
}

// regainSight leaves a blind spot for the time out of sight, and has the group's owners prove themselves again.
func (m *model) regainSight(at time.Time, e event.SightRegained) {
	obstacle := m.obstacles[e.Group]
	delete(m.obstacles, e.Group)
	if obstacle == "" || e.MissedNothing {
		return
	}
	m.suspect(suspicionIn(logKey{}, unseen, obstacle, e.Group, Span{0, 1}, at))
	m.eachProgress(func(p *progress) {
		if e.Group == "" || p.Group == e.Group {
			m.interrupt(p)
		}
	})
}

// commitFound blames nobody for a commit that has moved unseen. A member that bypasses the proxy may have read up to it.
func (m *model) commitFound(seen sighting, e event.CommitFound) {
	p := m.progressOf(e.Group, e.Partition)
	if p == nil || e.Offset == p.Committed {
		return
	}
	p.log.learn(seen.offsets)
	switch {
	case p.stale:
		m.trust(seen.at, p, e.Offset)
	case e.Offset < 0:
		p.inherited = true         // it may have moved on before it went
		p.Removed = OffsetsExpired // or a tool has deleted it, which looks the same
	case e.Offset < p.Committed:
		p.SetBackFrom = max(p.SetBackFrom, min(p.Committed, p.High))
	case e.Offset > p.High && e.Offset <= p.log.known.To:
		m.blindSpot(p, Bypassed, Span{p.High, e.Offset}, seen.at)
		p.Floor = e.Offset
		p.High = e.Offset
	}
	p.Committed = e.Offset
	m.followCommit(p)
}

// EachFollowed visits every pair of a group and a partition that the audit follows, in no fixed order. The visitor runs under no lock.
func (a *Audit) EachFollowed(visit func(group, topic string, isShared bool)) {
	var followed []storedProgress
	a.lockModel()
	a.model.eachProgress(func(p *progress) {
		followed = append(followed, storedProgress{Group: p.Group, Partition: p.Partition, Shared: p.Shared})
	})
	a.mu.Unlock()
	for _, p := range followed {
		visit(p.Group, p.Topic, p.Shared)
	}
}
