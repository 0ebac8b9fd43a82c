//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	pollInterval = 10 * time.Millisecond
	// retryPause is Java's retry.backoff.ms. franz-go's own pauses, of up to five seconds, would hide the cluster's part.
	retryPause = 100 * time.Millisecond
)

func connect(addresses ...string) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(addresses...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(retryPause), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }), kgo.AlwaysRetryEOF())
}

// leaders returns the leader of each partition of a topic, once all are in sync on every node.
func leaders(ctx context.Context, client *kgo.Client, topic string) ([]int, error) {
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		if nodes, inSync, err := look(ctx, client, topic); err == nil && inSync {
			return nodes, nil
		}
	}
	return nil, fmt.Errorf("waiting for %s to be in sync: %w", topic, ctx.Err())
}

func metadataOf(topic string) *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
}

func look(ctx context.Context, client kmsg.Requestor, topic string) (leaders []int, inSync bool, err error) {
	response, err := metadataOf(topic).RequestWith(ctx, client)
	if err != nil {
		return nil, false, err
	}
	inSync = true
	for _, partition := range response.Topics[0].Partitions {
		leaders, inSync = append(leaders, int(partition.Leader)), inSync && len(partition.ISR) == nodeCount
	}
	return leaders, inSync, kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// writeElsewhere writes to partition 0 once a surviving node names another leader. A producer that
// had a request in flight to a silent node would first sit out its own request timeout.
func (c *cluster) writeElsewhere(ctx context.Context, topic string, silent int) error {
	watcher, err := connect(c.addresses[(silent+1)%nodeCount])
	if err != nil {
		return err
	}
	defer watcher.Close()
	for ; ctx.Err() == nil; time.Sleep(pollInterval) {
		// The node must also be gone from the list, or the producer might ask it for its id.
		response, err := metadataOf(topic).RequestWith(ctx, watcher.SeedBrokers()[0])
		if err != nil || len(response.Brokers) == nodeCount || response.Topics[0].Partitions[0].Leader < 0 {
			continue
		}
		client, err := connect(c.addresses[(silent+1)%nodeCount])
		if err != nil {
			return err
		}
		err = client.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()
		client.Close()
		return err
	}
	return ctx.Err()
}

// tally is what writers have met.
type tally struct {
	mu             sync.Mutex
	written        int
	failures       []error
	longestLatency time.Duration
}

// whileWriting has one record at a time in flight to each partition for as long as work takes.
func whileWriting(ctx context.Context, client *kgo.Client, topic string, partitions int32, work func() error) (*tally, error) {
	result := new(tally)
	working, finish := context.WithCancel(ctx)
	var writers sync.WaitGroup
	for partition := range partitions {
		writers.Go(func() {
			for ; working.Err() == nil; time.Sleep(pollInterval) {
				began := time.Now()
				err := client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition, Value: make([]byte, 100)}).FirstErr()
				result.mu.Lock()
				if result.longestLatency = max(result.longestLatency, time.Since(began)); err != nil {
					result.failures = append(result.failures, err)
				} else {
					result.written++
				}
				result.mu.Unlock()
			}
		})
	}
	err := work()
	finish()
	writers.Wait()
	return result, errors.Join(err, ctx.Err())
}
