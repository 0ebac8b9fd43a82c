package faults

import (
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/api"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/httpapi"
)

func doCommand() *cobra.Command {
	var action httpapi.Action
	var by time.Duration
	cmd := &cobra.Command{
		Use:   "do ACTION",
		Short: "Do something to a group, a producer or the clock, once",
		Long: `Do something to a group, a producer or the clock, once.

  rebalance          --group G               start a rebalance
  evict-member       --group G [--member M]  remove a member, or all, as if it had died
  fence-producer     --transactional-id ID   shut the producer out, as a successor would
  abort-transaction  --transactional-id ID   abort the open transaction, as its timeout would
  expire-locks       --group G               end a share group's record locks
  advance-clock      --by DURATION           move the clock of a --memory broker forward`,
		Example: `  weir fault do evict-member --group billing
  weir fault do advance-clock --by 168h`,
		RunE: func(cmd *cobra.Command, arguments []string) error {
			action.Action, action.ByMillis = fault.Verb(arguments[0]), by.Milliseconds()
			if err := api.RefuseEmpty(cmd, "member"); err != nil {
				return err
			}
			if err := action.Intervention().Validate(); err != nil {
				return command.Usagef("%w", err)
			}
			done, err := api.Call[httpapi.Outcome](cmd, api.Request{Method: http.MethodPost, Path: httpapi.ActionsPath, Body: action})
			if err != nil {
				return err
			}
			printer := output.For(cmd)
			return printer.Result(done, func() { printer.Linef("%s", done.Outcome) })
		},
	}
	oneOf(cmd, fault.Verbs)
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&action.Group, "group", "", "the `GROUP` to act on")
	set.StringVar(&action.Member, "member", "", "a member id, instance id or client `ID` (default: every member)")
	set.StringVar(&action.TransactionalID, "transactional-id", "", "the producer's transactional `ID`")
	set.DurationVar(&by, "by", 0, "how far the clock moves, as a `DURATION` such as 90s or 168h")
	return cmd
}
