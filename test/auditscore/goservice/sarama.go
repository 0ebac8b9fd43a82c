package goservice

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

func saramaConfig(i instance) *sarama.Config {
	strategies := map[string]sarama.BalanceStrategy{
		"range":              sarama.NewBalanceStrategyRange(),
		"roundrobin":         sarama.NewBalanceStrategyRoundRobin(),
		"sticky":             sarama.NewBalanceStrategySticky(),
		"cooperative-sticky": sarama.NewBalanceStrategyCooperativeSticky(),
	}
	starts := map[string]int64{"earliest": sarama.OffsetOldest, "latest": sarama.OffsetNewest}
	config := sarama.NewConfig()
	config.ClientID = i["client-id"]
	config.Metadata.RefreshFrequency = i.duration("metadata-ms")
	config.Consumer.Offsets.Initial = starts[i["reset"]]
	config.Consumer.Group.Session.Timeout = i.duration("session-ms")
	config.Consumer.Group.Heartbeat.Interval = heartbeatInterval
	config.Consumer.Group.Rebalance.Timeout = i.duration("poll-ms")
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{strategies[i["assignor"]]}
	return config
}

// runSarama marks each record once it is handled. The library commits the marks each second, and
// when a session ends.
func runSarama(ctx context.Context, i instance) error {
	client, err := sarama.NewClient([]string{i["bootstrap"]}, saramaConfig(i))
	if err != nil {
		return err
	}
	defer client.Close()
	if i["library"] == "sarama-plain" {
		if err := startPlainConsumer(ctx, client, i); err != nil {
			return err
		}
	}
	group, err := sarama.NewConsumerGroupFromClient(i["group"], client)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		i.note(group.Consume(ctx, []string{i["topic"]}, saramaHandler{i, group}))
	}
	i.note(group.Close())
	return nil
}

// startPlainConsumer reads the whole topic outside the group, on the group's own connection.
func startPlainConsumer(ctx context.Context, client sarama.Client, i instance) error {
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return err
	}
	partitions, err := consumer.Partitions(i["topic"])
	if err != nil {
		return err
	}
	for _, partition := range partitions {
		reader, err := consumer.ConsumePartition(i["topic"], partition, sarama.OffsetOldest)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, reader.AsyncClose)
		go func() {
			for message := range reader.Messages() {
				i.tell("peeked %d %d", message.Partition, message.Offset)
			}
		}()
	}
	return nil
}

type saramaHandler struct {
	instance instance
	group    sarama.ConsumerGroup
}

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for {
		select {
		case <-session.Context().Done():
			return nil
		case message, open := <-claim.Messages():
			if !open {
				return nil
			}
			switch h.instance.handle(message.Partition, message.Offset) {
			case "pause":
				h.group.PauseAll()
				time.AfterFunc(h.instance.duration("pause-ms"), h.group.ResumeAll)
			case "retry":
				return nil // a claim cannot seek; the next session starts at the commit
			}
			session.MarkMessage(message, "")
		}
	}
}
