package group

import (
	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/group/record"
	"github.com/weirmq/weir/internal/meta"
)

// Under weir.initial.offset a group never holds a partition without a commit, so no
// member's auto.offset.reset decides anything. All of a topic's partitions get their
// offsets in one batch. One that later turns up without an offset must then have been
// added since, which needs no record of its own to survive a restart.

// LogRange returns a partition's first offset, and the one at which a new reader of
// committed records would begin. It must not wait.
type LogRange func(event.Partition) (start, end int64)

// maxNotedTopics bounds the ends that one group remembers. Any other topic starts at its end when it is assigned.
const maxNotedTopics = 10_000

// notedEnds is where a topic's partitions ended when the group asked for it. It is
// empty if the topic did not exist.
type notedEnds struct {
	topicID [16]byte
	offsets []int64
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
	noted := s.notedEnds[groupID]
	if noted == nil {
		noted = map[string]notedEnds{}
		s.notedEnds[groupID] = noted
	}
	for _, name := range names {
		if _, found := noted[name]; found || len(noted) >= maxNotedTopics || meta.CheckTopicName(name) != nil {
			continue
		}
		var ends notedEnds
		if topic := known.Topic(name); topic != nil {
			if !s.lacksOffset(groupID, topic, 0) {
				continue // the group has started on it, so a join costs no look at every log
			}
			ends.topicID = topic.ID
			for index := range topic.Partitions {
				_, end := s.logRange(event.Partition{Topic: name, Index: index})
				ends.offsets = append(ends.offsets, end)
			}
		}
		noted[name] = ends
	}
}

// handOver announces an assignment, after it has given each partition a place to start.
// The member's answer waits for the operation's records, so those are durable first.
func (s *step) handOver(assigned event.Assigned) {
	if policy := s.initialOffset(assigned.Group); policy != config.InitialByClient && !assigned.Restored {
		for _, partition := range assigned.Partitions {
			if topic := s.image.Topic(partition.Topic); hasPartition(topic, partition.Index) && s.lacksOffset(assigned.Group, topic, partition.Index) {
				s.storeStarts(assigned.Group, topic, policy)
			}
		}
	}
	s.Emit(assigned)
}

// lacksOffset is false while a transaction holds one, which a start offset would supersede.
func (s *step) lacksOffset(groupID string, topic *meta.Topic, index int32) bool {
	slot := s.offsets.get(offsetKey{groupID, event.Partition{Topic: topic.Name, Index: index}})
	return slot.position(topic) < 0 && !slot.unstable(topic)
}

// storeStarts commits an offset for each of the topic's partitions that lacks one.
func (s *step) storeStarts(groupID string, topic *meta.Topic, policy string) {
	ends, noted := s.notedEnds[groupID][topic.Name]
	delete(s.notedEnds[groupID], topic.Name)
	startedBefore := false
	for index := range topic.Partitions {
		if !s.lacksOffset(groupID, topic, index) {
			startedBefore = true
			continue
		}
		key := offsetKey{groupID, event.Partition{Topic: topic.Name, Index: index}}
		start, end := s.logRange(key.partition)
		switch {
		case policy == config.InitialEarliest, startedBefore && topic.WasAdded(index):
		case !noted:
			start = end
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
