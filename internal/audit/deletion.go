package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// forgetTopic lets nothing of a deleted topic be held against one of the same name.
// Its findings stay.
func (m *model) forgetTopic(topic string) {
	maps.DeleteFunc(m.orphans, func(_ event.Partition, owners []*member) bool {
		return !slices.ContainsFunc(owners, m.isPresent)
	})
	for element := m.tracked.Front(); element != nil; {
		entry := element.Value.(tracked)
		element = element.Next()
		if entry.topicName() != topic {
			continue
		}
		if p, ok := entry.(*progress); ok && p.tenure != nil && !slices.Contains(m.orphans[p.Partition], p.tenure.owner) {
			m.orphans[p.Partition] = append(m.orphans[p.Partition], p.tenure.owner)
		}
		m.untrack(entry)
	}
	maps.DeleteFunc(m.logs, func(name event.Partition, log *logModel) bool {
		if name.Topic != topic {
			return false
		}
		m.closeStreams(log)
		m.rememberedWrites -= log.writes.records
		return true
	})
	for _, c := range m.connections { // unordered: each is changed alike
		c.forgetTopic(topic)
	}
	m.urgent = true
}

func (m *model) isPresent(owner *member) bool {
	return m.members[memberKey{owner.Group, owner.MemberID}] == owner
}

// adoptOrphans is for a partition that is read. If its topic has been deleted and created again,
// a classic group may never have noticed, and its members read on under their old assignments.
func (m *model) adoptOrphans(at time.Time, name event.Partition) {
	for _, owner := range m.orphans[name] {
		isAssigned := m.isPresent(owner) && slices.Contains(owner.assignment.Partitions, name)
		if isAssigned && m.leads(name) && m.progressOf(owner.Group, name) == nil {
			m.subscribe(owner.Group, []string{name.Topic}, nil)
			m.give(at, name, owner, true)
		}
	}
	delete(m.orphans, name)
}
