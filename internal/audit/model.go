package audit

import (
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/event"
)

// Limits on what the model keeps. Past one it forgets, which can hide a finding but
// never makes one up.
const (
	MaxTracked    = 100_000 // pairs of a group and a partition, and of a group and a topic
	maxStreams    = 1 << 20
	maxSuspicions = 10_000
	maxAborters   = 10_000
)

// model is what the audit knows of groups and readers. It has no lock, clock or I/O.
type model struct {
	topicID     func(topic string) string
	inCluster   bool
	coordinates func(group string) bool // in a cluster

	logs          map[event.Partition]*logModel
	members       map[memberKey]*member
	connections   map[uint64]*connection
	subscriptions map[subscriptionKey]*subscription
	// tracked holds each *progress and *subscription, least recently changed first.
	tracked list.List
	streams int

	undecided   []*tenure // those that have a candidate
	advanced    []*stream // served since the last review
	suspicions  []suspicion
	dropped     int64
	lastAbortAt time.Time
	abortedAt   map[int64]time.Time // by producer id

	changed map[tracked]bool // false is a removal
	urgent  bool             // a change must not wait for saveInterval
}

func newModel(topicID func(string) string) model {
	return model{
		topicID: topicID,
		logs:    map[event.Partition]*logModel{}, members: map[memberKey]*member{}, connections: map[uint64]*connection{},
		subscriptions: map[subscriptionKey]*subscription{}, abortedAt: map[int64]time.Time{}, changed: map[tracked]bool{},
	}
}

// logModel is all that concerns one partition.
type logModel struct {
	name    event.Partition
	groups  map[string]*progress
	tenures []*tenure
	streams []*stream // on open connections
	batches recentBatches

	// In a cluster: whether this node leads it, and where it ended when that began.
	isLed      bool
	endWhenLed int64
}

func (m *model) log(name event.Partition) *logModel {
	log := m.logs[name]
	if log == nil {
		log = &logModel{name: name, groups: map[string]*progress{}}
		m.logs[name] = log
	}
	return log
}

// fold takes one event. ends holds the end offsets of the topics that it names, for
// a join or an assignment.
func (m *model) fold(at time.Time, e event.Event, ends map[string][]int64, origin int32) {
	switch e := e.(type) {
	case event.Fetching:
		m.fetching(at, e)
	case event.Served:
		m.served(at, e)
	case event.OutOfRange:
		m.fellOff(e)
	case event.OffsetListed:
		m.offsetListed(at, e)
	case event.Disconnected:
		m.disconnected(at, e.Connection)
	case event.JoinRequested:
		m.subscribe(e.Group, e.Topics, ends)
	case event.Assigned:
		m.assigned(at, e, ends, origin)
	case event.MemberLeft:
		m.memberLeft(at, e)
	case event.OffsetFetched:
		m.offsetFetched(at, e)
	case event.Committed:
		m.committed(at, e)
	case event.CommitDecided:
		m.commitDecided(at, e)
	case event.OffsetRemoved:
		m.offsetRemoved(e)
	case event.TransactionDecided:
		m.transactionDecided(at, e)
	case event.Written:
		m.written(at, e)
	case event.TopicDeleted:
		m.forgetTopic(e.Topic)
	default:
		m.foldShare(at, e)
	}
}

// review judges the owners that have had time to settle, and what has been served since.
func (m *model) review(now time.Time) {
	for _, t := range slices.Clone(m.undecided) {
		if !now.Before(t.settlesAt) {
			m.decide(t)
		}
	}
	for _, s := range m.advanced {
		for _, t := range s.tenures {
			m.reviewServed(t)
		}
	}
}

func (m *model) decideAll() {
	for len(m.undecided) > 0 {
		m.decide(m.undecided[0])
	}
}

// settledAt is when all that has happened so far can be judged, or the zero time.
func (m *model) settledAt() (at time.Time) {
	if !m.lastAbortAt.IsZero() {
		at = m.lastAbortAt.Add(settleTime)
	}
	if n := len(m.undecided); n > 0 && m.undecided[n-1].settlesAt.After(at) {
		at = m.undecided[n-1].settlesAt
	}
	return at
}

// suspicion is a finding whose offsets have not been checked against the log.
type suspicion struct {
	Finding
	offsets span
	episode *episode
}

func (m *model) suspect(s suspicion) {
	switch {
	case s.offsets.empty():
	case len(m.suspicions) == maxSuspicions:
		m.dropped++
	default:
		m.suspicions = append(m.suspicions, s)
	}
}

func (m *model) takeSuspicions() []suspicion {
	taken := m.suspicions
	m.suspicions = nil
	return taken
}

func newSuspicion(kind Kind, cause Cause, group string, where event.Partition, offsets span, at time.Time, members ...Member) suspicion {
	return suspicion{offsets: offsets, episode: new(episode), Finding: Finding{
		Kind: kind, Cause: cause, Group: group, Topic: where.Topic, Partition: where.Index,
		Certainty: Certain, At: at.UTC(), Members: append([]Member{}, members...),
	}}
}

func (s suspicion) inferredIf(doubt bool) suspicion {
	if doubt {
		s.Certainty = Inferred
	}
	return s
}

// forgetTopic lets nothing of a deleted topic be held against one of the same name.
// Its findings stay.
func (m *model) forgetTopic(topic string) {
	for element := m.tracked.Front(); element != nil; {
		entry, next := element.Value.(tracked), element.Next()
		if entry.topicName() == topic {
			m.untrack(entry)
		}
		element = next
	}
	maps.DeleteFunc(m.logs, func(name event.Partition, log *logModel) bool {
		if name.Topic == topic {
			for _, s := range slices.Clone(log.streams) {
				m.closeStream(s)
			}
		}
		return name.Topic == topic
	})
	m.urgent = true
}
