package group

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// namedProtocolVersion is the version from which SyncGroup must name the protocol.
const namedProtocolVersion = 5

// classicHost is a type of group that can have classic members.
type classicHost interface {
	syncClassic(*step, event.Client, *kmsg.SyncGroupRequest, *coord.Ticket[*kmsg.SyncGroupResponse]) error
	heartbeatClassic(*step, *kmsg.HeartbeatRequest) error
	// leaveClassic returns the outcome for each of those who leave.
	leaveClassic(*step, event.Client, []kmsg.LeaveGroupRequestMember) []error
}

func (m *Machine) classicHost(id string) (classicHost, error) {
	if id == "" {
		return nil, kerr.InvalidGroupID
	}
	if host, ok := m.group(id).(classicHost); ok {
		return host, nil
	}
	return nil, kerr.UnknownMemberID
}

// Sync handles SyncGroup. The ticket is answered once the leader's assignment is stored.
func (m *Machine) Sync(op *coord.Op, client event.Client, req *kmsg.SyncGroupRequest) *coord.Ticket[*kmsg.SyncGroupResponse] {
	ticket := coord.NewTicket[*kmsg.SyncGroupResponse](op)
	host, err := m.classicHost(req.Group)
	if req.Version >= namedProtocolVersion && (req.ProtocolType == nil || req.Protocol == nil) {
		err = kerr.InconsistentGroupProtocol
	}
	if err == nil {
		err = host.syncClassic(m.begin(op), client, req, ticket)
	}
	if err != nil {
		ticket.Answer(op, RefuseSync(err))
	}
	return ticket
}

// RefuseSync is the answer to a SyncGroup that failed.
func RefuseSync(err error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: errcode.Of(err)}
}

// Heartbeat handles a classic member's Heartbeat.
func (m *Machine) Heartbeat(op *coord.Op, req *kmsg.HeartbeatRequest) error {
	host, err := m.classicHost(req.Group)
	if err != nil {
		return err
	}
	return host.heartbeatClassic(m.begin(op), req)
}

// Leave handles LeaveGroup, and returns the outcome for each member.
func (m *Machine) Leave(op *coord.Op, client event.Client, id string, members []kmsg.LeaveGroupRequestMember) ([]error, error) {
	host, err := m.classicHost(id)
	switch {
	case id == "":
		return nil, err
	case err != nil:
		return slices.Repeat([]error{err}, len(members)), nil
	}
	return host.leaveClassic(m.begin(op), client, members), nil
}

// syncNamesOther reports whether a SyncGroup names a protocol other than the one given.
func syncNamesOther(req *kmsg.SyncGroupRequest, protocolType, protocol string) bool {
	return req.ProtocolType != nil && *req.ProtocolType != protocolType || req.Protocol != nil && *req.Protocol != protocol
}

func (g *classicGroup) syncClassic(s *step, client event.Client, req *kmsg.SyncGroupRequest, ticket *coord.Ticket[*kmsg.SyncGroupResponse]) error {
	member, err := g.identifyInGeneration(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		return err
	case g.protocol != "" && syncNamesOther(req, g.protocolType, g.protocol):
		return kerr.InconsistentGroupProtocol
	case g.state == statePreparing:
		return kerr.RebalanceInProgress
	case slices.ContainsFunc(req.GroupAssignment, func(a kmsg.SyncGroupRequestGroupAssignment) bool { return len(a.MemberAssignment) > maxMemberBytes }):
		return kerr.InvalidRequest
	}
	if err := g.checkRoomToAssign(s, req.GroupAssignment); err != nil {
		return err
	}
	g.answerSync(s, member, RefuseSync(kerr.RebalanceInProgress))
	g.excuseSync(s, member)
	member.sync, member.client.Connection = ticket, client.Connection
	switch {
	case g.state == stateStable:
		g.deliverAssignment(s, member)
	case member.id == g.leader:
		g.assign(s, req.GroupAssignment)
	}
	return nil
}

// checkRoomToAssign judges the average member, since a rebalance moves partitions between them.
func (g *classicGroup) checkRoomToAssign(s *step, assignments []kmsg.SyncGroupRequestGroupAssignment) error {
	if len(assignments) == 0 {
		return nil
	}
	var formerBytes, bytes int
	for _, member := range g.members.Values() {
		formerBytes += len(member.assignment)
	}
	for _, given := range assignments {
		bytes += len(given.MemberAssignment)
	}
	return s.checkGrowth(formerBytes/g.members.Len(), bytes/g.members.Len())
}

// assign stores the leader's assignment, which makes the group stable.
func (g *classicGroup) assign(s *step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	members := g.members.Values()
	for _, member := range members {
		member.assignment = nil
	}
	for _, given := range assignments {
		if member := g.member(given.MemberID); member != nil {
			member.assignment = bytes.Clone(given.MemberAssignment)
		}
	}
	g.enter(s, stateStable)
	g.store(s)
	s.Emit(event.RebalanceCompleted{Group: g.id, Generation: g.generation, Members: len(members)})
	for _, member := range members {
		s.weigh(g, member.id, member.bytes())
		if member.sync != nil {
			g.deliverAssignment(s, member)
		}
	}
}

func (g *classicGroup) deliverAssignment(s *step, member *classicMember) {
	g.announceAssignment(s, member, false)
	g.answerSync(s, member, &kmsg.SyncGroupResponse{
		ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: member.assignment,
	})
}

func (g *classicGroup) announceAssignment(s *step, member *classicMember, restored bool) {
	if g.protocolType != wire.ConsumerProtocolType {
		return
	}
	assigned := event.Assigned{GroupMember: g.caller(member), Generation: g.generation, Restored: restored}
	if partitions, ok := wire.AssignedPartitions(member.assignment); ok {
		assigned.Partitions = partitions
	}
	s.handOver(assigned)
}

// answerSync answers the member's parked SyncGroup, if it has one.
func (g *classicGroup) answerSync(s *step, member *classicMember, resp *kmsg.SyncGroupResponse) {
	if member.sync != nil {
		member.sync.Answer(s.Op, resp)
		member.sync = nil
		g.renewSession(s, member)
	}
}

func (g *classicGroup) heartbeatClassic(s *step, req *kmsg.HeartbeatRequest) error {
	member, err := g.identifyInGeneration(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	g.renewSession(s, member)
	if g.state == statePreparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

func (g *classicGroup) leaveClassic(s *step, client event.Client, leaving []kmsg.LeaveGroupRequestMember) []error {
	outcomes := make([]error, len(leaving))
	lastLeft := ""
	for i, named := range leaving {
		if g.invited[named.MemberID] {
			g.uninvite(s, named.MemberID)
			continue
		}
		// An administrator removes a static member by its instance id alone.
		if named.MemberID == "" && named.InstanceID != nil && g.instances[*named.InstanceID] != nil {
			member := g.instances[*named.InstanceID]
			g.remove(s, member, g.who(member), event.LeftEvicted)
			lastLeft = member.id
			continue
		}
		member, err := g.identify(named.MemberID, named.InstanceID)
		outcomes[i] = err
		if err == nil {
			g.dismiss(s, member, leaver(client, g.who(member), named.Reason, member.rebalanceTimeoutMillis))
			lastLeft = member.id
		}
	}
	if lastLeft != "" {
		g.rebalance(s, "member "+lastLeft+" left")
	} else {
		g.completeJoinIfReady(s)
	}
	return outcomes
}

// leaver tells a member's own LeaveGroup from an administrator's, by who sent it.
func leaver(client event.Client, member event.GroupMember, stated *string, rebalanceTimeoutMillis int32) event.MemberLeft {
	if client.ID != member.ID {
		return event.MemberLeft{GroupMember: member, Reason: event.LeftEvicted}
	}
	return event.Leaving(from(client, member), wire.OrEmpty(stated), wire.Duration(rebalanceTimeoutMillis))
}
