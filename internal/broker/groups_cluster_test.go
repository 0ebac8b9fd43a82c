package broker_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/client"
)

// wantCommit checks the offset of the group "g" in "q".
func (r *spreadRig) wantCommit(want int64) {
	r.Helper()
	offsets, err := r.admin.Commits(r.task, "g")
	if r.ok(err); len(offsets) != 1 || offsets[0].Offset != want {
		r.Fatalf("the group has committed %+v, want %d", offsets, want)
	}
}

// joinAsConsumer is a member's first heartbeat, or with a later epoch its first after an error.
func (r *spreadRig) joinAsConsumer(epoch int32) *kmsg.ConsumerGroupHeartbeatResponse {
	r.turnTo(meta.OffsetsTopic)
	return r.do(&kmsg.ConsumerGroupHeartbeatRequest{
		Group: "g", MemberID: "m", MemberEpoch: epoch, RebalanceTimeoutMillis: 60000,
		SubscribedTopicNames: []string{"q"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}).(*kmsg.ConsumerGroupHeartbeatResponse)
}

func TestInitialOffsetOfAPartitionThatAnotherNodeLeads(t *testing.T) {
	const lastVersionWithoutInvitation = 3
	for policy, want := range map[string]int64{"earliest": 1, "latest": 2} {
		prepare := func(r *spreadRig) {
			r.configure("weir.initial.offset", policy)
			r.fill("a", "b")
			r.ok(r.admin.DeleteRecords(r.task, client.Offset{Partition: client.Partition{Topic: "q"}, Offset: 1}))
			r.sleep(time.Second)
		}
		t.Run("consumer/"+policy, func(t *testing.T) {
			withSpreadQueue(t, func(r *spreadRig) {
				prepare(r)
				wantCode(t, "joining", r.joinAsConsumer(0).ErrorCode, nil)
				r.node.PowerOff()
				r.wantCommit(want)
			})
		})
		t.Run("classic/"+policy, func(t *testing.T) {
			withSpreadQueue(t, func(r *spreadRig) {
				prepare(r)
				coordinator := r.cluster.Nodes[2].Connect(r.task, "member")
				subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"q"}}
				response, err := coordinator.Send(&kmsg.JoinGroupRequest{
					Group: "g", SessionTimeoutMillis: 30000, RebalanceTimeoutMillis: 30000, ProtocolType: "consumer",
					Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
				}, lastVersionWithoutInvitation).Wait(r.task, sched.Forever)
				r.ok(err)
				joined := response.(*kmsg.JoinGroupResponse)
				r.fill("c") // after the join, so the group is to read it
				assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "q", Partitions: []int32{0}}}}
				r.turnTo(meta.OffsetsTopic)
				synced := r.do(&kmsg.SyncGroupRequest{
					Group: "g", Generation: joined.Generation, MemberID: joined.MemberID, ProtocolType: new("consumer"), Protocol: joined.Protocol,
					GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}},
				})
				wantCode(t, "syncing", synced.(*kmsg.SyncGroupResponse).ErrorCode, nil)
				r.wantCommit(want)
			})
		})
	}
}

func TestNoMemberHearsOfAPartitionBeforeItsInitialOffsetIsStored(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.configure("weir.initial.offset", "latest")
		r.fill("a", "b")
		r.ok(r.cluster.Place(r.task, "q", 0, 1))
		leader := r.cluster.Nodes[0]
		leader.Kill()
		r.awaitFailover()
		wantCode(t, "joining", r.joinAsConsumer(0).ErrorCode, kerr.CoordinatorNotAvailable)
		described := r.do(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}).(*kmsg.ConsumerGroupDescribeResponse)
		r.ok(leader.Start(r.task))
		r.awaitFailover()
		r.cluster.Nodes[2].Kill()
		r.awaitFailover()
		wantCode(t, "a heartbeat", r.joinAsConsumer(described.Groups[0].Members[0].MemberEpoch).ErrorCode, nil)
		r.wantCommit(2)
	})
}

func TestOnlyTheGroupsCoordinatorAnswers(t *testing.T) {
	withSpreadQueue(t, func(r *spreadRig) {
		r.ok(r.admin.Commit(r.task, "g", client.Offset{Partition: client.Partition{Topic: "q"}, Offset: 7}))
		refuses := func(who string) {
			fetched := r.do(&kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}}})
			wantCode(t, who+": OffsetFetch", fetched.(*kmsg.OffsetFetchResponse).Groups[0].ErrorCode, kerr.NotCoordinator)
			wantCode(t, who+": Heartbeat", r.do(&kmsg.HeartbeatRequest{Group: "g"}).(*kmsg.HeartbeatResponse).ErrorCode, kerr.NotCoordinator)
			deleted := r.do(&kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
			wantCode(t, who+": DeleteGroups", deleted.(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode, kerr.NotCoordinator)
			if listed := r.do(&kmsg.ListGroupsRequest{}).(*kmsg.ListGroupsResponse); listed.ErrorCode != 0 || len(listed.Groups) > 0 {
				t.Errorf("%s lists %+v", who, listed)
			}
		}
		refuses("another node")
		r.turnTo(meta.OffsetsTopic)
		r.cluster.Isolate(r.node)
		refuses("a deposed coordinator")
		r.wantCommit(7)
	})
}
