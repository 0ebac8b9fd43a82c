package broker_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestFetchBounds(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "a", "b", "c")
		r.wantFetch(fetchFrom(3), "0[0,3)=")
		r.wantFetch(fetchFrom(4), "0!1")
		r.deleteBefore(0, 2)
		r.wantFetch(fetchFrom(1), "0!1")
		r.wantFetch(fetchFrom(2, 0, 0, 0), "0[2,3)=c 1[0,0)= 2[0,0)= 3!3")
	})
}

func TestOnlyTheFirstBatchPassesTheByteLimit(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(1, "a", "b")
		r.write(2, "c")
		request := fetchFrom(0, 0, 0)
		request.MaxBytes = 1
		r.wantFetch(request, "0[0,0)= 1[0,2)=a 2[0,1)=")
	})
}

func (r *dataRig) wantToTake(want time.Duration, work func()) {
	r.Helper()
	start := r.task.Now()
	if work(); r.task.Now().Sub(start).Round(50*time.Millisecond) != want {
		r.Errorf("it took %v, want %v", r.task.Now().Sub(start), want)
	}
}

func TestALongPollEndsWithEnoughBytesOrItsWait(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		writer := *r
		r.task.Scope().Go("writer", func(task *sched.Task) {
			writer.task, writer.conn = task, r.node.Connect(task, "writer")
			for _, key := range []string{"a", "b"} {
				writer.ok(task.Sleep(time.Second))
				writer.write(0, key)
			}
		})
		request := fetchFrom(0)
		request.MaxWaitMillis, request.MinBytes = 5000, 100 // more than one batch
		r.wantToTake(2*time.Second, func() { r.wantFetch(request, "0[0,2)=ab") })
		request.MinBytes = 1000
		r.wantToTake(5*time.Second, func() { r.wantFetch(request, "0[0,2)=ab") })
	})
}

func TestAFetchSessionTellsOnlyWhatChanged(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "a", "b")
		var id, epoch int32
		next := func(offsets ...int64) *kmsg.FetchRequest {
			request := fetchFrom(offsets...)
			request.SessionID, request.SessionEpoch, request.MaxWaitMillis = id, epoch, 500
			epoch++
			return request
		}
		id = r.wantFetch(next(0, 0), "0[0,2)=ab 1[0,0)=").SessionID
		r.wantFetch(next(2), "")
		r.wantToTake(500*time.Millisecond, func() { r.wantFetch(next(), "") })
		r.deleteBefore(0, 1)
		r.wantFetch(next(), "0[1,2)=")

		r.write(0, "c")
		r.write(1, "d")
		for _, want := range []string{"0[1,3)=c 1[0,1)=", "1[0,1)=d"} { // they take turns under a byte limit
			request := next()
			request.MaxBytes = 1
			r.wantFetch(request, want)
		}
		forget := next()
		forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{0}}}
		r.wantFetch(forget, "1[0,1)=d")

		epoch--
		r.wantFetch(next(), "!71")
		r.restart()
		r.wantFetch(next(), "!70")
	})
}

func TestAFullSessionCacheEvictsOnlyTheUnused(t *testing.T) {
	withData(t, node.Options{Settings: map[string]string{"max.incremental.fetch.session.cache.slots": "1"}}, func(r *dataRig) {
		opens := func() bool {
			request := fetchFrom(0)
			request.SessionEpoch = 0
			return r.wantFetch(request, "0[0,0)=").SessionID != 0
		}
		first, second := opens(), opens()
		r.ok(r.task.Sleep(3 * time.Minute))
		if third := opens(); !first || second || !third {
			r.Errorf("the three requests opened sessions: %v, %v, %v", first, second, third)
		}
	})
}

func TestARestartBeginsALeaderEpoch(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.write(0, "0", "1", "2", "3", "4")
		r.restart()
		r.write(0, "5", "6", "7", "8", "9")
		r.deleteBefore(0, 7)
		part := kmsg.OffsetForLeaderEpochRequestTopicPartition{CurrentLeaderEpoch: 1, LeaderEpoch: 0}
		response := r.do(&kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{part}}}})
		if got := response.(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]; got.ErrorCode != 0 || got.EndOffset != 7 {
			r.Errorf("epoch 0 gave %+v", got)
		}
		request := fetchFrom(7, 0, 0)
		for i := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].CurrentLeaderEpoch = int32(i)
		}
		r.wantFetch(request, "0!74 1[0,0)= 2!75")
	})
}

func TestRetentionAndCompactionRunByThemselves(t *testing.T) {
	settings := map[string]string{"log.cleanup.policy": "compact,delete", "log.retention.hours": "1", "log.roll.ms": "1000"}
	withData(t, node.Options{Settings: settings}, func(r *dataRig) {
		r.write(0, "a", "a", "b")
		r.ok(r.task.Sleep(2 * time.Second))
		r.write(0, "c")
		r.ok(r.task.Sleep(time.Minute))
		r.wantFetch(fetchFrom(0), "0[0,4)=ab")
		r.ok(r.task.Sleep(70 * time.Minute))
		r.conn = r.node.Connect(r.task, "test")
		r.wantFetch(fetchFrom(4), "0[4,4)=")
	})
}
