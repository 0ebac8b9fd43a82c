package sim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/httpapi"
)

// PlaygroundCommand returns `weir playground`.
func PlaygroundCommand() *cobra.Command {
	var address string
	var hosts []string
	cmd := &cobra.Command{
		Use: "playground", Short: "Watch the simulator's scenarios in a browser, with no broker",
		Long: `Serve the playground until SIGINT or SIGTERM, and print its address. It starts no broker
and stores nothing. A running broker has the same pages, at /playground.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			name, _, err := config.SplitAddress(address)
			if err != nil {
				return command.Usagef("--http: %w", err)
			}
			listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", address)
			if err != nil {
				return fmt.Errorf("%w; choose another address with --http", err)
			}
			server := &http.Server{
				Handler: httpapi.Playground(append(hosts, name)), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 3 * time.Minute,
				IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
			}
			defer context.AfterFunc(cmd.Context(), func() { _ = server.Close() })() // Serve reports what matters
			fmt.Fprintf(cmd.OutOrStdout(), "The playground is at http://%s%s\n", listener.Addr(), httpapi.PlaygroundPath)
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "http", "127.0.0.1:9193", "serve on `HOST:PORT`; port 0 takes a free one")
	cmd.Flags().StringArrayVar(&hosts, "allow-host", nil, "also answer to the host `NAME`, besides localhost and IP addresses; repeatable")
	return cmd
}
