package audit

import (
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// suspicion is a finding whose offsets have not been checked against the log.
type suspicion struct {
	Finding
	offsets Span
	episode *episode

	// A suspicion of a group holds only if the audit had missed none of the group's events.
	// gaps is the progress's count of them when the suspicion arose.
	progress *progress
	gaps     int
	// rewind is set for a fetch from below the commit, which the news of a lower commit may yet excuse.
	rewind *repeat
}

// revision is late news that an expected redelivery followed an eviction or a refused commit.
type revision struct {
	episode *episode
	cause   Cause
	// inferred is set if the cause is a deduction.
	inferred bool
}

func (m *model) newSuspicion(kind Kind, cause Cause, group string, where event.Partition, offsets Span, at time.Time, members ...Member) suspicion {
	return suspicionIn(logKey{where, m.topicID(where.Topic)}, kind, cause, group, offsets, at, members...)
}

func suspicionIn(where logKey, kind Kind, cause Cause, group string, offsets Span, at time.Time, members ...Member) suspicion {
	return suspicion{offsets: offsets, episode: new(episode), Finding: Finding{
		Kind: kind, Cause: cause, Group: group, Topic: where.Topic, Partition: where.Index, TopicID: where.topicID,
		Certainty: Certain, At: at.UTC(), Members: append([]Member{}, members...),
	}}
}

// suspicionOf is newSuspicion for one that rests on what the audit knows of a group.
func (m *model) suspicionOf(p *progress, kind Kind, cause Cause, offsets Span, at time.Time, members ...Member) suspicion {
	s := m.newSuspicion(kind, cause, p.Group, p.Partition, offsets, at, members...)
	s.TopicID = p.TopicID // the topic may have gone since the event
	s.progress = p
	s.gaps = p.gaps
	return s
}

func (s suspicion) inferredIf(doubt bool) suspicion {
	if doubt {
		s.Certainty = Inferred
	}
	return s
}

// asBlindSpot is for a suspicion that can no longer be relied on.
func (s suspicion) asBlindSpot(reason Cause) suspicion {
	s.Kind = unseen
	s.Cause = reason
	s.Expected = false
	return s
}

func (m *model) suspect(s suspicion) {
	if s.offsets.Empty() {
		return
	}
	if obstacle := m.obstacleTo(s.Group); obstacle != "" && s.Kind != unseen {
		s = s.asBlindSpot(obstacle)
	}
	y := &m.yield
	ofItsSort := len(y.suspicions) - y.expected
	if s.Expected {
		ofItsSort = y.expected
	}
	if ofItsSort >= maxSuspicions {
		if y.dropped == nil {
			y.dropped = map[findingClass]int64{}
		}
		y.dropped[classOf(&s.Finding)]++
		return
	}
	y.suspicions = append(y.suspicions, s)
	if s.Expected {
		y.expected++
	}
}

// blindSpot notes offsets of which the audit cannot say whether the group skipped or repeated them.
func (m *model) blindSpot(p *progress, reason Cause, offsets Span, at time.Time) {
	if offsets.Empty() {
		return
	}
	s := m.newSuspicion(unseen, reason, p.Group, p.Partition, offsets, at)
	s.TopicID = p.TopicID
	s.episode = &p.blindEpisode
	m.suspect(s)
}
