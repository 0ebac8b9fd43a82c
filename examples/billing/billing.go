// Package billing is a consumer with a common fault, and the test that finds it.
//
// A group that resets to the latest offset has no position until its first commit. If it
// restarts before then, it misses what was written meanwhile, and its lag still reads 0.
//
//	go test ./examples/billing -run 'Restart$'             # the fixed consumer passes
//	go test ./examples/billing -run 'Restart$' -faulty     # the faulty one fails, and is told why
package billing

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The names that the service uses.
const (
	Topic = "orders"
	Group = "billing"
)

// Run bills orders until ctx ends, and commits each once it is billed. It begins at
// start in a partition for which the group has no commit.
func Run(ctx context.Context, broker string, start kgo.Offset, bill func(order string)) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker), kgo.ConsumerGroup(Group), kgo.ConsumeTopics(Topic),
		kgo.ConsumeResetOffset(start), kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the end of ctx is the order to stop
		}
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(record *kgo.Record) { bill(string(record.Value)) })
		if err := client.CommitUncommittedOffsets(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
}
