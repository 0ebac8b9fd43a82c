package group_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

func TestAPartitionIsGivenUpBeforeItIsGivenOut(t *testing.T) {
	run(t, nil, func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		a.heartbeat()
		b.heartbeat()
		w.equal(a.standing(), standing{2, []int32{0, 1, 2, 3}})
		w.equal(b.standing(), standing{3, nil})

		a.heartbeat()
		b.heartbeat()
		w.equal(a.standing(), standing{2, []int32{0, 1}})
		w.equal(b.standing(), standing{3, nil})
		w.equal(w.describeConsumers().State, "Reconciling")
		w.equal(eventsOf[event.Assigned](w)[2].Revoking, []event.Partition{{Topic: topic, Index: 2}, {Topic: topic, Index: 3}})

		w.restart()
		b.heartbeat()
		w.equal(b.standing(), standing{3, nil})
		w.equal(a.heartbeat().Assignment == nil, true)
		b.heartbeat()
		w.equal(a.standing(), standing{3, []int32{0, 1}})
		w.equal(b.standing(), standing{3, []int32{2, 3}})
		w.equal(w.describeConsumers().State, "Stable")
	})
}

func TestDefaultTimersHandOverWithinASecond(t *testing.T) {
	run(t, nil, func(w *world) {
		// The old owner hears in one interval, and the new one in the next.
		if interval := w.consumer("a").heartbeat().HeartbeatIntervalMillis; 2*interval >= 1000 {
			w.Errorf("the heartbeat interval is %d ms", interval)
		}
	})
}

func TestMemberEpochs(t *testing.T) {
	run(t, nil, func(w *world) {
		a, _ := w.settledConsumers()
		at := func(epoch int32, owned ...int32) *consumerMember {
			stale := *a
			stale.epoch, stale.owned = epoch, map[[16]byte][]int32{w.topicID: owned}
			return &stale
		}
		w.expect(at(4, 0).heartbeat().ErrorCode, kerr.FencedMemberEpoch)
		w.expect(at(1, 0).heartbeat().ErrorCode, kerr.FencedMemberEpoch)
		w.expect(at(2, 0, 2).heartbeat().ErrorCode, kerr.FencedMemberEpoch)
		w.equal(at(2, 0, 1).heartbeat().MemberEpoch, int32(3))

		w.expect(a.commit(3, 1, 9), nil)
		w.expect(a.commit(0, 1, 8), kerr.UnsupportedVersion)
		w.expect(at(4).commit(0, 1, 9), kerr.StaleMemberEpoch)
		w.expect(at(2).commit(0, 1, 9), nil) // it has held this one since epoch 2
		w.expect(at(2).commit(2, 1, 9), kerr.StaleMemberEpoch)
		w.expect(at(1).commit(0, 1, 9), kerr.StaleMemberEpoch)
		w.expect(w.commitFromOutside(topic, 0, 1), kerr.UnknownMemberID)
		for epoch, want := range map[int32]*kerr.Error{2: kerr.StaleMemberEpoch, 3: nil} {
			w.expect(ask[*kmsg.OffsetFetchResponse](w, "a", &kmsg.OffsetFetchRequest{
				Groups: []kmsg.OffsetFetchRequestGroup{{Group: groupID, MemberID: &a.id, MemberEpoch: epoch}},
			}).Groups[0].ErrorCode, want)
		}
	})
}

func TestHeartbeatsThatAreRefused(t *testing.T) {
	run(t, settings{"group.consumer.max.size": "1"}, func(w *world) {
		type request = kmsg.ConsumerGroupHeartbeatRequest
		refuse := func(want *kerr.Error, change func(*request)) {
			w.Helper()
			req := w.consumer("b").request()
			change(req)
			w.expect(ask[*kmsg.ConsumerGroupHeartbeatResponse](w, "b", req).ErrorCode, want)
		}
		refuse(kerr.InvalidRequest, func(r *request) { r.MemberID = "" })
		refuse(kerr.InvalidRequest, func(r *request) { r.Group = " " })
		refuse(kerr.InvalidRequest, func(r *request) { r.RebalanceTimeoutMillis = -1 })
		refuse(kerr.InvalidRequest, func(r *request) { r.Topics = nil })
		refuse(kerr.InvalidRequest, func(r *request) { r.SubscribedTopicNames = nil })
		refuse(kerr.InvalidRequest, func(r *request) { r.MemberEpoch = -2 })
		refuse(kerr.InvalidRequest, func(r *request) { r.MemberEpoch = -3 })
		refuse(kerr.UnsupportedAssignor, func(r *request) { r.ServerAssignor = new("sticky") })
		refuse(kerr.InvalidRegularExpression, func(r *request) { r.SubscribedTopicRegex = new("a)(b") })
		refuse(kerr.GroupIDNotFound, func(r *request) { r.MemberEpoch = 1 })
		w.equal(w.listed(nil, nil), []string(nil))
		w.consumer("a").heartbeat()
		refuse(kerr.UnknownMemberID, func(r *request) { r.MemberEpoch = 1 })
		refuse(kerr.GroupMaxSizeReached, func(*request) {})
	})
}

func TestSilentAndStubbornMembersAreRemoved(t *testing.T) {
	run(t, nil, func(w *world) {
		a, b := w.consumer("a"), w.consumer("b")
		a.heartbeat()
		b.heartbeat()
		for range rebalanceTimeout/time.Second + 2 {
			a.owned = map[[16]byte][]int32{w.topicID: {0, 1, 2, 3}}
			a.heartbeat()
			w.sleep(time.Second)
		}
		b.heartbeat()
		w.equal(b.standing(), standing{4, []int32{0, 1, 2, 3}})
		w.sleep(46 * time.Second)
		w.equal(w.departures(), []string{"a rebalance-expired", "b session-expired"})
		w.equal(w.describeConsumers().State, "Empty")
	})
}

func TestStaticConsumerKeepsItsPartitionsOverARestart(t *testing.T) {
	run(t, nil, func(w *world) {
		old, heir := w.consumer("old"), w.consumer("heir")
		old.instance, heir.instance = new("one"), new("one")
		old.heartbeat()
		w.expect(heir.heartbeat().ErrorCode, kerr.UnreleasedInstanceID)
		w.expect(old.leave(-2), nil)
		w.restart()
		heir.heartbeat()
		w.equal(heir.standing(), standing{2, []int32{0, 1, 2, 3}})
		w.expect(old.heartbeat().ErrorCode, kerr.FencedInstanceID)
	})
}

func TestSubscriptionsFollowTheTopics(t *testing.T) {
	run(t, nil, func(w *world) {
		a := w.consumer("a")
		a.topics, a.regex = []string{"later"}, new(`log-\d|log-\dx`)
		owns := func(want ...string) {
			w.Helper()
			a.heartbeat()
			a.heartbeat()
			names := map[string]bool{}
			for _, held := range w.describeConsumers().Members[0].Assignment.TopicPartitions {
				names[held.Topic] = true
			}
			w.equal(sortedKeys(names), want)
		}
		owns()
		for _, name := range []string{"later", "log-1", "log-1x", "log-10", "a-log-1"} {
			w.createTopic(name, 1)
		}
		owns("later", "log-1", "log-1x")
		w.deleteTopic("log-1")
		w.restart()
		owns("later", "log-1x")
		a.regex = new("")
		owns("later")
	})
}

func TestGroupSettingsApply(t *testing.T) {
	run(t, settings{"group.consumer.min.session.timeout.ms": "1000"}, func(w *world) {
		configure := func(name, value string) int16 {
			return ask[*kmsg.IncrementalAlterConfigsResponse](w, "admin", &kmsg.IncrementalAlterConfigsRequest{
				Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
					ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: groupID,
					Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
				}},
			}).Resources[0].ErrorCode
		}
		w.expect(configure("consumer.session.timeout.ms", "5000"), nil)
		w.expect(configure("consumer.heartbeat.interval.ms", "5000"), kerr.InvalidConfig)
		w.expect(configure("consumer.heartbeat.interval.ms", "1000"), nil)
		w.expect(configure("consumer.assignment.interval.ms", "2000"), nil)
		a, b := w.consumer("a"), w.consumer("b")
		w.equal(a.heartbeat().HeartbeatIntervalMillis, int32(1000))
		b.heartbeat()
		w.equal(w.describeConsumers().State, "Assigning")
		w.sleep(3 * time.Second)
		b.heartbeat()
		w.equal(w.describeConsumers().State, "Reconciling")
		w.sleep(3 * time.Second)
		w.equal(w.departures(), []string{"a session-expired"})
	})
}

func TestLiveMigrationThereAndBack(t *testing.T) {
	run(t, nil, func(w *world) {
		old, modern := w.stableClassic("old", 0, 1, 2, 3), w.consumer("modern")
		old.commit(0, 5)
		modern.heartbeat()
		w.equal(modern.standing(), standing{2, nil})
		w.equal(w.listed(nil, nil), []string{"group consumer Reconciling"})

		w.restart()
		w.expect(old.heartbeat(), kerr.RebalanceInProgress)
		w.expect(old.commit(0, 6), nil)
		// A cooperative member rejoins with all that it owns, and again once it has let go.
		for _, owned := range [][]int32{{0, 1, 2, 3}, {0, 1}} {
			modern.heartbeat()
			w.equal(modern.standing(), standing{2, nil})
			old.owned = owned
			old.join()
			w.equal(old.sync(nil), []int32{0, 1})
		}
		modern.heartbeat()
		w.equal(modern.standing(), standing{2, []int32{2, 3}})
		w.expect(old.heartbeat(), nil)

		modern.leave(-1)
		w.expect(old.heartbeat(), kerr.RebalanceInProgress)
		w.equal(old.join().LeaderID, old.id)
		old.sync(shares{old: {0, 1, 2, 3}})
		w.restart()
		w.equal(w.listed(nil, nil), []string{"group classic Stable"})
		w.equal(w.offsets(topic, 0), []int64{6})
	})
}

func TestMigrationsThatAreRefused(t *testing.T) {
	run(t, settings{"group.consumer.migration.policy": "disabled"}, func(w *world) {
		w.stableClassic("old", 0).commit(0, 5)
		modern := w.consumer("modern")
		w.expect(modern.heartbeat().ErrorCode, kerr.GroupIDNotFound)
		w.sleep(sessionTimeout + time.Second)
		w.expect(modern.heartbeat().ErrorCode, nil) // an empty group changes freely
		modern.leave(-1)
		w.stableClassic("old", 0)
		w.equal(w.offsets(topic, 0), []int64{5})
	})
	run(t, nil, func(w *world) {
		worker := w.classic("worker")
		worker.protocolType = "connect"
		worker.join()
		w.expect(w.consumer("modern").heartbeat().ErrorCode, kerr.GroupIDNotFound)
		w.expect(worker.heartbeat(), nil)
	})
}

// It does so when it has missed the answer to its join, or has been fenced.
func TestAStaticConsumerMayJoinAgainAsItself(t *testing.T) {
	run(t, nil, func(w *world) {
		a := w.consumer("a")
		a.instance = new("one")
		a.heartbeat()
		w.restart()
		a.epoch, a.owned = 0, nil
		w.expect(a.heartbeat().ErrorCode, nil)
		w.equal(a.standing(), standing{2, []int32{0, 1, 2, 3}})
		w.equal(w.departures(), []string(nil))
	})
}

func TestALargeGroupIsNotAssignedAtEveryJoin(t *testing.T) {
	run(t, nil, func(w *world) {
		const members, promptMembers = 300, 100
		runs, assignedAt := 0, int32(0)
		var last *consumerMember
		for i := range members {
			last = w.consumer(fmt.Sprint(i))
			if last.heartbeat(); last.epoch != assignedAt {
				runs, assignedAt = runs+1, last.epoch
			}
		}
		if runs < promptMembers || runs > promptMembers+5 {
			t.Errorf("the assignor ran %d times", runs)
		}
		w.sleep(time.Second)
		last.heartbeat()
		w.equal(last.epoch, int32(members+1))
	})
}
