package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// The states of groups, by Kafka's names.
const (
	stateEmpty       = "Empty"
	statePreparing   = "PreparingRebalance"
	stateCompleting  = "CompletingRebalance"
	stateStable      = "Stable"
	stateAssigning   = "Assigning"
	stateReconciling = "Reconciling"
)

// classicGroup is a group whose members meet in JoinGroup and whose leader assigns.
//
//	Empty -> PreparingRebalance -> CompletingRebalance -> Stable
//
// The last two fall back to PreparingRebalance, which is the only way to Empty. A
// rebalance lives in memory alone: the group is stored when it is Stable or Empty,
// and a restart returns to that.
type classicGroup struct {
	id           string
	state        string
	stateSince   time.Time
	protocolType string // empty if the group has never had a member
	protocol     string
	generation   int32
	leader       string

	members   ordered.Map[*classicMember]
	instances map[string]*classicMember
	// invited is the ids that were given out with MEMBER_ID_REQUIRED and not yet used.
	invited map[string]bool
	support protocolSupport
	// protocolBytes is the size of all that the members offer.
	protocolBytes int
	// topics is the members' subscriptions at the last join, or nil if they cannot be read.
	topics map[string]bool

	joined   int // members with a parked JoinGroup
	unsynced int // members that owe a SyncGroup
	// gathering is set during the initial delay, and newcomer if a member arrived in it.
	gathering, newcomer bool
}

type classicMember struct {
	id                   string
	instanceID           *string
	client               event.Client
	sessionTimeoutMillis int32
	// rebalanceTimeoutMillis is how long the member may take to rejoin, or to sync.
	rebalanceTimeoutMillis int32
	protocols              []record.Protocol
	assignment             []byte

	join *coord.Ticket[*kmsg.JoinGroupResponse]
	sync *coord.Ticket[*kmsg.SyncGroupResponse]
	// isNew is set until the member's first JoinGroup is answered.
	isNew    bool
	owesSync bool
}

func newClassicGroup(id string) *classicGroup {
	return &classicGroup{
		id: id, state: stateEmpty, members: ordered.NewMap[*classicMember](),
		instances: map[string]*classicMember{}, invited: map[string]bool{}, support: protocolSupport{},
	}
}

func (g *classicGroup) groupID() string { return g.id }
func (g *classicGroup) empty() bool     { return g.state == stateEmpty }

func (g *classicGroup) summary() summary {
	return summary{groupType: string(event.ClassicProtocol), protocolType: g.protocolType, state: g.state}
}

func (g *classicGroup) enter(s *step, state string) { g.state, g.stateSince = state, s.Now }

// member returns a member, or nil.
func (g *classicGroup) member(id string) *classicMember {
	member, _ := g.members.Get(id)
	return member
}

func (g *classicGroup) attach(member *classicMember) {
	g.members.Set(member.id, member)
	g.countProtocols(member.protocols, +1)
	if member.instanceID != nil {
		g.instances[*member.instanceID] = member
	}
	if g.leader == "" {
		g.leader = member.id
	}
}

func (g *classicGroup) countProtocols(protocols []record.Protocol, change int) {
	g.support.count(protocols, change)
	g.protocolBytes += change * sizeOf(protocols)
}

func sizeOf(protocols []record.Protocol) int {
	size := 0
	for _, protocol := range protocols {
		size += len(protocol.Name) + len(protocol.Metadata)
	}
	return size
}

// identify returns the member that a request names.
func (g *classicGroup) identify(memberID string, instanceID *string) (*classicMember, error) {
	member := g.member(memberID)
	if instanceID != nil {
		member = g.instances[*instanceID]
	}
	switch {
	case member == nil:
		return nil, kerr.UnknownMemberID
	case member.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return member, nil
}

// identifyInGeneration is identify for a request that carries a generation.
func (g *classicGroup) identifyInGeneration(memberID string, instanceID *string, generation int32) (*classicMember, error) {
	member, err := g.identify(memberID, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return member, err
}

// who names a member in an event that it did not cause.
func (g *classicGroup) who(member *classicMember) event.GroupMember {
	return event.GroupMember{
		Client: event.Client{ID: member.client.ID, Host: member.client.Host},
		Group:  g.id, MemberID: member.id, InstanceID: wire.OrEmpty(member.instanceID),
	}
}

// caller names a member in an event that its latest request caused.
func (g *classicGroup) caller(member *classicMember) event.GroupMember {
	return from(member.client, g.who(member))
}

// from adds the connection on which a member's request came.
func from(client event.Client, member event.GroupMember) event.GroupMember {
	member.Connection = client.Connection
	return member
}

// metadata returns what the member sent for a protocol.
func (member *classicMember) metadata(protocol string) []byte {
	if i := indexOfProtocol(member.protocols, protocol); i >= 0 {
		return member.protocols[i].Metadata
	}
	return nil
}

func indexOfProtocol(protocols []record.Protocol, name string) int {
	return slices.IndexFunc(protocols, func(p record.Protocol) bool { return p.Name == name })
}

// protocolSupport counts the members that offer each protocol.
type protocolSupport map[string]int

func (support protocolSupport) count(protocols []record.Protocol, change int) {
	for i, protocol := range protocols {
		if indexOfProtocol(protocols, protocol.Name) == i {
			tally(support, protocol.Name, change)
		}
	}
}

// firstShared returns the first of the protocols that all members offer.
func (support protocolSupport) firstShared(protocols []record.Protocol, members int) (name string, found bool) {
	for _, protocol := range protocols {
		if support[protocol.Name] == members {
			return protocol.Name, true
		}
	}
	return "", false
}

// electProtocol lets each member vote for its favourite among the shared protocols.
// The leader's order of preference breaks a tie.
func (g *classicGroup) electProtocol() string {
	votes := map[string]int{}
	for _, member := range g.members.Values() {
		favourite, _ := g.support.firstShared(member.protocols, g.members.Len())
		votes[favourite]++
	}
	return slices.MaxFunc(g.member(g.leader).protocols, func(a, b record.Protocol) int { return votes[a.Name] - votes[b.Name] }).Name
}

func (g *classicGroup) readSubscriptions() {
	g.topics = nil
	if g.protocolType != wire.ConsumerProtocolType {
		return
	}
	topics := map[string]bool{}
	for _, member := range g.members.Values() {
		subscription, ok := wire.DecodeSubscription(member.metadata(g.protocol))
		if !ok {
			return
		}
		for _, topic := range subscription.Topics {
			topics[topic] = true
		}
	}
	g.topics = topics
}

func (g *classicGroup) subscribes(topic string) bool {
	if g.topics == nil {
		return g.protocolType == wire.ConsumerProtocolType
	}
	return g.topics[topic]
}

func (g *classicGroup) admitCommit(s *step, c *commit, _ []assignor.Partition) error {
	switch {
	case c.generation < 0 && g.empty(), c.anonymous() && c.transactional():
		return nil
	case c.anonymous():
		return kerr.UnknownMemberID
	}
	member, err := g.identifyInGeneration(c.memberID, c.instanceID, c.generation)
	if err != nil || c.transactional() {
		return err
	}
	if g.state == stateCompleting {
		return kerr.RebalanceInProgress
	}
	g.renewSession(s, member)
	return nil
}

func (g *classicGroup) admitFetch(*string, int32) error { return nil }

func (g *classicGroup) admitOffsetDelete() error {
	if !g.empty() && g.protocolType != wire.ConsumerProtocolType {
		return kerr.NonEmptyGroup
	}
	return nil
}

func (g *classicGroup) retainedSince(offset *record.Offset) (int64, bool) {
	if g.empty() && g.protocolType != "" {
		return g.stateSince.UnixMilli(), true
	}
	return offset.CommittedAtMillis, g.empty() || g.state == stateStable && g.topics != nil
}

// DescribeClassic describes a classic group. Subscriptions show only while it is stable.
func (m *Machine) DescribeClassic(id string) (kmsg.DescribeGroupsResponseGroup, error) {
	described := kmsg.NewDescribeGroupsResponseGroup()
	g, err := groupAs[*classicGroup](m, id, "classic")
	if err != nil {
		return described, err
	}
	described.Group = id
	described.State = g.state
	described.ProtocolType = g.protocolType
	for _, member := range g.members.Values() {
		row := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: member.id, InstanceID: member.instanceID, ClientID: member.client.ID, ClientHost: member.client.Host,
			MemberAssignment: member.assignment,
		}
		if g.state == stateStable {
			described.Protocol, row.ProtocolMetadata = g.protocol, member.metadata(g.protocol)
		}
		described.Members = append(described.Members, row)
	}
	return described, nil
}
