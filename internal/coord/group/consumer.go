package group

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
	"github.com/weirmq/weir/internal/meta"
)

// Member epochs with a meaning of their own.
const (
	joinEpoch        = 0
	leaveEpoch       = -1
	staticLeaveEpoch = -2
	// firstEpoch is a new group's, so that no member of it is ever at joinEpoch.
	firstEpoch = 1
)

// consumerGroup is a group under KIP-848, for which the coordinator assigns.
//
// The group's epoch rises when its members, their subscriptions or their topics
// change. A heartbeat then computes a target assignment for that epoch, and each
// member moves towards its target on its own heartbeats. A partition is never
// given to one member while another still holds it.
//
// Only Replay changes the fields above the blank line, in group and members alike.
type consumerGroup struct {
	id          string
	epoch       record.ConsumerEpoch
	targetEpoch record.TargetEpoch
	members     ordered.Map[*consumerMember]
	instances   map[string]*consumerMember
	// matches is the topics that each regular expression in use has resolved to.
	matches ordered.Map[[]string]
	// topics counts the members and the expressions that name each topic.
	topics        ordered.Map[int]
	regexUsers    map[string]int
	assignorVotes map[string]int
	holders       map[assignor.Partition]int
	// classicMembers counts those that speak the classic protocol, and support their protocols.
	classicMembers int
	support        protocolSupport

	// checkedImage is the metadata against which the subscriptions were last resolved.
	checkedImage *meta.Image
	// settledEpoch is the last epoch that was announced as complete.
	settledEpoch int32
}

type consumerMember struct {
	id      string
	details record.ConsumerMember
	target  assignor.Set
	progress

	// mustRejoin is set while a classic member's join timer runs.
	mustRejoin bool
}

// memberState is Kafka's, and is stored.
type memberState int8

const (
	// memberStable has all of its target for its epoch.
	memberStable memberState = 0
	// memberRevoking must give up partitions before it may move to the next epoch.
	memberRevoking memberState = 1
	// memberWaiting is at the target's epoch, and some of its partitions are held by others.
	memberWaiting memberState = 2
)

// progress is how far a member has come towards its target.
type progress struct {
	epoch, previousEpoch int32
	state                memberState
	assigned, revoking   assignor.Set
	// givenAt is the member's epoch when it got each partition of those two sets.
	givenAt map[assignor.Partition]int32
}

func newConsumerGroup(id string) *consumerGroup {
	return &consumerGroup{
		members: ordered.NewMap[*consumerMember](), matches: ordered.NewMap[[]string](), topics: ordered.NewMap[int](),
		id: id, epoch: record.ConsumerEpoch{Epoch: firstEpoch}, targetEpoch: record.TargetEpoch{Epoch: firstEpoch},
		instances: map[string]*consumerMember{}, regexUsers: map[string]int{}, assignorVotes: map[string]int{},
		holders: map[assignor.Partition]int{}, support: protocolSupport{},
	}
}

func (g *consumerGroup) groupID() string { return g.id }
func (g *consumerGroup) empty() bool     { return g.members.Len() == 0 }

func (g *consumerGroup) summary() summary {
	return summary{groupType: string(event.ConsumerProtocol), protocolType: wire.ConsumerProtocolType, state: g.state()}
}

func (g *consumerGroup) state() string {
	if g.empty() {
		return stateEmpty
	}
	if g.epoch.Epoch > g.targetEpoch.Epoch {
		return stateAssigning
	}
	state := stateStable
	g.members.Scan(func(_ string, member *consumerMember) bool {
		if !g.reconciled(member) {
			state = stateReconciling
		}
		return state == stateStable
	})
	return state
}

func (g *consumerGroup) reconciled(member *consumerMember) bool {
	return member.state == memberStable && member.epoch == g.targetEpoch.Epoch
}

// member returns a member, or nil.
func (g *consumerGroup) member(id string) *consumerMember {
	member, _ := g.members.Get(id)
	return member
}

// identify returns the member that a request names.
func (g *consumerGroup) identify(memberID string, instanceID *string) (*consumerMember, error) {
	if instanceID == nil {
		if member := g.member(memberID); member != nil {
			return member, nil
		}
		return nil, errcode.New(kerr.UnknownMemberID, "Member %s is not a member of group %s.", memberID, g.id)
	}
	member := g.instances[*instanceID]
	switch {
	case member == nil:
		return nil, errcode.New(kerr.UnknownMemberID, "no member of group %s has instance id %s; join again", g.id, *instanceID)
	case member.id != memberID:
		return nil, errcode.New(kerr.FencedInstanceID, "instance id %s now belongs to member %s; give each process its own", *instanceID, member.id)
	}
	return member, nil
}

// who names a member in an event.
func (g *consumerGroup) who(member *consumerMember) event.GroupMember {
	return event.GroupMember{
		Client: event.Client{ID: member.details.ClientID, Host: member.details.ClientHost},
		Group:  g.id, MemberID: member.id, InstanceID: wire.OrEmpty(member.details.InstanceID),
	}
}

func (member *consumerMember) classic() bool { return member.details.Classic != nil }

// guardsInstance reports whether no other process may take a static member's place. A classic
// one never says that it is leaving, so it may be replaced at any time.
func (member *consumerMember) guardsInstance() bool {
	return member.epoch != staticLeaveEpoch && !member.classic()
}

// wrongEpoch is the refusal that the member's client understands.
func (member *consumerMember) wrongEpoch(transactional bool) error {
	if member.classic() || transactional {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

func (g *consumerGroup) admitCommit(_ *step, c *commit, partitions []assignor.Partition) error {
	if c.generation < 0 && g.empty() || c.transactional() && c.anonymous() {
		return nil
	}
	member := g.member(c.memberID)
	switch {
	case member == nil:
		return kerr.UnknownMemberID
	case !c.transactional() && !member.classic() && !c.knowsEpochs:
		return kerr.UnsupportedVersion
	case c.generation == member.epoch:
		return nil
	case c.generation > member.epoch:
		return member.wrongEpoch(c.transactional())
	}
	// A commit may cross a heartbeat that raises the epoch. It is sound if the member
	// has held each partition without a break since the epoch that it gives (KIP-1251).
	for _, partition := range partitions {
		if since, held := member.givenAt[partition]; !held || c.generation < since {
			return member.wrongEpoch(c.transactional())
		}
	}
	return nil
}

func (g *consumerGroup) admitFetch(memberID *string, epoch int32) error {
	if memberID == nil && epoch < 0 {
		return nil
	}
	member, err := g.identify(wire.OrEmpty(memberID), nil)
	if err == nil && epoch != member.epoch {
		return member.wrongEpoch(false)
	}
	return err
}

func (g *consumerGroup) admitOffsetDelete() error { return nil }

func (g *consumerGroup) subscribes(topic string) bool {
	_, found := g.topics.Get(topic)
	return found
}

func (g *consumerGroup) retainedSince(offset *record.Offset) (int64, bool) {
	return offset.CommittedAtMillis, true
}

// DescribeConsumer describes a consumer group.
func (m *Machine) DescribeConsumer(op *coord.Op, id string) (kmsg.ConsumerGroupDescribeResponseGroup, error) {
	const classicType, consumerType = 0, 1
	described := kmsg.NewConsumerGroupDescribeResponseGroup()
	if id == "" {
		return described, kerr.InvalidGroupID
	}
	g, err := groupAs[*consumerGroup](m, id, "consumer")
	if err != nil {
		return described, err
	}
	s := m.begin(op)
	described.Group = id
	described.State = g.state()
	described.AssignorName = g.preferredAssignor(s)
	described.Epoch, described.AssignmentEpoch = g.epoch.Epoch, g.targetEpoch.Epoch
	for _, member := range g.members.Values() {
		details := member.details
		row := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: member.id, InstanceID: details.InstanceID, RackID: details.RackID, MemberEpoch: member.epoch,
			ClientID: details.ClientID, ClientHost: details.ClientHost,
			SubscribedTopics: details.Topics, SubscribedTopicRegex: details.Regex, MemberType: consumerType,
			// It holds a partition until it has said that it let go.
			Assignment: s.describePartitions(member.assigned.Union(member.revoking)), TargetAssignment: s.describePartitions(member.target),
		}
		if member.classic() {
			row.MemberType = classicType
		}
		described.Members = append(described.Members, row)
	}
	return described, nil
}
