package group

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// A classic member of a consumer group sees an ordinary group in which it is never
// the leader. Its generation is its member epoch, JoinGroup reconciles it, SyncGroup
// returns the result, and Heartbeat sends it round again when there is more to do.

func (g *consumerGroup) joinClassic(s *step, j *joinRequest) error {
	id := j.MemberID
	if id == "" {
		id = meta.FormatID(s.NewID())
	}
	subscription, err := g.admitClassic(s, j, id)
	if err != nil {
		return err
	}
	j.announce(s, id)
	if j.needsInvitation() {
		j.ticket.Answer(s.Op, RefuseJoin(id, kerr.MemberIDRequired))
		return nil
	}
	if j.MemberID == "" || j.InstanceID == nil {
		who := event.GroupMember{Client: j.client, Group: g.id, MemberID: id, InstanceID: wire.OrEmpty(j.InstanceID)}
		g.seat(s, who, j.InstanceID, event.ClassicProtocol)
	}
	details := g.detailsOf(id, j.client)
	details.InstanceID, details.RackID = cmp.Or(j.InstanceID, details.InstanceID), cmp.Or(orNull(wire.OrEmpty(subscription.Rack)), details.RackID)
	details.Topics = sortedSet(subscription.Topics)
	details.Regex = new("")
	details.RebalanceTimeoutMillis = j.RebalanceTimeoutMillis
	details.Classic = &record.ClassicMember{SessionTimeoutMillis: j.SessionTimeoutMillis, Protocols: j.protocols}
	allWereClassic := g.classicMembers == g.members.Len()
	member, resubscribed := g.describeMember(s, id, details)
	downgrade := !allWereClassic && g.mayDowngrade(s)

	var owned []assignor.Partition
	for _, topic := range subscription.OwnedPartitions {
		owned = s.appendByName(owned, topic.Topic, topic.Partitions)
	}
	if !downgrade {
		g.retarget(s)
	}
	g.reconcile(s, member, ownership{Set: assignor.NewSet(owned), known: true}, resubscribed)
	j.ticket.Answer(s.Op, &kmsg.JoinGroupResponse{
		Generation: member.epoch, ProtocolType: new(wire.ConsumerProtocolType), Protocol: new(j.protocols[0].Name), MemberID: id,
	})

	// It has taken the place of the last member that spoke KIP-848.
	if downgrade {
		if g.state() == stateStable {
			s.downgrade(g, "")
		} else {
			s.downgrade(g, j.reason("replaced a static member", id))
		}
		return nil
	}
	member.mustRejoin = false
	s.cancel(g, id, joinTimer)
	g.renewSession(s, member)
	g.dismissAfter(s, wire.Duration(j.RebalanceTimeoutMillis), syncTimer, member)
	g.announceIfSettled(s)
	return nil
}

func (g *consumerGroup) admitClassic(s *step, j *joinRequest, id string) (none kmsg.ConsumerMemberMetadata, err error) {
	if err := g.checkRoom(s, id, j.InstanceID); err != nil {
		return none, err
	}
	if _, shared := g.support.firstShared(j.protocols, g.classicMembers); !shared || j.ProtocolType != wire.ConsumerProtocolType {
		return none, kerr.InconsistentGroupProtocol
	}
	if j.InstanceID != nil && j.MemberID != "" {
		if _, err := g.identify(id, j.InstanceID); err != nil {
			return none, err
		}
	}
	subscription, ok := wire.DecodeSubscription(j.protocols[0].Metadata)
	if !ok {
		return none, kerr.InconsistentGroupProtocol
	}
	return subscription, nil
}

func (g *consumerGroup) identifyClassic(memberID string, instanceID *string, generation int32) (*consumerMember, error) {
	member, err := g.identify(memberID, instanceID)
	switch {
	case err != nil:
		return nil, err
	case !member.classic():
		return nil, kerr.UnknownMemberID
	case generation != member.epoch:
		return nil, kerr.IllegalGeneration
	}
	return member, nil
}

func (g *consumerGroup) syncClassic(s *step, client event.Client, req *kmsg.SyncGroupRequest, ticket *coord.Ticket[*kmsg.SyncGroupResponse]) error {
	member, err := g.identifyClassic(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	protocol := member.details.Classic.Protocols[0]
	if syncNamesOther(req, wire.ConsumerProtocolType, protocol.Name) {
		return kerr.InconsistentGroupProtocol
	}
	// A member that must revoke keeps its epoch, and learns what to give up from this answer.
	if g.behind(member) && member.state != memberRevoking {
		return g.demandRejoin(s, member)
	}
	s.cancel(g, member.id, syncTimer)
	g.renewSession(s, member)
	s.handOver(g.assignedEvent(s, client, member))
	ticket.Answer(s.Op, &kmsg.SyncGroupResponse{
		ProtocolType: req.ProtocolType, Protocol: req.Protocol, MemberAssignment: s.encodeAssignment(member.assigned, protocol.Metadata),
	})
	return nil
}

func (g *consumerGroup) behind(member *consumerMember) bool {
	return member.epoch < g.targetEpoch.Epoch
}

func (g *consumerGroup) heartbeatClassic(s *step, req *kmsg.HeartbeatRequest) error {
	member, err := g.identifyClassic(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	g.renewSession(s, member)
	// With no leader to watch the topics, and perhaps no member that speaks KIP-848,
	// this heartbeat must be able to move the group on.
	g.describeMember(s, member.id, member.details)
	g.retarget(s)
	released := member.state == memberWaiting &&
		!slices.ContainsFunc(member.target, func(partition assignor.Partition) bool { return g.heldByOther(member, partition) })
	if g.behind(member) || member.state == memberRevoking || released {
		return g.demandRejoin(s, member)
	}
	return nil
}

func (g *consumerGroup) demandRejoin(s *step, member *consumerMember) error {
	if !member.mustRejoin {
		member.mustRejoin = true
		g.dismissAfter(s, wire.Duration(member.details.RebalanceTimeoutMillis), joinTimer, member)
	}
	return kerr.RebalanceInProgress
}
