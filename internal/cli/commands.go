package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/cli/acls"
	"github.com/weirmq/weir/internal/cli/cluster"
	"github.com/weirmq/weir/internal/cli/configs"
	"github.com/weirmq/weir/internal/cli/consume"
	"github.com/weirmq/weir/internal/cli/consumergroups"
	"github.com/weirmq/weir/internal/cli/deleterecords"
	"github.com/weirmq/weir/internal/cli/dumplog"
	"github.com/weirmq/weir/internal/cli/faults"
	"github.com/weirmq/weir/internal/cli/findings"
	"github.com/weirmq/weir/internal/cli/getoffsets"
	"github.com/weirmq/weir/internal/cli/produce"
	"github.com/weirmq/weir/internal/cli/salvage"
	"github.com/weirmq/weir/internal/cli/serve"
	"github.com/weirmq/weir/internal/cli/sharegroups"
	"github.com/weirmq/weir/internal/cli/sim"
	"github.com/weirmq/weir/internal/cli/topics"
	"github.com/weirmq/weir/internal/cli/trace"
	"github.com/weirmq/weir/internal/cli/transactions"
	"github.com/weirmq/weir/internal/cli/verify"
)

// weirCommands are the commands that have no counterpart in Kafka.
func weirCommands() []*cobra.Command {
	return []*cobra.Command{
		serve.Command(),
		serve.ProxyCommand(),
		verify.Command(),
		findings.Command(),
		trace.Command(),
		faults.Command(),
		sim.Command(),
		salvage.Check(),
		salvage.Salvage(),
		sim.PlaygroundCommand(),
	}
}

// kafkaTools are the commands that also answer to a link named kafka-NAME or kafka-NAME.sh.
func kafkaTools() []*cobra.Command {
	return []*cobra.Command{
		topics.New(),
		configs.New(),
		produce.New(),
		consume.NewConsumer(),
		consume.NewShareConsumer(),
		consumergroups.New(),
		sharegroups.New(),
		transactions.New(),
		getoffsets.New(),
		deleterecords.New(),
		acls.New(),
		cluster.New(),
		cluster.NewReassign(),
		cluster.NewElection(),
		dumplog.New(),
	}
}
