// Package serve has the commands that run a broker, and a proxy.
package serve

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/host"
)

// Command returns `weir serve`.
func Command() *cobra.Command {
	var given flags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker",
		Long: `Run a broker until SIGINT or SIGTERM. Once it can serve, it prints one line:

  weir ready kafka=127.0.0.1:9092 http=127.0.0.1:9192

Flags beat the environment, which beats the --config file. The environment gives
WEIR_DATA_DIR and the like for flags, and KAFKA_NUM_PARTITIONS and the like for
settings.`,
		Example: `  weir serve
  weir serve --memory --topic orders:3
  weir serve --config server.properties --set log.retention.hours=24`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := given.config(cmd)
			if err == nil {
				config.Logger, err = given.logger(cmd.ErrOrStderr())
			}
			if err != nil {
				return err
			}
			return run(cmd, config.Logger, func(ctx context.Context) (*weir.Broker, error) { return weir.Start(ctx, config) })
		},
	}
	given.declare(cmd)
	return cmd
}

// running is a broker or a proxy that has started.
type running interface {
	Addr() string
	HTTPAddr() string
	Close() error
}

// run serves until the command's context ends.
func run[R running](cmd *cobra.Command, logger *slog.Logger, start func(context.Context) (R, error)) error {
	ctx := cmd.Context()
	host.FitCollector()
	started, err := start(ctx)
	if err != nil {
		if ctx.Err() != nil {
			logger.Info("stopped before it was ready", "cause", err)
			return nil
		}
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "weir ready kafka=%s http=%s\n", started.Addr(), cmp.Or(started.HTTPAddr(), httpOff))
	if err := notifyReady(ctx); err != nil {
		logger.Warn("cannot tell systemd that Weir is ready", "error", err)
	}
	<-ctx.Done()
	logger.Info("stopping")
	return started.Close()
}
