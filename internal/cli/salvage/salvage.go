// Package salvage holds the commands that check and salvage a data directory. They need no broker.
package salvage

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/storage/salvage"
)

// Check returns the command that reads a data directory.
func Check() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check --data-dir DIR",
		Short: "Read a whole data directory, and name any damage",
		Long: `Read every segment, index and checkpoint of a data directory, with its journal and metadata,
and name each damage by file, byte and offsets. The broker must be stopped; a backup will do.
Nothing is changed. The exit status is 1 if there is damage.`,
		Example: "  weir check --data-dir weir-data",
		Args:    cobra.NoArgs,
	}
	dir := addFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		report, err := run(cmd, *dir, true, salvage.Check)
		if err == nil && len(report.Damages) > 0 && report.InCluster {
			return errors.New("the data directory is damaged; a node of a cluster mends its partitions from the others, and for any other damage must rejoin with an empty directory")
		}
		if err == nil && len(report.Damages) > 0 {
			return errors.New("the data directory is damaged; restore it from a backup, or see what `weir salvage --dry-run` would keep")
		}
		return err
	}
	return cmd
}

// Salvage returns the command that makes a damaged data directory sound.
func Salvage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "salvage --data-dir DIR",
		Short: "Make a damaged data directory sound, keeping every sound batch",
		Long: `Make a damaged data directory sound. Every sound batch is kept at its offset, and the offsets
that are gone are named. Damaged bytes are not deleted, but moved below DIR/salvaged.
The broker must be stopped. A node of a cluster is not salvaged: empty it, and it rejoins.`,
		Example: "  weir salvage --data-dir weir-data --dry-run",
		Args:    cobra.NoArgs,
	}
	dir := addFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "say what would be done, and change nothing")
	cmd.RunE = func(*cobra.Command, []string) error {
		report, err := run(cmd, *dir, *dryRun, func(t *sched.Task, disk sys.FS) (salvage.Report, error) { return salvage.Run(t, disk, *dryRun) })
		switch out := output.For(cmd); {
		case err != nil || out.WantsJSON():
		case *dryRun || len(report.Damages) == 0:
			out.Linef("Nothing was changed.")
		case report.SetAsideIn != "":
			out.Linef("The directory is sound now. What was damaged lies in %s.", report.SetAsideIn)
		default:
			out.Linef("The directory is sound now.")
		}
		return err
	}
	return cmd
}

func addFlags(cmd *cobra.Command) (dir *string) {
	output.AddJSONFlag(cmd)
	dir = cmd.Flags().String("data-dir", "", "the data directory `DIR`")
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
	return dir
}

func run(cmd *cobra.Command, dir string, readOnly bool, work func(*sched.Task, sys.FS) (salvage.Report, error)) (report salvage.Report, err error) {
	if dir == "" {
		return report, command.Usagef("--data-dir is required")
	}
	err = server.Offline(cmd.Context(), dir, readOnly, func(t *sched.Task, disk sys.FS) (err error) {
		report, err = work(t, disk)
		return err
	})
	if err != nil {
		return report, err
	}
	out := output.For(cmd)
	return report, out.Result(report, func() { describe(out, report) })
}

func describe(out output.Printer, report salvage.Report) {
	for _, d := range report.Damages {
		out.Linef("%s, byte %d: %s", d.File, d.Byte, d.Cause)
		if d.Bytes > 0 {
			out.Linef("  bad bytes: %d", d.Bytes)
		}
		if len(d.LostOffsets) > 0 {
			out.Linef("  offsets gone: %s", listOffsets(d.LostOffsets))
		}
		if len(d.RestoredOffsets) > 0 {
			out.Linef("  offsets still in the journal: %s", listOffsets(d.RestoredOffsets))
		}
		out.Linef("  salvage: %s", d.Remedy)
	}
	for _, note := range report.Notes {
		out.Linef("Note: %s.", note)
	}
	out.Linef("Logs: %d. Sound batches: %d, of %d bytes. Damages: %d.", report.Logs, report.Batches, report.Bytes, len(report.Damages))
}

func listOffsets(runs []salvage.Offsets) string {
	texts := make([]string, len(runs))
	for i, run := range runs {
		texts[i] = fmt.Sprint(run.First)
		if run.Last > run.First {
			texts[i] += fmt.Sprint(" to ", run.Last)
		}
	}
	return strings.Join(texts, ", ")
}
