package group_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

var shortRetention = settings{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000"}

func TestFetchingWhatWasNeverCommitted(t *testing.T) {
	run(t, nil, func(w *world) {
		w.expect(w.commitFromOutside(topic, 0, 5), nil)
		for _, asked := range [][2]string{{"missing", topic}, {groupID, topic}, {groupID, "missing"}} {
			for version := int16(1); version <= 7; version++ {
				resp := start[*kmsg.OffsetFetchResponse](w, "admin", &kmsg.OffsetFetchRequest{
					Group: asked[0], Topics: []kmsg.OffsetFetchRequestTopic{{Topic: asked[1], Partitions: []int32{1}}},
				}, version).wait()
				row := resp.Topics[0].Partitions[0]
				w.equal([]any{resp.ErrorCode, row.ErrorCode, row.Offset, row.LeaderEpoch, row.Metadata}, []any{int16(0), int16(0), int64(-1), int32(-1), new("")})
			}
		}
		w.equal(w.offsets("missing", 0), []int64{-1})
	})
}

func TestCommitAndFetchByTopicID(t *testing.T) {
	run(t, nil, func(w *world) {
		req := commitRequest("", 0, 5)
		req.Topics[0].TopicID = w.topicID
		req.Topics[0].Partitions[0].LeaderEpoch, req.Topics[0].Partitions[0].Metadata = 3, new("note")
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{TopicID: [16]byte{1}, Partitions: req.Topics[0].Partitions})
		committed := ask[*kmsg.OffsetCommitResponse](w, "admin", req)
		w.expect(committed.Topics[0].Partitions[0].ErrorCode, nil)
		w.expect(committed.Topics[1].Partitions[0].ErrorCode, kerr.UnknownTopicID)

		all := ask[*kmsg.OffsetFetchResponse](w, "admin", &kmsg.OffsetFetchRequest{
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: groupID, MemberEpoch: -1}},
		}).Groups[0].Topics
		row := all[0].Partitions[0]
		w.equal([]any{len(all), all[0].TopicID, row.Offset, row.LeaderEpoch, *row.Metadata}, []any{1, w.topicID, int64(5), int32(3), "note"})
	})
}

func TestCommitsThatAreRefused(t *testing.T) {
	run(t, nil, func(w *world) {
		member := commitRequest(topic, 0, 1)
		member.Generation, member.MemberID = 1, "someone"
		w.expect(w.commit("admin", member, 8), kerr.IllegalGeneration)
		w.expect(w.commit("admin", member, 9), kerr.GroupIDNotFound)
		w.expect(w.commitFromOutside("missing", 0, 1), kerr.UnknownTopicOrPartition)
		w.expect(w.commitFromOutside(topic, partitions, 1), kerr.UnknownTopicOrPartition)
		w.expect(w.commitFromOutside(topic, -1, 1), kerr.UnknownTopicOrPartition)
		w.equal(w.listed(nil, nil), []string(nil))

		wordy := commitRequest(topic, 0, 1)
		wordy.Topics[0].Partitions[0].Metadata = new(strings.Repeat("é", 4096))
		w.expect(w.commit("admin", wordy, 9), nil)
		*wordy.Topics[0].Partitions[0].Metadata += "!"
		w.expect(w.commit("admin", wordy, 9), kerr.OffsetMetadataTooLarge)

		w.stableClassic("a", 0)
		w.expect(w.commitFromOutside(topic, 0, 2), kerr.UnknownMemberID)
	})
}

func TestOffsetsExpireByTheKindOfGroup(t *testing.T) {
	// Each group commits to its own topic and to another, and stays busy for 90 s.
	const tick = 5 * time.Second
	busy := func(w *world, keepAlive func()) {
		for range 90 * time.Second / tick {
			keepAlive()
			w.sleep(tick)
		}
	}
	seed := func(w *world) {
		w.createTopic("other", 1)
		w.commitFromOutside(topic, 0, 1)
		w.commitFromOutside("other", 0, 2)
	}
	left := func(w *world) []int64 { return append(w.offsets(topic, 0), w.offsets("other", 0)...) }

	run(t, shortRetention, func(w *world) {
		seed(w)
		busy(w, func() { w.commitFromOutside(topic, 0, 1) })
		w.equal(left(w), []int64{1, -1})
	})
	run(t, shortRetention, func(w *world) {
		seed(w)
		a := w.stableClassic("a", 0)
		busy(w, func() { a.heartbeat() })
		w.equal(left(w), []int64{1, -1})
		w.sleep(sessionTimeout)
		w.restart()
		w.sleep(45 * time.Second)
		w.equal(left(w), []int64{1, -1}) // counted from when it emptied, over a restart
		w.sleep(15 * time.Second)
		w.equal(left(w), []int64{-1, -1})
		w.equal(w.listed(nil, nil), []string(nil))
		w.equal(eventsOf[event.OffsetRemoved](w)[1], event.OffsetRemoved{
			Group: groupID, Partition: event.Partition{Topic: topic}, Offset: 1, Reason: event.RemovedExpired,
		})
	})
	run(t, shortRetention, func(w *world) {
		seed(w)
		worker := w.classic("a")
		worker.protocolType = "connect"
		worker.join()
		worker.sync(nil)
		busy(w, func() { worker.heartbeat() })
		w.equal(left(w), []int64{1, 2})
	})
	run(t, shortRetention, func(w *world) {
		seed(w)
		a := w.consumer("a")
		busy(w, func() { a.heartbeat() })
		w.equal(left(w), []int64{1, -1})
		a.leave(-1)
		w.sleep(2 * time.Second)
		w.equal(left(w), []int64{-1, -1}) // counted from the commit
	})
}

func TestACommitsOwnRetentionBeatsTheSetting(t *testing.T) {
	run(t, shortRetention, func(w *world) {
		for partition, retention := range []int64{10_000, 1<<63 - 1} {
			req := commitRequest(topic, int32(partition), 5)
			req.RetentionTimeMillis = retention
			w.expect(w.commit("admin", req, 4), nil)
		}
		w.restart()
		w.sleep(15 * time.Second)
		w.equal(w.offsets(topic, 0, 1), []int64{-1, 5})
		w.sleep(2 * time.Minute)
		w.equal(w.offsets(topic, 1), []int64{5})
	})
}

func TestOffsetDelete(t *testing.T) {
	run(t, nil, func(w *world) {
		remove := func(name string) *kmsg.OffsetDeleteResponse {
			return ask[*kmsg.OffsetDeleteResponse](w, "admin", &kmsg.OffsetDeleteRequest{Group: groupID, Topics: []kmsg.OffsetDeleteRequestTopic{
				{Topic: name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
			}})
		}
		w.createTopic("other", 1)
		w.commitFromOutside(topic, 0, 1)
		w.commitFromOutside("other", 0, 2)
		w.stableClassic("a", 0)
		w.expect(remove(topic).Topics[0].Partitions[0].ErrorCode, kerr.GroupSubscribedToTopic)
		w.expect(remove("missing").Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
		w.expect(remove("other").Topics[0].Partitions[0].ErrorCode, nil)
		w.restart()
		w.equal(append(w.offsets(topic, 0), w.offsets("other", 0)...), []int64{1, -1})
	})
}

func TestNothingOfADeletedGroupComesBack(t *testing.T) {
	run(t, nil, func(w *world) {
		w.expect(w.deleteGroup(), kerr.GroupIDNotFound)
		a := w.stableClassic("a", 0)
		a.commit(0, 5)
		w.expect(w.deleteGroup(), kerr.NonEmptyGroup)
		w.sleep(sessionTimeout + time.Second)
		w.expect(w.deleteGroup(), nil)
		w.equal(w.stableClassic("b", 0).generation, int32(1))
		w.restart()
		w.equal(w.offsets(topic, 0), []int64{-1})
		w.equal(w.listed(nil, nil), []string{"group classic Stable"})
	})
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	run(t, nil, func(w *world) {
		w.commitFromOutside(topic, 0, 5)
		w.deleteTopic(topic)
		w.createTopic(topic, partitions)
		w.equal(w.offsets(topic, 0), []int64{-1})
		w.equal(eventsOf[event.OffsetRemoved](w)[0].Reason, event.RemovedWithTopic)
	})
}

// The power fails at each write in turn of the topic's deletion and what follows it.
func TestOffsetsOfADeletedTopicStayGoneAfterACrash(t *testing.T) {
	deleted := 0
	for write := 1; write <= 12; write++ {
		run(t, nil, func(w *world) {
			w.commitFromOutside(topic, 0, 5)
			w.node.Disk.LosePowerAt(write)
			w.send("admin", deleteTopicRequest(topic), newest)
			w.sleep(time.Second)
			w.node.Disk.LosePowerAt(0)
			w.restart()
			want := int64(5)
			if w.createTopic(topic, partitions) == 0 {
				want, deleted = -1, deleted+1
			}
			w.equal(w.offsets(topic, 0), []int64{want})
		})
	}
	if deleted == 0 || deleted == 12 {
		t.Errorf("the topic was deleted in %d of 12 runs, so the crashes do not span its deletion", deleted)
	}
}

func TestListGroupsFilters(t *testing.T) {
	run(t, nil, func(w *world) {
		w.consumer("a").heartbeat()
		simple := commitRequest(topic, 0, 1)
		simple.Group = "simple"
		w.commit("admin", simple, 9)
		w.equal(w.listed(nil, nil), []string{"group consumer Stable", "simple classic Empty"})
		w.equal(w.listed([]string{" empty"}, nil), []string{"simple classic Empty"})
		w.equal(w.listed(nil, []string{"Consumer"}), []string{"group consumer Stable"})
		w.equal(w.listed([]string{"Stable"}, []string{"classic"}), []string(nil))
	})
}

func TestSweepsReachEveryGroupOfALargeShard(t *testing.T) {
	const groups = 2500
	given := settings{"offsets.topic.num.partitions": "1", "offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "120000"}
	run(t, given, func(w *world) {
		for i := range groups {
			req := commitRequest(topic, 0, 1)
			req.Group = strconv.Itoa(i)
			w.expect(w.commit("admin", req, lastByName), nil)
		}
		w.deleteTopic(topic)
		w.sleep(time.Second)
		w.equal(len(eventsOf[event.OffsetRemoved](w)), groups)
		w.sleep(2 * time.Minute)
		w.equal(len(eventsOf[event.GroupRemoved](w)), groups)
	})
}

func TestOffsetDeleteGoesByWhatASubscriptionShows(t *testing.T) {
	namesOnly := (&kmsg.ConsumerMemberMetadata{Topics: []string{"other"}}).AppendTo(nil)
	claimsMore := append([]byte{0, 1}, namesOnly[2:]...) // version 1, without its fields
	for _, member := range []struct {
		protocolType     string
		metadata         []byte
		group, partition *kerr.Error
	}{
		{"consumer", namesOnly, nil, nil},
		{"consumer", claimsMore, nil, nil},
		{"consumer", []byte{0}, nil, kerr.GroupSubscribedToTopic},
		{"connect", namesOnly, kerr.NonEmptyGroup, nil},
	} {
		run(t, nil, func(w *world) {
			join := w.classic("a").static().joinRequest()
			join.ProtocolType, join.Protocols[0].Metadata = member.protocolType, member.metadata
			w.expect(ask[*kmsg.JoinGroupResponse](w, "a", join).ErrorCode, nil)
			resp := ask[*kmsg.OffsetDeleteResponse](w, "admin", &kmsg.OffsetDeleteRequest{Group: groupID, Topics: []kmsg.OffsetDeleteRequestTopic{
				{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
			}})
			if w.expect(resp.ErrorCode, member.group); member.group == nil {
				w.expect(resp.Topics[0].Partitions[0].ErrorCode, member.partition)
			}
		})
	}
}

// Each record repeats the group's id, so a small request can ask for a very large batch.
func TestACommitTooLargeToStoreIsRefused(t *testing.T) {
	run(t, nil, func(w *world) {
		req := commitRequest(topic, 0, 1)
		req.Group = strings.Repeat("g", 32_000)
		w.expect(w.commit("admin", req, lastByName), nil)
		req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, 600)
		w.expect(w.commit("admin", req, lastByName), kerr.InvalidCommitOffsetSize)
	})
}

func TestDeletingTopicsRemovesTheirOffsetsAlone(t *testing.T) {
	run(t, settings{"offsets.topic.num.partitions": "1"}, func(w *world) {
		const count = 1500 // together more than one operation removes
		doomed := &kmsg.DeleteTopicsRequest{TimeoutMillis: 1000}
		for _, name := range []string{"a", "z"} {
			w.createTopic(name, count)
			req := commitRequest(name, 0, 1)
			for index := int32(1); index < count; index++ {
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index})
			}
			w.expect(w.commit("admin", req, lastByName), nil)
			doomed.Topics = append(doomed.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
		}
		w.commitFromOutside(topic, 0, 5)
		ask[*kmsg.DeleteTopicsResponse](w, "admin", doomed)
		w.sleep(time.Second)
		w.equal(len(eventsOf[event.OffsetRemoved](w)), 2*count)
		w.equal(w.offsets(topic, 0), []int64{5})
	})
}
