package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
)

const partitions = 4

// writer writes the numbers from 0 to a topic, round its partitions, for as long as the test does other things.
type writer struct {
	t            *testing.T
	broker       *fixture.Broker
	client       *kgo.Client
	topic        string
	acknowledged atomic.Int64
	stopping     atomic.Bool
	ended        chan error
}

func startWriter(t *testing.T, broker *fixture.Broker, topic string) *writer {
	w := &writer{t: t, broker: broker, topic: topic, ended: make(chan error, 1)}
	client := broker.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.StopProducerOnDataLossDetected())
	w.client = client
	go func() { w.ended <- w.write(t.Context(), client) }()
	w.awaitProgress()
	return w
}

func (w *writer) write(ctx context.Context, client *kgo.Client) error {
	for number := 0; !w.stopping.Load(); number++ {
		record := &kgo.Record{Topic: w.topic, Partition: int32(number % partitions), Key: []byte(strconv.Itoa(number)), Value: make([]byte, 500)}
		if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
			return fmt.Errorf("writing record %d: %w", number, err)
		}
		w.acknowledged.Add(1)
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

// awaitProgress returns once every partition has taken several more writes.
func (w *writer) awaitProgress() {
	w.t.Helper()
	goal := w.acknowledged.Load() + 10*partitions
	fixture.Eventually(w.t, func() error {
		if len(w.ended) > 0 {
			w.t.Fatal(<-w.ended)
		}
		if count := w.acknowledged.Load(); count < goal {
			return fmt.Errorf("writing stopped after %d records", count)
		}
		return nil
	})
}

// finish checks that no write failed, and that each is there once, in its place.
func (w *writer) finish() {
	w.t.Helper()
	w.awaitProgress()
	w.stopping.Store(true)
	fixture.Must(w.t, <-w.ended)
	records := w.broker.ReadAll(w.topic)
	if int64(len(records)) != w.acknowledged.Load() {
		w.t.Errorf("%d records are stored, and %d were acknowledged", len(records), w.acknowledged.Load())
	}
	for _, r := range records {
		if want := fmt.Sprint(r.Offset*partitions + int64(r.Partition)); string(r.Key) != want {
			w.t.Fatalf("offset %d of partition %d holds record %s, want %s", r.Offset, r.Partition, r.Key, want)
		}
	}
}

// awaitReplicas waits until every partition is in sync on three of the given nodes.
func awaitReplicas(t *testing.T, broker *fixture.Broker, nodes ...int32) {
	t.Helper()
	ctx, client := fixture.Context(t), broker.Client()
	fixture.Eventually(t, func() error {
		// Admin's own Metadata would come from a cache.
		metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, topic := range metadata.Topics {
			for _, p := range topic.Partitions {
				isElsewhere := slices.ContainsFunc(p.Replicas, func(node int32) bool { return !slices.Contains(nodes, node) })
				if isElsewhere || len(p.Replicas) != 3 || len(p.ISR) != 3 {
					err = errors.Join(err, fmt.Errorf("%s-%d is on %v, and in sync on %v", *topic.Topic, p.Partition, p.Replicas, p.ISR))
				}
			}
		}
		return err
	})
}
