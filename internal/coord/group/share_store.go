package group

import (
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
)

func (g *shareGroup) key(recordType record.Type, name string) record.Key {
	return record.Key{Type: recordType, Group: g.id, Name: name}
}

func (g *shareGroup) eraseMember(s *step, id string) {
	s.cancel(g, id, sessionTimer)
	s.tombstone(g.key(record.TypeShareCurrent, id))
	s.tombstone(g.key(record.TypeShareTarget, id))
	s.tombstone(g.key(record.TypeShareMember, id))
}

func (g *shareGroup) erase(s *step) {
	s.tombstone(g.key(record.TypeShareTargetEpoch, ""))
	s.tombstone(g.key(record.TypeShareEpoch, ""))
}

func (g *shareGroup) resume(s *step) {
	for _, member := range g.members.Values() {
		g.renewSession(s, member)
		s.Emit(event.Assigned{GroupMember: g.who(member), Generation: member.epoch, Partitions: s.namePartitions(member.assigned), Restored: true, Shared: true})
	}
}

// shareReplayer decodes a record for apply. It handles tombstones itself: a group goes
// with its epoch and a member with its details, which follow the others in one batch.
func shareReplayer[V any, P interface {
	*V
	record.Value
}](apply func(g *shareGroup, name string, value P)) func(*Machine, record.Key, coord.Entry) error {
	return func(m *Machine, key record.Key, entry coord.Entry) error {
		g, found := m.group(key.Group).(*shareGroup)
		if entry.Value == nil {
			switch {
			case found && key.Type == record.TypeShareEpoch:
				m.groups.Delete(g.id)
			case found && key.Type == record.TypeShareMember:
				g.members.Delete(key.Name)
			}
			return nil
		}
		value := P(new(V))
		if err := record.Decode(entry.Value, value); err != nil {
			return err
		}
		if !found {
			g = newShareGroup(key.Group)
			m.groups.Set(g.id, g)
		}
		apply(g, key.Name, value)
		return nil
	}
}

// memberFor returns the member for a record, creating it if need be.
func (g *shareGroup) memberFor(id string) *shareMember {
	member := g.member(id)
	if member == nil {
		member = &shareMember{id: id}
		g.members.Set(id, member)
	}
	return member
}

func (g *shareGroup) replayEpoch(_ string, value *record.ShareEpoch) { g.epoch = *value }

func (g *shareGroup) replayTargetEpoch(_ string, value *record.TargetEpoch) { g.targetEpoch = *value }

func (g *shareGroup) replayMember(id string, value *record.ShareMember) {
	g.memberFor(id).details = *value
}

func (g *shareGroup) replayTarget(id string, value *record.Target) {
	g.memberFor(id).target = loadedPartitions(value.Topics, nil)
}

func (g *shareGroup) replayCurrent(id string, value *record.ShareCurrent) {
	member := g.memberFor(id)
	member.epoch = value.Epoch
	member.previousEpoch = value.PreviousEpoch
	member.assigned = loadedPartitions(value.Assigned, nil)
}
