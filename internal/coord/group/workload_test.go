package group

import (
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// The workload is every kind of request, in any order. It reads ids and epochs
// from the machine, so that most requests are valid and reach the deeper states.

var (
	workloadGroups = []string{"red", "blue"}
	workloadTopics = []string{"apples", "apricots", "pears"}
	workloadClient = event.Client{ID: "client", Host: "/127.0.0.1"}
)

type workload struct{ *rand.Rand }

func pick[T any](w workload, choices ...T) T { return choices[w.IntN(len(choices))] }

// claim is who a request says that it is from.
type claim struct {
	group, member string
	instance      *string
	generation    int32
	assigned      assignor.Set
	classic       bool
}

func claimsIn(m *Machine, id string) []claim {
	var claims []claim
	switch g := m.group(id).(type) {
	case *classicGroup:
		for _, member := range g.members.Values() {
			claims = append(claims, claim{id, member.id, member.instanceID, g.generation, nil, true})
		}
	case *consumerGroup:
		for _, member := range g.members.Values() {
			claims = append(claims, claim{id, member.id, member.details.InstanceID, member.epoch, member.assigned, member.classic()})
		}
	}
	return claims
}

// someone is a member, or now and then an outsider.
func (w workload) someone(m *Machine) claim {
	id := pick(w, workloadGroups...)
	return pick(w, append(claimsIn(m, id), claim{group: id, generation: -1})...)
}

func (w workload) instance() *string { return pick(w, nil, nil, nil, new("one"), new("two")) }

func (w workload) topics() []string { return workloadTopics[w.IntN(2) : 2+w.IntN(2)] }

func (w workload) request(m *Machine, op *coord.Op) {
	if w.IntN(8) == 0 {
		w.shareRequest(m, op)
		return
	}
	who := w.someone(m)
	switch w.IntN(16) {
	case 0:
		w.joinClassic(m, op, claim{group: who.group, instance: w.instance()})
	case 1:
		_, _ = m.Leave(op, workloadClient, who.group, []kmsg.LeaveGroupRequestMember{{MemberID: who.member}})
	case 2:
		req := heartbeatOf(claim{group: who.group, member: fmt.Sprint("member-", w.IntN(4)), instance: w.instance()})
		req.RebalanceTimeoutMillis, req.SubscribedTopicNames = 30000, w.topics()
		_, _ = m.ConsumerHeartbeat(op, workloadClient, req, anyTopic)
	case 3:
		who.generation = pick[int32](w, leaveEpoch, leaveEpoch, staticLeaveEpoch)
		_, _ = m.ConsumerHeartbeat(op, workloadClient, heartbeatOf(who), anyTopic)
	case 4:
		req := heartbeatOf(who)
		req.SubscribedTopicNames, req.SubscribedTopicRegex = pick(w, nil, []string{}, w.topics()), pick(w, nil, new(""), new("ap.*"), new(".*s"))
		req.ServerAssignor, req.Topics = pick(w, nil, new("range"), new("uniform")), nil
		_, _ = m.ConsumerHeartbeat(op, workloadClient, req, anyTopic)
	case 5, 6, 7:
		m.Commit(op, workloadClient, &kmsg.OffsetCommitRequest{
			Version: 9, Group: who.group, MemberID: who.member, Generation: who.generation, RetentionTimeMillis: pick[int64](w, -1, -1, 30000),
			Topics: []kmsg.OffsetCommitRequestTopic{{
				Topic: pick(w, workloadTopics...), Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: w.Int32N(2), Offset: w.Int64N(1000)}},
			}},
		})
	case 8:
		_, _ = m.DeleteOffsets(op, &kmsg.OffsetDeleteRequest{Group: who.group, Topics: []kmsg.OffsetDeleteRequestTopic{{
			Topic: pick(w, workloadTopics...), Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: w.Int32N(2)}},
		}}})
	case 9:
		_ = m.Delete(op, who.group)
	default:
		w.behave(m, op, who)
	}
}

func (w workload) commitInTransaction(m *Machine, op *coord.Op, producerID int64) {
	m.CommitInTransaction(op, workloadClient, &kmsg.TxnOffsetCommitRequest{
		Group: pick(w, workloadGroups...), ProducerID: producerID, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: pick(w, workloadTopics...), Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: w.Int32N(2), Offset: w.Int64N(1000)}},
		}},
	})
}

// behave sends what a correct client would send next.
func (w workload) behave(m *Machine, op *coord.Op, who claim) {
	if !who.classic {
		if who.generation == staticLeaveEpoch {
			who.member, who.generation, who.assigned = fmt.Sprint("heir-", w.Uint32()), joinEpoch, nil
		}
		req := heartbeatOf(who)
		if who.generation == joinEpoch {
			req.RebalanceTimeoutMillis, req.SubscribedTopicNames = 30000, w.topics()
		}
		_, _ = m.ConsumerHeartbeat(op, workloadClient, req, anyTopic)
		return
	}
	if m.Heartbeat(op, &kmsg.HeartbeatRequest{Group: who.group, MemberID: who.member, Generation: who.generation}) != nil {
		w.joinClassic(m, op, who)
	}
	req := &kmsg.SyncGroupRequest{Group: who.group, MemberID: who.member}
	for i, each := range claimsIn(m, who.group) {
		if each.member == who.member {
			req.Generation = each.generation
		}
		share := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "apricots", Partitions: []int32{int32(i)}}}}
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: each.member, MemberAssignment: share.AppendTo(nil)})
	}
	m.Sync(op, workloadClient, req)
}

func (w workload) joinClassic(m *Machine, op *coord.Op, who claim) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: workloadTopics[:2]}
	m.Join(op, workloadClient, &kmsg.JoinGroupRequest{
		Version: 3, Group: who.group, MemberID: who.member, InstanceID: who.instance,
		SessionTimeoutMillis: 45000, RebalanceTimeoutMillis: 30000, ProtocolType: wire.ConsumerProtocolType,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}, {Name: "roundrobin", Metadata: subscription.AppendTo(nil)}},
	})
}

func heartbeatOf(who claim) *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: who.group, MemberID: who.member, InstanceID: who.instance, MemberEpoch: who.generation,
		RebalanceTimeoutMillis: unchangedTimeout, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for id, indexes := range who.assigned.ByTopic() {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: indexes})
	}
	return req
}

func (w workload) shareRequest(m *Machine, op *coord.Op) {
	req := &kmsg.ShareGroupHeartbeatRequest{GroupID: "green", MemberID: fmt.Sprint("member-", w.IntN(3)), SubscribedTopicNames: w.topics()}
	if g, ok := m.group(req.GroupID).(*shareGroup); ok && g.member(req.MemberID) != nil {
		req.MemberEpoch = pick(w, g.member(req.MemberID).epoch, leaveEpoch)
	}
	_ = m.Delete(op, pick(w, req.GroupID, ""))
	_, _ = m.ShareHeartbeat(op, workloadClient, req)
}

func anyTopic(string) bool { return true }
