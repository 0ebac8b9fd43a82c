package load

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// OrderKey is the key of one of the records that Orders writes.
func OrderKey(number int) string { return fmt.Sprint("order-", number) }

// Orders writes so many records, each with a key of its own, in batches of 16 KiB as Java's producer
// does. A group then reads and commits them all.
func Orders(ctx context.Context, broker Broker, topic *Topic, records, recordBytes int) error {
	producer, err := Connect(ctx, broker.Addresses(), kgo.DefaultProduceTopic(topic.Name), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	var failure atomic.Pointer[error]
	noteFailure := func(_ *kgo.Record, err error) {
		if err != nil {
			failure.Store(&err)
		}
	}
	value := make([]byte, recordBytes)
	for number := range records {
		producer.Produce(ctx, &kgo.Record{Key: []byte(OrderKey(number)), Value: value}, noteFailure)
	}
	if err := producer.Flush(ctx); err != nil {
		return err
	}
	if err := failure.Load(); err != nil {
		return *err
	}

	consumer, err := Connect(ctx, broker.Addresses(), kgo.ClientID("billing"), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics(topic.Name))
	if err != nil {
		return err
	}
	for read := 0; read < records; {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		read += fetches.NumRecords()
	}
	return errors.Join(consumer.CommitUncommittedOffsets(ctx), consumer.LeaveGroupContext(ctx))
}
