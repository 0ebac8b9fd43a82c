// Package sim is `weir sim`, which lists, shows, runs, explores and exports scenarios, and `weir playground`.
package sim

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// Command returns `weir sim`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Play delivery stories on the real broker, in virtual time",
		Example: `  weir sim list
  weir sim run auto-commit-crash
  weir sim run offset-reset-data-loss --set auto.offset.reset=earliest
  weir sim explore my-consumer.yaml`,
		RunE: func(*cobra.Command, []string) error {
			return command.Usagef("say what to do: list, show, run, explore or export")
		},
	}
	cmd.AddCommand(listCommand(), showCommand(), schemaCommand(), runCommand(), exploreCommand(), exportCommand())
	return cmd
}

func listCommand() *cobra.Command {
	type row struct {
		Name    string `json:"name" column:"NAME"`
		Subject string `json:"subject" column:"SUBJECT"`
		Title   string `json:"title" column:"TITLE"`
	}
	cmd := &cobra.Command{
		Use: "list", Short: "List the bundled scenarios",
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := library.All()
			if err != nil {
				return err
			}
			rows := make([]row, len(all))
			for i, s := range all {
				rows[i] = row{s.Name, s.Subject, s.Title}
			}
			out := output.For(cmd)
			return out.Result(rows, func() { out.Table(rows, output.Layout{Separator: "  "}) })
		},
	}
	output.AddJSONFlag(cmd)
	return cmd
}

func showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Print a bundled scenario's file, to start your own from", Args: oneScenario,
		RunE: func(cmd *cobra.Command, arguments []string) error {
			text, err := library.Text(arguments[0])
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of scenario files",
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := scenario.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
}

func oneScenario(_ *cobra.Command, arguments []string) error {
	if len(arguments) != 1 {
		return command.Usagef("name one scenario; `weir sim list` has the bundled ones")
	}
	return nil
}

// choice is the flags that pick a run of a scenario.
type choice struct {
	seed      uint64
	overrides []string
}

func (c *choice) addFlags(cmd *cobra.Command) {
	cmd.Flags().Uint64Var(&c.seed, "seed", 1, "order what happens at one instant by seed `N`")
	cmd.Flags().StringArrayVar(&c.overrides, "set", nil, "override a Kafka setting: `KEY=VALUE` wherever it applies, or NAME:KEY=VALUE on one actor, topic or group; repeatable")
	output.AddJSONFlag(cmd)
}

// load reads a bundled scenario, or else a file, and applies the overrides.
func (c *choice) load(name string) (*scenario.Scenario, error) {
	s, err := read(name)
	if err != nil {
		return nil, err
	}
	s, err = s.Override(c.overrides...)
	if err != nil {
		return nil, command.Usagef("--set %w", err)
	}
	return s, nil
}

func read(name string) (*scenario.Scenario, error) {
	if slices.Contains(library.Names(), name) {
		return library.Load(name)
	}
	data, err := readFile(name)
	if err != nil {
		return nil, err
	}
	return scenario.Parse(name, data)
}

func readFile(name string) ([]byte, error) {
	data, err := command.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
		return nil, fmt.Errorf("%w; `weir sim list` has them all", scenario.Unknown("file or bundled scenario", name, library.Names()))
	}
	return data, err
}
