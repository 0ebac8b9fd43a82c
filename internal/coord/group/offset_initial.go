package group

import (
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Under weir.initial.offset a group never holds a partition without a commit, so no
// member's auto.offset.reset decides anything. All of a topic's partitions get their
// offsets in one batch. One that later turns up without an offset must then have been
// added since, which needs no record of its own to survive a restart.
//
// An operation cannot wait for the leaders of other nodes. It then leaves the topic
// unmeasured, and the member's answer waits for a second one: see Unmeasured and Measured.

// LocalBounds returns the bounds of each of a topic's partitions, or nil unless this node
// leads them all. It must not wait.
type LocalBounds func(*meta.Topic) []partition.Bounds

// maxNotedTopics bounds the ends that one group remembers. Any other topic starts at its end when it is assigned.
const maxNotedTopics = 10_000

// notedEnds is where a topic's partitions ended when the group asked for it. It is
// empty if the topic did not exist.
type notedEnds struct {
	topicID [16]byte
	offsets []int64
	// pending is set until the ends are known. assigned is set if starts are to be stored as soon as they are.
	pending, assigned bool
}

// endsOf gives where a new reader of committed records would begin.
func endsOf(topic *meta.Topic, bounds []partition.Bounds) notedEnds {
	ends := notedEnds{topicID: topic.ID, pending: bounds == nil}
	for _, b := range bounds {
		ends.offsets = append(ends.offsets, b.Stable)
	}
	return ends
}

func (s *step) note(groupID, topic string, ends notedEnds) {
	if s.notedEnds[groupID] == nil {
		s.notedEnds[groupID] = map[string]notedEnds{}
	}
	s.notedEnds[groupID][topic] = ends
}

// Unmeasured lists the topics whose bounds a group is waiting for.
func (m *Machine) Unmeasured(groupID string) (topics []*meta.Topic) {
	image, noted := m.currentImage(), m.notedEnds[groupID]
	for _, name := range slices.Sorted(maps.Keys(noted)) {
		if topic := image.Topic(name); topic != nil && (noted[name].pending || noted[name].assigned) {
			topics = append(topics, topic)
		}
	}
	return topics
}

// Measured takes the bounds of a topic that Unmeasured has listed.
func (m *Machine) Measured(op *coord.Op, groupID string, topic *meta.Topic, bounds []partition.Bounds) {
	s := m.begin(op)
	ends, noted := m.notedEnds[groupID][topic.Name]
	switch current := s.image.Topic(topic.Name); {
	case !noted || current == nil || current.ID != topic.ID:
	case ends.assigned:
		// A partition that was added meanwhile starts at 0.
		s.storeStarts(groupID, current, slices.Concat(bounds, make([]partition.Bounds, current.Partitions-topic.Partitions)))
	case ends.pending && ends.topicID == topic.ID:
		s.note(groupID, topic.Name, endsOf(topic, bounds))
	case ends.pending:
		s.note(groupID, topic.Name, notedEnds{}) // it was made anew after the group asked for it
	}
}

func (s *step) initialOffset(groupID string) string {
	return config.InitialOffset.Get(s.image.GroupValues(groupID))
}

// requestJoin announces a member's wish to join, from which "latest" counts.
func (s *step) requestJoin(requested event.JoinRequested) {
	s.noteEnds(requested.Group, requested.Topics, s.image)
	s.Emit(requested)
}

// noteEnds remembers where topics end, unless it has already. A topic that is missing
// from known counts as made after the group asked for it.
func (s *step) noteEnds(groupID string, names []string, known *meta.Image) {
	if len(names) == 0 || s.initialOffset(groupID) != config.InitialLatest {
		return
	}
	for _, name := range names {
		noted := s.notedEnds[groupID]
		if _, found := noted[name]; found || len(noted) >= maxNotedTopics || meta.CheckTopicName(name) != nil {
			continue
		}
		var ends notedEnds
		if topic := known.Topic(name); topic != nil {
			if !s.lacksOffset(groupID, topic, 0) {
				continue // the group has started on it, so a join costs no look at every log
			}
			ends = endsOf(topic, s.localBounds(topic))
		}
		s.note(groupID, name, ends)
	}
}

// handOver announces an assignment, after it has given each partition a place to start.
// The member's answer waits for the operation's records, so those are durable first.
func (s *step) handOver(assigned event.Assigned) {
	if !assigned.Restored {
		s.giveStarts(assigned.Group, assigned.Partitions)
	}
	s.Emit(assigned)
}

func (s *step) giveStarts(groupID string, assigned []event.Partition) {
	if s.initialOffset(groupID) == config.InitialByClient {
		return
	}
	for _, name := range assigned {
		topic := s.image.Topic(name.Topic)
		ends, noted := s.notedEnds[groupID][name.Topic]
		if ends.assigned || !hasPartition(topic, name.Index) || !s.lacksOffset(groupID, topic, name.Index) {
			continue
		}
		if bounds := s.localBounds(topic); bounds != nil {
			s.storeStarts(groupID, topic, bounds)
			continue
		}
		if !noted {
			ends = endsOf(topic, nil)
		}
		ends.assigned = true
		s.note(groupID, name.Topic, ends)
	}
}

// lacksOffset is false while a transaction holds one, which a start offset would supersede.
func (s *step) lacksOffset(groupID string, topic *meta.Topic, index int32) bool {
	slot := s.offsets.get(offsetKey{groupID, event.Partition{Topic: topic.Name, Index: index}})
	return slot.position(topic) < 0 && !slot.unstable(topic)
}

// storeStarts commits an offset for each of the topic's partitions that lacks one.
func (s *step) storeStarts(groupID string, topic *meta.Topic, bounds []partition.Bounds) {
	policy := s.initialOffset(groupID)
	ends, noted := s.notedEnds[groupID][topic.Name]
	delete(s.notedEnds[groupID], topic.Name)
	startedBefore := false
	for index := range topic.Partitions {
		if !s.lacksOffset(groupID, topic, index) {
			startedBefore = true
			continue
		}
		key := offsetKey{groupID, event.Partition{Topic: topic.Name, Index: index}}
		start := bounds[index].Start
		switch {
		case policy == config.InitialEarliest, startedBefore && topic.WasAdded(index):
		case !noted, ends.pending && ends.topicID == topic.ID:
			start = bounds[index].Stable
		case ends.topicID == topic.ID && int(index) < len(ends.offsets):
			start = max(start, ends.offsets[index])
		}
		s.Emit(event.Committed{
			GroupMember: event.GroupMember{Group: groupID}, Partition: key.partition, Generation: -1,
			Offset: start, Previous: noOffset, ProducerID: batch.NoProducerID,
		})
		offset := record.Offset{Offset: start, LeaderEpoch: -1, TopicID: topic.ID, CommittedAtMillis: s.Now.UnixMilli()}
		s.Write(key.record().Encode(), offset.Encode())
	}
}
