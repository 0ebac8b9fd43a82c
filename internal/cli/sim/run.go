package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/sim/against"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

func runCommand() *cobra.Command {
	var chosen choice
	var address string
	cmd := &cobra.Command{
		Use: "run NAME|FILE", Short: "Play a scenario, and say what became of each record", Args: oneScenario,
		RunE: func(cmd *cobra.Command, arguments []string) error {
			s, err := chosen.load(arguments[0])
			if err != nil {
				return err
			} else if command.Has(cmd, "against") {
				return runAgainst(cmd, s, chosen, address)
			}
			played, err := runner.Run(s, runner.Options{Seed: chosen.seed})
			if err != nil {
				return err
			}
			out := output.For(cmd)
			if err := out.Result(played, func() { printTrace(out, played, chosen.overrides) }); err != nil || len(played.Unmet) == 0 {
				return err
			}
			return fmt.Errorf("%s does not do what it expects:\n  %s", s.Name, strings.Join(played.Unmet, "\n  "))
		},
	}
	chosen.addFlags(cmd)
	cmd.Flags().StringVar(&address, "against", "", "also play it on the Kafka at `HOST:PORT`, in real time, and compare")
	return cmd
}

func runAgainst(cmd *cobra.Command, s *scenario.Scenario, chosen choice, address string) error {
	if _, _, err := config.SplitAddress(address); err != nil {
		return command.Usagef("--against: %w", err)
	} else if err := against.Eligible(s); err != nil {
		return err
	}
	out, machine := output.For(cmd), host.New()
	scope := sched.NewScope(machine)
	defer scope.Cancel()
	out.Noticef("Playing %s on %s, which takes %v and the time of its joins.", s.Name, address, s.Duration)
	var compared *against.Comparison
	var cleanUp func(*sched.Task) error
	err := host.Run(cmd.Context(), scope, func(t *sched.Task) (err error) {
		compared, cleanUp, err = against.Play(t, client.Env{Dialer: machine, Bootstrap: address}, s, chosen.seed)
		return err
	})
	if err == nil {
		err = out.Result(compared, func() { printComparison(out, compared, chosen.overrides) })
		out.Noticef("Removing its topics and groups, once their members' sessions have timed out.")
	}
	if err == nil && len(compared.Differences) > 0 {
		err = fmt.Errorf("the simulator and %s differ in %s", address, trace.Count(len(compared.Differences), "result"))
	}
	return errors.Join(err, host.Run(context.WithoutCancel(cmd.Context()), scope, cleanUp))
}

func printComparison(out output.Printer, c *against.Comparison, overrides []string) {
	printTrace(out, c.Trace, overrides)
	out.Linef("")
	if len(c.Differences) == 0 {
		out.Linef("%s agrees with the simulator in all %d results.", c.Against, c.Compared)
	}
	for _, d := range c.Differences {
		out.Linef("%s differs:\n  simulator: %s\n  %s: %s", d.Fact, d.Simulated, c.Against, d.Real)
	}
}
