package group

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// classicValueVersion is the version that Kafka writes, and so the one that lag monitors read.
const classicValueVersion = 3

func (g *classicGroup) key() record.Key {
	return record.Key{Type: record.TypeClassicGroup, Group: g.id}
}

// store writes the group, which is Stable or Empty, and in the record alone any absent members.
func (g *classicGroup) store(s *step, absent ...*classicMember) {
	value := kmsg.GroupMetadataValue{
		Version: classicValueVersion, ProtocolType: g.protocolType, Generation: g.generation,
		Protocol: orNull(g.protocol), Leader: orNull(g.leader), CurrentStateTimestamp: g.stateSince.UnixMilli(),
	}
	for _, member := range append(g.members.Values(), absent...) {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID: member.id, InstanceID: member.instanceID, ClientID: member.client.ID, ClientHost: member.client.Host,
			RebalanceTimeoutMillis: member.rebalanceTimeoutMillis, SessionTimeoutMillis: member.sessionTimeoutMillis,
			Subscription: member.metadata(g.protocol), Assignment: member.assignment,
		})
	}
	s.Write(g.key().Encode(), value.AppendTo(nil))
}

func (g *classicGroup) erase(s *step) {
	s.cancel(g, wholeGroup, joinTimer, syncTimer)
	s.tombstone(g.key())
}

func (m *Machine) replayClassicGroup(key record.Key, entry coord.Entry) error {
	if entry.Value == nil {
		if _, ok := m.group(key.Group).(*classicGroup); ok {
			m.groups.Delete(key.Group)
		}
		return nil
	}
	if m.loaded {
		// The live group wrote this record, and has more than it: parked requests,
		// and the protocols that were not chosen.
		return nil
	}
	var value kmsg.GroupMetadataValue
	if err := value.ReadFrom(entry.Value); err != nil {
		return err
	}
	if value.Version != classicValueVersion {
		return fmt.Errorf("the value has version %d, which this version of Weir cannot read", value.Version)
	}
	g := newClassicGroup(key.Group)
	g.protocolType = value.ProtocolType
	g.protocol = wire.OrEmpty(value.Protocol)
	g.leader = wire.OrEmpty(value.Leader)
	g.generation, g.stateSince = value.Generation, time.UnixMilli(value.CurrentStateTimestamp)
	for _, stored := range value.Members {
		g.state = stateStable
		g.attach(&classicMember{
			id: stored.MemberID, instanceID: stored.InstanceID, client: event.Client{ID: stored.ClientID, Host: stored.ClientHost},
			sessionTimeoutMillis: stored.SessionTimeoutMillis, rebalanceTimeoutMillis: stored.RebalanceTimeoutMillis,
			protocols: []record.Protocol{{Name: g.protocol, Metadata: stored.Subscription}}, assignment: stored.Assignment,
		})
	}
	g.readSubscriptions()
	m.groups.Set(g.id, g)
	return nil
}

func (g *classicGroup) resume(s *step) {
	s.noteEnds(g.id, slices.Sorted(maps.Keys(g.topics)), s.image)
	for _, member := range g.members.Values() {
		g.renewSession(s, member)
		g.announceAssignment(s, member, true)
	}
	if g.members.Len() > config.GroupMaxSize.Get(s.settings()) {
		g.rebalance(s, "the group is larger than "+config.GroupMaxSize.Name())
	}
}
