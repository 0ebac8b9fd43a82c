package audit

import (
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// goneTopicID is that of no topic. A deleted one's own may no longer be known.
const goneTopicID = "gone"

// forgetTopic lets nothing of a deleted topic be held against one of the same name.
// Its findings stay, and what happened in its last moments is judged first.
func (m *model) forgetTopic(at time.Time, topic string) {
	maps.DeleteFunc(m.orphans, func(name event.Partition, owners []*member) bool {
		return !slices.ContainsFunc(owners, func(owner *member) bool { return owner.isAssigned(name) })
	})
	for _, entry := range m.trackedOf(topic) {
		if p, ok := entry.(*progress); ok {
			m.concludeAll(at, p)
			m.orphan(p)
		}
		m.untrack(entry)
	}
	for _, s := range m.advanced {
		if s.peers.log.name.Topic == topic {
			m.noteUncommittedRead(s)
		}
	}
	for i := range m.yield.reads {
		if read := &m.yield.reads[i]; read.log.Topic == topic {
			read.log.topicID = goneTopicID
		}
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

func (m *model) trackedOf(topic string) (entries []tracked) {
	for element := m.tracked.Front(); element != nil; element = element.Next() {
		if entry := element.Value.(tracked); entry.topicName() == topic {
			entries = append(entries, entry)
		}
	}
	return entries
}

// orphan remembers the owner of a partition whose topic is deleted.
func (m *model) orphan(p *progress) {
	if p.tenure != nil && !slices.Contains(m.orphans[p.Partition], p.tenure.owner) {
		m.orphans[p.Partition] = append(m.orphans[p.Partition], p.tenure.owner)
	}
}

// isAssigned is false of a member that has gone, as that has no assignment.
func (owner *member) isAssigned(name event.Partition) bool {
	return slices.Contains(owner.assignment.Partitions, name)
}

// adoptOrphans is for a partition that is read. If its topic has been deleted and created again,
// a classic group may never have noticed, and its members read on under their old assignments.
func (m *model) adoptOrphans(at time.Time, name event.Partition) {
	for _, owner := range m.orphans[name] {
		if owner.isAssigned(name) && m.leads(name) && m.progressOf(owner.Group, name) == nil {
			m.subscribe(owner.Group, []string{name.Topic}, nil)
			m.give(at, name, owner, true)
		}
	}
	delete(m.orphans, name)
}
