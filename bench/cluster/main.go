//go:build linux

// Command cluster measures three nodes on loopback: how soon writes resume after the loss of a
// leader, what a rolling restart does to writers, and what idle partitions cost.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/bench/harness"
)

const (
	topic          = "bench"
	busyPartitions = 6
	idlePartitions = 1000
	// settleTime lets connections and claims come to rest between two measurements.
	settleTime = time.Second
	timeLimit  = 20 * time.Minute
)

var (
	binary = flag.String("weir", "weir", "the binary to measure")
	runs   = flag.Int("runs", 9, "how often to take each measure")
	window = flag.Duration("idle", 10*time.Second, "how long each sample of idle CPU time lasts")
)

// measure is given a new cluster with the topic, and a client of it.
type measure struct {
	partitions int32
	take       func(context.Context, *cluster, *kgo.Client) ([]harness.Row, error)
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	var rows []harness.Row
	for _, m := range []measure{{1, afterKill}, {1, afterPause}, {busyPartitions, rollingRestarts}, {idlePartitions, idle}} {
		err := withCluster(ctx, *binary, func(c *cluster) error {
			client, err := connect(c.addresses[:]...)
			if err != nil {
				return err
			}
			defer client.Close()
			admin := kadm.NewClient(client)
			admin.SetTimeoutMillis(int32(time.Minute.Milliseconds()))
			if _, err := admin.CreateTopic(ctx, m.partitions, nodeCount, nil, topic); err != nil {
				return err
			}
			taken, err := m.take(ctx, c, client)
			rows = append(rows, taken...)
			return err
		})
		if err != nil {
			return err
		}
	}
	return harness.Print(rows...)
}

// failover times lose, which is to end with a write to the next leader, and then has repair bring the node back.
func failover(ctx context.Context, client *kgo.Client, title string, lose, repair func(leader int) error) ([]harness.Row, error) {
	row := harness.Row{Title: title}
	for range *runs {
		time.Sleep(settleTime)
		nodes, err := leaders(ctx, client, topic)
		if err := errors.Join(err, client.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()); err != nil {
			return nil, err
		}
		began := time.Now()
		err = lose(nodes[0])
		row.Values = append(row.Values, harness.Millis(time.Since(began)))
		if err := errors.Join(err, repair(nodes[0])); err != nil {
			return nil, err
		}
	}
	return []harness.Row{row}, nil
}

func afterKill(ctx context.Context, c *cluster, client *kgo.Client) ([]harness.Row, error) {
	return failover(ctx, client, "kill -9 of the leader to the producer's next write, ms", func(leader int) error {
		_ = c.end(leader, syscall.SIGKILL) // which it reports as a failure
		return client.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()
	}, func(leader int) error { return c.start(ctx, leader) })
}

func afterPause(ctx context.Context, c *cluster, client *kgo.Client) ([]harness.Row, error) {
	return failover(ctx, client, "SIGSTOP of the leader to a new producer's write, ms", func(leader int) error {
		if err := c.processes[leader].Process.Signal(syscall.SIGSTOP); err != nil {
			return err
		}
		return c.writeElsewhere(ctx, topic, leader)
	}, func(leader int) error { return c.processes[leader].Process.Signal(syscall.SIGCONT) })
}

func rollingRestarts(ctx context.Context, c *cluster, client *kgo.Client) ([]harness.Row, error) {
	written, slowest := harness.Row{Title: "Writes during a rolling restart"}, harness.Row{Title: "The slowest of them, ms"}
	var failures []error
	for range *runs {
		result, err := whileWriting(ctx, client, topic, busyPartitions, func() error {
			for id := range nodeCount {
				time.Sleep(settleTime)
				if _, err := leaders(ctx, client, topic); err != nil {
					return err
				}
				if err := errors.Join(c.end(id, syscall.SIGTERM), c.start(ctx, id)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		written.Values, slowest.Values = append(written.Values, float64(result.written)), append(slowest.Values, harness.Millis(result.longestLatency))
		failures = append(failures, result.failures...)
	}
	if len(failures) > 0 {
		log.Printf("the first write that failed: %v", failures[0])
	}
	return []harness.Row{written, slowest, {Title: "Failed writes, over all rolling restarts", Values: []float64{float64(len(failures))}}}, nil
}

func idle(ctx context.Context, c *cluster, client *kgo.Client) ([]harness.Row, error) {
	const samples = 3
	records := make([]*kgo.Record, idlePartitions)
	for partition := range int32(idlePartitions) {
		records[partition] = &kgo.Record{Topic: topic, Partition: partition}
	}
	_, err := leaders(ctx, client, topic)
	if err := errors.Join(err, client.ProduceSync(ctx, records...).FirstErr()); err != nil {
		return nil, err
	}
	time.Sleep(*window)
	rows := make([]harness.Row, nodeCount)
	var before [nodeCount]time.Duration
	for sample := range 1 + samples {
		if sample > 0 {
			time.Sleep(*window)
		}
		for id := range nodeCount {
			used, err := c.cpuTime(id)
			if err != nil {
				return nil, err
			} else if sample > 0 {
				rows[id].Values = append(rows[id].Values, 100*(used-before[id]).Seconds()/window.Seconds())
			}
			rows[id].Title, before[id] = fmt.Sprintf("CPU of node %d with %d idle partitions, %% of a core", id, idlePartitions), used
		}
	}
	return rows, nil
}
