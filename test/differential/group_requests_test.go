package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

// unhurriedMillis is a session or rebalance timeout that no play reaches.
const unhurriedMillis = 300000

// member is a classic group member, with a connection of its own.
type member struct {
	*probe.Client
	name         string
	group        string
	id           string
	instance     *string
	generation   int32
	protocolType string
	protocols    []kmsg.JoinGroupRequestProtocol
	timeouts     struct{ sessionMillis, rebalanceMillis int32 }
}

func newMember(s *session, group, name string, topics ...string) *member {
	m := &member{Client: s.Connect(name), name: name, group: s.Name(group), generation: -1, protocolType: "consumer"}
	m.timeouts.sessionMillis, m.timeouts.rebalanceMillis = unhurriedMillis, unhurriedMillis
	return m.speaking(subscription(topics...), "range")
}

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)
}

func (m *member) speaking(metadata []byte, protocols ...string) *member {
	m.protocols = nil
	for _, name := range protocols {
		m.protocols = append(m.protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: metadata})
	}
	return m
}

func (m *member) static(instance string) *member {
	m.instance = &instance
	return m
}

// but returns a copy of the member that has one thing wrong.
func (m *member) but(edit func(*member)) *member { return edited(new(*m), edit) }

func (m *member) joinRequest() *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, ProtocolType: m.protocolType, Protocols: m.protocols,
		SessionTimeoutMillis: m.timeouts.sessionMillis, RebalanceTimeoutMillis: m.timeouts.rebalanceMillis,
	}
}

// startJoin gets a member id where that takes a round of its own, and then asks to join.
func (m *member) startJoin(s *session) *probe.Pending {
	if m.id == "" && m.instance == nil && s.Version(kmsg.JoinGroup) >= 4 {
		m.id = m.Expect(kerr.MemberIDRequired, m.joinRequest()).(*kmsg.JoinGroupResponse).MemberID
	}
	return m.Start(m.joinRequest())
}

func (m *member) joined(pending *probe.Pending) *kmsg.JoinGroupResponse {
	response := pending.Await().(*kmsg.JoinGroupResponse)
	if response.ErrorCode == 0 {
		m.id, m.generation = response.MemberID, response.Generation
	}
	return response
}

func (m *member) join(s *session) *kmsg.JoinGroupResponse { return m.joined(m.startJoin(s)) }

// sync hands each of the members an assignment that holds its name.
func (m *member) sync(assigned ...*member) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: &m.protocolType, Protocol: &m.protocols[0].Name,
	}
	for _, other := range assigned {
		assignment := (&kmsg.ConsumerMemberAssignment{UserData: []byte(other.name)}).AppendTo(nil)
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: other.id, MemberAssignment: assignment})
	}
	return request
}

func (m *member) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
}

func (m *member) leave(others ...*member) *kmsg.LeaveGroupRequest {
	request := &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id}
	for _, leaving := range append([]*member{m}, others...) {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: leaving.id, InstanceID: leaving.instance})
	}
	return request
}

func (m *member) commit(positions ...position) *kmsg.OffsetCommitRequest {
	request := commit(m.group, positions...)
	request.Generation, request.MemberID, request.InstanceID = m.generation, m.id, m.instance
	return request
}

// formGroup adds the members one by one, and leaves the group stable under the first.
func formGroup(s *session, members ...*member) {
	for count := 1; count <= len(members); count++ {
		present, newcomer := members[:count], members[count-1]
		pending := newcomer.startJoin(s)
		if count > 1 {
			awaitGroup(s, newcomer.group, "PreparingRebalance", count)
			rejoin(s, present[:count-1]...)
		}
		newcomer.joined(pending)
		syncAll(present...)
	}
}

func rejoin(s *session, members ...*member) {
	var pending []*probe.Pending
	for _, m := range members {
		pending = append(pending, m.startJoin(s))
	}
	for i, m := range members {
		m.joined(pending[i])
	}
}

func syncAll(members ...*member) {
	members[0].Must(members[0].sync(members...))
	for _, follower := range members[1:] {
		follower.Must(follower.sync())
	}
}

func describeGroups(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: groups}
}

func awaitGroup(s *session, group, state string, members int) {
	s.Until(describeGroups(group), func(response kmsg.Response) bool {
		described := response.(*kmsg.DescribeGroupsResponse).Groups[0]
		return described.State == state && len(described.Members) == members
	})
}

func deleteGroups(groups ...string) *kmsg.DeleteGroupsRequest {
	return &kmsg.DeleteGroupsRequest{Groups: groups}
}

// commit is an offset commit from outside the group.
func commit(group string, positions ...position) *kmsg.OffsetCommitRequest {
	request := &kmsg.OffsetCommitRequest{Group: group, Generation: -1, RetentionTimeMillis: -1}
	for i, p := range positions {
		if i == 0 || positions[i-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.name, TopicID: p.id})
		}
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p.index, Offset: p.offset, LeaderEpoch: -1})
	}
	return request
}

// committed asks for those partitions' offsets, or for all when none is named.
func committed(group string, partitions ...partition) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	for i, p := range partitions {
		if i == 0 || partitions[i-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: p.name})
			request.Groups[0].Topics = append(request.Groups[0].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: p.name, TopicID: p.id})
		}
		last := len(request.Topics) - 1
		request.Topics[last].Partitions = append(request.Topics[last].Partitions, p.index)
		request.Groups[0].Topics[last].Partitions = request.Topics[last].Partitions
	}
	return request
}

func stable(request *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchRequest {
	request.RequireStable = true
	return request
}

func deleteOffsets(group string, partitions ...partition) *kmsg.OffsetDeleteRequest {
	request := &kmsg.OffsetDeleteRequest{Group: group}
	for i, p := range partitions {
		if i == 0 || partitions[i-1].topic != p.topic {
			request.Topics = append(request.Topics, kmsg.OffsetDeleteRequestTopic{Topic: p.name})
		}
		last := &request.Topics[len(request.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: p.index})
	}
	return request
}
