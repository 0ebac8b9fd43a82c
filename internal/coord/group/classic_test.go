package group_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

func TestSecondMemberJoinsAndSyncsBeforeTheLeader(t *testing.T) {
	run(t, nil, func(w *world) {
		a, b := w.stableClassic("a", 0, 1), w.classic("b")
		joinB := b.startJoin()
		w.expect(a.heartbeat(), kerr.RebalanceInProgress)
		ofA, ofB := a.join(), joinB.wait()
		w.equal([]any{ofA.Generation, ofA.LeaderID, len(ofA.Members)}, []any{int32(2), a.id, 2})
		w.equal([]any{ofB.Generation, ofB.LeaderID, len(ofB.Members)}, []any{int32(2), a.id, 0})

		syncB := b.startSync(nil)
		w.sleep(time.Second)
		w.equal(w.classicState(), "CompletingRebalance")
		w.equal(a.sync(shares{a: {0}, b: {1}}), []int32{0})
		w.equal(assignedIn(syncB.wait()), []int32{1})
		w.equal(w.classicState(), "Stable")
	})
}

func TestRequestsInEachClassicState(t *testing.T) {
	run(t, nil, func(w *world) {
		a, b := w.stablePair()
		w.expect(b.heartbeat(), nil)
		w.expect(b.commit(0, 1), nil)
		w.equal(b.sync(nil), []int32{1})
		w.equal(b.join().Generation, int32(2))
		w.equal(w.classicState(), "Stable")

		joinA := a.startJoin()
		w.equal(w.classicState(), "PreparingRebalance")
		w.expect(b.heartbeat(), kerr.RebalanceInProgress)
		w.expect(b.startSync(nil).wait().ErrorCode, kerr.RebalanceInProgress)
		w.expect(b.commit(0, 2), nil)

		b.join()
		joinA.wait()
		w.expect(b.heartbeat(), nil)
		w.expect(b.commit(0, 3), kerr.RebalanceInProgress)
		w.equal(b.join().Generation, int32(3))
		w.equal(w.classicState(), "CompletingRebalance")

		syncB := b.startSync(nil)
		a.topics = []string{"other"}
		a.startJoin()
		w.expect(syncB.wait().ErrorCode, kerr.RebalanceInProgress)
		w.equal(w.offsets(topic, 0), []int64{2})
	})
}

func TestIdentityIsCheckedInKafkasOrder(t *testing.T) {
	run(t, nil, func(w *world) {
		a := w.classic("a").static()
		a.join()
		a.sync(nil)
		for _, wrong := range []struct {
			id       string
			instance *string
			want     *kerr.Error
		}{
			{"stranger", a.instance, kerr.FencedInstanceID},
			{a.id, new("unknown"), kerr.UnknownMemberID},
			{"stranger", nil, kerr.UnknownMemberID},
			{a.id, a.instance, kerr.IllegalGeneration},
		} {
			impostor := *a
			impostor.id, impostor.instance, impostor.generation = wrong.id, wrong.instance, 9
			w.expect(impostor.heartbeat(), wrong.want)
			w.expect(impostor.commit(0, 1), wrong.want)
			w.expect(impostor.startSync(nil).wait().ErrorCode, wrong.want)
		}
	})
}

func TestJoinsThatAreRefused(t *testing.T) {
	run(t, settings{"group.max.size": "2", "weir.max.groups.per.partition": "1", "offsets.topic.num.partitions": "1"}, func(w *world) {
		w.stableClassic("a", 0)
		refuse := func(want *kerr.Error, change func(*kmsg.JoinGroupRequest)) {
			w.Helper()
			req := w.classic("b").joinRequest()
			change(req)
			w.expect(ask[*kmsg.JoinGroupResponse](w, "b", req).ErrorCode, want)
		}
		refuse(kerr.InvalidGroupID, func(r *kmsg.JoinGroupRequest) { r.Group = "" })
		refuse(kerr.InvalidSessionTimeout, func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 5999 })
		refuse(kerr.InvalidSessionTimeout, func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1800001 })
		refuse(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" })
		refuse(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" })
		refuse(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.Protocols = nil })
		refuse(kerr.UnknownMemberID, func(r *kmsg.JoinGroupRequest) { r.MemberID = "stranger" })
		refuse(kerr.InvalidRequest, func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = make([]byte, 1<<20+1) })
		refuse(kerr.PolicyViolation, func(r *kmsg.JoinGroupRequest) { r.Group = "second" })
		w.equal(w.classicState(), "Stable")
	})
	run(t, settings{"group.max.size": "2"}, func(w *world) {
		w.stablePair()
		w.expect(w.classic("c").join().ErrorCode, kerr.GroupMaxSizeReached)
	})
}

func TestMembersVoteAmongSharedProtocols(t *testing.T) {
	run(t, settings{"group.initial.rebalance.delay.ms": "3000"}, func(w *world) {
		var joins []pending[*kmsg.JoinGroupResponse]
		for name, offered := range map[string]string{"a": "own x y", "b": "y x y", "c": "y x"} {
			member := w.classic(name)
			member.protocols = strings.Fields(offered)
			joins = append(joins, member.startJoin())
		}
		w.sleep(7 * time.Second)
		for _, join := range joins {
			w.equal(*join.wait().Protocol, "y")
		}
	})
}

func TestInitialDelayLastsWhileMembersArrive(t *testing.T) {
	run(t, settings{"group.initial.rebalance.delay.ms": "3000"}, func(w *world) {
		joinA := w.classic("a").startJoin()
		w.sleep(2 * time.Second)
		joinB := w.classic("b").startJoin()
		w.sleep(3 * time.Second)
		w.equal(w.classicState(), "PreparingRebalance")
		w.sleep(2 * time.Second)
		w.equal(w.classicState(), "CompletingRebalance")
		w.equal([]int32{joinA.wait().Generation, joinB.wait().Generation}, []int32{1, 1})
	})
}

func TestAbandonedGroupEmptiesAndTakesANewLeader(t *testing.T) {
	run(t, nil, func(w *world) {
		w.stableClassic("a", 0)
		w.classic("b").startJoin()
		w.disconnect("a")
		w.disconnect("b")
		w.sleep(2*sessionTimeout + time.Second)
		w.equal(w.classicState(), "Empty")
		w.equal(w.departures(), []string{"a session-expired", "b session-expired"})
		c := w.classic("c")
		joined := c.join()
		w.equal([]any{joined.LeaderID, len(joined.Members)}, []any{c.id, 1})
	})
}

func TestMembersThatHoldUpARebalanceAreDropped(t *testing.T) {
	keepAlive := func(w *world, member *classicMember) {
		for range rebalanceTimeout/time.Second + 1 {
			member.heartbeat()
			w.sleep(time.Second)
		}
	}
	run(t, nil, func(w *world) {
		a, b := w.stableClassic("a", 0), w.classic("b")
		joinB := b.startJoin()
		keepAlive(w, a)
		w.equal(joinB.wait().LeaderID, b.id)
		w.equal(w.departures(), []string{"a rebalance-expired"})
	})
	run(t, nil, func(w *world) {
		neverSyncs := w.classic("a")
		neverSyncs.join()
		keepAlive(w, neverSyncs)
		w.equal(w.departures(), []string{"a rebalance-expired"})
	})
}

func TestCommitsKeepASessionAlive(t *testing.T) {
	run(t, nil, func(w *world) {
		a := w.stableClassic("a", 0)
		for offset := range int64(5) {
			w.sleep(sessionTimeout / 2)
			w.expect(a.commit(0, offset), nil)
		}
	})
}

func TestStaticMemberRestarts(t *testing.T) {
	run(t, nil, func(w *world) {
		old := w.classic("a").static()
		old.join()
		heir := w.classic("a").static()
		w.equal(heir.join().Generation, int32(2)) // between join and sync it takes a rebalance
		w.expect(old.startSync(nil).wait().ErrorCode, kerr.FencedInstanceID)
		heir.sync(shares{heir: {0, 1}})

		third := w.classic("a").static()
		joined := third.join()
		w.equal([]any{joined.Generation, joined.SkipAssignment, joined.LeaderID}, []any{int32(2), true, third.id})
		w.equal(third.sync(nil), []int32{0, 1})
		w.expect(heir.heartbeat(), kerr.FencedInstanceID)

		w.restart()
		w.expect(heir.heartbeat(), kerr.FencedInstanceID)
		older := start[*kmsg.JoinGroupResponse](w, "a", w.classic("a").static().joinRequest(), 8).wait()
		w.equal([]any{older.Generation, older.LeaderID, len(older.Members)}, []any{int32(2), third.id, 0})
	})
}

func TestLeaveGroup(t *testing.T) {
	run(t, nil, func(w *world) {
		a, b := w.stableClassic("a", 0), w.classic("b").static()
		joinB := b.startJoin()
		left := ask[*kmsg.LeaveGroupResponse](w, "admin", &kmsg.LeaveGroupRequest{
			Group: groupID, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: b.instance}, {MemberID: "stranger"}},
		})
		w.expect(left.Members[0].ErrorCode, nil)
		w.expect(left.Members[1].ErrorCode, kerr.UnknownMemberID)
		w.expect(joinB.wait().ErrorCode, kerr.UnknownMemberID)
		for _, want := range []*kerr.Error{nil, kerr.UnknownMemberID} {
			w.expect(start[*kmsg.LeaveGroupResponse](w, "a", &kmsg.LeaveGroupRequest{Group: groupID, MemberID: a.id}, 2).wait().ErrorCode, want)
		}
		w.equal(w.classicState(), "Empty")
		w.equal(w.departures(), []string{"b evicted", "a left"})
	})
}

func TestClassicGroupOutlivesAPowerCut(t *testing.T) {
	run(t, nil, func(w *world) {
		a, b := w.stablePair()
		w.expect(b.commit(1, 7), nil)
		w.restart()
		w.equal(b.sync(nil), []int32{1})
		w.equal(w.offsets(topic, 0, 1), []int64{-1, 7})
		for range 3 {
			w.sleep(sessionTimeout / 2)
			a.heartbeat()
		}
		w.equal(w.departures(), []string{"b session-expired"})
	})
}

func TestEventsTellAClassicMembersLife(t *testing.T) {
	run(t, nil, func(w *world) {
		a := w.stableClassic("a", 1)
		w.offsets(topic, 1)
		a.commit(1, 4)
		a.commit(1, 2)
		w.sleep(sessionTimeout + time.Second)
		a.commit(1, 9)
		w.equal(w.eventKinds(), []string{
			"join-requested", "join-requested", "member-joined", "rebalance-started", "rebalance-completed", "assigned",
			"offset-fetched", "committed", "committed", "member-left", "rebalance-started", "rebalance-completed", "commit-refused",
		})
		assigned, backward := eventsOf[event.Assigned](w)[0], eventsOf[event.Committed](w)[1]
		w.equal(assigned.Partitions, []event.Partition{{Topic: topic, Index: 1}})
		w.equal([]any{backward.GroupMember, backward.Previous, backward.Offset}, []any{assigned.GroupMember, int64(4), int64(2)})
	})
}

func TestAnUnusedMemberIDHoldsUpARebalanceForOneSession(t *testing.T) {
	run(t, nil, func(w *world) {
		a := w.stableClassic("a", 0)
		w.expect(ask[*kmsg.JoinGroupResponse](w, "b", w.classic("b").joinRequest()).ErrorCode, kerr.MemberIDRequired)
		joinA := a.startJoin()
		w.sleep(sessionTimeout - time.Second)
		w.equal(w.classicState(), "PreparingRebalance")
		w.sleep(time.Second)
		w.equal(len(joinA.wait().Members), 1)
	})
}

func TestAMemberThatOutgrowsItsGroupStartsARebalance(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills a group with 64 MiB")
	}
	run(t, settings{"group.initial.rebalance.delay.ms": "1000"}, func(w *world) {
		joinWith := func(m *classicMember, metadataBytes int) pending[*kmsg.JoinGroupResponse] {
			req := m.static().joinRequest()
			req.Protocols[0].Metadata = make([]byte, metadataBytes-len(req.Protocols[0].Name))
			return start[*kmsg.JoinGroupResponse](w, m.name, req, newest)
		}
		const mostBytes = 1 << 20
		small := w.classic("small")
		joining := joinWith(small, 100)
		for i := range 64 {
			joinWith(w.classic(fmt.Sprint(i)), mostBytes-100)
		}
		w.sleep(3 * time.Second)
		small.id = joining.wait().MemberID
		w.equal(w.classicState(), "CompletingRebalance")
		w.expect(joinWith(small, mostBytes).wait().ErrorCode, kerr.GroupMaxSizeReached)
		w.equal(w.classicState(), "PreparingRebalance")
	})
}
