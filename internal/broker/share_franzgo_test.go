package broker_test

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

// shareWorkers are franz-go members of the group "g", which reads one partition.
type shareWorkers struct {
	t        *testing.T
	broker   *weirtest.Broker
	producer *kgo.Client
	written  int

	mu sync.Mutex
	// deliveries counts by offset, and handled by member.
	deliveries map[int64]int
	handled    map[string]int
}

func newShareWorkers(t *testing.T) *shareWorkers {
	t.Helper()
	w := &shareWorkers{t: t, broker: weirtest.New(t, weirtest.WithTopic("jobs", 1)), deliveries: map[int64]int{}, handled: map[string]int{}}
	w.producer = connect(t, w.broker, kgo.DefaultProduceTopic("jobs"), kgo.ProducerLinger(0))
	wantCode(t, "setting the start", editSettings(t, w.producer, kmsg.ConfigResourceTypeGroupConfig, "g", "share.auto.offset.reset=earliest"), nil)
	return w
}

func (w *shareWorkers) write(count int) {
	for range count {
		w.written++
		if err := w.producer.ProduceSync(w.t.Context(), kgo.StringRecord(strconv.Itoa(w.written))).FirstErr(); err != nil {
			w.t.Fatal(err)
		}
	}
}

// start runs a member until the test ends.
func (w *shareWorkers) start(name string, judge func(*kgo.Record) kgo.AckStatus) {
	member := connect(w.t, w.broker, kgo.ShareGroup("g"), kgo.ConsumeTopics("jobs"), kgo.ShareMaxRecords(5), kgo.FetchMaxWait(200*time.Millisecond))
	var running sync.WaitGroup
	w.t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := w.t.Context(); ctx.Err() == nil; {
			for _, record := range member.PollFetches(ctx).Records() {
				w.mu.Lock()
				w.deliveries[record.Offset]++
				w.handled[name]++
				w.mu.Unlock()
				record.Ack(judge(record))
			}
			_ = member.FlushAcks(ctx) // fails only as the test ends
		}
	})
}

// finish waits until every record is finished, and checks how often each was delivered.
func (w *shareWorkers) finish(want func(offset int64) int) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	defer cancel()
	for admin := kadm.NewClient(w.producer); ; time.Sleep(5 * time.Millisecond) {
		progress := must(admin.DescribeShareGroupOffsets(ctx, "g"))(w.t)["g"].Offsets["jobs"][0]
		if progress.StartOffset == int64(w.written) && progress.Lag == 0 {
			break
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for offset := range int64(w.written) {
		if w.deliveries[offset] != want(offset) {
			w.t.Errorf("offset %d was delivered %d times, want %d", offset, w.deliveries[offset], want(offset))
		}
	}
}

func acceptAll(*kgo.Record) kgo.AckStatus { return kgo.AckAccept }
func deliveredOnce(int64) int             { return 1 }

func TestShareQueueWithFranzGo(t *testing.T) {
	t.Parallel()
	w := newShareWorkers(t)
	w.write(100)
	for i := range 3 {
		w.start(fmt.Sprint(i), acceptAll)
	}
	w.write(100)
	w.finish(deliveredOnce)
}

func TestShareMoreConsumersThanPartitionsWithFranzGo(t *testing.T) {
	t.Parallel()
	const members = 4
	w := newShareWorkers(t)
	for i := range members {
		w.start(fmt.Sprint(i), acceptAll)
	}
	for deadline := time.Now().Add(time.Minute); ; {
		w.write(1)
		w.finish(deliveredOnce)
		w.mu.Lock()
		busy := maps.Clone(w.handled)
		w.mu.Unlock()
		if len(busy) == members {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("not every member got work: %v", busy)
		}
	}
}

func TestShareOutcomesWithFranzGo(t *testing.T) {
	t.Parallel()
	const accepted, releasedOnce, rejected, poison = 0, 1, 2, 3
	w := newShareWorkers(t)
	w.write(4)
	w.start("a", func(record *kgo.Record) kgo.AckStatus {
		switch {
		case record.Offset == rejected:
			return kgo.AckReject
		case record.Offset == poison, record.Offset == releasedOnce && record.DeliveryCount() == 1:
			return kgo.AckRelease
		}
		return kgo.AckAccept
	})
	w.finish(func(offset int64) int {
		return map[int64]int{accepted: 1, releasedOnce: 2, rejected: 1, poison: 5}[offset]
	})
}
