package group

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
)

const (
	// maxMemberBytes bounds one member's subscription, and its assignment.
	maxMemberBytes = 1 << 20
	// maxGroupBytes bounds a classic group's subscriptions, which go in one record and one response.
	maxGroupBytes = 64 << 20
	// maxProtocols bounds the protocols that one classic member offers.
	maxProtocols = 100
	// maxInvited bounds the member ids that a group has given out and not seen again.
	maxInvited = 10_000
	// newMemberTimeout bounds a new member's first join. It has sent no heartbeat, so
	// nothing else would show that it has gone.
	newMemberTimeout = 5 * time.Minute

	memberIDRequiredVersion = 4
	skipAssignmentVersion   = 9
)

// joinRequest is a JoinGroup that has passed the checks that need no group.
type joinRequest struct {
	*kmsg.JoinGroupRequest
	client    event.Client
	protocols []record.Protocol
	ticket    *coord.Ticket[*kmsg.JoinGroupResponse]
}

// Join handles JoinGroup. The ticket is answered when the join phase ends, or sooner.
func (m *Machine) Join(op *coord.Op, client event.Client, req *kmsg.JoinGroupRequest) *coord.Ticket[*kmsg.JoinGroupResponse] {
	j := &joinRequest{JoinGroupRequest: req, client: client, ticket: coord.NewTicket[*kmsg.JoinGroupResponse](op)}
	if err := m.begin(op).join(j); err != nil {
		j.ticket.Answer(op, RefuseJoin(req.MemberID, err))
	}
	return j.ticket
}

// RefuseJoin is the answer to a JoinGroup that failed.
func RefuseJoin(memberID string, err error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: errcode.Of(err), Generation: -1, MemberID: memberID}
}

func (s *step) join(j *joinRequest) error {
	if err := j.read(s.settings()); err != nil {
		return err
	}
	if err := s.checkRoomToJoin(j); err != nil {
		return err
	}
	switch g := s.group(j.Group).(type) {
	case *classicGroup:
		return g.join(s, j)
	case *consumerGroup:
		if !g.empty() {
			return g.joinClassic(s, j)
		}
		if j.MemberID != "" {
			return kerr.UnknownMemberID
		}
		g.erase(s)
		s.Emit(event.GroupConverted{Group: j.Group, To: event.ClassicProtocol})
	case nil:
		if j.MemberID != "" {
			return kerr.UnknownMemberID
		}
		if err := s.admitNewGroup(j.Group); err != nil {
			return err
		}
	default:
		j.ticket.Answer(s.Op, RefuseJoin("", kerr.InconsistentGroupProtocol))
		return nil
	}
	g := newClassicGroup(j.Group)
	g.enter(s, stateEmpty)
	s.groups.Set(g.id, g)
	g.store(s)
	return g.join(s, j)
}

// checkRoomToJoin refuses, when the members' memory is spent, a new member or one that would grow large.
func (s *step) checkRoomToJoin(j *joinRequest) error {
	switch g := s.group(j.Group).(type) {
	case *classicGroup:
		if member := cmp.Or(g.member(j.MemberID), g.instances[wire.OrEmpty(j.InstanceID)]); member != nil {
			return s.checkGrowth(sizeOf(member.protocols), sizeOf(j.protocols))
		}
	case *consumerGroup:
		if member := cmp.Or(g.member(j.MemberID), g.instances[wire.OrEmpty(j.InstanceID)]); member != nil {
			return s.checkGrowth(detailsBytes(member.details), sizeOf(j.protocols))
		}
	}
	return s.CheckLiveRoom()
}

// read checks the request, and copies what outlives its frame.
func (j *joinRequest) read(settings config.Values) error {
	if j.Group == "" {
		return kerr.InvalidGroupID
	}
	session := wire.Duration(j.SessionTimeoutMillis)
	if session < config.GroupMinSessionTimeout.Get(settings) || session > config.GroupMaxSessionTimeout.Get(settings) {
		return kerr.InvalidSessionTimeout
	}
	if j.Version == 0 {
		j.RebalanceTimeoutMillis = j.SessionTimeoutMillis
	}
	longest := max(len(j.ProtocolType), len(j.MemberID), len(wire.OrEmpty(j.InstanceID)))
	for _, protocol := range j.Protocols {
		longest = max(longest, len(protocol.Name))
		j.protocols = append(j.protocols, record.Protocol{Name: protocol.Name, Metadata: bytes.Clone(protocol.Metadata)})
	}
	if len(j.protocols) > maxProtocols || sizeOf(j.protocols) > maxMemberBytes || longest > record.MaxStringBytes {
		return kerr.InvalidRequest
	}
	return nil
}

// needsInvitation reports whether the member must first be told its id, so that a
// retry after a lost response adds no second member.
func (j *joinRequest) needsInvitation() bool {
	return j.MemberID == "" && j.InstanceID == nil && j.Version >= memberIDRequiredVersion
}

func (j *joinRequest) announce(s *step, memberID string) {
	requested := event.JoinRequested{
		GroupMember: event.GroupMember{Client: j.client, Group: j.Group, MemberID: memberID, InstanceID: wire.OrEmpty(j.InstanceID)},
		Protocol:    event.ClassicProtocol,
	}
	if subscription, ok := wire.DecodeSubscription(j.protocols[0].Metadata); ok && j.ProtocolType == wire.ConsumerProtocolType {
		requested.Topics = subscription.Topics
	}
	s.requestJoin(requested)
}

func (j *joinRequest) reason(what, memberID string) string {
	if wire.OrEmpty(j.Reason) == "" {
		return fmt.Sprintf("member %s %s", memberID, what)
	}
	return fmt.Sprintf("member %s %s: %.255s", memberID, what, *j.Reason)
}

func (j *joinRequest) newMemberID(s *step) string {
	prefix := j.client.ID
	if j.InstanceID != nil {
		prefix = *j.InstanceID
	}
	// The precision keeps the id within what a response can carry.
	id := s.NewID()
	return fmt.Sprintf("%.8000s-%x-%x-%x-%x-%x", prefix, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func (g *classicGroup) join(s *step, j *joinRequest) error {
	if !g.hasRoomFor(s, j) {
		j.ticket.Answer(s.Op, RefuseJoin("", kerr.GroupMaxSizeReached))
		if member := g.member(j.MemberID); member != nil {
			g.remove(s, member, g.who(member), event.LeftGroupFull)
			g.rebalance(s, j.reason("no longer fits in the group", member.id))
			return nil
		}
		g.uninvite(s, j.MemberID)
		g.completeJoinIfReady(s)
		return nil
	}
	if !g.accepts(j) {
		return kerr.InconsistentGroupProtocol
	}
	switch {
	case j.needsInvitation():
		g.invite(s, j)
	case j.MemberID == "" && j.InstanceID != nil && g.instances[*j.InstanceID] != nil:
		g.replace(s, j, g.instances[*j.InstanceID])
	case j.MemberID == "":
		g.admit(s, j, j.newMemberID(s))
	case g.invited[j.MemberID] && j.InstanceID == nil:
		g.admit(s, j, j.MemberID)
	default:
		member, err := g.identify(j.MemberID, j.InstanceID)
		if err != nil {
			return err
		}
		g.rejoin(s, j, member)
	}
	return nil
}

func (g *classicGroup) hasRoomFor(s *step, j *joinRequest) bool {
	if j.needsInvitation() && len(g.invited) >= maxInvited {
		return false
	}
	member, limit := g.member(j.MemberID), config.GroupMaxSize.Get(s.settings())
	if j.MemberID == "" && j.InstanceID != nil {
		member = g.instances[*j.InstanceID]
	}
	growth := sizeOf(j.protocols)
	if member != nil {
		growth -= sizeOf(member.protocols)
	}
	if g.protocolBytes+growth > maxGroupBytes {
		return false
	}
	if g.state == statePreparing {
		// Places go to those who join first, so an oversized group shrinks.
		return member != nil && member.join != nil || g.joined < limit
	}
	return member != nil || g.members.Len() < limit
}

func (g *classicGroup) accepts(j *joinRequest) bool {
	if g.empty() {
		return j.ProtocolType != "" && len(j.protocols) > 0
	}
	_, shared := g.support.firstShared(j.protocols, g.members.Len())
	return shared && j.ProtocolType == g.protocolType
}

func (g *classicGroup) invite(s *step, j *joinRequest) {
	id := j.newMemberID(s)
	g.invited[id] = true
	s.after(wire.Duration(j.SessionTimeoutMillis), sessionTimer, g, id, func(s *step) {
		g.uninvite(s, id)
		g.completeJoinIfReady(s)
	})
	s.weigh(g, id, 0)
	j.announce(s, id)
	j.ticket.Answer(s.Op, RefuseJoin(id, kerr.MemberIDRequired))
}

func (g *classicGroup) uninvite(s *step, id string) {
	if g.invited[id] {
		delete(g.invited, id)
		s.cancel(g, id, sessionTimer)
	}
}

func (g *classicGroup) admit(s *step, j *joinRequest, id string) {
	g.uninvite(s, id)
	g.protocolType, g.newcomer = j.ProtocolType, g.gathering
	member := &classicMember{id: id, instanceID: j.InstanceID, isNew: true}
	g.attach(member)
	g.park(s, j, member)
	s.Emit(event.MemberJoined{GroupMember: g.caller(member), Protocol: event.ClassicProtocol})
	g.expireAfter(s, member, newMemberTimeout)
	g.rebalance(s, j.reason("joined", id))
}

func (g *classicGroup) rejoin(s *step, j *joinRequest, member *classicMember) {
	unchanged := slices.EqualFunc(member.protocols, j.protocols, func(a, b record.Protocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
	// A leader rejoins a stable group because it has seen the topics change.
	if unchanged && (g.state == stateCompleting || g.state == stateStable && member.id != g.leader) {
		j.announce(s, member.id)
		j.ticket.Answer(s.Op, g.joinResponse(member))
		return
	}
	g.park(s, j, member)
	s.weigh(g, member.id, member.bytes())
	g.rebalance(s, j.reason("rejoined", member.id))
}

// replace hands a static member's place to a new process, and fences the old one.
func (g *classicGroup) replace(s *step, j *joinRequest, old *classicMember) {
	formerLeader := g.leader
	member := &classicMember{id: j.newMemberID(s), instanceID: old.instanceID, assignment: old.assignment}
	g.remove(s, old, g.who(old), event.LeftReplaced)
	g.attach(member)
	if formerLeader == old.id {
		g.leader = member.id
	}
	g.park(s, j, member)
	s.Emit(event.MemberJoined{GroupMember: g.caller(member), Protocol: event.ClassicProtocol})
	g.renewSession(s, member)
	// Before the group is stable, the leader may be assigning to the old id.
	if g.state != stateStable || g.electProtocol() != g.protocol {
		g.rebalance(s, j.reason("replaced a static member", member.id))
		return
	}
	g.readSubscriptions()
	g.store(s)
	// A stable group would ignore a new assignment, so a leader must not compute one.
	resp := g.joinResponse(member)
	if j.Version >= skipAssignmentVersion {
		resp.SkipAssignment = member.id == g.leader
	} else {
		resp.LeaderID, resp.Members = formerLeader, nil
	}
	g.answerJoin(s, member, resp)
}

// park takes in what the member has sent, and keeps its request for later.
func (g *classicGroup) park(s *step, j *joinRequest, member *classicMember) {
	j.announce(s, member.id)
	g.answerJoin(s, member, RefuseJoin(member.id, kerr.RebalanceInProgress))
	g.countProtocols(member.protocols, -1)
	g.countProtocols(j.protocols, +1)
	member.protocols = j.protocols
	member.client = j.client
	member.join = j.ticket
	member.sessionTimeoutMillis, member.rebalanceTimeoutMillis = j.SessionTimeoutMillis, j.RebalanceTimeoutMillis
	g.joined++
}

// answerJoin answers the member's parked JoinGroup, if it has one.
func (g *classicGroup) answerJoin(s *step, member *classicMember, resp *kmsg.JoinGroupResponse) {
	if member.join != nil {
		member.join.Answer(s.Op, resp)
		member.join = nil
		g.joined--
	}
}

func (g *classicGroup) joinResponse(member *classicMember) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation: g.generation, ProtocolType: orNull(g.protocolType), Protocol: orNull(g.protocol),
		LeaderID: g.leader, MemberID: member.id,
	}
	if member.id == g.leader {
		for _, each := range g.members.Values() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: each.id, InstanceID: each.instanceID, ProtocolMetadata: each.metadata(g.protocol),
			})
		}
	}
	return resp
}
