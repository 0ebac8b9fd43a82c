package group

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
)

// membership is what an injected fault needs of a group, whatever its type.
type membership interface {
	// roster lists the members in order of id.
	roster() []event.GroupMember
	forceRebalance(s *step, reason string)
	// evict removes members of the roster.
	evict(s *step, members []event.GroupMember)
}

// Rebalance starts a rebalance that nothing called for.
func (m *Machine) Rebalance(op *coord.Op, id string) error {
	g, err := m.inhabited(id)
	if err == nil {
		g.forceRebalance(m.begin(op), "a rebalance was injected")
	}
	return err
}

// Evict removes the members that have name as their member id, instance id or client
// id, or all for "". They learn of it at their next request. It returns their member ids.
func (m *Machine) Evict(op *coord.Op, id, name string) ([]string, error) {
	g, err := m.inhabited(id)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(g.roster(), func(who event.GroupMember) bool {
		return !slices.Contains([]string{"", who.MemberID, who.ID}, name) && who.InstanceID != name
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no member of group %q has %q as its member id, instance id or client id; describe the group to see them", id, name)
	}
	g.evict(m.begin(op), chosen)
	return mapped(chosen, func(who event.GroupMember) string { return who.MemberID }), nil
}

// ExpireSession fires a member's session timeout now. As at its proper time, that spares a
// classic member whose JoinGroup or SyncGroup is waiting for an answer.
func (m *Machine) ExpireSession(op *coord.Op, id, memberID string) {
	op.Fire(timerKey(sessionTimer, id, memberID))
}

func (m *Machine) inhabited(id string) (group, error) {
	g := m.group(id)
	if g == nil || g.empty() {
		return nil, fmt.Errorf("group %q has no members; check its name, or wait until one has joined", id)
	}
	return g, nil
}

func mapped[From, To any](values []From, convert func(From) To) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func evicted(who event.GroupMember) event.MemberLeft {
	return event.MemberLeft{GroupMember: who, Reason: event.LeftEvicted}
}

func (g *classicGroup) roster() []event.GroupMember  { return mapped(g.members.Values(), g.who) }
func (g *consumerGroup) roster() []event.GroupMember { return mapped(g.members.Values(), g.who) }
func (g *shareGroup) roster() []event.GroupMember    { return mapped(g.members.Values(), g.who) }

func (g *classicGroup) forceRebalance(s *step, reason string)  { g.rebalance(s, reason) }
func (g *consumerGroup) forceRebalance(s *step, reason string) { g.bump(s, reason) }
func (g *shareGroup) forceRebalance(s *step, reason string)    { g.bump(s, reason) }

func (g *classicGroup) evict(s *step, members []event.GroupMember) {
	for _, who := range members {
		g.remove(s, g.member(who.MemberID), who, event.LeftEvicted)
	}
	g.rebalance(s, "member "+members[0].MemberID+" was evicted")
}

func (g *consumerGroup) evict(s *step, members []event.GroupMember) {
	g.dismiss(s, mapped(members, evicted)...)
}

func (g *shareGroup) evict(s *step, members []event.GroupMember) {
	for _, who := range members {
		g.dismiss(s, evicted(who))
	}
}

// Status is a group of any type in brief.
type Status struct {
	Protocol event.GroupProtocol `json:"Protocol"`
	// State is Kafka's name for it.
	State string `json:"State"`
	// Stable is set if every member has been given all that it is to own.
	Stable  bool `json:"Stable"`
	Members int  `json:"Members"`
}

// Status describes a group.
func (m *Machine) Status(id string) (Status, error) {
	g := m.group(id)
	if g == nil {
		return Status{}, groupNotFound(id)
	}
	about := g.summary()
	status := Status{Protocol: event.GroupProtocol(about.groupType), State: about.state, Stable: about.state == stateStable, Members: len(g.roster())}
	switch g := g.(type) {
	case *classicGroup:
		status.Stable = status.Stable && g.unsynced == 0
	case *shareGroup:
		status.Stable = status.Stable && !slices.ContainsFunc(g.members.Values(), func(member *shareMember) bool { return member.epoch != g.epoch.Epoch })
	}
	return status, nil
}

// Position returns a group's committed offset for a partition, or -1.
func (m *Machine) Position(id string, partition event.Partition) int64 {
	return m.offsets.get(offsetKey{id, partition}).position(m.currentImage().Topic(partition.Topic))
}
