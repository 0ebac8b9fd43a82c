package audit

import (
	"container/list"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// tracked is a part of the model that is stored, and that outlives a group's offsets.
type tracked interface {
	storeKey() string
	topicName() string
	position() **list.Element
	// snapshot returns a copy that can be encoded while the model moves on.
	snapshot() any
}

type subscriptionKey struct{ group, topic string }

// subscription says what a group is owed of a topic: what was written after it first
// asked to join with that topic. It never changes.
type subscription struct {
	Group, Topic, TopicID string
	// Ends has the end of each partition that existed then.
	Ends []int64

	element *list.Element
}

// progress is one group's way through one partition.
//
// Each of its bounds errs on the side that makes no false finding: Floor and High may be too
// high, and Served too small. Served lies within Maybe, and Maybe below High.
type progress struct {
	storedProgress

	element *list.Element
	log     *logModel
	// isChanged is set while it is in the model's changed, and spares looking there.
	isChanged bool
	// tenure is the present owner's, or nil. zombies are those of evicted owners that still read.
	tenure     *tenure
	zombies    []*tenure
	departures []*departure

	// origin is the node that last spoke of the group, if hasOrigin. gaps counts the times that
	// its events may have been missed.
	origin    int32
	hasOrigin bool
	gaps      int
	// stale is set after a gap or a restart, until the group's commit is next seen.
	stale bool
	// inherited is set if Floor may be far too low, as another node has had a part in it. Until a
	// commit shows where the group is, no skip is certain.
	inherited bool
	// The records from unseenFrom to unseenTo may have been served while nothing was recorded.
	// If the partition had an owner then, they become a blind spot at unseenDueAt.
	unseenFrom, unseenTo int64
	unseenDueAt          time.Time
	// handedOverAt is when a leader resigned and left this progress complete.
	handedOverAt time.Time
	blindEpisode episode
	isWaiting    bool

	// uncommittedSince is when the commit last moved, or records were first served beyond it.
	uncommittedSince time.Time
	setBack          *suspicion

	transactionalInput
	returned []returnedRange // of a share group
}

// storedProgress is the part of a progress that is stored, and relayed to other nodes.
type storedProgress struct {
	Group   string `json:"Group"`
	TopicID string `json:"TopicID"`
	event.Partition
	// Floor is the first owed offset that is neither served and committed, nor reported as skipped.
	Floor int64 `json:"Floor"`
	// High is where the most that may have been served to the group ends.
	High int64 `json:"High"`
	// Committed is the offset in force, or -1; Removed says why one went.
	Committed int64 `json:"Committed"`
	Removed   Cause `json:"Removed,omitempty"`
	// SetBackFrom is the commit that a tool lowered.
	SetBackFrom int64 `json:"SetBackFrom,omitempty"`
	// Started is set once an owner has found its position, Added if the partition
	// is younger than the subscription, and Owned while it has an owner.
	Started bool `json:"Started"`
	Added   bool `json:"Added"`
	Owned   bool `json:"Owned"`
	// Shared is set for a share group.
	Shared bool `json:"Shared,omitempty"`
	// Served was surely served to the group, Maybe at least likely so, and Reported is in its findings as skipped.
	Served   spanSet `json:"Served"`
	Maybe    spanSet `json:"Maybe"`
	Reported spanSet `json:"Reported"`
	// Previous is the last owner that read.
	Previous *Member     `json:"Previous,omitempty"`
	Trouble  trouble     `json:"Trouble,omitzero"`
	Zombie   *lastZombie `json:"Zombie,omitempty"`
	Stuck    stuck       `json:"Stuck,omitzero"`
	// ConnectionSharer is an owner's client id under which two readers have used one connection. They
	// do not announce themselves again to a broker that has restarted, or to a new leader.
	ConnectionSharer string `json:"ConnectionSharer,omitempty"`

	Tally tally         `json:"Tally,omitzero"`
	Marks []markedTally `json:"Marks,omitempty"`
}

// stuck is an offset at which owner after owner has started.
type stuck struct {
	Offset   int64 `json:"Offset"`
	Attempts int   `json:"Attempts"`
}

func (s *subscription) storeKey() string         { return storeKey(subscriptionPrefix, s.Topic, 0, s.Group) }
func (s *subscription) topicName() string        { return s.Topic }
func (s *subscription) position() **list.Element { return &s.element }
func (s *subscription) snapshot() any {
	return subscription{Group: s.Group, Topic: s.Topic, TopicID: s.TopicID, Ends: s.Ends}
}

func (p *progress) storeKey() string         { return storeKey(progressPrefix, p.Topic, p.Index, p.Group) }
func (p *progress) topicName() string        { return p.Topic }
func (p *progress) position() **list.Element { return &p.element }
func (p *progress) snapshot() any            { return p.clone() }

func (p storedProgress) clone() *storedProgress {
	p.Served = slices.Clone(p.Served)
	p.Maybe = slices.Clone(p.Maybe)
	p.Reported = slices.Clone(p.Reported)
	p.Trouble.Offsets = slices.Clone(p.Trouble.Offsets)
	p.Marks = slices.Clone(p.Marks)
	return &p
}

// restoredProgress goes on from what was stored or relayed.
func restoredProgress(stored storedProgress) *progress {
	p := &progress{storedProgress: stored, stale: true}
	p.producerID = -1
	for _, served := range p.Served {
		p.Maybe.add(served)
	}
	return p
}

// touch marks an entry as changed, and as the last to be forgotten.
func (m *model) touch(entry tracked) {
	if p, ok := entry.(*progress); ok {
		if p.isChanged {
			return // which is recent enough
		}
		p.isChanged = true
	}
	element := entry.position()
	if *element != nil {
		m.tracked.MoveToBack(*element)
	} else {
		*element = m.tracked.PushBack(entry)
		m.urgent = true
	}
	m.changed[entry] = true
	if m.tracked.Len() <= m.maxTracked {
		return
	}
	oldest := m.tracked.Front().Value.(tracked)
	if p, ok := oldest.(*progress); ok && p.tenure != nil {
		m.blindSpot(p, Forgotten, Span{p.High, p.High + 1}, p.tenure.since)
	}
	m.untrack(oldest)
}

func (m *model) forgetChanges() {
	for entry := range m.changed { // unordered: each is changed alike
		if p, ok := entry.(*progress); ok {
			p.isChanged = false
		}
	}
	clear(m.changed)
}

func (m *model) untrack(entry tracked) {
	m.tracked.Remove(*entry.position())
	*entry.position() = nil
	m.changed[entry] = false
	switch entry := entry.(type) {
	case *subscription:
		delete(m.subscriptions, subscriptionKey{entry.Group, entry.Topic})
	case *progress:
		m.discardTenures(entry)
		entry.isChanged = false
		entry.setBack = nil
		entry.unseenDueAt = time.Time{}
		delete(entry.log.groups, entry.Group)
	}
}

func (m *model) discardTenures(p *progress) {
	if p.tenure != nil {
		m.discard(p.tenure)
	}
	for len(p.zombies) > 0 {
		m.discard(p.zombies[0])
	}
}

// eachProgress visits them from the least recently changed on. The visitor must not touch any.
func (m *model) eachProgress(visit func(*progress)) {
	for element := m.tracked.Front(); element != nil; element = element.Next() {
		if p, ok := element.Value.(*progress); ok {
			visit(p)
		}
	}
}

func (m *model) subscribe(group string, topics []string, ends map[string][]int64) {
	for _, topic := range topics {
		key := subscriptionKey{group, topic}
		if m.subscriptions[key] == nil {
			m.subscriptions[key] = &subscription{Group: group, Topic: topic, TopicID: m.topicID(topic), Ends: ends[topic]}
			m.touch(m.subscriptions[key])
		}
	}
}

// progressOf returns nil for a partition that the group has never been given, or that another node audits.
func (m *model) progressOf(group string, name event.Partition) *progress {
	log := m.logs[name]
	if log == nil || m.inCluster && !log.isLed {
		return nil
	}
	return log.groups[group]
}

// progressFrom is progressOf for an event that a group's coordinator saw.
func (m *model) progressFrom(origin int32, group string, name event.Partition) *progress {
	p := m.progressOf(group, name)
	if p != nil {
		m.hearFrom(origin, p)
	}
	return p
}

// ensureProgress returns nil if the group's subscription to the topic is not known, or another node audits the partition.
func (m *model) ensureProgress(at time.Time, group string, name event.Partition) *progress {
	p := m.progressOf(group, name)
	subscribed := m.subscriptions[subscriptionKey{group, name.Topic}]
	if p != nil || subscribed == nil || !m.leads(name) {
		return p
	}
	p = &progress{storedProgress: storedProgress{Group: group, Partition: name, TopicID: m.topicID(name.Topic), Committed: -1}}
	p.producerID = -1
	if int(name.Index) < len(subscribed.Ends) {
		p.Floor = subscribed.Ends[name.Index]
	} else {
		p.Added = len(subscribed.Ends) > 0
	}
	// What a group did under another leader is not known.
	log := m.log(name)
	m.blindSpot(p, Interrupted, Span{max(p.Floor, 0), log.endWhenLed}, at)
	p.Floor = max(p.Floor, log.endWhenLed)
	p.High = p.Floor
	log.add(p)
	m.touch(p)
	return p
}

// oweFrom takes a group's first position, since which it has been served up to an end.
func (p *progress) oweFrom(position, servedTo int64) {
	if position >= p.Floor {
		return
	}
	if !p.inherited && p.unseenTo == 0 && len(p.Maybe) == 0 {
		p.High = max(position, servedTo)
	}
	p.Floor = position
}

// noteServed sees records go to any of the group's candidates.
func (p *progress) noteServed(at time.Time, offsets Span) {
	if offsets.From <= max(p.Floor, p.Committed) {
		p.uncommittedSince = at
		p.floorServedAt = at
	}
	p.High = max(p.High, offsets.To)
	p.noteFetchAt(offsets.From)
	if offsets.From <= p.sentInput.From && p.sentInput.From < offsets.To {
		p.forgetSentInput()
	}
}

// firstCause is why a group's first position in a partition passed owed records.
func (p *progress) firstCause() Cause {
	if p.Added {
		return PartitionAdded
	}
	return FirstJoin
}

// skip reports the offsets of a span that are not in a finding already.
func (m *model) skip(p *progress, offsets Span, cause Cause, at time.Time, inferred bool, members ...Member) {
	if offsets.Empty() {
		return
	}
	if cause == Seek || cause == CommitPastServed {
		unseenTo := m.servedUnseenBelow(at, p)
		m.blindSpot(p, Interrupted, offsets.Within(Span{0, unseenTo}), at)
		offsets.From = max(offsets.From, unseenTo)
	}
	for _, part := range p.Reported.outside(offsets) {
		m.suspect(m.suspicionOf(p, Skipped, cause, part, at, members...).inferredIf(inferred || p.inherited))
	}
	p.Reported.add(offsets)
	p.High = max(p.High, offsets.To)
	m.touch(p)
}
