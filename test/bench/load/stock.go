package load

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Stock has franz-go's idempotent producer write records, and then its consumer read them.
func Stock(partitions, recordBytes, records int, codec kgo.CompressionCodec) Load {
	pool := values(4099, recordBytes)
	return InNewTopic(partitions, func(ctx context.Context, broker Broker, topic *Topic) ([]Figure, error) {
		producer, err := Connect(ctx, broker.Addresses(), kgo.ProducerBatchCompression(codec))
		if err != nil {
			return nil, err
		}
		if err := writeAll(ctx, producer, topic, partitions, pool); err != nil {
			return nil, err
		}
		return writeAndRead(ctx, broker, topic, records*recordBytes, func() error { return writeAll(ctx, producer, topic, records, pool) }, func() error {
			ctx, disconnect := context.WithCancel(ctx)
			defer disconnect()
			consumer, err := Connect(ctx, broker.Addresses(), kgo.ConsumeTopics(topic.Name))
			if err != nil {
				return err
			}
			return readAll(ctx, consumer, partitions+records, func(*kgo.Record) {})
		})
	})
}

// Latency writes records of 1 KiB at a fixed rate, without waiting for any, and times each until a consumer has it.
func Latency(perSecond int, duration time.Duration) Load {
	return InNewTopic(1, func(ctx context.Context, broker Broker, topic *Topic) ([]Figure, error) {
		producer, producerErr := Connect(ctx, broker.Addresses(), kgo.ProducerLinger(0))
		consumer, consumerErr := Connect(ctx, broker.Addresses(), kgo.ConsumeTopics(topic.Name))
		if err := errors.Join(producerErr, consumerErr); err != nil {
			return nil, err
		}
		if err := errors.Join(writeAll(ctx, producer, topic, 1, values(1, 0)), readAll(ctx, consumer, 1, func(*kgo.Record) {})); err != nil {
			return nil, err
		}
		count, began := int(float64(perSecond)*duration.Seconds()), time.Now()
		delays := make([]time.Duration, 0, count)
		group, running := errgroup.WithContext(ctx)
		group.Go(func() error {
			return readAll(running, consumer, count, func(r *kgo.Record) {
				delays = append(delays, time.Since(began)-time.Duration(binary.BigEndian.Uint64(r.Value)))
			})
		})
		group.Go(func() error {
			outcome := kgo.AbortingFirstErrPromise(producer)
			for i := range count {
				time.Sleep(time.Duration(i)*time.Second/time.Duration(perSecond) - time.Since(began))
				value := make([]byte, 1024)
				binary.BigEndian.PutUint64(value, uint64(time.Since(began)))
				producer.Produce(running, &kgo.Record{Topic: topic.Name, Value: value}, outcome.Promise())
			}
			return outcome.Err()
		})
		if err := group.Wait(); err != nil {
			return nil, err
		}
		slices.Sort(delays)
		return []Figure{{"median, ms", Millis(delays[count/2])}, {"p99, ms", Millis(delays[count*99/100])}}, nil
	})
}

// Transactions has four producers commit, one after another, transactions of eight records of 1 KiB over four partitions.
func Transactions(duration time.Duration) Load {
	const producers, partitions, records = 4, 4, 8
	pool := values(records, 1024)
	return InNewTopic(partitions, func(ctx context.Context, broker Broker, topic *Topic) ([]Figure, error) {
		commit := func(producer *kgo.Client) error {
			if err := errors.Join(producer.BeginTransaction(), writeAll(ctx, producer, topic, records, pool)); err != nil {
				return err
			}
			return producer.EndTransaction(ctx, kgo.TryCommit)
		}
		var clients []*kgo.Client
		for range producers {
			producer, err := Connect(ctx, broker.Addresses(), kgo.TransactionalID(newName()), kgo.ConcurrentTransactionsBackoff(time.Millisecond))
			if err == nil {
				err = commit(producer)
			}
			if err != nil {
				return nil, err
			}
			clients = append(clients, producer)
		}
		var group errgroup.Group
		var committed atomic.Int64
		began := time.Now()
		for _, producer := range clients {
			group.Go(func() (err error) {
				for ; err == nil && time.Since(began) < duration; committed.Add(1) {
					err = commit(producer)
				}
				return err
			})
		}
		err := group.Wait()
		return []Figure{{"commits/s", float64(committed.Load()) / time.Since(began).Seconds()}}, err
	})
}

// FirstRecord creates a topic, writes a record, and reads it through a new group.
func FirstRecord(ctx context.Context, broker Broker) error {
	topic, err := NewTopic(ctx, broker, 1)
	if err != nil {
		return err
	}
	if err := topic.Touch(ctx); err != nil {
		return err
	}
	consumer, err := Connect(ctx, broker.Addresses(), kgo.ConsumerGroup(newName()), kgo.ConsumeTopics(topic.Name))
	if err != nil {
		return err
	}
	return readAll(ctx, consumer, 1, func(*kgo.Record) {})
}

// Echo returns a function that writes records of 1 KiB to a new topic, and reads them through a group.
func Echo(ctx context.Context, broker Broker, records int) (func() error, error) {
	topic, err := NewTopic(ctx, broker, 4)
	if err != nil {
		return nil, err
	}
	pool := values(1, 1024)
	client, err := Connect(ctx, broker.Addresses(), kgo.ProducerLinger(0), kgo.ConsumerGroup(newName()), kgo.ConsumeTopics(topic.Name))
	return func() error {
		if err := writeAll(ctx, client, topic, records, pool); err != nil {
			return err
		}
		return readAll(ctx, client, records, func(*kgo.Record) {})
	}, err
}
