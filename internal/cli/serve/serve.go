// Package serve is the command that runs a broker.
package serve

import (
	"cmp"
	"fmt"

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
			return run(cmd, config)
		},
	}
	given.declare(cmd)
	return cmd
}

func run(cmd *cobra.Command, config weir.Config) error {
	ctx := cmd.Context()
	host.FitCollector()
	broker, err := weir.Start(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			config.Logger.Info("stopped before it was ready", "cause", err)
			return nil
		}
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "weir ready kafka=%s http=%s\n", broker.Addr(), cmp.Or(broker.HTTPAddr(), httpOff))
	if err := notifyReady(ctx); err != nil {
		config.Logger.Warn("cannot tell systemd that the broker is ready", "error", err)
	}
	<-ctx.Done()
	config.Logger.Info("stopping")
	return broker.Close()
}
