// Package faults is the command that injects faults into a running broker.
package faults

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/api"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/httpapi"
)

// Command returns `weir fault`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fault",
		Short: "Make a broker misbehave, to test its clients",
		Long: `Make a broker misbehave, to test its clients. It must run with --enable-faults.

A rule acts on the requests that match it, until it is spent or cleared. An action
happens once.`,
	}
	api.AddURLFlag(cmd)
	output.AddJSONFlag(cmd)
	cmd.AddCommand(addCommand(), listCommand(), clearCommand(), doCommand())
	return cmd
}

// oneOf makes cmd take a single argument, and offers the choices for it.
func oneOf[Choice ~string](cmd *cobra.Command, choices []Choice) {
	for _, choice := range choices {
		cmd.ValidArgs = append(cmd.ValidArgs, string(choice))
	}
	cmd.Args = func(_ *cobra.Command, arguments []string) error {
		if len(arguments) != 1 {
			return command.Usagef("give one of %s", strings.Join(cmd.ValidArgs, ", "))
		}
		return nil
	}
}

func addCommand() *cobra.Command {
	var rule fault.Rule
	cmd := &cobra.Command{
		Use:   "add FAULT",
		Short: "Add a rule",
		Long: `Add a rule. It acts on each request that passes all of its filters.

  drop-request    close the connection without applying the request
  drop-response   apply it, and close the connection in place of the response
  delay           hold the request for --delay
  delay-response  apply it, and hold the response for --delay
  error           answer with --error, without applying it
  disconnect      answer it, and then close the connection`,
		Example: `  weir fault add drop-response --api Produce --topic orders --count 1
  weir fault add error --api OffsetCommit --group billing --error REBALANCE_IN_PROGRESS
  weir fault add delay --api Fetch --delay 2s --probability 0.1 --seed 7`,
		RunE: func(cmd *cobra.Command, arguments []string) error {
			rule.Action = fault.Action(arguments[0])
			return add(cmd, rule)
		},
	}
	oneOf(cmd, fault.Actions)
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&rule.API, "api", "", "only requests of this `API`, such as Produce")
	set.StringVar(&rule.Topic, "topic", "", "only requests that name `TOPIC`")
	set.StringVar(&rule.Group, "group", "", "only requests that name `GROUP`, which a Fetch never does")
	set.StringVar(&rule.ClientID, "client-id", "", "only requests from the client `ID`")
	set.StringVar(&rule.Host, "host", "", "only requests from this `IP` address")
	set.IntVar(&rule.Skip, "skip", 0, "let the first `N` matching requests pass")
	set.IntVar(&rule.Count, "count", 0, "act `N` times (default: without end)")
	set.Float64Var(&rule.Probability, "probability", 0, "act with the chance `P`, above 0 and up to 1 (default 1)")
	set.Uint64Var(&rule.Seed, "seed", 0, "draw those chances from seed `N`")
	set.DurationVar(&rule.Delay, "delay", 0, "how long a delay lasts, as a `DURATION` such as 500ms")
	set.StringVar(&rule.Error, "error", "", "Kafka's `NAME` or number for the error")
	command.OlderNames(set, "client-id", "client")
	return cmd
}

func add(cmd *cobra.Command, rule fault.Rule) error {
	if err := api.RefuseEmpty(cmd, "api", "topic", "group", "client-id", "host"); err != nil {
		return err
	}
	for _, name := range command.Given(cmd, "count", "probability") {
		if cmd.Flag(name).Value.String() == "0" { // which a rule would take for "always"
			return command.Usagef("with --%s 0 the rule would never act; give more, or leave the flag out", name)
		}
	}
	if err := rule.Validate(); err != nil {
		return command.Usagef("%w", err)
	}
	added, err := api.Call[httpapi.RuleStatus](cmd, api.Request{Method: http.MethodPost, Path: httpapi.RulesPath, Body: httpapi.RuleOf(rule)})
	if err != nil {
		return err
	}
	printer := output.For(cmd)
	return printer.Result(added, func() { printer.Linef("Added rule %d.", added.ID) })
}

type row struct {
	ID       int    `column:"ID"`
	Fault    string `column:"FAULT"`
	API      string `column:"API"`
	Topic    string `column:"TOPIC"`
	Group    string `column:"GROUP"`
	ClientID string `column:"CLIENT-ID"`
	Host     string `column:"HOST"`
	Matched  int    `column:"MATCHED"`
	Fired    int    `column:"FIRED"`
	Details  string `column:"DETAILS"`
}

func rowOf(r httpapi.RuleStatus) row {
	var details []string
	note := func(applies bool, name string, value any) {
		if applies {
			details = append(details, fmt.Sprintf("%s=%v", name, value))
		}
	}
	note(r.DelayMillis > 0, "delay", time.Duration(r.DelayMillis)*time.Millisecond)
	note(r.Error != "", "error", r.Error)
	note(r.Skip > 0, "skip", r.Skip)
	note(r.Count > 0, "count", r.Count)
	note(r.Probability > 0, "probability", r.Probability)
	note(r.Probability > 0, "seed", r.Seed)
	return row{r.ID, string(r.Fault), r.API, r.Topic, r.Group, r.ClientID, r.Host, r.Matched, r.Fired, strings.Join(details, " ")}
}

func listCommand() *cobra.Command {
	return rulesCommand("list", "List the rules, and how often each has acted", http.MethodGet, func(printer output.Printer, rules []httpapi.RuleStatus) {
		rows := make([]row, len(rules))
		for i, rule := range rules {
			rows[i] = rowOf(rule)
		}
		printer.Table(rows, output.Layout{Separator: "  "})
	})
}

func clearCommand() *cobra.Command {
	return rulesCommand("clear", "Withdraw every rule", http.MethodDelete, func(printer output.Printer, rules []httpapi.RuleStatus) {
		printer.Linef("Rules cleared: %d.", len(rules))
	})
}

func rulesCommand(name, short, method string, show func(output.Printer, []httpapi.RuleStatus)) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, RunE: func(cmd *cobra.Command, _ []string) error {
		list, err := api.Call[httpapi.RuleList](cmd, api.Request{Method: method, Path: httpapi.RulesPath})
		if err != nil {
			return err
		}
		printer := output.For(cmd)
		return printer.Result(list, func() { show(printer, list.Rules) })
	}}
}
