package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/meta"
)

// shareGroup is the membership of a share group. Its members may read a partition
// together, so none has to give anything up before another gets it: each moves to its
// target at its next heartbeat. Package share keeps the group's progress.
//
// Only Replay changes the fields above the blank line, in group and members alike.
type shareGroup struct {
	id          string
	epoch       record.ShareEpoch
	targetEpoch record.TargetEpoch
	members     ordered.Map[*shareMember]

	// checkedImage is the metadata against which the subscriptions were last hashed.
	checkedImage *meta.Image
}

type shareMember struct {
	id                   string
	details              record.ShareMember
	epoch, previousEpoch int32
	target, assigned     assignor.Set

	// told is whether the member was sent its assignment since the coordinator loaded.
	told bool
}

func newShareGroup(id string) *shareGroup {
	return &shareGroup{id: id, targetEpoch: record.TargetEpoch{Epoch: firstEpoch}, members: ordered.NewMap[*shareMember]()}
}

func (g *shareGroup) groupID() string { return g.id }
func (g *shareGroup) empty() bool     { return g.members.Len() == 0 }

func (g *shareGroup) summary() summary {
	about := summary{groupType: string(event.ShareProtocol), protocolType: string(event.ShareProtocol), state: stateStable}
	if g.empty() {
		about.state = stateEmpty
	}
	return about
}

// member returns a member, or nil.
func (g *shareGroup) member(id string) *shareMember {
	member, _ := g.members.Get(id)
	return member
}

// who names a member in an event.
func (g *shareGroup) who(member *shareMember) event.GroupMember {
	return event.GroupMember{
		Client: event.Client{ID: member.details.ClientID, Host: member.details.ClientHost}, Group: g.id, MemberID: member.id,
	}
}

// topics returns the sorted names that any member subscribes to.
func (g *shareGroup) topics() []string {
	names := ordered.NewMap[struct{}]()
	for _, member := range g.members.Values() {
		for _, name := range member.details.Topics {
			names.Set(name, struct{}{})
		}
	}
	return names.Keys()
}

// shareGroupOrNew returns a share group, creating it if the id is free.
func (s *step) shareGroupOrNew(id string) (*shareGroup, error) {
	if s.group(id) == nil {
		if err := s.admitNewGroup(id); err != nil {
			return nil, err
		}
		s.put(record.Key{Type: record.TypeShareEpoch, Group: id}, &record.ShareEpoch{Epoch: firstEpoch})
	}
	return groupAs[*shareGroup](s.Machine, id, "share")
}

// RequireEmptyShare succeeds for a share group that has no members, and whose offsets
// may therefore be changed. It can create the group.
func (m *Machine) RequireEmptyShare(op *coord.Op, id string, create bool) error {
	if id == "" {
		return kerr.InvalidGroupID
	}
	g, err := groupAs[*shareGroup](m, id, "share")
	if create {
		g, err = m.begin(op).shareGroupOrNew(id)
	}
	if err == nil && !g.empty() {
		return kerr.NonEmptyGroup
	}
	return err
}

// DescribeShare describes a share group.
func (m *Machine) DescribeShare(op *coord.Op, id string) (kmsg.ShareGroupDescribeResponseGroup, error) {
	described := kmsg.NewShareGroupDescribeResponseGroup()
	if id == "" {
		return described, kerr.InvalidGroupID
	}
	g, err := groupAs[*shareGroup](m, id, "share")
	if err != nil {
		return described, err
	}
	s := m.begin(op)
	described.GroupID = id
	described.GroupState = g.summary().state
	described.Assignor = "simple"
	described.GroupEpoch, described.AssignmentEpoch = g.epoch.Epoch, g.targetEpoch.Epoch
	for _, member := range g.members.Values() {
		row := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: member.id, RackID: member.details.RackID, MemberEpoch: member.epoch,
			ClientID: member.details.ClientID, ClientHost: member.details.ClientHost, SubscribedTopicNames: member.details.Topics,
		}
		for _, topic := range s.describePartitions(member.assigned).TopicPartitions {
			row.Assignment.TopicPartitions = append(row.Assignment.TopicPartitions, kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition(topic))
		}
		described.Members = append(described.Members, row)
	}
	return described, nil
}
