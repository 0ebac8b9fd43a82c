package group

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// unchangedTimeout is the rebalance timeout of a heartbeat that leaves it as it is.
const unchangedTimeout = -1

// ConsumerHeartbeat handles ConsumerGroupHeartbeat, by which a member joins, leaves,
// reports what it owns and learns what it should own. Null fields are unchanged.
// Regular expressions that it resolves match only describable topics.
func (m *Machine) ConsumerHeartbeat(
	op *coord.Op, client event.Client, req *kmsg.ConsumerGroupHeartbeatRequest, describable func(topic string) bool,
) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	s := m.begin(op)
	s.describable = describable
	if err := s.checkHeartbeat(req); err != nil {
		return nil, err
	}
	if err := s.checkRoomForHeartbeat(req); err != nil {
		return nil, err
	}
	if req.MemberEpoch == joinEpoch {
		return s.joinConsumerGroup(client, req)
	}
	g, err := groupAs[*consumerGroup](m, req.Group, "consumer")
	if err != nil {
		return nil, err
	}
	member, err := g.identify(req.MemberID, req.InstanceID)
	if err != nil {
		return nil, err
	}
	if req.MemberEpoch < 0 {
		g.leave(s, client, member, req.MemberEpoch)
		return &kmsg.ConsumerGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: req.MemberEpoch}, nil
	}
	// The previous epoch comes from a member that missed the answer which raised it.
	owned := ownedIn(req)
	retry := req.MemberEpoch < member.epoch && req.MemberEpoch == member.previousEpoch && owned.known && owned.Within(member.assigned)
	if req.MemberEpoch != member.epoch && !retry {
		return nil, errcode.New(kerr.FencedMemberEpoch, "the member sent epoch %d and is at epoch %d; it must give up its partitions and join again", req.MemberEpoch, member.epoch)
	}
	if regex := wire.OrEmpty(req.SubscribedTopicRegex); regex != wire.OrEmpty(member.details.Regex) {
		if err := checkRegex(regex); err != nil {
			return nil, err
		}
	}
	return g.heartbeat(s, client, member.id, req), nil
}

func (s *step) checkHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	blank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	joining := req.MemberEpoch == joinEpoch
	subscriptionBytes := 0
	for _, topic := range req.SubscribedTopicNames {
		subscriptionBytes += len(topic) + 1
	}
	problem := ""
	switch {
	case blank(&req.MemberID) && (req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == leaveEpoch):
		problem = "the member id is empty"
	case blank(&req.Group):
		problem = "the group id is empty"
	case blank(req.InstanceID), blank(req.RackID):
		problem = "the instance id and the rack must each be null or not empty"
	case joining && req.RebalanceTimeoutMillis == unchangedTimeout:
		problem = "a joining member must give its rebalance timeout"
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		problem = "a joining member must give an empty list of owned partitions"
	case joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		problem = "a joining member must give topics or a regular expression"
	case req.MemberEpoch == staticLeaveEpoch && req.InstanceID == nil:
		problem = "member epoch -2 needs an instance id"
	case req.MemberEpoch < staticLeaveEpoch:
		problem = "the member epoch is below -2"
	case max(len(req.MemberID), len(wire.OrEmpty(req.InstanceID)), len(wire.OrEmpty(req.RackID))) > record.MaxStringBytes:
		problem = "the member id, instance id and rack may each be at most 32,767 bytes"
	case subscriptionBytes > maxMemberBytes:
		problem = "the subscribed topics' names come to more than 1 MiB; use a regular expression"
	}
	if problem != "" {
		return errcode.New(kerr.InvalidRequest, "%s", problem)
	}
	if offered := config.ConsumerAssignors.Get(s.settings()); req.ServerAssignor != nil && !slices.Contains(offered, *req.ServerAssignor) {
		return errcode.New(kerr.UnsupportedAssignor, "there is no assignor %q; choose from %s", *req.ServerAssignor, strings.Join(offered, ", "))
	}
	return nil
}

// checkRoomForHeartbeat refuses, when the members' memory is spent, a new member or one that would grow large.
func (s *step) checkRoomForHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	if g, ok := s.group(req.Group).(*consumerGroup); ok && req.MemberEpoch >= joinEpoch {
		if member := cmp.Or(g.member(req.MemberID), g.instances[wire.OrEmpty(req.InstanceID)]); member != nil {
			return s.checkGrowth(detailsBytes(member.details), bytesOfSubscription(req.SubscribedTopicNames, req.SubscribedTopicRegex, req.RackID))
		}
	}
	if req.MemberEpoch == joinEpoch {
		return s.CheckLiveRoom()
	}
	return nil
}

func ownedIn(req *kmsg.ConsumerGroupHeartbeatRequest) ownership {
	var partitions []assignor.Partition
	for _, topic := range req.Topics {
		partitions = assignor.AppendTopic(partitions, topic.TopicID, topic.Partitions)
	}
	return ownership{Set: assignor.NewSet(partitions), known: req.Topics != nil}
}

func (s *step) joinConsumerGroup(client event.Client, req *kmsg.ConsumerGroupHeartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if err := checkRegex(wire.OrEmpty(req.SubscribedTopicRegex)); err != nil {
		return nil, err
	}
	id := req.MemberID
	if id == "" {
		id = meta.FormatID(s.NewID())
	}
	g, err := s.consumerGroupToJoin(req.Group, id, req.InstanceID)
	if err != nil {
		return nil, err
	}
	who := event.GroupMember{Client: client, Group: g.id, MemberID: id, InstanceID: wire.OrEmpty(req.InstanceID)}
	s.requestJoin(event.JoinRequested{GroupMember: who, Protocol: event.ConsumerProtocol, Topics: req.SubscribedTopicNames})
	g.seat(s, who, req.InstanceID, event.ConsumerProtocol)
	return g.heartbeat(s, client, id, req), nil
}

// consumerGroupToJoin returns a group that will take the member, creating or
// converting it if need be. If it fails, it has written nothing.
func (s *step) consumerGroupToJoin(groupID, memberID string, instanceID *string) (*consumerGroup, error) {
	switch g := s.group(groupID).(type) {
	case *consumerGroup:
		if instanceID != nil {
			// The holder itself joins again when it has missed an answer, and the refusal would end its process.
			if holder := g.instances[*instanceID]; holder != nil && holder.guardsInstance() && holder.id != memberID {
				return nil, errcode.New(kerr.UnreleasedInstanceID,
					"instance id %s is still held by member %s; stop that process, or wait for its session to end", *instanceID, holder.id)
			}
		}
		return g, g.checkRoom(s, memberID, instanceID)
	case *classicGroup:
		return s.upgrade(g, memberID, instanceID)
	case nil:
		if err := s.admitNewGroup(groupID); err != nil {
			return nil, err
		}
		return s.createConsumerGroup(groupID), nil
	default:
		return groupAs[*consumerGroup](s.Machine, groupID, "consumer")
	}
}

func (s *step) createConsumerGroup(id string) *consumerGroup {
	s.put(record.Key{Type: record.TypeConsumerEpoch, Group: id}, &record.ConsumerEpoch{Epoch: firstEpoch})
	return s.consumerGroupFor(id)
}

func (g *consumerGroup) checkRoom(s *step, memberID string, instanceID *string) error {
	member := g.member(memberID)
	if instanceID != nil && g.instances[*instanceID] != nil {
		if member != nil && member != g.instances[*instanceID] {
			return errcode.New(kerr.FencedInstanceID, "member %s cannot take instance id %s from another member", memberID, *instanceID)
		}
		return nil
	}
	if member != nil {
		return nil
	}
	return s.checkConsumerGroupSize(g.members.Len() + 1)
}

func (s *step) checkConsumerGroupSize(members int) error {
	if limit := config.ConsumerGroupMaxSize.Get(s.settings()); members > limit {
		return errcode.New(kerr.GroupMaxSizeReached, "the group is full at %d members; raise %s", limit, config.ConsumerGroupMaxSize.Name())
	}
	return nil
}

// seat announces a joining member. If its instance id has a holder, it inherits all
// that the holder had, so that the restart of a static member moves no partition.
func (g *consumerGroup) seat(s *step, who event.GroupMember, instanceID *string, protocol event.GroupProtocol) {
	if instanceID != nil && g.instances[*instanceID] != nil {
		holder := g.instances[*instanceID]
		if holder.guardsInstance() && holder.id == who.MemberID {
			return
		}
		if holder.epoch != staticLeaveEpoch {
			s.Emit(event.MemberLeft{GroupMember: g.who(holder), Reason: event.LeftReplaced})
		}
		heir := consumerMember{id: who.MemberID, details: holder.details, target: holder.target, progress: holder.progress}
		heir.epoch, heir.previousEpoch = joinEpoch, joinEpoch
		g.eraseMember(s, holder.id)
		g.putMember(s, heir)
	} else if g.member(who.MemberID) != nil {
		return
	}
	s.Emit(event.MemberJoined{GroupMember: who, Protocol: protocol})
}

// heartbeat applies a heartbeat that has passed every check. The member may be new.
func (g *consumerGroup) heartbeat(s *step, client event.Client, id string, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	details := g.detailsOf(id, client)
	details.InstanceID, details.RackID = cmp.Or(req.InstanceID, details.InstanceID), cmp.Or(req.RackID, details.RackID)
	details.Regex, details.Assignor = cmp.Or(req.SubscribedTopicRegex, details.Regex), cmp.Or(req.ServerAssignor, details.Assignor)
	if details.Classic != nil {
		details.Classic = nil
		s.cancel(g, id, joinTimer, syncTimer)
	}
	if req.RebalanceTimeoutMillis != unchangedTimeout {
		details.RebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	if req.SubscribedTopicNames != nil {
		details.Topics = sortedSet(req.SubscribedTopicNames)
	}
	member, resubscribed := g.describeMember(s, id, details)
	g.retarget(s)
	before := member.progress
	g.reconcile(s, member, ownedIn(req), resubscribed)
	g.renewSession(s, member)

	resp := &kmsg.ConsumerGroupHeartbeatResponse{
		MemberID: &id, MemberEpoch: member.epoch,
		HeartbeatIntervalMillis: int32(config.ConsumerHeartbeatInterval.Get(s.image.GroupValues(g.id)).Milliseconds()),
	}
	// A client sends every field after an error, when it may have missed an assignment.
	full := req.RebalanceTimeoutMillis != unchangedTimeout && req.Topics != nil && (req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	changed := req.MemberEpoch == joinEpoch || !slices.Equal(before.assigned, member.assigned)
	if changed || full {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for topicID, indexes := range member.assigned.ByTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topicID, Partitions: indexes})
		}
	}
	if changed || !slices.Equal(before.revoking, member.revoking) {
		s.handOver(g.assignedEvent(s, client, member))
	} else if full {
		s.giveStarts(g.id, s.namePartitions(member.assigned)) // the last coordinator may have died before it could
	}
	if before.epoch != member.epoch || before.state != member.state {
		g.announceIfSettled(s)
	}
	return resp
}

// detailsOf returns a member's details, or a new member's, as sent by client.
func (g *consumerGroup) detailsOf(id string, client event.Client) record.ConsumerMember {
	details := record.ConsumerMember{RebalanceTimeoutMillis: unchangedTimeout, Regex: new("")}
	if member := g.member(id); member != nil {
		details = member.details
	}
	details.ClientID, details.ClientHost = client.ID, client.Host
	return details
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func (g *consumerGroup) assignedEvent(s *step, client event.Client, member *consumerMember) event.Assigned {
	return event.Assigned{
		GroupMember: from(client, g.who(member)), Generation: member.epoch,
		Partitions: s.namePartitions(member.assigned), Revoking: s.namePartitions(member.revoking),
	}
}

func (g *consumerGroup) announceIfSettled(s *step) {
	if g.settledEpoch != g.epoch.Epoch && (g.empty() || g.state() == stateStable) {
		g.settledEpoch = g.epoch.Epoch
		s.Emit(event.RebalanceCompleted{Group: g.id, Generation: g.epoch.Epoch, Members: g.members.Len()})
	}
}
