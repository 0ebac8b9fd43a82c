package load

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Share has four members of a share group take and accept a backlog of records of 100 bytes, in batches of 16 KiB on four partitions.
func Share(records int) Load {
	const members, partitions = 4, 4
	pool := values(4099, 100)
	return func(ctx context.Context, broker Broker) (Round, error) {
		topic, err := NewTopic(ctx, broker, partitions)
		if err != nil {
			return nil, err
		}
		producer, err := Connect(ctx, broker.Addresses(), kgo.ProducerBatchMaxBytes(16<<10))
		if err := errors.Join(err, startAtEarliest(ctx, topic.Client, topic.Name)); err != nil {
			return nil, err
		}
		var refusals atomic.Int64
		consumers := make([]*kgo.Client, members)
		for i := range consumers {
			consumers[i], err = Connect(ctx, broker.Addresses(), kgo.ShareGroup(topic.Name), kgo.ConsumeTopics(topic.Name),
				kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
					if !results.Ok() {
						refusals.Add(1)
					}
				}))
			if err != nil {
				return nil, err
			}
		}
		return func(settle func() error) ([]Figure, error) {
			if err := errors.Join(writeAll(ctx, producer, topic, records, pool), settle()); err != nil {
				return nil, err
			}
			began := time.Now()
			err := acceptAll(ctx, consumers, int64(records))
			if refusals.Load() > 0 {
				err = errors.Join(err, errors.New("acknowledgements were refused"))
			}
			return []Figure{{"records/s", float64(records) / time.Since(began).Seconds()}}, err
		}, nil
	}
}

func startAtEarliest(ctx context.Context, client *kgo.Client, group string) error {
	response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}).RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func acceptAll(ctx context.Context, consumers []*kgo.Client, records int64) error {
	group, failed := errgroup.WithContext(ctx)
	polling, finish := context.WithCancel(failed)
	defer finish()
	var accepted atomic.Int64
	for _, consumer := range consumers {
		group.Go(func() error {
			for polling.Err() == nil {
				fetches := consumer.PollFetches(polling)
				if err := fetches.Err(); err != nil && polling.Err() == nil {
					return err
				}
				if consumer.MarkAcks(kgo.AckAccept); accepted.Add(int64(fetches.NumRecords())) >= records {
					finish()
				}
			}
			return consumer.FlushAcks(failed)
		})
	}
	return group.Wait()
}
