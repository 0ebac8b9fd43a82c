package load

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const pulseInterval = 100 * time.Millisecond

// Partition names one.
type Partition struct {
	Topic string
	Index int32
}

// Pulse writes a small record to each partition ten times a second, one at a time, for as long as work takes.
// It returns each partition's slowest write. A write that is not acknowledged within patience is an error.
func Pulse(ctx context.Context, client *kgo.Client, partitions []Partition, patience time.Duration, work func() error) ([]time.Duration, error) {
	slowest := make([]time.Duration, len(partitions))
	failures := make([]error, len(partitions))
	working, finish := context.WithCancel(ctx)
	var writers sync.WaitGroup
	for i, p := range partitions {
		writers.Go(func() {
			for working.Err() == nil && failures[i] == nil {
				began := time.Now()
				failures[i] = writeWithin(ctx, client, p, patience)
				slowest[i] = max(slowest[i], time.Since(began))
				time.Sleep(pulseInterval)
			}
		})
	}
	err := work()
	finish()
	writers.Wait()
	if first := slices.IndexFunc(failures, func(err error) bool { return err != nil }); first >= 0 {
		err = errors.Join(err, failures[first])
	}
	return slowest, err
}

// writeWithin does not use ProduceSync, which outlasts its context once an idempotent write has been sent.
func writeWithin(ctx context.Context, client *kgo.Client, p Partition, patience time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("a write was not acknowledged in "+patience.String()))
	defer cancel()
	outcome := make(chan error, 1)
	record := &kgo.Record{Topic: p.Topic, Partition: p.Index, Value: make([]byte, 100)}
	client.Produce(ctx, record, func(_ *kgo.Record, err error) { outcome <- err })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
