package audit

import (
	"container/list"
	"time"

	"github.com/weirmq/weir/internal/event"
)

// tracked is a part of the model that is stored, and that outlives a group's offsets.
type tracked interface {
	storeKey() string
	topicName() string
	position() **list.Element
}

type subscriptionKey struct{ group, topic string }

// subscription says what a group is owed of a topic: what was written after it first
// asked to join with that topic.
type subscription struct {
	Group, Topic, TopicID string
	// Ends has the end of each partition that existed then.
	Ends []int64

	element *list.Element
}

// progress is one group's way through one partition.
type progress struct {
	Group, TopicID string
	event.Partition
	// Floor is the first owed offset that is neither served and committed, nor reported as skipped.
	Floor int64
	// High is where the most that may have been served to the group ends.
	High int64
	// Committed is the offset in force, or -1; Removed says why one went.
	Committed int64
	Removed   Cause `json:",omitempty"`
	// Started is set once an owner has found its position, and Added if the partition
	// is younger than the subscription.
	Started, Added bool
	// Served was surely served to the group, and Reported is in its findings as skipped.
	Served, Reported spanSet
	// Previous is the last owner. It went in an orderly way, having committed, if HandedOver.
	Previous   *Member `json:",omitempty"`
	HandedOver bool

	element *list.Element
	tenure  *tenure
	// stale is set after a restart, until the group's commit is next seen.
	stale bool
	// inherited is set if it may be far out of date, as another node has had a part in it. Until a
	// commit shows where the group is, no skip is certain.
	inherited bool

	// For a group that commits in transactions: its producer or -1, and the input that
	// its last offsets covered, until that is committed or served again.
	producerID                int64
	committedAt, firstOwnedAt time.Time
	floorServedAt             time.Time
	sentInput                 span
	sentInputAborted          bool

	returned []returnedRange // of a share group
}

func (s *subscription) storeKey() string         { return storeKey(subscriptionPrefix, s.Topic, 0, s.Group) }
func (s *subscription) topicName() string        { return s.Topic }
func (s *subscription) position() **list.Element { return &s.element }
func (p *progress) storeKey() string             { return storeKey(progressPrefix, p.Topic, p.Index, p.Group) }
func (p *progress) topicName() string            { return p.Topic }
func (p *progress) position() **list.Element     { return &p.element }

// touch marks an entry as changed, and as the last to be forgotten.
func (m *model) touch(entry tracked) {
	if element := entry.position(); *element != nil {
		m.tracked.MoveToBack(*element)
	} else {
		*element, m.urgent = m.tracked.PushBack(entry), true
	}
	m.changed[entry] = true
	if m.tracked.Len() > MaxTracked {
		m.untrack(m.tracked.Front().Value.(tracked))
	}
}

func (m *model) untrack(entry tracked) {
	m.tracked.Remove(*entry.position())
	m.changed[entry] = false
	switch entry := entry.(type) {
	case *subscription:
		delete(m.subscriptions, subscriptionKey{entry.Group, entry.Topic})
	case *progress:
		if entry.tenure != nil {
			m.discard(entry.tenure)
		}
		delete(m.log(entry.Partition).groups, entry.Group)
	}
}

func (m *model) subscribe(group string, topics []string, ends map[string][]int64) {
	for _, topic := range topics {
		if key := (subscriptionKey{group, topic}); m.subscriptions[key] == nil {
			m.subscriptions[key] = &subscription{Group: group, Topic: topic, TopicID: m.topicID(topic), Ends: ends[topic]}
			m.touch(m.subscriptions[key])
		}
	}
}

// progressOf returns nil for a partition that the group has never been given, or that another node audits.
func (m *model) progressOf(group string, name event.Partition) *progress {
	if log := m.logs[name]; log != nil && m.leads(name) {
		return log.groups[group]
	}
	return nil
}

// ensureProgress needs the group's subscription to the topic to be known.
func (m *model) ensureProgress(group string, name event.Partition) *progress {
	p := m.progressOf(group, name)
	if p != nil {
		return p
	}
	p = &progress{Group: group, Partition: name, TopicID: m.topicID(name.Topic), Committed: -1, producerID: -1}
	if ends := m.subscriptions[subscriptionKey{group, name.Topic}].Ends; int(name.Index) < len(ends) {
		p.Floor, p.High = ends[name.Index], ends[name.Index]
	} else {
		p.Added = len(ends) > 0
	}
	// What a group did under another leader is not known.
	log := m.log(name)
	p.Floor, p.High = max(p.Floor, log.endWhenLed), max(p.High, log.endWhenLed)
	log.groups[group] = p
	m.touch(p)
	return p
}

// trust takes the group's word that all below offset is done with.
func (p *progress) trust(offset int64) {
	p.Floor, p.High, p.stale = max(p.Floor, offset), max(p.High, offset), false
	p.inherited = p.inherited && offset < 0
}

// firstCause is why a group's first position in a partition passed owed records.
func (p *progress) firstCause() Cause {
	if p.Added {
		return PartitionAdded
	}
	return FirstJoin
}

// skip reports the owed offsets of a span that are not in a finding already.
func (m *model) skip(p *progress, offsets span, cause Cause, at time.Time, doubt bool, members ...Member) {
	offsets.From = max(offsets.From, p.Floor)
	for _, part := range p.Reported.outside(offsets) {
		m.suspect(newSuspicion(Skipped, cause, p.Group, p.Partition, part, at, members...).inferredIf(doubt || p.inherited))
	}
	p.Reported.add(offsets)
	p.High = max(p.High, offsets.To)
	m.touch(p)
}
