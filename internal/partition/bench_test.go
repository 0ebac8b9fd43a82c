package partition_test

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/journal"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/seglog"
)

// BenchmarkSyncedWrites keeps 256 batches of 1 KiB in flight to the real disk.
func BenchmarkSyncedWrites(b *testing.B) {
	for _, count := range []int{1, 1000} {
		for _, journaled := range []bool{true, false} {
			b.Run(fmt.Sprintf("partitions=%d/journal=%t", count, journaled), func(b *testing.B) {
				err := host.Run(b.Context(), sched.NewScope(host.New()), func(t *sched.Task) error { return writeSynced(b, t, count, journaled) })
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

func writeSynced(b *testing.B, t *sched.Task, count int, journaled bool) error {
	const inFlight, valueBytes, syncWidth = 256, 1024, 16
	disk, logger := host.Dir(b.TempDir()), slog.New(slog.DiscardHandler)
	env := partition.Env{Scope: t.Scope().Child(), Store: seglog.NewStore(t.Scope().Host(), disk, logger, 4*count)}
	defer env.Store.Close()
	defer env.Scope.Join(t)
	defer env.Scope.Cancel()
	partitions := make([]*partition.Partition, count)
	if journaled {
		shared, err := journal.Open(t, journal.Env{Scope: env.Scope, Disk: disk, Logger: logger, Release: func(t *sched.Task) error {
			failures := make([]error, count)
			sched.FanOut(t, "sync", count, syncWidth, func(t *sched.Task, i int) { failures[i] = partitions[i].Sync(t) })
			return errors.Join(failures...)
		}})
		if err != nil {
			return err
		}
		defer shared.Close(t)
		shared.Started()
		env.Journal = partition.NewJournal(env.Scope, shared)
	}
	written := batch.Build(batch.Anonymous, batch.None, batch.Record{Value: make([]byte, valueBytes)})
	for i := range partitions {
		spec := partition.Spec{Name: event.Partition{Index: int32(i)}, TopicID: [16]byte{1}, Dir: fmt.Sprint(i)}
		partitions[i] = partition.New(env, spec, partition.InternalConfig(true))
		if _, err := partitions[i].Append(t.Now(), written, partition.Guard{}); err != nil {
			return err
		}
	}
	b.SetBytes(valueBytes)
	var receipts [inFlight]partition.Receipt
	for i := 0; b.Loop(); i++ {
		var err error
		if i >= inFlight {
			err = partitions[(i-inFlight)%count].AwaitCommit(t, receipts[i%inFlight], sched.Forever)
		}
		if err == nil {
			receipts[i%inFlight], err = partitions[i%count].Append(t.Now(), written, partition.Guard{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
