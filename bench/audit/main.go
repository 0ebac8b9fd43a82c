// Command audit measures the share of the broker's CPU time that the delivery audit takes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/bench/harness"
)

const (
	topic      = "load"
	runTimeout = 5 * time.Minute
)

// load is rounds of records, each written and then read by a group before the next.
type load struct {
	title           string
	rounds, records int
}

// The audit works for each request and not for each byte, so the second is its worst case.
var loads = []load{{"1,000 records a round", 200, 1000}, {"1 record a round", 3000, 1}}

func main() {
	binary := flag.String("weir", "weir", "the weir binary to measure")
	runs := flag.Int("runs", 9, "runs of each load")
	flag.Parse()
	log.SetFlags(0)

	var rows []harness.Row
	for _, l := range loads {
		without, cost := harness.Row{Title: l.title + ": CPU without the audit (ms)"}, harness.Row{Title: l.title + ": the audit adds (%)"}
		for run := range *runs {
			on, off, err := compare(*binary, l, run%2 == 0)
			if err != nil {
				log.Fatal(err)
			}
			without.Values, cost.Values = append(without.Values, harness.Millis(off)), append(cost.Values, 100*(on.Seconds()/off.Seconds()-1))
		}
		rows = append(rows, without, cost)
	}
	if err := harness.Print(rows...); err != nil {
		log.Fatal(err)
	}
}

// compare gives two brokers each round in turn, so that both meet the same noise.
func compare(binary string, l load, auditFirst bool) (on, off time.Duration, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), runTimeout)
	defer cancel()
	var second time.Duration
	first, err := serve(ctx, binary, auditFirst, func(a harness.Process) (err error) {
		second, err = serve(ctx, binary, !auditFirst, func(b harness.Process) error { return l.play(ctx, a.Address, b.Address) })
		return err
	})
	if auditFirst {
		return first, second, err
	}
	return second, first, err
}

func serve(ctx context.Context, binary string, audit bool, use func(harness.Process) error) (time.Duration, error) {
	dir, err := os.MkdirTemp("", "weir-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	return harness.Serve(ctx, binary, []string{"--data-dir", dir, "--topic", topic + ":4", "--set", fmt.Sprint("weir.audit.enable=", audit)}, use)
}

func (l load) play(ctx context.Context, addresses ...string) error {
	var clients []*kgo.Client
	for _, address := range addresses {
		client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
			kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ConsumerGroup("readers"), kgo.ConsumeTopics(topic))
		if err != nil {
			return err
		}
		defer client.Close()
		clients = append(clients, client)
	}
	for range l.rounds {
		for _, client := range clients {
			if err := l.round(ctx, client); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l load) round(ctx context.Context, client *kgo.Client) error {
	value, records := make([]byte, 1024), make([]*kgo.Record, l.records)
	for i := range records {
		records[i] = kgo.SliceRecord(value)
	}
	err := client.ProduceSync(ctx, records...).FirstErr()
	for read := 0; read < l.records && err == nil; {
		fetches := client.PollFetches(ctx)
		read, err = read+fetches.NumRecords(), errors.Join(fetches.Err(), ctx.Err())
	}
	return err
}
