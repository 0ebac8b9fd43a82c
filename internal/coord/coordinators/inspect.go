package coordinators

import (
	"cmp"
	"fmt"

	"github.com/weirmq/weir/internal/audit/locallog"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// groupQuery asks for a group's status, and its commits in the first partitions of a topic.
type groupQuery struct {
	Group      []byte `json:"Group"`
	Topic      string `json:"Topic"`
	Partitions int32  `json:"Partitions"`
}

type groupReport struct {
	Status    group.Status `json:"Status"`
	Positions []int64      `json:"Positions"`
}

func (g *Groups) serveQuery(t *sched.Task, q groupQuery) (groupReport, error) {
	id := string(q.Group)
	return InGroup(g, t, id, func(m *group.Machine, _ *coord.Op) (report groupReport, err error) {
		for index := range q.Partitions {
			report.Positions = append(report.Positions, m.Position(id, event.Partition{Topic: q.Topic, Index: index}))
		}
		report.Status, err = m.Status(id)
		return report, err
	})
}

func (g *Groups) queryGroup(t *sched.Task, q groupQuery) (groupReport, error) {
	if err := g.topics.Ensure(t, meta.OffsetsTopic); err != nil {
		return groupReport{}, err
	}
	return g.inspect.Ask(t, string(q.Group), q)
}

// Status describes a group of any type in brief, whichever node coordinates it.
func (g *Groups) Status(t *sched.Task, id string) (group.Status, error) {
	report, err := g.queryGroup(t, groupQuery{Group: []byte(id)})
	return report.Status, err
}

// Backlog is a partition in which a group has records left to finish.
type Backlog struct {
	event.Partition
	// Position is the commit, or a share group's start offset, or -1 if there is none.
	Position int64 `json:"Position"`
	End      int64 `json:"End"`
}

// serveBacklog is given a position for each of the topic's partitions, and answers nil for no backlog.
func serveBacklog(_ *sched.Task, positions []int64, p *partition.Partition) (cluster.Awaited[*Backlog], error) {
	return func(t *sched.Task) (*Backlog, error) {
		var backlog *Backlog
		if position := positions[p.Name().Index]; locallog.HoldsRecordsFrom(t, p, position) {
			backlog = &Backlog{Partition: p.Name(), Position: position, End: p.Bounds().HighWatermark}
		}
		return cluster.WhileLeading(p, backlog)(t)
	}, nil
}

// Backlogs returns the partitions of a topic that a group has not caught up with.
func (s *Set) Backlogs(t *sched.Task, id, name string) ([]Backlog, error) {
	topic := s.catalog.Image().Topic(name)
	if topic == nil {
		return nil, fmt.Errorf("there is no topic %q", name)
	}
	positions, err := s.positions(t, id, topic)
	if err != nil {
		return nil, err
	}
	found, failures := s.Groups.findBacklog.Ask(t, positions, cluster.PartitionsOf(topic))
	var backlogs []Backlog
	for _, backlog := range found {
		if backlog != nil {
			backlogs = append(backlogs, *backlog)
		}
	}
	return backlogs, cmp.Or(failures...)
}

func (s *Set) positions(t *sched.Task, id string, topic *meta.Topic) ([]int64, error) {
	report, err := s.Groups.queryGroup(t, groupQuery{[]byte(id), topic.Name, topic.Partitions})
	if err != nil || report.Status.Protocol != event.ShareProtocol {
		return report.Positions, err
	}
	entries, err := s.Shares.Stored(t, id)
	for _, entry := range entries {
		if entry.TopicID == topic.ID && entry.Partition < topic.Partitions {
			report.Positions[entry.Partition] = entry.Start
		}
	}
	return report.Positions, err
}
