package sim

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/sim/explore"
	"github.com/weirmq/weir/internal/sim/trace"
)

// exploration is a report, and where its shortest failing run was written.
type exploration struct {
	*explore.Report
	File string `json:"file,omitempty"`
}

func exploreCommand() *cobra.Command {
	var chosen choice
	var file string
	var maxRuns int
	cmd := &cobra.Command{
		Use: "explore NAME|FILE", Short: "Try a crash or a lost message at every point of a scenario", Args: oneScenario,
		RunE: func(cmd *cobra.Command, arguments []string) error {
			s, err := chosen.load(arguments[0])
			if err != nil {
				return err
			} else if maxRuns < 1 {
				return command.Usagef("--max-runs must be at least 1")
			}
			report, err := explore.Explore(s, explore.Options{Seed: chosen.seed, MaxRuns: maxRuns, Each: onEveryCore(cmd)})
			if err != nil {
				return err
			}
			result, out := exploration{Report: report}, output.For(cmd)
			if report.Failing != nil {
				result.File = file
				if file == "" {
					base := filepath.Base(arguments[0])
					result.File = strings.TrimSuffix(base, filepath.Ext(base)) + "-failing.yaml"
				}
				err = result.save()
				if err != nil {
					result.File = ""
				}
			}
			return command.FirstError(out.Result(result, func() { result.print(out, chosen.seed) }), err)
		},
	}
	chosen.addFlags(cmd)
	cmd.Flags().StringVar(&file, "out", "", "write the shortest failing run to `FILE` (default NAME-failing.yaml)")
	cmd.Flags().IntVar(&maxRuns, "max-runs", explore.DefaultMaxRuns, "try at most `N` points, evenly spread")
	return cmd
}

// onEveryCore plays runs side by side, which is safe as each has a world of its own.
func onEveryCore(cmd *cobra.Command) func(int, func(int) error) error {
	return func(count int, play func(int) error) error {
		output.For(cmd).Noticef("Trying %s.", trace.Count(count, "fault"))
		group, ctx := errgroup.WithContext(cmd.Context())
		group.SetLimit(runtime.GOMAXPROCS(0))
		for i := 0; i < count && ctx.Err() == nil; i++ {
			group.Go(func() error { return play(i) })
		}
		return command.FirstError(group.Wait(), cmd.Context().Err())
	}
}

func (e exploration) save() error {
	text, err := e.Failing.YAML()
	if err == nil {
		err = os.WriteFile(e.File, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write the shortest failing run: %w; choose another file with --out", err)
	}
	return nil
}

func (e exploration) print(out output.Printer, seed uint64) {
	var tried []string
	for _, kind := range slices.Sorted(maps.Keys(e.Tried)) {
		tried = append(tried, fmt.Sprintf("%d %s", e.Tried[kind], kind))
	}
	printProse(out, "", fmt.Sprintf("%s: tried %d of %d points, one fault a run: %s. Each run went on for %s more, to let the groups recover.",
		e.Name, e.Runs, e.Points, strings.Join(tried, ", "), seconds(e.SettleMillis)))
	out.Linef("\nWith no added fault: %d lost, %d duplicated.", e.Plain.Lost, e.Plain.Duplicated)
	if worst := e.WorstLoss; worst == nil {
		out.Linef("\nWorst loss: none in any run.")
	} else {
		out.Linef("\nWorst loss: %s, with %s. %s lost some.", trace.Count(worst.Lost, "record"), worst.Fault, trace.Count(e.Losing, "run"))
		printVerdict(out, worst.Outcome, worst.Writes)
	}
	if worst := e.WorstDuplication; worst == nil {
		out.Linef("\nWorst duplication: none in any run.")
	} else {
		out.Linef("\nWorst duplication: %s, with %s. %s duplicated some.", trace.Count(worst.Duplicated, "record"), worst.Fault, trace.Count(e.Duplicating, "run"))
		printVerdict(out, worst.Outcome, worst.Writes)
	}
	if e.Unsettled > 0 {
		out.Linef("\n%s ended with records still to come, which count as neither.", trace.Count(e.Unsettled, "run"))
	}
	if e.File != "" {
		out.Linef("\nThe shortest failing run has %s. To see it:\n  weir sim run %s --seed %d", e.Shortest.Fault, e.File, seed)
	}
}
