package group

import (
	"cmp"
	"math"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/meta"
)

// noOffset stands for a missing commit, on the wire and in events.
const noOffset = -1

type offsetKey struct {
	group     string
	partition event.Partition
}

func (k offsetKey) record() record.Key {
	return record.Key{Type: record.TypeOffset, Group: k.group, Name: k.partition.Topic, Partition: k.partition.Index}
}

// offsetSlot is all that a group has stored for one partition. It is in the table
// only while it has a committed or a pending offset.
type offsetSlot struct {
	offsetKey
	committed *record.Offset
	// pending has one entry for each open transaction, in the order of the log.
	pending []pendingOffset
	// bytes is its part of the table's.
	bytes int64
}

type pendingOffset struct {
	record.Offset
	producerID int64
	// superseded means that an offset later in the log is in force. Compaction keeps
	// that one, so this one must never replace it.
	superseded bool
}

// belongsTo reports whether the offset was committed for this topic, which may be
// nil, and not for a deleted one of the same name. Tombstones follow a deletion,
// but a crash can come between the two, so every read checks.
func belongsTo(offset *record.Offset, topic *meta.Topic) bool {
	return offset != nil && topic != nil && offset.TopicID == topic.ID
}

// inForce returns the offset committed for topic, or nil. The slot may be nil.
func (slot *offsetSlot) inForce(topic *meta.Topic) *record.Offset {
	if slot == nil || !belongsTo(slot.committed, topic) {
		return nil
	}
	return slot.committed
}

// position is inForce as a number.
func (slot *offsetSlot) position(topic *meta.Topic) int64 {
	if offset := slot.inForce(topic); offset != nil {
		return offset.Offset
	}
	return noOffset
}

// unstable reports whether a transaction may yet change the offset for topic.
func (slot *offsetSlot) unstable(topic *meta.Topic) bool {
	return slot != nil && slices.ContainsFunc(slot.pending, func(p pendingOffset) bool { return belongsTo(&p.Offset, topic) })
}

func (slot *offsetSlot) pendingIndex(producerID int64) int {
	return slices.IndexFunc(slot.pending, func(p pendingOffset) bool { return p.producerID == producerID })
}

// commit puts offset in force, ahead of the first count pending ones.
func (slot *offsetSlot) commit(offset record.Offset, count int) {
	slot.committed = &offset
	for i := range count {
		slot.pending[i].superseded = true
	}
}

// offsetTable holds the slots in order of group, topic and partition.
type offsetTable struct {
	slots ordered.Set[*offsetSlot]
	// byTopic has the same slots in order of topic, group and partition.
	byTopic ordered.Set[*offsetSlot]
	// byProducer lists where each open transaction has written. A tombstone may
	// since have cleared some of those places.
	byProducer map[int64][]offsetKey
	bytes      int64
}

func newOffsetTable() offsetTable {
	less := func(a, b *offsetSlot) bool {
		if a.group != b.group {
			return a.group < b.group
		}
		return cmp.Or(cmp.Compare(a.partition.Topic, b.partition.Topic), cmp.Compare(a.partition.Index, b.partition.Index)) < 0
	}
	lessByTopic := func(a, b *offsetSlot) bool {
		if a.partition.Topic != b.partition.Topic {
			return a.partition.Topic < b.partition.Topic
		}
		return less(a, b)
	}
	return offsetTable{
		slots: ordered.NewSet(less), byTopic: ordered.NewSet(lessByTopic), byProducer: map[int64][]offsetKey{},
	}
}

func (t *offsetTable) add(slot *offsetSlot) {
	t.slots.Set(slot)
	t.byTopic.Set(slot)
}

func (t *offsetTable) remove(slot *offsetSlot) {
	if removed, found := t.slots.Delete(slot); found {
		t.bytes -= removed.bytes
	}
	t.byTopic.Delete(slot)
}

// weigh must follow each change of a slot that is in the table.
func (t *offsetTable) weigh(slot *offsetSlot) {
	const slotBytes, pendingBytes = 256, 160
	bytes := slotBytes + len(slot.group) + len(slot.partition.Topic)
	if slot.committed != nil {
		bytes += len(slot.committed.Metadata)
	}
	for _, pending := range slot.pending {
		bytes += pendingBytes + len(pending.Metadata)
	}
	t.bytes += int64(bytes) - slot.bytes
	slot.bytes = int64(bytes)
}

// firstInTopic returns the first slot of a key's topic from that key onwards, or nil.
func (t *offsetTable) firstInTopic(from offsetKey) (found *offsetSlot) {
	t.byTopic.Ascend(&offsetSlot{offsetKey: from}, func(slot *offsetSlot) bool {
		if slot.partition.Topic == from.partition.Topic {
			found = slot
		}
		return false
	})
	return found
}

// get returns a slot, or nil.
func (t *offsetTable) get(key offsetKey) *offsetSlot {
	slot, _ := t.slots.Get(&offsetSlot{offsetKey: key})
	return slot
}

func (t *offsetTable) ofGroup(id string) []*offsetSlot {
	var slots []*offsetSlot
	first := &offsetSlot{offsetKey: offsetKey{id, event.Partition{Index: math.MinInt32}}}
	t.slots.Ascend(first, func(slot *offsetSlot) bool {
		if slot.group == id {
			slots = append(slots, slot)
		}
		return slot.group == id
	})
	return slots
}

func (m *Machine) replayOffset(stored record.Key, entry coord.Entry) error {
	key := offsetKey{stored.Group, event.Partition{Topic: stored.Name, Index: stored.Partition}}
	if entry.Value == nil {
		m.offsets.remove(&offsetSlot{offsetKey: key})
		return nil
	}
	offset, err := record.DecodeOffset(entry.Value)
	if err != nil {
		return err
	}
	if g := m.group(key.group); g != nil {
		key.group = g.groupID() // so that its slots share one copy
	} else {
		// A group that only stores offsets has no record of its own.
		m.groups.Set(key.group, newClassicGroup(key.group))
	}
	slot := m.offsets.get(key)
	if slot == nil {
		slot = &offsetSlot{offsetKey: key}
		m.offsets.add(slot)
	}
	defer m.offsets.weigh(slot)
	if entry.ProducerID == batch.NoProducerID {
		slot.commit(offset, len(slot.pending))
		return nil
	}
	if i := slot.pendingIndex(entry.ProducerID); i >= 0 {
		slot.pending = slices.Delete(slot.pending, i, i+1)
	} else {
		m.offsets.byProducer[entry.ProducerID] = append(m.offsets.byProducer[entry.ProducerID], key)
	}
	slot.pending = append(slot.pending, pendingOffset{Offset: offset, producerID: entry.ProducerID})
	return nil
}

// EndTransaction implements coord.Transactional.
func (m *Machine) EndTransaction(op *coord.Op, producerID int64, commit bool) {
	for _, key := range m.offsets.byProducer[producerID] {
		slot := m.offsets.get(key)
		if slot == nil {
			continue
		}
		i := slot.pendingIndex(producerID)
		if i < 0 {
			continue
		}
		pending := slot.pending[i]
		if op != nil {
			op.Emit(event.CommitDecided{
				Group: key.group, Partition: key.partition, ProducerID: producerID,
				Offset: pending.Offset.Offset, Previous: slot.position(m.currentImage().Topic(key.partition.Topic)),
				Aborted: !commit, Superseded: commit && pending.superseded,
			})
		}
		if commit && !pending.superseded {
			slot.commit(pending.Offset, i)
		}
		slot.pending = slices.Delete(slot.pending, i, i+1)
		m.offsets.weigh(slot)
		if slot.committed == nil && len(slot.pending) == 0 {
			m.offsets.remove(slot)
		}
	}
	delete(m.offsets.byProducer, producerID)
}
