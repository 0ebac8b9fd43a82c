package crash

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

const partitionCount = 3

// valueAt is the value of the record sent to a partition after that many others.
// So each is there once and in order exactly if every offset has its value.
func valueAt(partition int32, offset int64) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d@%09d ", partition, offset), 16)
}

func checkValue(record *kgo.Record) error {
	if want := valueAt(record.Partition, record.Offset); !bytes.Equal(record.Value, want) {
		return fmt.Errorf("offset %d of partition %d holds %.24q, want %.24q", record.Offset, record.Partition, record.Value, want)
	}
	return nil
}

// load is an idempotent producer and a committing group member, which carry on
// through restarts of the broker and note all that it tells them.
type load struct {
	*fixture.Broker
	t            *testing.T
	topic, group string
	producer     *kgo.Client
	running      sync.WaitGroup
	keptAway     atomic.Bool
	sent         int64 // to each partition

	mutex                         sync.Mutex
	acknowledged, read, committed fixture.Offsets
	countdown                     int           // of acknowledgements
	reached                       chan struct{} // closed when that ends
}

func startLoad(t *testing.T, address string, topicConfigs ...string) *load {
	t.Helper()
	l := &load{
		Broker: fixture.Attach(t, address), t: t, group: fixture.Name("group"),
		acknowledged: fixture.Offsets{}, read: fixture.Offsets{}, committed: fixture.Offsets{},
	}
	l.topic = l.CreateTopic(partitionCount, topicConfigs...)
	t.Cleanup(l.running.Wait)
	l.producer = l.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.StopProducerOnDataLossDetected(),
		kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(4<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	consumer := l.client(kgo.ConsumeTopics(l.topic), kgo.ConsumerGroup(l.group), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(6*time.Second), kgo.HeartbeatInterval(200*time.Millisecond))
	l.running.Go(func() { l.consume(consumer) })
	return l
}

func (l *load) client(options ...kgo.Opt) *kgo.Client {
	const backoff = 20 * time.Millisecond
	return l.Client(append(options, kgo.WithContext(l.t.Context()), kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(backoff),
		kgo.RetryBackoffFn(func(int) time.Duration { return backoff }),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			for l.keptAway.Load() && ctx.Err() == nil {
				time.Sleep(backoff)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}))...)
}

// send starts to write count records to each partition. The channel is closed
// at the given number of further acknowledgements.
func (l *load) send(count int64, acknowledgements int) <-chan struct{} {
	reached := make(chan struct{})
	l.mutex.Lock()
	l.countdown, l.reached = acknowledgements, reached
	l.mutex.Unlock()
	for end := l.sent + count; l.sent < end; l.sent++ {
		for partition := range int32(partitionCount) {
			record := &kgo.Record{Topic: l.topic, Partition: partition, Value: valueAt(partition, l.sent)}
			l.running.Add(1)
			l.producer.Produce(l.t.Context(), record, l.noteAcknowledgement)
		}
	}
	return reached
}

func (l *load) noteAcknowledgement(record *kgo.Record, err error) {
	defer l.running.Done()
	if l.t.Context().Err() != nil {
		return
	}
	if err == nil {
		err = checkValue(record)
	}
	if err != nil && !l.t.Failed() {
		l.t.Errorf("writing: %v", err)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.acknowledged[record.Partition] = record.Offset + 1
	if l.countdown--; l.countdown == 0 {
		close(l.reached)
	}
}

func (l *load) consume(consumer *kgo.Client) {
	ctx := l.t.Context()
	for ctx.Err() == nil {
		fetches := consumer.PollRecords(ctx, 200)
		fetches.EachError(func(_ string, _ int32, err error) {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
				l.t.Errorf("reading: %v", err)
			}
		})
		records := fetches.Records()
		for _, record := range records {
			if err := checkValue(record); err != nil {
				l.t.Errorf("reading: %v", err)
				return
			}
		}
		l.raise(l.read, records)
		// A member whose commit fails has lost its place in the group, and reads those records again.
		if len(records) > 0 && consumer.CommitRecords(ctx, records...) == nil {
			l.raise(l.committed, records)
		}
	}
}

func (l *load) raise(offsets fixture.Offsets, records []*kgo.Record) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, record := range records {
		offsets[record.Partition] = max(offsets[record.Partition], record.Offset+1)
	}
}

// settle waits until all that was sent is acknowledged, read and committed.
func (l *load) settle() {
	l.t.Helper()
	fixture.Eventually(l.t, func() error {
		if l.t.Failed() {
			l.t.FailNow()
		}
		l.mutex.Lock()
		defer l.mutex.Unlock()
		for partition := range int32(partitionCount) {
			if l.acknowledged[partition] != l.sent || l.committed[partition] != l.sent {
				return fmt.Errorf("of %d records for each partition, %v are acknowledged, %v read and %v committed",
					l.sent, l.acknowledged, l.read, l.committed)
			}
		}
		return nil
	})
}

// survive runs restart, and checks that the new process has all that the old one
// acknowledged or showed. The clients stay away until then, or their retries
// would mend a loss.
func (l *load) survive(restart func()) {
	l.t.Helper()
	l.keptAway.Store(true)
	defer l.keptAway.Store(false)
	restart()
	l.mutex.Lock()
	acknowledged, read, committed := maps.Clone(l.acknowledged), maps.Clone(l.read), maps.Clone(l.committed)
	l.mutex.Unlock()

	inspector := fixture.Attach(l.t, l.Addr())
	ends, commits := inspector.Ends(l.topic), inspector.Committed(l.group)
	for partition := range int32(partitionCount) {
		if ends[partition] < max(acknowledged[partition], read[partition]) {
			l.t.Fatalf("the logs end at %v, but %v were acknowledged and %v read", ends, acknowledged, read)
		}
		if commits[partition] < committed[partition] || commits[partition] > ends[partition] {
			l.t.Fatalf("the group is at %v, but it had committed %v, and the logs end at %v", commits, committed, ends)
		}
	}
}

// expectComplete checks that the log holds all that was sent, once and in order.
func (l *load) expectComplete() {
	l.t.Helper()
	l.settle()
	records := fixture.Attach(l.t, l.Addr()).ReadAll(l.topic)
	if want := int(l.sent) * partitionCount; len(records) != want {
		l.t.Fatalf("the topic has %d records, want %d", len(records), want)
	}
	for _, record := range records {
		fixture.Must(l.t, checkValue(record))
	}
}
