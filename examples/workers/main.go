// Workers is a work queue on a share group. Any number of workers take jobs from one
// partition. A job that fails is tried again, and one that cannot be read, or fails
// five times, goes to a dead-letter topic. Start it as often as you like, and kill any.
//
//	weir serve
//	go run ./examples/workers
//	printf '%s\n' '{"name":"resize"}' '{"name":"email","fails":2}' '{"name":"doomed","fails":9}' 'oops' | weir produce --topic jobs
//	weir consume --topic dlq.jobs --from-beginning --formatter-property print.headers=true
//	weir share-groups --describe --group workers
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	flags := flag.NewFlagSet("workers", flag.ContinueOnError)
	flags.SetOutput(stderr)
	broker := flags.String("bootstrap-server", "localhost:9092", "a broker's `HOST:PORT`")
	count := flags.Uint("workers", 3, "how many workers this process runs")
	if err := flags.Parse(args); err != nil {
		return 2
	}
	err := prepare(ctx, *broker)
	if err == nil {
		results, problems := log.New(stdout, "", 0), log.New(stderr, "workers: ", 0)
		failures := make([]error, *count)
		var running sync.WaitGroup
		for i := range failures {
			w := worker{name: fmt.Sprint("worker-", i+1), results: results, problems: problems}
			running.Go(func() { failures[i] = w.run(ctx, *broker) })
		}
		running.Wait()
		err = errors.Join(failures...)
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "workers:", err)
		return 1
	}
	return 0
}
