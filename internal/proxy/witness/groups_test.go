package witness

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

const heartbeatInterval = 5 * time.Second

// eventsOf lists those of one type that the witness has emitted, and their times.
func eventsOf[E event.Event](r *rig) (events []E, times []time.Time) {
	for _, e := range r.events {
		if typed, isWanted := e.event.(E); isWanted {
			events = append(events, typed)
			times = append(times, e.at)
		}
	}
	return events, times
}

func (p *peer) heartbeat(epoch int32, topics ...string) (answer func(kmsg.Response)) {
	return p.send(&kmsg.ConsumerGroupHeartbeatRequest{Group: groupID, MemberID: p.client.ID, MemberEpoch: epoch, SubscribedTopicNames: topics})
}

func TestALeaveThatGetsNoAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		story func(a *peer)
		want  event.LeaveReason
	}{
		"by a heartbeat": {func(a *peer) { a.heartbeat(leaveEpoch)(nil) }, event.LeftOnRequest},
		"by LeaveGroup":  {func(a *peer) { a.send(&kmsg.LeaveGroupRequest{Group: groupID, MemberID: a.client.ID})(nil) }, event.LeftOnRequest},
		"whose retry finds it gone": {func(a *peer) {
			a.heartbeat(leaveEpoch)(nil)
			a.heartbeat(leaveEpoch)(&kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kerr.UnknownMemberID.Code})
		}, event.LeftOnRequest},
		"of a member that is heard again": {func(a *peer) {
			a.heartbeat(leaveEpoch)(nil)
			a.heartbeat(1)(&kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: 1})
		}, event.LeftSessionExpired},
		"but a refusal": {func(a *peer) {
			a.heartbeat(leaveEpoch)(&kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kerr.GroupAuthorizationFailed.Code})
		}, event.LeftSessionExpired},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(r *rig) {
				a := r.connect("a")
				a.join(heartbeatInterval, topicID)
				c.story(a)
				r.members = nil
				r.want()
				if left, _ := eventsOf[event.MemberLeft](r); len(left) != 1 || left[0].Reason != c.want {
					t.Errorf("the departures are %+v, want one for the reason %v", left, c.want)
				}
			})
		})
	}
}

func (p *peer) commit(offset int64) (accept func()) {
	answer := p.send(&kmsg.OffsetCommitRequest{Group: groupID, MemberID: p.client.ID, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topicName, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}},
	}})
	return func() {
		answer(&kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{{Topic: topicName, Partitions: []kmsg.OffsetCommitResponseTopicPartition{{}}}}})
	}
}

func TestCommitsThatOverlapOnTwoConnections(t *testing.T) {
	for _, inForce := range []int64{10, 20} {
		play(t, func(r *rig) {
			r.end = 20
			a := r.connect("a")
			a.join(heartbeatInterval, topicID)
			late := a.commit(10)
			r.connect("a").commit(20)()
			late()
			r.position = inForce
			r.want()
			if got := r.witness.groups[groupID].commitIn(event.Partition{Topic: topicName}); got != inForce {
				t.Errorf("the commit is taken to be %d, want %d", got, inForce)
			}
		})
	}
}

func TestCommitsThatOverlapOnOneConnectionAreInOrder(t *testing.T) {
	play(t, func(r *rig) {
		r.end = 20
		a := r.connect("a")
		a.join(heartbeatInterval, topicID)
		first, second := a.commit(20), a.commit(10)
		first()
		second()
		r.position = 10
		r.want("at-risk backward-commit 10-19 certain")
	})
}

func namesOfTopics(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("absent-", i))
	}
	return names
}

func TestSubscriptionsToTopicsThatDoNotExistAreChargedAndForgotten(t *testing.T) {
	play(t, func(r *rig) {
		a := r.connect("a")
		a.join(heartbeatInterval, topicID)
		r.witness.sweep(r.task.Now())
		before := r.witness.trackedBytes
		a.heartbeat(1, namesOfTopics(100)...)(&kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: 1})
		if charged := r.witness.trackedBytes - before; charged < 100*entryBytes {
			t.Errorf("100 topics were charged %d bytes", charged)
		}
		r.wait(2 * forgetAfter)
		r.witness.sweep(r.task.Now())
		if topics := r.witness.groups[groupID].topics; len(topics) != 1 || r.witness.trackedBytes != before {
			t.Errorf("%d topics and %d bytes are kept, want 1 and %d", len(topics), r.witness.trackedBytes, before)
		}
		for _, count := range []int{600, 600, 2000} {
			a.heartbeat(1, namesOfTopics(count)...)(&kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kerr.TopicAuthorizationFailed.Code})
		}
		if r.witness.trackedBytes != before {
			t.Errorf("after refused subscriptions %d bytes are charged, want %d", r.witness.trackedBytes, before)
		}
		r.want()

		a.heartbeat(1, namesOfTopics(2000)...)(&kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: 1})
		if topics := r.witness.groups[groupID].topics; len(topics) != 1 {
			t.Errorf("%d topics are kept, and they do not fit", len(topics))
		}
		r.want("blind too-many-members")
	})
}

func TestShareDeliveriesAreCharged(t *testing.T) {
	play(t, func(r *rig) {
		a, _ := r.sharers()
		r.end = 100
		r.witness.env.MemoryBytes = r.witness.trackedBytes + 50*deliveryBytes
		for offset := range r.end {
			a.shareFetch()(acquisition(offset, offset, 1))
		}
		r.witness.sweep(r.task.Now())
		a.shareFetch()(acquisition(100, 100, 1))
		if slices.ContainsFunc(r.witness.groups[groupID].sharePartitions()[0].deliveries, func(d delivery) bool { return d.FirstOffset == 100 }) {
			t.Error("a delivery is kept, and there is no room")
		}
		r.want("blind too-many-members")
	})
}
