// Pipeline reads orders, works out each one's total, and writes it to orders-enriched,
// exactly once: the output and the input's offsets are committed in one transaction.
// Kill it at any moment and start it again, or run several with different -id.
//
//	weir serve --topic orders:3 --topic orders-enriched:3
//	go run ./examples/pipeline
//	echo '{"item":"tea","quantity":3,"unit_cents":250}' | weir produce --topic orders
//	weir consume --topic orders-enriched --from-beginning --isolation-level read_committed
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stderr io.Writer) (status int) {
	flags := flag.NewFlagSet("pipeline", flag.ContinueOnError)
	flags.SetOutput(stderr)
	p := pipeline{transform: enrich, logger: slog.New(slog.NewTextHandler(stderr, nil))}
	flags.StringVar(&p.broker, "bootstrap-server", "localhost:9092", "a broker's `HOST:PORT`")
	flags.StringVar(&p.transactionalID, "id", "enricher-1", "this instance's transactional id; keep it over restarts")
	if err := flags.Parse(args); err != nil {
		return 2
	}
	if err := p.run(ctx); err != nil {
		_, _ = fmt.Fprintln(stderr, "pipeline:", err)
		return 1
	}
	return 0
}
