package serve

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/proxy/upstream"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/server/setup"
)

// proxyFlags has those of `weir serve` that apply, and its own.
type proxyFlags struct {
	flags
	upstream, commandConfig string
	timeout                 string
	commandProperties       []string
	enableWrites            bool
}

// ProxyCommand returns `weir proxy`.
func ProxyCommand() *cobra.Command {
	given := proxyFlags{flags: flags{fsync: "always"}}
	cmd := &cobra.Command{
		Use:   "proxy",
		Short: "Put the audit, the trace and faults in front of another Kafka",
		Long: `Pass Kafka clients on to another cluster, and keep the audit and the history of what
they do. Clients need only a new bootstrap address. Each broker of a cluster of
several takes the next free port above --listen.

It runs until SIGINT or SIGTERM. Once it can serve, it prints one line:

  weir ready kafka=127.0.0.1:9092 http=127.0.0.1:9192

The environment gives WEIR_UPSTREAM and the like for flags.`,
		Example: `  weir proxy --upstream kafka-1:9092,kafka-2:9092
  weir proxy --upstream localhost:9092 --listen 127.0.0.1:19092 --enable-faults
  weir proxy --upstream kafka:9093 --command-config reader.properties --data-dir audit`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := given.options(cmd)
			if err != nil {
				return err
			}
			return run(cmd, options.Logger, func(ctx context.Context) (*server.Proxy, error) { return server.StartProxy(ctx, options) })
		},
	}
	given.declare(cmd)
	return cmd
}

func (f *proxyFlags) declare(cmd *cobra.Command) {
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&f.upstream, "upstream", "", "pass clients on to the cluster whose brokers include `HOST:PORT,...`")
	set.StringVar(&f.timeout, "upstream-timeout", upstream.DefaultTimeout.String(), "wait this `DURATION` for the cluster to answer the audit's questions, and hold a client no longer for them")
	set.StringVar(&f.commandConfig, "command-config", "", "`FILE` of client properties: how to reach the cluster, and the proxy's own login, which only reads")
	set.StringArrayVar(&f.commandProperties, "command-property", nil, "one such property, as `KEY=VALUE`; repeatable")
	set.StringVar(&f.dataDir, "data-dir", "", "keep the audit and the history in `DIR` (default: in memory)")
	f.declareShared(cmd)
	set.BoolVar(&f.enableWrites, "enable-writes", false, "let the console write records, as its user and never under the proxy's login")
	set.StringArrayVar(&f.users, "user", nil, "let `NAME:PASSWORD` use the console, and see all that the proxy's login may; repeatable")
	set.StringVar(&f.usersFile, "users-file", "", "do that for each NAME:PASSWORD line of `FILE`, which other programs cannot see as they can a flag")
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
}

func (f *proxyFlags) options(cmd *cobra.Command) (options server.ProxyOptions, err error) {
	if err := cmp.Or(refuseEmpty(cmd), refuseSlips(cmd), f.fillFromEnvironment(cmd), f.checkValues()); err != nil {
		return options, err
	}
	if f.upstream == "" {
		return options, command.Usagef("say which cluster to stand in front of, with --upstream HOST:PORT")
	}
	timeout, err := time.ParseDuration(f.timeout)
	if err != nil || timeout <= 0 {
		return options, f.refuse("upstream-timeout", fmt.Errorf("%q is not a duration above 0, such as 10s", f.timeout))
	}
	options = server.ProxyOptions{
		DataDir: f.dataDir, Listen: f.listen, Advertise: f.advertise,
		EnableFaults: f.enableFaults, EnableWrites: f.enableWrites, AnonymousHTTP: f.anonymousHTTP,
	}
	if f.http != httpOff {
		options.HTTP = f.http
	}
	seeds, seedsErr := client.ParseServers(f.upstream)
	users, usersErr := f.parseUsers()
	settings, settingsErr := f.parseSettings()
	logger, loggerErr := f.logger(cmd.ErrOrStderr())
	if err := cmp.Or(f.refuse("upstream", seedsErr), usersErr, settingsErr, loggerErr); err != nil {
		return options, err
	}
	options.Logger = logger
	for _, user := range users {
		options.Users = append(options.Users, cluster.User(user))
	}

	// KAFKA_ variables are left alone: beside a proxy they are likely to describe its cluster.
	described, err := setup.Read(setup.Sources{File: f.configFile, Settings: settings, HasListenFlag: f.listen != ""})
	if err != nil {
		return options, err
	}
	options.Settings = described.Settings
	properties, err := props.Load(f.commandConfig, f.commandProperties)
	if err != nil {
		return options, err
	}
	properties.ResolveProviders()
	options.Upstream, err = client.Upstream(cmd, seeds, properties)
	options.Upstream.Timeout = timeout
	return options, err
}
