// Command startup measures how soon a new `weir serve --memory` is of use, and how much memory it holds at idle.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/bench/harness"
)

const (
	topic      = "startup"
	runTimeout = time.Minute
)

func main() {
	binary := flag.String("weir", "weir", "the weir binary to measure")
	runs := flag.Int("runs", 51, "starts to time")
	idleRuns := flag.Int("idle-runs", 5, "starts after which to measure memory")
	idle := flag.Duration("idle", 2*time.Second, "how long the broker idles before its memory is measured")
	flag.Parse()
	log.SetFlags(0)
	if *runs < 1 || *idleRuns < 0 {
		log.Fatal("-runs must be at least 1, and -idle-runs at least 0")
	}

	var ready, written, read, processor, resident []float64
	for run := -1; run < *runs+*idleRuns; run++ {
		var pause time.Duration
		if run >= *runs {
			pause = *idle
		}
		s, err := measure(*binary, pause)
		switch {
		case err != nil:
			log.Fatal(err)
		case run < 0: // this one brings the binary into the page cache
		case run < *runs:
			ready, written, read = append(ready, harness.Millis(s.ready)), append(written, harness.Millis(s.written)), append(read, harness.Millis(s.read))
			processor = append(processor, harness.Millis(s.processor))
		case s.residentBytes > 0:
			resident = append(resident, float64(s.residentBytes)/1e6)
		}
	}

	err := harness.Print(
		harness.Row{Title: "start to ready line (ms)", Values: ready},
		harness.Row{Title: "start to first record written (ms)", Values: written},
		harness.Row{Title: "start to first record read by a new group (ms)", Values: read},
		harness.Row{Title: "the broker's CPU time for all that (ms)", Values: processor},
		harness.Row{Title: "resident memory at idle (MB)", Values: resident},
	)
	if err != nil {
		log.Fatal(err)
	}
}

// sample is one run. Its times count from just before the process was started.
type sample struct {
	ready, written, read time.Duration
	processor            time.Duration // which, unlike those, a busy machine hardly changes
	residentBytes        int64         // 0 where it cannot be measured
}

func measure(binary string, idle time.Duration) (s sample, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), runTimeout+idle)
	defer cancel()
	s.processor, err = harness.Serve(ctx, binary, []string{"--memory", "--topic", topic}, func(broker harness.Process) error {
		s.ready = time.Since(broker.Started)
		err := writeAndRead(ctx, broker.Address, func() { s.written = time.Since(broker.Started) }, func() { s.read = time.Since(broker.Started) })
		if err == nil && idle > 0 && runtime.GOOS == "linux" {
			time.Sleep(idle)
			s.residentBytes, err = residentBytes(broker.PID)
		}
		return err
	})
	return s, err
}

// writeAndRead uses two clients with default settings, except that the producer does not linger for 10 ms.
func writeAndRead(ctx context.Context, address string, written, read func()) error {
	const value = "first"
	producer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer producer.Close()
	if err := producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr(); err != nil {
		return err
	}
	written()

	consumer, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumerGroup("new"), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer consumer.Close()
	fetches := consumer.PollFetches(ctx)
	read()
	if records := fetches.Records(); len(records) != 1 || string(records[0].Value) != value {
		return errors.Join(errors.New("the group did not read the record"), fetches.Err())
	}
	return nil
}

func residentBytes(pid int) (int64, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	var totalPages, residentPages int64
	_, err = fmt.Sscan(string(data), &totalPages, &residentPages)
	return residentPages * int64(os.Getpagesize()), err
}
