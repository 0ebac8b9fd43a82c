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
	"github.com/weirmq/weir/internal/httpapi"
)

// maxBlindSpotsShown bounds the lines about them. The JSON has all.
const maxBlindSpotsShown = 10

type flags struct {
	group, topic, since string
	failOn, allow       []string
	mark                bool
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
It covers every request that the broker answered before it was run.

With --fail-on it is a gate. It exits with 1 if a finding matches, and with 3 if none
does and the audit could not see: no consumer has read, a node is down, or it lost
track of an owner. A kind alone does not match the findings that are marked as expected.`,
		Example: `  weir audit
  weir audit --group billing --json
  weir audit --fail-on skipped --group billing
  mark=$(weir audit --mark)
  weir audit --since "$mark" --fail-on skipped,redelivered --allow redelivered/takeover`,
		RunE: func(cmd *cobra.Command, _ []string) error { return given.run(cmd) },
	}
	api.AddURLFlag(cmd)
	output.AddJSONFlag(cmd)
	cmd.Flags().StringVar(&given.group, "group", "", "show only the findings of `GROUP`")
	cmd.Flags().StringVar(&given.topic, "topic", "", "show only the findings in `TOPIC`")
	cmd.Flags().StringVar(&given.since, "since", "", "show only what was found after `MARK` was set")
	cmd.Flags().BoolVar(&given.mark, "mark", false, "set a mark for --since, and print it")
	cmd.Flags().StringSliceVar(&given.failOn, "fail-on", nil, "exit with 1 on a finding of one of these `KIND[/CAUSE]`s; the kinds are "+output.Join(audit.Kinds))
	cmd.Flags().StringSliceVar(&given.allow, "allow", nil, "let these `KIND/CAUSE`s pass --fail-on")
	return cmd
}

func (f *flags) run(cmd *cobra.Command) error {
	if f.mark {
		return setMark(cmd)
	}
	gate, err := f.gate(cmd)
	if err != nil {
		return err
	}
	isGate := len(gate.FailOn) > 0
	report, err := f.ask(cmd)
	if _, isUsage := errors.AsType[*command.UsageError](err); err != nil && isGate && !isUsage {
		return command.Uncheckedf("could not check: %w", err)
	} else if err != nil {
		return err
	}
	printer := output.For(cmd)
	if err := printer.Result(report, func() { show(printer, report.Report) }); err != nil {
		return err
	}

	outcome := gate.Judge(report.Report)
	if isGate && len(outcome.Failing) == 0 {
		return refuseIfBlind(outcome.Blind, report.Problems)
	}
	for _, spot := range firstFew(report.BlindSpots) {
		printer.Warnf("%s", spot.Explanation)
	}
	if more := len(report.BlindSpots) - maxBlindSpotsShown; more > 0 {
		printer.Warnf("--json lists %d more blind spots.", more)
	}
	if len(outcome.Failing) > 0 {
		return fmt.Errorf("--fail-on %s matches %d of the findings", strings.Join(f.failOn, ","), len(outcome.Failing))
	}
	return nil
}

func firstFew[T any](all []T) []T { return all[:min(len(all), maxBlindSpotsShown)] }

func refuseIfBlind(reasons []string, problems []console.Problem) error {
	if len(reasons) == 0 {
		for _, problem := range problems {
			reasons = append(reasons, problem.Error+".")
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	text := strings.Join(firstFew(reasons), " ")
	if more := len(reasons) - maxBlindSpotsShown; more > 0 {
		text += fmt.Sprintf(" --json lists %d more.", more)
	}
	return command.Uncheckedf("could not check. %s", text)
}

func (f *flags) ask(cmd *cobra.Command) (answer, error) {
	query := url.Values{"group": {f.group}, "topic": {f.topic}}
	if f.since != "" {
		query.Set("since", f.since)
	}
	report, err := api.Call[answer](cmd, api.Request{Method: http.MethodGet, Path: httpapi.AuditPath, Query: query})
	if err == nil && report.Findings == nil { // some other service's JSON must not pass a gate
		err = errors.New("the answer is not an audit of Weir's; check --url")
	}
	return report, err
}

func (f *flags) gate(cmd *cobra.Command) (gate audit.Gate, err error) {
	if err := api.RefuseEmpty(cmd, "group", "topic", "since"); err != nil {
		return gate, err
	}
	if command.Has(cmd, "fail-on") && len(f.failOn) == 0 {
		return gate, command.Usagef("--fail-on is empty; name some of %s", output.Join(audit.Kinds))
	}
	if len(f.allow) > 0 && len(f.failOn) == 0 {
		return gate, command.Usagef("--allow makes exceptions to --fail-on; give that too")
	}
	gate.Filter = audit.Filter{Group: f.group, Topic: f.topic}
	gate.FailOn, err = audit.ParsePatterns(f.failOn)
	if err != nil {
		return gate, command.Usagef("--fail-on: %w", err)
	}
	gate.Allow, err = audit.ParseExceptions(f.allow)
	if err != nil {
		return gate, command.Usagef("--allow: %w", err)
	}
	if f.since == "" {
		return gate, nil
	}
	gate.Filter.Since, err = audit.ParseMark(f.since)
	if err != nil {
		return gate, command.Usagef("--since: %w", err)
	}
	return gate, nil
}

func setMark(cmd *cobra.Command) error {
	if others := command.Given(cmd, "group", "topic", "since", "fail-on", "allow"); len(others) > 0 {
		return command.Usagef("--mark only sets a mark, for the whole broker; leave out --%s", others[0])
	}
	mark, err := api.Call[console.Mark](cmd, api.Request{Method: http.MethodPost, Path: httpapi.MarksPath})
	if err != nil {
		return err
	}
	printer := output.For(cmd)
	return printer.Result(mark, func() { printer.Linef("%s", mark.Mark) })
}

func show(printer output.Printer, report audit.Report) {
	if len(report.Findings) == 0 && len(report.BlindSpots) > 0 {
		printer.Linef("No findings in what the audit could see.")
	} else if len(report.Findings) == 0 {
		printer.Linef("No findings.")
	}
	for _, finding := range report.Findings {
		qualities := []string{string(finding.Cause), string(finding.Certainty)}
		if finding.Expected {
			qualities = append(qualities, "expected")
		}
		if finding.TopicDeleted {
			qualities = append(qualities, "topic since deleted")
		}
		printer.Linef("%s (%s) at %s", string(finding.Kind), strings.Join(qualities, ", "), finding.At.Format(time.RFC3339))
		printer.Linef("  %s", finding.Explanation)
		for _, member := range finding.Members {
			printer.Linef("  %s", member)
		}
		printer.Linef("  Fix: %s", finding.Fix)
		printer.Linef("")
	}
	printer.Linef("%s", report.Covered)
}
