package broker

import (
	"fmt"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/group"
	"github.com/weirmq/weir/internal/sched"
)

// GroupStatus describes a group of any type in brief.
func (b *Broker) GroupStatus(t *sched.Task, id string) (group.Status, error) {
	return inGroup(b, t, id, func(m *group.Machine, _ *coord.Op) (group.Status, error) { return m.Status(id) })
}

// Backlog is a partition in which a group has records left to finish.
type Backlog struct {
	event.Partition
	// Position is the commit, or a share group's start offset, or -1 if there is none.
	Position, End int64
}

// Backlogs returns the partitions of a topic that a group has not caught up with.
func (b *Broker) Backlogs(t *sched.Task, id, topic string) ([]Backlog, error) {
	logs := b.Partitions(topic)
	if logs == nil {
		return nil, fmt.Errorf("there is no topic %q", topic)
	}
	positions, err := b.positions(t, id, topic, len(logs))
	if err != nil {
		return nil, err
	}
	var backlogs []Backlog
	for index, log := range logs {
		if audit.HoldsRecordsFrom(t, log, positions[index]) {
			backlogs = append(backlogs, Backlog{Partition: log.Name(), Position: positions[index], End: log.Bounds().HighWatermark})
		}
	}
	return backlogs, nil
}

func (b *Broker) positions(t *sched.Task, id, topic string, partitions int) ([]int64, error) {
	positions := make([]int64, partitions)
	status, err := inGroup(b, t, id, func(m *group.Machine, _ *coord.Op) (group.Status, error) {
		for index := range positions {
			positions[index] = m.Position(id, event.Partition{Topic: topic, Index: int32(index)})
		}
		return m.Status(id)
	})
	if err != nil || status.Protocol != event.ShareProtocol {
		return positions, err
	}
	entries, err := b.shares.Stored(t, id)
	for _, entry := range entries {
		if entry.TopicID == b.topicID(topic) && int(entry.Partition) < partitions {
			positions[entry.Partition] = entry.Start
		}
	}
	return positions, err
}

// logRange is a group.LogRange.
func (b *Broker) logRange(name event.Partition) (start, end int64) {
	p, err := b.partition(topicNamed(name.Topic), name.Index)
	if err != nil {
		return 0, 0 // the topic has just been deleted, and the offset goes with it
	}
	bounds := p.Bounds()
	return bounds.Start, bounds.Stable
}
