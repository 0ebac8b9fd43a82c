package load

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Broadcast has consumers, each a group of its own, read one partition. Each call of the function that it
// returns writes one record, and waits until every consumer has read and committed it.
func Broadcast(ctx context.Context, broker Broker, consumers int) (func() error, error) {
	topic, err := NewTopic(ctx, broker, 1)
	if err != nil {
		return nil, err
	}
	producer, err := Connect(ctx, broker.Addresses(), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	readers := make([]*kgo.Client, consumers)
	for i := range readers {
		name := newName()
		readers[i], err = Connect(ctx, broker.Addresses(), kgo.ClientID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics(topic.Name), kgo.DisableAutoCommit())
		if err != nil {
			return nil, err
		}
	}
	pool := values(1, 1024)
	return func() error {
		if err := writeAll(ctx, producer, topic, 1, pool); err != nil {
			return err
		}
		var all errgroup.Group
		for _, reader := range readers {
			all.Go(func() error {
				if err := readAll(ctx, reader, 1, func(*kgo.Record) {}); err != nil {
					return err
				}
				return reader.CommitUncommittedOffsets(ctx)
			})
		}
		return all.Wait()
	}, nil
}
