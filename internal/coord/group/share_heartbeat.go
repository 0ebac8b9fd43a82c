package group

import (
	"cmp"
	"reflect"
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
)

// ShareHeartbeat handles ShareGroupHeartbeat, by which a member joins, leaves and
// learns what to fetch from. Null fields are unchanged.
func (m *Machine) ShareHeartbeat(op *coord.Op, client event.Client, req *kmsg.ShareGroupHeartbeatRequest) (*kmsg.ShareGroupHeartbeatResponse, error) {
	if err := checkShareHeartbeat(req); err != nil {
		return nil, err
	}
	s := m.begin(op)
	if err := s.checkRoomForShareHeartbeat(req); err != nil {
		return nil, err
	}
	if req.MemberEpoch == joinEpoch {
		return s.joinShareGroup(client, req)
	}
	g, err := groupAs[*shareGroup](m, req.GroupID, "share")
	if err != nil {
		return nil, err
	}
	switch member := g.member(req.MemberID); {
	case member == nil:
		return nil, errcode.New(kerr.UnknownMemberID, "Member %s is not a member of group %s.", req.MemberID, g.id)
	case req.MemberEpoch == leaveEpoch:
		g.dismiss(s, event.MemberLeft{GroupMember: from(client, g.who(member)), Reason: event.LeftOnRequest})
		return &kmsg.ShareGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: leaveEpoch}, nil
	case req.MemberEpoch != member.epoch && req.MemberEpoch != member.previousEpoch:
		return nil, errcode.New(kerr.FencedMemberEpoch, "the member sent epoch %d and is at epoch %d; it must join again", req.MemberEpoch, member.epoch)
	}
	return g.heartbeat(s, client, req), nil
}

func checkShareHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) error {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	subscriptionBytes := 0
	for _, topic := range req.SubscribedTopicNames {
		subscriptionBytes += len(topic) + 1
	}
	var problem string
	switch {
	case blank(req.MemberID) || blank(req.GroupID):
		problem = "the group id and the member id must not be empty"
	case req.RackID != nil && blank(*req.RackID):
		problem = "the rack must be null or not empty"
	case req.MemberEpoch == joinEpoch && len(req.SubscribedTopicNames) == 0:
		problem = "a joining member must subscribe to a topic"
	case req.MemberEpoch < leaveEpoch:
		problem = "the member epoch is below -1"
	case max(len(req.MemberID), len(wire.OrEmpty(req.RackID))) > record.MaxStringBytes:
		problem = "the member id and rack may each be at most 32,767 bytes"
	case subscriptionBytes > maxMemberBytes:
		problem = "the subscribed topics' names come to more than 1 MiB"
	default:
		return nil
	}
	return errcode.New(kerr.InvalidRequest, "%s", problem)
}

// checkRoomForShareHeartbeat refuses, when the members' memory is spent, a new member or one that would grow large.
func (s *step) checkRoomForShareHeartbeat(req *kmsg.ShareGroupHeartbeatRequest) error {
	if g, ok := s.group(req.GroupID).(*shareGroup); ok && req.MemberEpoch >= joinEpoch {
		if member := g.member(req.MemberID); member != nil {
			return s.checkGrowth(member.bytes(), bytesOfSubscription(req.SubscribedTopicNames, req.RackID))
		}
	}
	if req.MemberEpoch == joinEpoch {
		return s.CheckLiveRoom()
	}
	return nil
}

func (s *step) joinShareGroup(client event.Client, req *kmsg.ShareGroupHeartbeatRequest) (*kmsg.ShareGroupHeartbeatResponse, error) {
	g, err := s.shareGroupOrNew(req.GroupID)
	if err != nil {
		return nil, err
	}
	newcomer := g.member(req.MemberID) == nil
	if limit := config.ShareGroupMaxSize.Get(s.settings()); newcomer && g.members.Len() >= limit {
		return nil, errcode.New(kerr.GroupMaxSizeReached, "the group is full at %d members; raise %s", limit, config.ShareGroupMaxSize.Name())
	}
	who := event.GroupMember{Client: client, Group: g.id, MemberID: req.MemberID}
	s.Emit(event.JoinRequested{GroupMember: who, Protocol: event.ShareProtocol, Topics: req.SubscribedTopicNames})
	if newcomer {
		s.Emit(event.MemberJoined{GroupMember: who, Protocol: event.ShareProtocol})
	}
	return g.heartbeat(s, client, req), nil
}

// heartbeat applies a heartbeat that has passed every check. The member may be new.
func (g *shareGroup) heartbeat(s *step, client event.Client, req *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	member := g.describeMember(s, client, req)
	g.retarget(s)
	changed := !slices.Equal(member.assigned, member.target)
	missedAnswer := req.MemberEpoch != member.epoch
	if member.epoch != g.targetEpoch.Epoch {
		s.put(g.key(record.TypeShareCurrent, member.id), &record.ShareCurrent{
			Epoch: g.targetEpoch.Epoch, PreviousEpoch: req.MemberEpoch, Assigned: storedPartitions(member.target, nil),
		})
	}
	g.renewSession(s, member)
	if changed || req.MemberEpoch == joinEpoch {
		s.Emit(event.Assigned{GroupMember: from(client, g.who(member)), Generation: member.epoch, Partitions: s.namePartitions(member.assigned), Shared: true})
	}

	resp := &kmsg.ShareGroupHeartbeatResponse{
		MemberID: &req.MemberID, MemberEpoch: member.epoch,
		HeartbeatIntervalMillis: int32(config.ShareHeartbeatInterval.Get(s.image.GroupValues(g.id)).Milliseconds()),
	}
	// A client sends its topics again after an error, when it may have missed an assignment.
	if changed || missedAnswer || !member.told || req.SubscribedTopicNames != nil {
		member.told = true
		resp.Assignment = new(kmsg.ShareGroupHeartbeatResponseAssignment)
		for topicID, indexes := range member.assigned.ByTopic() {
			resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: topicID, Partitions: indexes})
		}
	}
	return resp
}

// describeMember stores what a member says about itself. It raises the group's epoch
// if that, or a change to the topics, calls for a new assignment.
func (g *shareGroup) describeMember(s *step, client event.Client, req *kmsg.ShareGroupHeartbeatRequest) *shareMember {
	var former record.ShareMember
	change := " joined"
	if member := g.member(req.MemberID); member != nil {
		former, change = member.details, " changed its subscription"
	}
	details := record.ShareMember{RackID: cmp.Or(req.RackID, former.RackID), ClientID: client.ID, ClientHost: client.Host, Topics: former.Topics}
	if req.SubscribedTopicNames != nil {
		details.Topics = sortedSet(req.SubscribedTopicNames)
	}
	if !reflect.DeepEqual(former, details) {
		s.put(g.key(record.TypeShareMember, req.MemberID), &details)
	}
	switch {
	case !slices.Equal(former.Topics, details.Topics):
		g.bump(s, "member "+req.MemberID+change)
	case g.checkedImage != s.image && hashTopics(s.image, g.topics()) != g.epoch.TopicsHash:
		g.bump(s, "the subscribed topics changed")
	}
	g.checkedImage = s.image
	return g.member(req.MemberID)
}

func (g *shareGroup) bump(s *step, reason string) {
	s.put(g.key(record.TypeShareEpoch, ""), &record.ShareEpoch{Epoch: g.epoch.Epoch + 1, TopicsHash: hashTopics(s.image, g.topics())})
	s.Emit(event.RebalanceStarted{Group: g.id, Generation: g.epoch.Epoch, Reason: reason})
}

// retarget computes the target assignment, if the group's epoch is ahead of it and
// the last run is long enough ago.
func (g *shareGroup) retarget(s *step) {
	if !s.assignmentDue(g.epoch.Epoch, g.targetEpoch, config.ShareAssignmentInterval.Get(s.image.GroupValues(g.id))) {
		return
	}
	topics, positions := s.assignableTopics(g.topics())
	members := make([]assignor.Member, g.members.Len())
	for i, member := range g.members.Values() {
		members[i] = assignor.Member{ID: member.id, Topics: positions(member.details.Topics), Previous: member.target}
	}
	for i, target := range assignor.Simple(topics, members) {
		if !slices.Equal(target, members[i].Previous) {
			s.put(g.key(record.TypeShareTarget, members[i].ID), &record.Target{Topics: storedPartitions(target, nil)})
		}
	}
	g.completeEpoch(s, s.Now.UnixMilli())
}

func (g *shareGroup) completeEpoch(s *step, computedAtMillis int64) {
	s.put(g.key(record.TypeShareTargetEpoch, ""), &record.TargetEpoch{Epoch: g.epoch.Epoch, ComputedAtMillis: computedAtMillis})
	s.Emit(event.RebalanceCompleted{Group: g.id, Generation: g.epoch.Epoch, Members: g.members.Len()})
}

// dismiss removes a member. Its records stay locked: they belong to its share session.
func (g *shareGroup) dismiss(s *step, left event.MemberLeft) {
	s.Emit(left)
	g.eraseMember(s, left.MemberID)
	g.bump(s, "member "+left.MemberID+" is gone: "+string(left.Reason))
	if g.empty() {
		g.completeEpoch(s, 0)
	}
}

func (g *shareGroup) renewSession(s *step, member *shareMember) {
	s.after(config.ShareSessionTimeout.Get(s.image.GroupValues(g.id)), sessionTimer, g, member.id, func(s *step) {
		g.dismiss(s, event.MemberLeft{GroupMember: g.who(member), Reason: event.LeftSessionExpired})
	})
	s.weigh(g, member.id, member.bytes())
}
