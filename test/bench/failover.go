//go:build linux

package main

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

const (
	afterKill    = "Writes resume after the leader's kill -9, ms"
	afterPause   = "A new producer can write after the leader's SIGSTOP, ms"
	failedWrites = "Writes that fail in all rolling restarts"
	idleCPU      = "1,000 idle partitions, % of a core a node"

	nodeCount = 3
	// settleTime lets connections and claims come to rest between two measurements.
	settleTime   = time.Second
	writeTimeout = 2 * time.Second
)

var failover = suite{"failover", "Losing a node", measureFailover, []report.Target{
	under(afterKill, 2000), under(afterPause, 2000), under(failedWrites, 0), under(idleCPU, 5),
}}

// trial is a new cluster with one topic.
type trial struct {
	*subject.Broker
	topic *load.Topic
	table *report.Table
}

func measureFailover(ctx context.Context, table *report.Table) error {
	for _, m := range []struct {
		partitions int
		take       func(trial, context.Context) error
	}{{1, trial.kills}, {1, trial.pauses}, {6, trial.rollingRestarts}, {1000, trial.idle}} {
		err := subject.WithOne(ctx, subject.Weir(nodeCount), func(b *subject.Broker) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			topic, err := load.NewTopic(ctx, b, m.partitions)
			if err != nil {
				return err
			}
			return m.take(trial{b, topic, table}, ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loseLeaders times lose, which is to end with a write to the next leader, and then has repair bring the node back.
func (t trial) loseLeaders(ctx context.Context, row string, lose, repair func(leader int) error) error {
	for range *rounds {
		time.Sleep(settleTime)
		if err := errors.Join(t.topic.AwaitInSync(ctx, nodeCount), t.topic.Touch(ctx)); err != nil {
			return err
		}
		leader, began := slices.Index(t.Addresses(), t.topic.Leaders[0]), time.Now()
		err := lose(leader)
		t.table.Add(row, weir, load.Millis(time.Since(began)))
		if err := errors.Join(err, repair(leader)); err != nil {
			return err
		}
	}
	return nil
}

func (t trial) kills(ctx context.Context) error {
	return t.loseLeaders(ctx, afterKill, func(leader int) error {
		t.Nodes[leader].Kill()
		return t.topic.Touch(ctx)
	}, func(leader int) error { return t.Start(ctx, t.Nodes[leader]) })
}

func (t trial) pauses(ctx context.Context) error {
	return t.loseLeaders(ctx, afterPause, func(leader int) error {
		if err := syscall.Kill(t.Nodes[leader].ID(), syscall.SIGSTOP); err != nil {
			return err
		}
		return t.writeThrough(ctx, t.Nodes[(leader+1)%nodeCount])
	}, func(leader int) error { return syscall.Kill(t.Nodes[leader].ID(), syscall.SIGCONT) })
}

// writeThrough has a new producer write once a surviving node names another leader. One that
// had a request in flight to a silent node would first sit out its own request timeout.
func (t trial) writeThrough(ctx context.Context, survivor *subject.Node) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher, watcherErr := load.Connect(ctx, []string{survivor.Address})
	producer, producerErr := load.Connect(ctx, []string{survivor.Address})
	if err := errors.Join(watcherErr, producerErr); err != nil {
		return err
	}
	for ; ctx.Err() == nil; time.Sleep(load.PollInterval) {
		// The node must also be gone from the list, or the producer might ask it for its id.
		response, err := t.topic.Metadata(ctx, watcher.SeedBrokers()[0])
		if err == nil && len(response.Brokers) < nodeCount && response.Topics[0].Partitions[0].Leader >= 0 {
			return producer.ProduceSync(ctx, &kgo.Record{Topic: t.topic.Name}).FirstErr()
		}
	}
	return ctx.Err()
}

func (t trial) rollingRestarts(ctx context.Context) error {
	var failures []error
	var acknowledged int
	for range *rounds {
		result, err := t.whileWriting(ctx, func() error {
			for _, node := range t.Nodes {
				time.Sleep(settleTime)
				if err := errors.Join(t.topic.AwaitInSync(ctx, nodeCount), node.Stop(), t.Start(ctx, node)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		t.table.Add("Writes during a rolling restart", weir, float64(result.written))
		t.table.Add("The slowest of them, ms", weir, load.Millis(result.longestLatency))
		failures, acknowledged = append(failures, result.failures...), acknowledged+result.written
	}
	if t.table.Add(failedWrites, weir, float64(len(failures))); len(failures) > 0 {
		log.Printf("the first write that failed: %v", failures[0])
		return nil
	}
	return errors.Join(t.topic.AwaitInSync(ctx, nodeCount), t.topic.CheckRecords(ctx, acknowledged))
}

// tally is what writers have met.
type tally struct {
	mu             sync.Mutex
	written        int
	failures       []error
	longestLatency time.Duration
}

// whileWriting has one record at a time in flight to each partition for as long as work takes.
func (t trial) whileWriting(ctx context.Context, work func() error) (*tally, error) {
	result := new(tally)
	working, finish := context.WithCancel(ctx)
	var writers sync.WaitGroup
	for partition := range int32(len(t.topic.Leaders)) {
		writers.Go(func() {
			for ; working.Err() == nil; time.Sleep(load.PollInterval) {
				began := time.Now()
				patience, giveUp := context.WithTimeout(ctx, writeTimeout)
				err := t.topic.Client.ProduceSync(patience, &kgo.Record{Topic: t.topic.Name, Partition: partition, Value: make([]byte, 100)}).FirstErr()
				giveUp()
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

func (t trial) idle(ctx context.Context) error {
	const window = 5 * time.Second
	if err := t.topic.Touch(ctx); err != nil {
		return err
	}
	time.Sleep(window)
	for range *rounds {
		before := t.CPUTime()
		time.Sleep(window)
		t.table.Add(idleCPU, weir, 100*(t.CPUTime()-before).Seconds()/window.Seconds()/nodeCount)
	}
	return nil
}
