// Package client connects Kafka's tools to a cluster. It is the one place where Kafka's client properties become
// franz-go options, and where a failed request becomes an error that says what to do next.
package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/props"
)

// Flags are the flags by which every tool reaches its cluster.
type Flags struct {
	cmd        *cobra.Command
	configFile string
	pairs      []string
	shortcuts  []shortcut
}

// shortcut is a flag that stands for a property.
type shortcut struct{ flag, key string }

// AddFlags gives cmd and its subcommands --bootstrap-server, --command-config and --command-property.
func AddFlags(cmd *cobra.Command) *Flags {
	f := &Flags{cmd: cmd}
	flags := cmd.PersistentFlags()
	flags.String("bootstrap-server", defaultServer, "brokers to connect to first, as `HOST:PORT,...`; or set "+serverVariable)
	flags.StringVar(&f.configFile, "command-config", "", "`FILE` of client properties, such as those for TLS and SASL")
	flags.StringArrayVar(&f.pairs, "command-property", nil, "one client property, as `KEY=VALUE`; repeatable")
	f.Shortcut("bootstrap-server", "bootstrap.servers")
	return f
}

// OlderNames makes each of older another spelling of one of the flags that AddFlags added.
func (f *Flags) OlderNames(name string, older ...string) {
	f.cmd.Flags().AddFlag(f.cmd.PersistentFlags().Lookup(name))
	command.OlderNames(f.cmd.Flags(), name, older...)
}

// Shortcut makes an existing flag set the property key, over any other value for it.
func (f *Flags) Shortcut(flag, key string) {
	f.shortcuts = append(f.shortcuts, shortcut{flag, key})
}

// AddTimeout adds the flag --timeout, which bounds the work of Run.
func (f *Flags) AddTimeout() {
	f.cmd.Flags().String("timeout", strconv.Itoa(int(defaultAPITimeout.Milliseconds())), "give up after this many `MILLISECONDS`")
	f.Shortcut("timeout", "default.api.timeout.ms")
}

// Properties returns the client properties from the file, then the command line, then the shortcuts.
func (f *Flags) Properties() (*props.Set, error) {
	if controller := f.cmd.Flag(ControllerFlag); controller != nil && controller.Changed && f.cmd.Flag("bootstrap-server").Changed {
		return nil, command.Usagef("give only one of --bootstrap-server and --%s", ControllerFlag)
	}
	properties, err := props.Load(f.configFile, f.pairs)
	if err != nil {
		return nil, err
	}
	for _, each := range f.shortcuts {
		if flag := f.cmd.Flag(each.flag); flag.Changed {
			properties.Put(each.key, flag.Value.String())
		}
	}
	properties.ResolveProviders()
	return properties, nil
}

// Run connects, and does an administrative tool's work within default.api.timeout.ms.
func (f *Flags) Run(cmd *cobra.Command, work func(context.Context, *Client) error) error {
	properties, err := f.Properties()
	if err != nil {
		return err
	}
	timeout := properties.Millis("default.api.timeout.ms", defaultAPITimeout, time.Millisecond)
	ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
	defer cancel()
	c, err := Connect(ctx, cmd, properties)
	if err != nil {
		return err
	}
	defer c.Close()
	err = work(ctx, c)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w, or raise default.api.timeout.ms from %d", Explain(err), timeout.Milliseconds())
	}
	return Explain(err)
}
