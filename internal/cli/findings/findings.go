// Package findings is the command that shows a broker's delivery audit.
package findings

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/cli/api"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/internal/web"
)

type flags struct {
	group, topic string
	failOn       []string
}

// answer is the part of a console.FindingList that the command prints.
type answer struct {
	audit.Report
	Problems []console.Problem `json:"problems"`
}

// Command returns `weir audit`.
func Command() *cobra.Command {
	var given flags
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show the records that groups skipped or were served again",
		Long: `Show the records that groups skipped or were served again, with the cause and the fix.

It covers every request that the broker answered before it was run. The exit status
is 0 whatever it finds, unless --fail-on names a kind that it found. Findings that
are marked as expected never count. A warning names each node that is down, as its
latest findings may be missing.`,
		Example: `  weir audit
  weir audit --group billing --json
  weir audit --fail-on skipped,redelivered`,
		RunE: func(cmd *cobra.Command, _ []string) error { return given.run(cmd) },
	}
	api.AddURLFlag(cmd)
	output.AddJSONFlag(cmd)
	cmd.Flags().StringVar(&given.group, "group", "", "show only the findings of `GROUP`")
	cmd.Flags().StringVar(&given.topic, "topic", "", "show only the findings in `TOPIC`")
	cmd.Flags().StringSliceVar(&given.failOn, "fail-on", nil, "exit with 1 if there is a finding of one of these `KINDS`: "+output.Join(audit.Kinds))
	return cmd
}

func (f *flags) run(cmd *cobra.Command) error {
	kinds, err := f.failingKinds(cmd)
	if err := command.FirstError(err, api.RefuseEmpty(cmd, "group", "topic")); err != nil {
		return err
	}
	report, err := api.Call[answer](cmd, api.Request{Method: http.MethodGet, Path: web.AuditPath, Query: url.Values{"group": {f.group}, "topic": {f.topic}}})
	if err != nil {
		return err
	}
	if report.Findings == nil { // some other service's JSON must not pass a gate
		return errors.New("the answer is not an audit of Weir's; check --url")
	}
	printer := output.For(cmd)
	if err := printer.Result(report, func() { show(printer, report.Findings) }); err != nil {
		return err
	}
	for _, problem := range report.Problems {
		printer.Warnf("%s.", problem.Error)
	}
	if report.Dropped > 0 {
		printer.Warnf("%d older findings were dropped to keep within the audit's limits.", report.Dropped)
	}
	if failing := report.Failing(kinds...); len(failing) > 0 {
		return fmt.Errorf("--fail-on %s matches %d of the findings", output.Join(kinds), len(failing))
	}
	return nil
}

func (f *flags) failingKinds(cmd *cobra.Command) (kinds []audit.Kind, err error) {
	if command.Has(cmd, "fail-on") && len(f.failOn) == 0 {
		return nil, command.Usagef("--fail-on is empty; name some of %s", output.Join(audit.Kinds))
	}
	for _, name := range f.failOn {
		kind, err := audit.ParseKind(name)
		if err != nil {
			return nil, command.Usagef("--fail-on: %w", err)
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func show(printer output.Printer, findings []audit.Finding) {
	if len(findings) == 0 {
		printer.Linef("No findings.")
	}
	for i, finding := range findings {
		if i > 0 {
			printer.Linef("")
		}
		qualities := []string{string(finding.Cause), string(finding.Certainty)}
		if finding.Expected {
			qualities = append(qualities, "expected")
		}
		printer.Linef("%s (%s) at %s", string(finding.Kind), strings.Join(qualities, ", "), finding.At.Format(time.RFC3339))
		printer.Linef("  %s", finding.Explanation)
		for _, member := range finding.Members {
			printer.Linef("  %s", member)
		}
		printer.Linef("  Fix: %s", finding.Fix)
	}
}
