package goservice

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func franzGoOptions(i instance) []kgo.Opt {
	balancers := map[string]kgo.GroupBalancer{
		"cooperative-sticky": kgo.CooperativeStickyBalancer(),
		"range":              kgo.RangeBalancer(),
		"roundrobin":         kgo.RoundRobinBalancer(),
		"sticky":             kgo.StickyBalancer(),
		"uniform":            kgo.CooperativeStickyBalancer(), // which KIP-848 asks for by this name
	}
	resets := map[string]kgo.Offset{"earliest": kgo.NewOffset().AtStart(), "latest": kgo.NewOffset().AtEnd()}
	options := []kgo.Opt{
		kgo.SeedBrokers(i["bootstrap"]),
		kgo.ClientID(i["client-id"]),
		kgo.ConsumerGroup(i["group"]),
		kgo.ConsumeTopics(i["topic"]),
		kgo.Balancers(balancers[i["assignor"]]),
		kgo.ConsumeResetOffset(resets[i["reset"]]),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(i.duration("session-ms")),
		kgo.RebalanceTimeout(i.duration("poll-ms")),
		kgo.HeartbeatInterval(heartbeatInterval),
		kgo.FetchMaxWait(fetchWait),
		kgo.MetadataMinAge(time.Second),
		kgo.MetadataMaxAge(i.duration("metadata-ms")),
	}
	if i["protocol"] == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	return options
}

func runFranzGo(ctx context.Context, i instance) error {
	client, err := kgo.NewClient(franzGoOptions(i)...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	for ctx.Err() == nil {
		fetches := client.PollRecords(ctx, batchSize)
		if ctx.Err() == nil {
			i.note(fetches.Err())
		}
		var handled []*kgo.Record
		fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
			handled = append(handled, handleFranzGo(client, i, partition.Records)...)
		})
		i.note(client.CommitRecords(context.WithoutCancel(ctx), handled...))
		client.AllowRebalance()
	}
	return nil
}

// handleFranzGo handles records of one partition, and returns those that are done.
func handleFranzGo(client *kgo.Client, i instance, records []*kgo.Record) []*kgo.Record {
	for done, record := range records {
		switch i.handle(record.Partition, record.Offset) {
		case "pause":
			client.PauseFetchTopics(record.Topic)
			time.AfterFunc(i.duration("pause-ms"), func() { client.ResumeFetchTopics(record.Topic) })
		case "retry":
			position := kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset}
			client.SetOffsets(map[string]map[int32]kgo.EpochOffset{record.Topic: {record.Partition: position}})
			return records[:done]
		}
	}
	return records
}
