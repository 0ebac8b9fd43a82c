package goservice

import (
	"context"
	"time"

	"github.com/segmentio/kafka-go"
)

func kafkaGoConfig(i instance) kafka.ReaderConfig {
	balancers := map[string]kafka.GroupBalancer{
		"range":         kafka.RangeGroupBalancer{},
		"roundrobin":    kafka.RoundRobinGroupBalancer{},
		"rack-affinity": kafka.RackAffinityGroupBalancer{},
	}
	starts := map[string]int64{"earliest": kafka.FirstOffset, "latest": kafka.LastOffset}
	return kafka.ReaderConfig{
		Brokers:                []string{i["bootstrap"]},
		Dialer:                 &kafka.Dialer{ClientID: i["client-id"], Timeout: kafka.DefaultDialer.Timeout},
		GroupID:                i["group"],
		Topic:                  i["topic"],
		GroupBalancers:         []kafka.GroupBalancer{balancers[i["assignor"]]},
		StartOffset:            starts[i["reset"]],
		SessionTimeout:         i.duration("session-ms"),
		RebalanceTimeout:       i.duration("poll-ms"),
		HeartbeatInterval:      heartbeatInterval,
		MaxWait:                4 * fetchWait, // it is also the deadline of the read
		JoinGroupBackoff:       time.Second,
		WatchPartitionChanges:  true,
		PartitionWatchInterval: i.duration("metadata-ms"),
	}
}

// runKafkaGo has a reader that can neither seek nor pause in a group. So it retries with a new
// reader, and pauses by not asking for records.
func runKafkaGo(ctx context.Context, i instance) error {
	for ctx.Err() == nil {
		reader := kafka.NewReader(kafkaGoConfig(i))
		readUntilRetry(ctx, reader, i)
		if err := reader.Close(); err != nil {
			return err
		}
	}
	return nil
}

func readUntilRetry(ctx context.Context, reader *kafka.Reader, i instance) {
	for ctx.Err() == nil {
		message, err := reader.FetchMessage(ctx)
		if err != nil {
			i.note(err)
			continue
		}
		answer := i.handle(int32(message.Partition), message.Offset)
		if answer == "retry" {
			return
		}
		i.note(reader.CommitMessages(context.WithoutCancel(ctx), message))
		if answer == "pause" {
			select {
			case <-time.After(i.duration("pause-ms")):
			case <-ctx.Done():
			}
		}
	}
}
