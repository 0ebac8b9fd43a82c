package group

import (
	"slices"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
)

func (g *consumerGroup) key(recordType record.Type, name string) record.Key {
	return record.Key{Type: recordType, Group: g.id, Name: name}
}

// storedPartitions is a set as records hold it. givenAt is nil for a target.
func storedPartitions(set assignor.Set, givenAt map[assignor.Partition]int32) []record.TopicPartitions {
	var stored []record.TopicPartitions
	for id, indexes := range set.ByTopic() {
		topic := record.TopicPartitions{TopicID: id, Partitions: indexes}
		for _, index := range indexes {
			if epoch, known := givenAt[assignor.Partition{Topic: id, Index: index}]; known {
				topic.Epochs = append(topic.Epochs, epoch)
			}
		}
		stored = append(stored, topic)
	}
	return stored
}

// loadedPartitions undoes storedPartitions.
func loadedPartitions(stored []record.TopicPartitions, givenAt map[assignor.Partition]int32) assignor.Set {
	var partitions []assignor.Partition
	for _, topic := range stored {
		partitions = assignor.AppendTopic(partitions, topic.TopicID, topic.Partitions)
		for i := 0; givenAt != nil && i < min(len(topic.Epochs), len(topic.Partitions)); i++ {
			givenAt[assignor.Partition{Topic: topic.TopicID, Index: topic.Partitions[i]}] = topic.Epochs[i]
		}
	}
	return assignor.NewSet(partitions)
}

func (g *consumerGroup) putTarget(s *step, memberID string, target assignor.Set) {
	s.put(g.key(record.TypeConsumerTarget, memberID), &record.Target{Topics: storedPartitions(target, nil)})
}

func (g *consumerGroup) putProgress(s *step, memberID string, p progress) {
	s.put(g.key(record.TypeConsumerCurrent, memberID), &record.ConsumerCurrent{
		Epoch: p.epoch, PreviousEpoch: p.previousEpoch, State: int8(p.state),
		Assigned: storedPartitions(p.assigned, p.givenAt), Revoking: storedPartitions(p.revoking, p.givenAt),
	})
}

// putMember writes all three of a member's records, and returns the member that they made.
func (g *consumerGroup) putMember(s *step, member consumerMember) *consumerMember {
	s.put(g.key(record.TypeConsumerMember, member.id), &member.details)
	g.putTarget(s, member.id, member.target)
	g.putProgress(s, member.id, member.progress)
	return g.member(member.id)
}

func (g *consumerGroup) eraseMember(s *step, id string) {
	s.cancel(g, id, sessionTimer, revokeTimer, joinTimer, syncTimer)
	s.tombstone(g.key(record.TypeConsumerCurrent, id))
	s.tombstone(g.key(record.TypeConsumerTarget, id))
	s.tombstone(g.key(record.TypeConsumerMember, id))
}

func (g *consumerGroup) erase(s *step) {
	for _, id := range g.members.Keys() {
		g.eraseMember(s, id)
	}
	for _, regex := range g.matches.Keys() {
		s.tombstone(g.key(record.TypeConsumerRegex, regex))
	}
	s.tombstone(g.key(record.TypeConsumerTargetEpoch, ""))
	s.tombstone(g.key(record.TypeConsumerEpoch, ""))
}

func (g *consumerGroup) resume(s *step) {
	s.noteEnds(g.id, g.topics.Keys(), s.image)
	if g.state() == stateStable {
		g.settledEpoch = g.epoch.Epoch
	}
	for _, member := range g.members.Values() {
		g.renewSession(s, member)
		g.watchRevocation(s, member)
		if member.epoch != staticLeaveEpoch {
			assigned := g.assignedEvent(s, event.Client{}, member)
			assigned.Restored = true
			s.Emit(assigned)
		}
	}
}

// consumerGroupFor returns the group for a record, creating it if need be. It takes
// the place of any other: after compaction, a group's offsets can come first and
// make it look like a classic one.
func (m *Machine) consumerGroupFor(id string) *consumerGroup {
	g, ok := m.group(id).(*consumerGroup)
	if !ok {
		g = newConsumerGroup(id)
		m.groups.Set(id, g)
	}
	return g
}

// consumerReplayer decodes a record for apply, whose value is nil for a tombstone.
func consumerReplayer[V any, P interface {
	*V
	record.Value
}](apply func(g *consumerGroup, name string, value P)) func(*Machine, record.Key, coord.Entry) error {
	return func(m *Machine, key record.Key, entry coord.Entry) error {
		if entry.Value == nil {
			if g, ok := m.group(key.Group).(*consumerGroup); ok {
				apply(g, key.Name, nil)
			}
			return nil
		}
		value := P(new(V))
		if err := record.Decode(entry.Value, value); err != nil {
			return err
		}
		apply(m.consumerGroupFor(key.Group), key.Name, value)
		return nil
	}
}

func (m *Machine) replayConsumerEpoch(key record.Key, entry coord.Entry) error {
	if entry.Value != nil {
		g := m.consumerGroupFor(key.Group)
		g.epoch = record.ConsumerEpoch{}
		return record.Decode(entry.Value, &g.epoch)
	}
	if _, ok := m.group(key.Group).(*consumerGroup); ok {
		m.groups.Delete(key.Group)
	}
	return nil
}

func (g *consumerGroup) replayTargetEpoch(_ string, value *record.TargetEpoch) {
	if value != nil {
		g.targetEpoch = *value
	}
}

// memberFor returns the member for a record, creating it if need be.
func (g *consumerGroup) memberFor(id string) *consumerMember {
	member := g.member(id)
	if member == nil {
		member = &consumerMember{id: id}
		g.members.Set(id, member)
	}
	return member
}

func (g *consumerGroup) replayMember(id string, value *record.ConsumerMember) {
	member := g.memberFor(id)
	g.countDetails(member, -1)
	if value == nil {
		g.countHolder(member, -1)
		g.members.Delete(id)
		return
	}
	member.details = *value
	g.countDetails(member, +1)
}

// A member's target and progress go with its own tombstone, which follows theirs in one batch.

func (g *consumerGroup) replayTarget(id string, value *record.Target) {
	if value != nil {
		g.memberFor(id).target = loadedPartitions(value.Topics, nil)
	}
}

func (g *consumerGroup) replayCurrent(id string, value *record.ConsumerCurrent) {
	if value == nil {
		return
	}
	member := g.memberFor(id)
	g.countHolder(member, -1)
	givenAt := map[assignor.Partition]int32{}
	member.progress = progress{
		epoch: value.Epoch, previousEpoch: value.PreviousEpoch, state: memberState(value.State), givenAt: givenAt,
		assigned: loadedPartitions(value.Assigned, givenAt), revoking: loadedPartitions(value.Revoking, givenAt),
	}
	g.countHolder(member, +1)
}

func (g *consumerGroup) replayRegex(regex string, value *record.ConsumerRegex) {
	former, _ := g.matches.Delete(regex)
	g.countTopics(former, -1)
	if value != nil {
		g.matches.Set(regex, value.Topics)
		g.countTopics(value.Topics, +1)
	}
}

// countDetails adds a member's details to the group's indexes, or takes them out.
func (g *consumerGroup) countDetails(member *consumerMember, change int) {
	details := &member.details
	g.countTopics(details.Topics, change)
	if regex := wire.OrEmpty(details.Regex); regex != "" {
		tally(g.regexUsers, regex, change)
	}
	if details.Assignor != nil {
		tally(g.assignorVotes, *details.Assignor, change)
	}
	if details.Classic != nil {
		g.classicMembers += change
		g.support.count(details.Classic.Protocols, change)
	}
	switch {
	case details.InstanceID == nil:
	case change > 0:
		g.instances[*details.InstanceID] = member
	case g.instances[*details.InstanceID] == member:
		delete(g.instances, *details.InstanceID)
	}
}

func (g *consumerGroup) countTopics(topics []string, change int) {
	for _, topic := range topics {
		if count, _ := g.topics.Get(topic); count+change == 0 {
			g.topics.Delete(topic)
		} else {
			g.topics.Set(topic, count+change)
		}
	}
}

// countHolder counts and does not name, because a compacted log may show a
// partition's new holder before it shows the old one letting go.
func (g *consumerGroup) countHolder(member *consumerMember, change int) {
	for _, partition := range slices.Concat(member.assigned, member.revoking) {
		tally(g.holders, partition, change)
	}
}

func tally[K comparable](counts map[K]int, key K, change int) {
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
}
