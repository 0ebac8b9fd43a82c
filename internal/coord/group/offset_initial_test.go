package group_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
)

func initial(policy string) settings { return settings{"weir.initial.offset": policy} }

// write appends one record to each of these partitions.
func (w *world) write(name string, indexes ...int32) {
	for _, index := range indexes {
		records := batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: w.task.Now().UnixMilli(), Value: []byte("x")})
		req := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{
			{Topic: name, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: index, Records: records}}},
		}}
		w.expect(start[*kmsg.ProduceResponse](w, "writer", req, lastByName).wait().Topics[0].Partitions[0].ErrorCode, nil)
	}
}

func (w *world) growTopic(count int32) {
	req := &kmsg.CreatePartitionsRequest{TimeoutMillis: 1000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: count}}}
	w.expect(ask[*kmsg.CreatePartitionsResponse](w, "admin", req).Topics[0].ErrorCode, nil)
}

func TestInitialOffsetIsStoredWithTheFirstAssignment(t *testing.T) {
	joins := map[string]func(*world){
		"classic":  func(w *world) { w.stableClassic("a", 0) },
		"consumer": func(w *world) { w.consumer("a").heartbeat() },
	}
	for protocol, join := range joins {
		for policy, want := range map[string][]int64{"client": {-1, -1, 7, -1}, "earliest": {0, 0, 7, 0}, "latest": {2, 1, 7, 0}} {
			t.Run(protocol+"/"+policy, func(t *testing.T) {
				run(t, initial(policy), func(w *world) {
					w.write(topic, 0, 0, 1, 2)
					w.expect(w.commitFromOutside(topic, 2, 7), nil)
					join(w)
					w.restart()
					w.equal(w.offsets(topic, 0, 1, 2, 3), want)
					for _, committed := range eventsOf[event.Committed](w) {
						w.equal(committed.MemberID, "")
					}
				})
			})
		}
	}
}

func TestInitialLatestKeepsAWriteDuringTheFirstJoin(t *testing.T) {
	run(t, initial("latest"), func(w *world) {
		w.write(topic, 0)
		member := w.classic("a")
		member.join()
		w.write(topic, 0, 1)
		w.growTopic(5)
		w.write(topic, 4)
		member.sync(shares{member: {0, 1}})
		w.equal(w.offsets(topic, 0, 1, 4), []int64{1, 0, 0})
	})
}

func TestInitialLatestStartsAnAddedPartitionAtItsBeginning(t *testing.T) {
	run(t, initial("latest"), func(w *world) {
		member := w.consumer("a")
		member.heartbeat()
		member.leave(-1)
		w.growTopic(5)
		w.write(topic, 0, 4, 4)
		w.restart()
		w.consumer("b").heartbeat()
		w.equal(w.offsets(topic, 0, 4), []int64{0, 0})
	})
}

func TestInitialLatestIgnoresHistoryInPartitionsAddedBeforeTheGroup(t *testing.T) {
	run(t, initial("latest"), func(w *world) {
		w.growTopic(5)
		w.write(topic, 0, 4, 4)
		w.consumer("a").heartbeat()
		w.equal(w.offsets(topic, 0, 4), []int64{1, 2})
	})
}

func TestInitialLatestStartsAnAwaitedTopicAtItsBeginning(t *testing.T) {
	run(t, initial("latest"), func(w *world) {
		member := w.consumer("a")
		member.topics, member.regex = []string{"named"}, new("match.*")
		member.heartbeat()
		for _, name := range []string{"named", "matched"} {
			w.expect(w.createTopic(name, 1), nil)
			w.write(name, 0)
		}
		member.heartbeat()
		w.equal([][]int64{w.offsets("named", 0), w.offsets("matched", 0)}, [][]int64{{0}, {0}})
	})
}
