// Command startup measures how soon a new `weir serve --memory` is of use, and how much memory it holds at idle.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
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
			ready, written, read = append(ready, millis(s.ready)), append(written, millis(s.written)), append(read, millis(s.read))
			processor = append(processor, millis(s.processor))
		case s.residentBytes > 0:
			resident = append(resident, float64(s.residentBytes)/1e6)
		}
	}

	fmt.Printf("%s/%s, %d CPUs, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\truns\tmedian\t10th percentile\t90th percentile")
	fmt.Fprintln(table, row("start to ready line (ms)", ready))
	fmt.Fprintln(table, row("start to first record written (ms)", written))
	fmt.Fprintln(table, row("start to first record read by a new group (ms)", read))
	fmt.Fprintln(table, row("the broker's CPU time for all that (ms)", processor))
	fmt.Fprintln(table, row("resident memory at idle (MB)", resident))
	if err := table.Flush(); err != nil {
		log.Fatal(err)
	}
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func row(title string, values []float64) string {
	if len(values) == 0 {
		return title + "\t0\t-\t-\t-"
	}
	slices.Sort(values)
	percentile := func(p int) float64 { return values[((len(values)-1)*p+50)/100] }
	return fmt.Sprintf("%s\t%d\t%.1f\t%.1f\t%.1f", title, len(values), percentile(50), percentile(10), percentile(90))
}

// sample is one run. Its times count from just before the process was started.
type sample struct {
	ready, written, read time.Duration
	processor            time.Duration // which, unlike those, a busy machine hardly changes
	residentBytes        int64         // 0 where it cannot be measured
}

func measure(binary string, idle time.Duration) (s sample, err error) {
	ctx, kill := context.WithTimeout(context.Background(), runTimeout+idle)
	defer kill()
	broker := exec.CommandContext(ctx, binary, "serve", "--memory", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--topic", topic)
	var brokerLog strings.Builder
	broker.Stderr = &brokerLog
	stdout, err := broker.StdoutPipe()
	if err != nil {
		return s, err
	}
	start := time.Now()
	if err := broker.Start(); err != nil {
		return s, err
	}
	defer func() {
		kill()
		if ended := broker.Wait(); err != nil {
			err = fmt.Errorf("%w\nthe broker ended (%w) with this log:\n%s", err, ended, &brokerLog)
		} else {
			s.processor = broker.ProcessState.UserTime() + broker.ProcessState.SystemTime()
		}
	}()

	var address, httpAddress string
	if _, err := fmt.Fscanf(bufio.NewReader(stdout), "weir ready kafka=%s http=%s\n", &address, &httpAddress); err != nil {
		return s, fmt.Errorf("reading the ready line: %w", err)
	}
	s.ready = time.Since(start)
	if err := writeAndRead(ctx, address, func() { s.written = time.Since(start) }, func() { s.read = time.Since(start) }); err != nil {
		return s, err
	}
	if idle > 0 && runtime.GOOS == "linux" {
		time.Sleep(idle)
		s.residentBytes, err = residentBytes(broker.Process.Pid)
	}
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
