package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
)

// sweepBudget is about how many groups and offsets one operation looks at, which
// bounds how long it holds the shard and how large a batch it writes.
const sweepBudget = 2000

// DeleteOffsets removes offsets of topics that the group does not subscribe to.
func (m *Machine) DeleteOffsets(op *coord.Op, req *kmsg.OffsetDeleteRequest) ([]kmsg.OffsetDeleteResponseTopic, error) {
	if req.Group == "" {
		return nil, kerr.InvalidGroupID
	}
	g, ok := m.group(req.Group).(offsetKeeper)
	if !ok {
		return nil, kerr.GroupIDNotFound
	}
	if err := g.admitOffsetDelete(); err != nil {
		return nil, err
	}
	s := m.begin(op)
	answers := make([]kmsg.OffsetDeleteResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		answers[i].Topic = t.Topic
		for _, p := range t.Partitions {
			row := kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition}
			switch slot := m.offsets.get(offsetKey{req.Group, event.Partition{Topic: t.Topic, Index: p.Partition}}); {
			case !hasPartition(s.image.Topic(t.Topic), p.Partition):
				row.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case g.subscribes(t.Topic):
				row.ErrorCode = kerr.GroupSubscribedToTopic.Code
			case slot != nil:
				s.removeOffset(slot, event.RemovedOnRequest)
			}
			answers[i].Partitions = append(answers[i].Partitions, row)
		}
	}
	return answers, nil
}

func (s *step) removeOffset(slot *offsetSlot, reason event.RemovalReason) {
	removed := event.OffsetRemoved{Group: slot.group, Partition: slot.partition, Offset: noOffset, Reason: reason}
	if slot.committed != nil {
		removed.Offset = slot.committed.Offset
	}
	s.Emit(removed)
	s.tombstone(slot.record())
}

// TopicsDeleted removes the offsets of the deleted topics that had these names. They are
// hidden already, and the check for expiry removes any that a crash leaves behind.
func (m *Machine) TopicsDeleted(op *coord.Op, names []string) {
	for _, name := range names {
		m.unswept = append(m.unswept, offsetKey{partition: event.Partition{Topic: name}})
	}
	m.sweepDeletedTopics(op)
}

// sweepDeletedTopics goes on in a later operation once it is past its budget.
func (m *Machine) sweepDeletedTopics(op *coord.Op) {
	s := m.begin(op)
	for spent := 0; len(m.unswept) > 0; spent++ {
		if spent == sweepBudget {
			s.Schedule("sweep/deleted-topics", s.Now, m.sweepDeletedTopics)
			return
		}
		slot := m.offsets.firstInTopic(m.unswept[0])
		if slot == nil {
			m.unswept = m.unswept[1:]
			continue
		}
		m.unswept[0] = slot.offsetKey
		m.unswept[0].partition.Index++
		s.removeOrphans([]*offsetSlot{slot})
	}
}

func (s *step) scheduleExpiry() {
	m := s.Machine
	s.Schedule("expiry", s.Now.Add(config.OffsetsRetentionCheckInterval.Get(s.settings())), func(op *coord.Op) {
		s := m.begin(op)
		s.scheduleExpiry()
		s.sweepExpired("")
	})
}

// sweepExpired visits each group with offsets from the id first onwards. Past its
// budget it goes on in a later operation.
func (s *step) sweepExpired(first string) {
	for spent := 0; spent < sweepBudget; spent++ {
		var next group
		s.groups.Ascend(first, func(_ string, g group) bool {
			next = g
			return false
		})
		if next == nil {
			return
		}
		if keeper, ok := next.(offsetKeeper); ok {
			slots := s.offsets.ofGroup(keeper.groupID())
			spent += len(slots)
			s.expire(keeper, slots)
		}
		first = next.groupID() + "\x00"
	}
	m := s.Machine
	s.Schedule("sweep/expired", s.Now, func(op *coord.Op) { m.begin(op).sweepExpired(first) })
}

// removeOrphans removes the slots that hold nothing for a topic that exists, and returns the rest.
func (s *step) removeOrphans(slots []*offsetSlot) []*offsetSlot {
	var rest []*offsetSlot
	for _, slot := range slots {
		if topic := s.image.Topic(slot.partition.Topic); slot.inForce(topic) != nil || slot.unstable(topic) {
			rest = append(rest, slot)
		} else {
			s.removeOffset(slot, event.RemovedWithTopic)
		}
	}
	return rest
}

// expire removes a group's expired offsets, and then the group if nothing is left of it.
func (s *step) expire(g offsetKeeper, slots []*offsetSlot) {
	kept := false
	for _, slot := range s.removeOrphans(slots) {
		if s.expired(g, slot) {
			s.removeOffset(slot, event.RemovedExpired)
		} else {
			kept = true
		}
	}
	if classic, ok := g.(*classicGroup); ok && len(classic.invited) > 0 {
		return
	}
	if !kept && g.empty() {
		s.removeGroup(g, event.RemovedExpired)
	}
}

func (s *step) expired(g offsetKeeper, slot *offsetSlot) bool {
	if len(slot.pending) > 0 || g.subscribes(slot.partition.Topic) {
		return false
	}
	since, expires := g.retainedSince(slot.committed)
	deadline := slot.committed.ExpiresAtMillis
	if deadline == 0 {
		deadline = since + config.OffsetsRetention.Get(s.settings()).Milliseconds()
	}
	return expires && s.Now.UnixMilli() >= deadline
}
