package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// upgrade turns a classic group into a consumer group for a KIP-848 member that is
// joining it. The classic members stay, with the partitions that they have.
func (s *step) upgrade(classic *classicGroup, memberID string, instanceID *string) (*consumerGroup, error) {
	members, err := s.upgradedMembers(classic)
	if err != nil {
		return nil, err
	}
	if instanceID == nil || classic.instances[*instanceID] == nil {
		err = s.checkConsumerGroupSize(len(members) + 1)
	}
	if classic.member(memberID) != nil && instanceID != nil && classic.instances[*instanceID] != classic.member(memberID) {
		err = errcode.New(kerr.FencedInstanceID, "member %s does not have instance id %s", memberID, *instanceID)
	}
	if err != nil {
		return nil, err
	}

	for _, member := range classic.members.Values() {
		classic.answerJoin(s, member, RefuseJoin(member.id, kerr.RebalanceInProgress))
		classic.answerSync(s, member, RefuseSync(kerr.RebalanceInProgress))
	}
	classic.erase(s)
	s.Emit(event.GroupConverted{Group: classic.id, To: event.ConsumerProtocol})
	g := s.createConsumerGroup(classic.id)
	if classic.empty() {
		return g, nil
	}
	for _, member := range members {
		g.renewSession(s, g.putMember(s, member))
	}
	s.put(g.key(record.TypeConsumerTargetEpoch, ""), &record.TargetEpoch{Epoch: classic.generation})
	epoch := record.ConsumerEpoch{Epoch: classic.generation, TopicsHash: g.topicsHash(s.image)}
	if classic.state != stateStable || len(g.holders) != g.partitionCount(s.image) {
		// The leader had yet to catch up with the members or the topics, and now never
		// will. A digest that cannot match makes the joining member's heartbeat raise the epoch.
		epoch.TopicsHash = ^epoch.TopicsHash
	}
	s.put(g.key(record.TypeConsumerEpoch, ""), &epoch)
	return g, nil
}

func (g *consumerGroup) partitionCount(image *meta.Image) int {
	count := 0
	for _, name := range g.topics.Keys() {
		if topic := image.Topic(name); topic != nil {
			count += int(topic.Partitions)
		}
	}
	return count
}

func (s *step) upgradedMembers(classic *classicGroup) ([]consumerMember, error) {
	refuse := func(why string) error {
		return errcode.New(kerr.GroupIDNotFound, "classic group %s cannot take a member with group.protocol=consumer: %s", classic.id, why)
	}
	switch {
	case classic.empty():
		return nil, nil
	case !config.ConsumerMigrationPolicy.Get(s.settings()).Upgrade:
		return nil, refuse(config.ConsumerMigrationPolicy.Name() + " forbids it; stop its members first")
	case classic.protocolType != wire.ConsumerProtocolType:
		return nil, refuse("its members are not consumers")
	case classic.members.Len() > config.ConsumerGroupMaxSize.Get(s.settings()):
		return nil, refuse("it is larger than " + config.ConsumerGroupMaxSize.Name())
	}
	var members []consumerMember
	for _, old := range classic.members.Values() {
		// A member that joined in a rebalance still under way may lack the group's protocol.
		subscription, readable := wire.DecodeSubscription(old.protocols[max(0, indexOfProtocol(old.protocols, classic.protocol))].Metadata)
		assignment, ok := wire.DecodeAssignment(old.assignment)
		switch {
		case !readable || !ok:
			return nil, refuse("the subscription or assignment of member " + old.id + " is malformed")
		case len(assignment.UserData) > 0:
			return nil, refuse("its assignor passes data of its own, which would be lost; move it to a built-in assignor first")
		}
		var partitions []assignor.Partition
		for _, topic := range assignment.Topics {
			partitions = s.appendByName(partitions, topic.Topic, topic.Partitions)
		}
		assigned := assignor.NewSet(partitions)
		givenAt := map[assignor.Partition]int32{}
		for _, partition := range assigned {
			givenAt[partition] = classic.generation
		}
		members = append(members, consumerMember{
			id: old.id, target: assigned,
			progress: progress{epoch: classic.generation, previousEpoch: classic.generation, assigned: assigned, givenAt: givenAt},
			details: record.ConsumerMember{
				InstanceID: old.instanceID, RackID: orNull(wire.OrEmpty(subscription.Rack)), ClientID: old.client.ID, ClientHost: old.client.Host,
				Topics: sortedSet(subscription.Topics), Regex: new(""), RebalanceTimeoutMillis: old.rebalanceTimeoutMillis,
				Classic: &record.ClassicMember{SessionTimeoutMillis: old.sessionTimeoutMillis, Protocols: old.protocols},
			},
		})
	}
	return members, nil
}

// mayDowngrade reports whether only classic members are left, and may have their own protocol back.
func (g *consumerGroup) mayDowngrade(s *step) bool {
	return !g.empty() && g.classicMembers == g.members.Len() &&
		config.ConsumerMigrationPolicy.Get(s.settings()).Downgrade && g.members.Len() <= config.GroupMaxSize.Get(s.settings())
}

// downgrade turns a consumer group into a stable classic one, in which each member has its
// target. Given a reason, it then starts a rebalance.
func (s *step) downgrade(g *consumerGroup, rebalanceReason string) {
	classic := newClassicGroup(g.id)
	classic.protocolType, classic.generation = wire.ConsumerProtocolType, g.epoch.Epoch
	classic.enter(s, stateStable)
	for _, old := range g.members.Values() {
		protocols := old.details.Classic.Protocols
		classic.attach(&classicMember{
			id: old.id, instanceID: old.details.InstanceID, client: g.who(old).Client,
			sessionTimeoutMillis: old.details.Classic.SessionTimeoutMillis, rebalanceTimeoutMillis: old.details.RebalanceTimeoutMillis,
			protocols: protocols, assignment: s.encodeAssignment(old.target, protocols[0].Metadata),
		})
	}
	classic.protocol = classic.electProtocol()
	classic.readSubscriptions()
	g.erase(s)
	s.groups.Set(classic.id, classic)
	if rebalanceReason == "" {
		classic.store(s)
	} else {
		// A rebalance is not stored. After a restart, the end of this member's session starts it again.
		leader := classic.member(classic.leader)
		classic.store(s, &classicMember{
			id: "departed-" + meta.FormatID(s.NewID()), protocols: leader.protocols,
			sessionTimeoutMillis: leader.sessionTimeoutMillis, rebalanceTimeoutMillis: leader.rebalanceTimeoutMillis,
		})
	}
	for _, member := range classic.members.Values() {
		classic.renewSession(s, member)
	}
	s.Emit(event.GroupConverted{Group: g.id, To: event.ClassicProtocol})
	if rebalanceReason != "" {
		classic.rebalance(s, rebalanceReason)
	}
}
