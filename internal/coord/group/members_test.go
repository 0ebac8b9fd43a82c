package group_test

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = 20 * time.Second
)

// classicMember sends one classic request at a time, and remembers only who it is.
type classicMember struct {
	*world
	name, id     string
	instance     *string
	generation   int32
	protocolType string
	protocols    []string
	topics       []string
	owned        []int32
}

// shares is a leader's division of the topic.
type shares map[*classicMember][]int32

func (w *world) classic(name string) *classicMember {
	return &classicMember{world: w, name: name, protocolType: "consumer", protocols: []string{"range"}, topics: []string{topic}}
}

func (m *classicMember) static() *classicMember {
	m.instance = new(m.name)
	return m
}

func (w *world) stableClassic(name string, owned ...int32) *classicMember {
	member := w.classic(name)
	w.expect(member.join().ErrorCode, nil)
	member.sync(shares{member: owned})
	return member
}

// stablePair is generation 2, in which the leader has partition 0 and the follower 1.
func (w *world) stablePair() (leader, follower *classicMember) {
	leader, follower = w.stableClassic("a", 0, 1), w.classic("b")
	joining := follower.startJoin()
	leader.join()
	joining.wait()
	leader.sync(shares{leader: {0}, follower: {1}})
	follower.sync(nil)
	return leader, follower
}

func (m *classicMember) joinRequest() *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: m.topics, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: topic, Partitions: m.owned}},
	}
	req := &kmsg.JoinGroupRequest{
		Group: groupID, MemberID: m.id, InstanceID: m.instance, ProtocolType: m.protocolType,
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
	}
	for _, name := range m.protocols {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	return req
}

func (m *classicMember) startJoin() pending[*kmsg.JoinGroupResponse] {
	if m.id == "" && m.instance == nil {
		if resp := ask[*kmsg.JoinGroupResponse](m.world, m.name, m.joinRequest()); resp.ErrorCode == kerr.MemberIDRequired.Code {
			m.id = resp.MemberID
		}
	}
	joining := start[*kmsg.JoinGroupResponse](m.world, m.name, m.joinRequest(), newest)
	return func() *kmsg.JoinGroupResponse {
		resp := joining.wait()
		m.id, m.generation = resp.MemberID, resp.Generation
		return resp
	}
}

func (m *classicMember) join() *kmsg.JoinGroupResponse { return m.startJoin().wait() }

func (m *classicMember) startSync(division shares) pending[*kmsg.SyncGroupResponse] {
	req := &kmsg.SyncGroupRequest{
		Group: groupID, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: &m.protocolType, Protocol: &m.protocols[0],
	}
	for member, indexes := range division {
		share := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: topic, Partitions: indexes}}}
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.id, MemberAssignment: share.AppendTo(nil)})
	}
	return start[*kmsg.SyncGroupResponse](m.world, m.name, req, newest)
}

// sync returns the member's partitions.
func (m *classicMember) sync(division shares) []int32 {
	m.Helper()
	resp := m.startSync(division).wait()
	m.expect(resp.ErrorCode, nil)
	return assignedIn(resp)
}

func assignedIn(resp *kmsg.SyncGroupResponse) []int32 {
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(resp.MemberAssignment) != nil || len(assignment.Topics) == 0 {
		return nil
	}
	return assignment.Topics[0].Partitions
}

func (m *classicMember) heartbeat() int16 {
	req := &kmsg.HeartbeatRequest{Group: groupID, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
	return ask[*kmsg.HeartbeatResponse](m.world, m.name, req).ErrorCode
}

func (m *classicMember) commit(partition int32, offset int64) int16 {
	req := commitRequest(topic, partition, offset)
	req.MemberID, req.InstanceID, req.Generation = m.id, m.instance, m.generation
	return m.world.commit(m.name, req, lastByName)
}

// consumerMember speaks KIP-848, and reports in each heartbeat what the last one gave it.
type consumerMember struct {
	*world
	id              string
	instance, regex *string
	topics          []string
	epoch           int32
	owned           map[[16]byte][]int32
}

// standing is a member's epoch and its partitions of the topic.
type standing struct {
	Epoch      int32
	Partitions []int32
}

func (w *world) consumer(id string) *consumerMember {
	return &consumerMember{world: w, id: id, topics: []string{topic}}
}

// settledConsumers is epoch 3. The first has had partitions 0 and 1 since epoch 2.
func (w *world) settledConsumers() (first, second *consumerMember) {
	first, second = w.consumer("a"), w.consumer("b")
	for range 3 {
		first.heartbeat()
		second.heartbeat()
	}
	return first, second
}

func (m *consumerMember) standing() standing { return standing{m.epoch, m.owned[m.topicID]} }

func (m *consumerMember) request() *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: groupID, MemberID: m.id, InstanceID: m.instance, MemberEpoch: m.epoch, RebalanceTimeoutMillis: -1,
		SubscribedTopicNames: m.topics, SubscribedTopicRegex: m.regex, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	if m.epoch == 0 {
		req.RebalanceTimeoutMillis = int32(rebalanceTimeout.Milliseconds())
	}
	for id, indexes := range m.owned {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: indexes})
	}
	return req
}

func (m *consumerMember) heartbeat() *kmsg.ConsumerGroupHeartbeatResponse {
	resp := ask[*kmsg.ConsumerGroupHeartbeatResponse](m.world, m.id, m.request())
	if resp.ErrorCode == 0 {
		m.epoch = resp.MemberEpoch
	}
	if resp.Assignment != nil {
		m.owned = map[[16]byte][]int32{}
		for _, given := range resp.Assignment.Topics {
			m.owned[given.TopicID] = given.Partitions
		}
	}
	return resp
}

func (m *consumerMember) leave(epoch int32) int16 {
	req := m.request()
	req.MemberEpoch = epoch
	return ask[*kmsg.ConsumerGroupHeartbeatResponse](m.world, m.id, req).ErrorCode
}

func (m *consumerMember) commit(partition int32, offset int64, version int16) int16 {
	req := commitRequest(topic, partition, offset)
	req.MemberID, req.Generation = m.id, m.epoch
	return m.world.commit(m.id, req, version)
}
