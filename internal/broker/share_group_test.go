package broker_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/share/window"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

func (r *shareRig) wantGroup(want string) {
	r.Helper()
	group := r.do(&kmsg.ShareGroupDescribeRequest{GroupIDs: []string{"g"}}).(*kmsg.ShareGroupDescribeResponse).Groups[0]
	got := group.GroupState
	if group.ErrorCode != 0 {
		got = kerr.TypedErrorForCode(group.ErrorCode).Message
	}
	for _, member := range group.Members {
		got += " " + member.MemberID
		for _, topic := range member.Assignment.TopicPartitions {
			got += fmt.Sprint(":", topic.Topic, topic.Partitions)
		}
	}
	if got != want {
		r.Fatalf("the group is %q, want %q", got, want)
	}
}

func (r *shareRig) resetTo(offset int64, want *kerr.Error) {
	r.Helper()
	topic := kmsg.AlterShareGroupOffsetsRequestTopic{Topic: "q", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}}}
	response := r.do(&kmsg.AlterShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{topic}})
	wantCode(r.T, "altering offsets", response.(*kmsg.AlterShareGroupOffsetsResponse).ErrorCode, want)
}

func (r *shareRig) deleteOffsets() *kmsg.DeleteShareGroupOffsetsResponse {
	request := &kmsg.DeleteShareGroupOffsetsRequest{GroupID: "g", Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: "q"}, {Topic: "t"}}}
	return r.do(request).(*kmsg.DeleteShareGroupOffsetsResponse)
}

func TestShareMembership(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		stranger := &shareMember{shareRig: r, conn: r.conn, id: "s"}
		wantCode(t, "no group", stranger.heartbeat(1), kerr.GroupIDNotFound)
		wantCode(t, "no topics", stranger.heartbeat(0), kerr.InvalidRequest)
		a := r.join("a", "t")
		r.wantGroup("Stable a:t[0 1 2]")
		wantCode(t, "no member", stranger.heartbeat(1), kerr.UnknownMemberID)

		b, former := r.join("b", "t"), a.memberEpoch
		for range 2 {
			a.assigned = nil
			wantCode(t, "the former epoch", a.heartbeat(former), nil)
			if got := fmt.Sprint(slices.Collect(maps.Values(a.assigned))); got != "[[0 1]]" {
				t.Errorf("a was told %s", got)
			}
		}
		wantCode(t, "a later epoch", a.heartbeat(a.memberEpoch+1), kerr.FencedMemberEpoch)
		r.ok(r.admin.GrowTopic(r.task, "t", 4))
		wantCode(t, "a heartbeat", b.heartbeat(b.memberEpoch), nil)
		r.wantGroup("Stable a:t[0 1] b:t[2 3]")

		r.sleep(40 * time.Second)
		wantCode(t, "a heartbeat", a.heartbeat(a.memberEpoch), nil)
		r.sleep(10 * time.Second)
		wantCode(t, "a heartbeat", a.heartbeat(a.memberEpoch), nil)
		r.wantGroup("Stable a:t[0 1 2 3]")
		r.restart()
		r.sleep(time.Minute)
		r.wantGroup("Empty")
	})
}

func TestShareGroupsShareTheSpaceOfIDs(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.ok(r.admin.Commit(r.task, "g", client.Offset{Partition: client.Partition{Topic: "q"}}))
		a := &shareMember{shareRig: r, conn: r.conn, id: "a"}
		wantCode(t, "joining a classic group", a.heartbeat(0, "q"), kerr.GroupIDNotFound)
		r.resetTo(0, kerr.GroupIDNotFound)
		r.ok(r.admin.DeleteGroup(r.task, "g"))
		r.join("a")
		wantError(t, "committing", r.admin.Commit(r.task, "g", client.Offset{Partition: client.Partition{Topic: "q"}}), kerr.GroupIDNotFound)
	})
}

func TestShareOffsetsChangeOnlyInAnEmptyGroup(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		r.fill("ab", "cd")
		wantCode(t, "deleting offsets", r.deleteOffsets().ErrorCode, kerr.GroupIDNotFound)
		r.resetTo(3, nil)
		r.wantGroup("Empty")
		r.wantProgress(3, 1)
		a := r.join("a")
		a.take(9, "3-3/1 =cd")
		r.resetTo(0, kerr.NonEmptyGroup)
		wantCode(t, "deleting offsets", r.deleteOffsets().ErrorCode, kerr.NonEmptyGroup)
		wantError(t, "deleting the group", r.admin.DeleteGroup(r.task, "g"), kerr.NonEmptyGroup)

		// A session that outlives its membership cannot undo the reset.
		wantCode(t, "leaving", a.heartbeat(-1), nil)
		r.resetTo(1, nil)
		a.acknowledge(kerr.UnknownTopicOrPartition, ackOf(3, 3, window.Accept))
		r.wantProgress(1, 3)
		r.resetTo(9, nil)
		a.take(9, "")
		r.restart()
		r.join("a").take(9, "")
		r.wantProgress(9, 0)
	})
}

func TestShareStateDoesNotOutliveItsDeletion(t *testing.T) {
	for name, remove := range map[string]func(*shareRig){
		"group": func(r *shareRig) { r.ok(r.admin.DeleteGroup(r.task, "g")) },
		"offsets": func(r *shareRig) {
			rows := r.deleteOffsets().Topics
			wantCode(r.T, "a topic with offsets", rows[0].ErrorCode, nil)
			wantCode(r.T, "a topic without", rows[1].ErrorCode, kerr.UnknownTopicOrPartition)
		},
		"topic": func(r *shareRig) {
			r.ok(r.admin.DeleteTopic(r.task, "q"))
			r.create("q", 1, nil)
			r.fill("ab")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, node.Options{}, func(r *shareRig) {
				r.fill("ab")
				a := r.join("a")
				a.take(9, "0-1/1 =ab")
				a.acknowledge(nil, ackOf(0, 0, window.Accept))
				wantCode(t, "leaving", a.heartbeat(-1), nil)
				woken := a.park(9, 1)
				remove(r)
				woken(map[bool]string{true: "!UNKNOWN_TOPIC_OR_PARTITION", false: "!NOT_LEADER_FOR_PARTITION"}[name == "topic"])
				a.send(a.fetchRequest(9))
				r.sleep(2 * shareLock)
				stored, err := r.node.Broker.Coordinators.Shares.Service.Stored(r.task, "g")
				if views := r.node.Broker.Coordinators.Shares.Service.Views(""); len(stored)+len(views) > 0 || err != nil {
					t.Fatalf("left behind: %v %v %v", stored, views, err)
				}
				r.restart()
				r.join("a").take(9, "0-1/1 =ab")
			})
		})
	}
}

func TestShareSettingsAreChecked(t *testing.T) {
	withQueue(t, node.Options{}, func(r *shareRig) {
		for _, c := range [][2]string{
			{"share.auto.offset.reset", "none"}, {"share.auto.offset.reset", "by_duration:-PT1H"}, {"share.auto.offset.reset", "by_duration:P1M"},
			{"share.auto.offset.reset", "by_duration:PT"}, {"share.isolation.level", "all"}, {"share.record.lock.duration.ms", "14999"},
			{"share.record.lock.duration.ms", "60001"}, {"share.delivery.count.limit", "1"}, {"share.delivery.count.limit", "11"},
			{"share.partition.max.record.locks", "4001"}, {"share.session.timeout.ms", "44999"}, {"weir.share.batch.boundary", "split"},
			{"errors.deadletterqueue.topic.name", "__consumer_offsets"},
		} {
			wantError(t, c[0]+"="+c[1], r.admin.SetGroupConfigs(r.task, "g", client.Properties{c[0]: c[1]}), kerr.InvalidConfig)
		}
		r.configure("share.auto.offset.reset", "by_duration:P2DT3H4M5.5S")
	})
}
