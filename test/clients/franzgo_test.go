package clients

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

type franzGo struct{ rack string }

func (franzGo) produce(t *testing.T, job write) {
	t.Helper()
	options := []kgo.Opt{kgo.SeedBrokers(job.address), kgo.DefaultProduceTopic(job.topic)}
	if job.codec != "" {
		options = append(options, kgo.ProducerBatchCompression(map[string]kgo.CompressionCodec{
			"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
			"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
		}[job.codec]))
	}
	if job.transactionalID != "" {
		options = append(options, kgo.TransactionalID(job.transactionalID))
	}
	producer, err := kgo.NewClient(options...)
	fixture.Must(t, err)
	defer producer.Close()

	var records []*kgo.Record
	for _, pair := range job.pairs {
		key, value, _ := strings.Cut(pair, ":")
		records = append(records, kgo.KeyStringRecord(key, value))
	}
	if job.transactionalID != "" {
		fixture.Must(t, producer.BeginTransaction())
	}
	fixture.Must(t, producer.ProduceSync(fixture.Context(t), records...).FirstErr())
	if job.transactionalID != "" {
		fixture.Must(t, producer.EndTransaction(fixture.Context(t), kgo.TryCommit))
	}
}

func (c franzGo) consume(t *testing.T, job read, deliver func(string)) func() {
	t.Helper()
	options := []kgo.Opt{kgo.SeedBrokers(job.address), kgo.ConsumeTopics(job.topic)}
	if c.rack != "" {
		// Nothing else makes it leave a follower that has died.
		options = append(options, kgo.Rack(c.rack), kgo.RecheckPreferredReplicaInterval(3*time.Second))
	}
	if job.group != "" {
		options = append(options, kgo.ConsumerGroup(job.group))
	}
	consumer, err := kgo.NewClient(options...)
	fixture.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var polling sync.WaitGroup
	polling.Go(func() {
		for {
			fetches := consumer.PollFetches(ctx)
			if ctx.Err() != nil {
				return
			}
			fetches.EachError(func(_ string, _ int32, err error) { t.Errorf("polling: %v", err) })
			fetches.EachRecord(func(record *kgo.Record) {
				deliver(deliveryLine(record.Partition, record.Offset, record.Key, record.Value))
			})
		}
	})
	return func() {
		cancel()
		polling.Wait()
		consumer.Close()
	}
}
