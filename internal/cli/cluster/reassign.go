package cluster

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// reassignment is one run of the command.
type reassignment struct {
	planFile, topicsFile                string
	nodes                               []int32
	ignoreRacks, additional, keepFactor bool
	throttle                            int64 // below 0 for none
	preserveThrottles                   bool

	out    output.Printer
	plan   plan
	topics []string
}

// NewReassign returns `weir reassign-partitions`.
func NewReassign() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reassign-partitions",
		Short: "Move partitions between nodes, and change their replication factor",
		Long: `Move partitions between nodes while they serve. --generate proposes a plan for the topics in a file like

  ` + topicsExample + `

and --execute, --verify and --cancel take a plan, which you may also write yourself:

  ` + planExample + `

--throttle limits the copying. To change the limit, run --execute again with --additional. --cancel clears the throttles,
and so does --verify once no move is under way.`,
		Example: `  weir reassign-partitions --generate --topics-to-move-json-file topics.json --broker-list 1,2,3,4 | tail -1 > plan.json
  weir reassign-partitions --execute --reassignment-json-file plan.json
  weir reassign-partitions --verify --reassignment-json-file plan.json`,
	}
	r, flags := new(reassignment), cmd.Flags()
	flags.Bool("generate", false, "propose a plan, and change nothing")
	flags.Bool("execute", false, "start the moves of a plan")
	flags.Bool("verify", false, "show how far the moves of a plan are")
	flags.Bool("cancel", false, "undo those moves of a plan that are under way")
	flags.Bool("list", false, "list the moves that are under way")
	flags.StringVar(&r.planFile, "reassignment-json-file", "", "the `FILE` with the plan")
	flags.StringVar(&r.topicsFile, "topics-to-move-json-file", "", "the `FILE` with the topics to make a plan for")
	flags.Int32SliceVar(&r.nodes, "broker-list", nil, "the nodes to spread them over, as `ID,...`")
	flags.BoolVar(&r.ignoreRacks, "disable-rack-aware", false, "pay no heed to racks in making a plan")
	flags.BoolVar(&r.additional, "additional", false, "start moves even though others are under way")
	flags.BoolVar(&r.keepFactor, "disallow-replication-factor-change", false, "refuse a move that changes the number of replicas")
	flags.Int64Var(&r.throttle, "throttle", -1, "the `BYTES` a second that each node may send for moves, and that it may take")
	flags.Int64("replica-alter-log-dirs-throttle", -1, "not honoured; in Kafka, the `BYTES` a second that moves within a node may use")
	flags.BoolVar(&r.preserveThrottles, "preserve-throttles", false, "leave the throttles as they are")
	connection := client.AddFlags(cmd)
	connection.AddController()
	connection.AddTimeout()

	actions := map[string]func(context.Context, *client.Client) error{
		"generate": r.generate, "execute": r.execute, "verify": r.verify, "cancel": r.cancel, "list": r.list,
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		action, err := command.OneOf(cmd, "generate", "execute", "verify", "cancel", "list")
		if err != nil {
			return err
		}
		if err := r.prepare(cmd, action); err != nil {
			return err
		}
		return connection.Run(cmd, actions[action])
	}
	return cmd
}

func (r *reassignment) prepare(cmd *cobra.Command, action string) error {
	err := command.FirstError(
		command.OnlyWith(cmd, "generate", "topics-to-move-json-file", "broker-list", "disable-rack-aware"),
		command.OnlyWith(cmd, "execute", "throttle", "replica-alter-log-dirs-throttle", "additional", "disallow-replication-factor-change"),
		command.OnlyWith(cmd, "execute|verify|cancel", "reassignment-json-file"),
		command.OnlyWith(cmd, "list|cancel", client.ControllerFlag),
		command.OnlyWith(cmd, "verify|cancel", "preserve-throttles"))
	r.out = output.For(cmd)
	if err != nil || action == "list" {
		return err
	}
	if action == "generate" {
		if node, found := repeated(r.nodes); found {
			return command.Usagef("--broker-list has node %d twice", node)
		}
		err = command.Require(cmd, "topics-to-move-json-file", "broker-list")
		if err == nil {
			r.topics, err = readFile(r.topicsFile, topicsExample, file.topics)
		}
		return err
	}
	if err := command.Require(cmd, "reassignment-json-file"); err != nil {
		return err
	}
	if cmd.Flags().Changed("replica-alter-log-dirs-throttle") {
		r.out.Warnf("--replica-alter-log-dirs-throttle is not honoured, as this command moves nothing within a node")
	}
	r.plan, err = readFile(r.planFile, planExample, func(f file) (plan, error) {
		if f.namesDirectories() && action == "execute" {
			r.out.Warnf("log_dirs is not honoured; each node chooses where it keeps a replica")
		}
		return f.plan()
	})
	return err
}
