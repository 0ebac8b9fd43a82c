package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// electionTypes are in the order of their numbers in the protocol.
var electionTypes = []string{"PREFERRED", "UNCLEAN"}

// NewElection returns `weir leader-election`.
func NewElection() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "leader-election",
		Short:   "Move leadership to each partition's first replica",
		Example: "  weir leader-election --election-type preferred --all-topic-partitions",
	}
	flags := cmd.Flags()
	kind := flags.String("election-type", "", "the `TYPE`: preferred, or unclean, which Kafka holds and Weir never does")
	flags.Bool("all-topic-partitions", false, "elect in every partition that needs it")
	topic := flags.String("topic", "", "elect in one partition of this `TOPIC`")
	number := flags.Int32("partition", 0, "that partition's `NUMBER`")
	path := flags.String("path-to-json-file", "", "elect in the partitions of a `FILE` like "+partitionsExample)
	connection := client.AddFlags(cmd)
	connection.OlderNames("command-config", "admin.config")

	cmd.RunE = func(*cobra.Command, []string) error {
		choice, err := command.OneOf(cmd, "all-topic-partitions", "topic", "path-to-json-file")
		if err := command.FirstError(err, command.Require(cmd, "election-type"), command.OnlyWith(cmd, "topic", "partition")); err != nil {
			return err
		}
		electionType := slices.Index(electionTypes, strings.ToUpper(*kind))
		if electionType < 0 {
			return command.Usagef("--election-type must be preferred or unclean, not %q", *kind)
		}
		var partitions []client.Partition
		switch choice {
		case "topic":
			partitions, err = []client.Partition{{Topic: *topic, Number: *number}}, command.Require(cmd, "partition")
		case "path-to-json-file":
			partitions, err = readFile(*path, partitionsExample, file.partitions)
		}
		if err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			results, err := elect(ctx, c, int8(electionType), partitions)
			if err != nil {
				return err
			}
			return reportElections(output.For(cmd), electionTypes[electionType], results)
		})
	}
	return cmd
}

// elect takes no partitions to mean all.
func elect(ctx context.Context, c *client.Client, electionType int8, partitions []client.Partition) (map[client.Partition]error, error) {
	request := kmsg.NewPtrElectLeadersRequest()
	request.ElectionType = electionType
	for topic, numbers := range client.ByTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: numbers})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	results := map[client.Partition]error{}
	for _, topic := range response.Topics {
		for _, row := range topic.Partitions {
			results[client.Partition{Topic: topic.Topic, Number: row.Partition}] = client.Error(row.ErrorCode, row.ErrorMessage)
		}
	}
	return results, client.Error(response.ErrorCode, nil)
}

func reportElections(out output.Printer, kind string, results map[client.Partition]error) error {
	var elected, needless []string
	for _, partition := range slices.SortedFunc(maps.Keys(results), client.Partition.Compare) {
		switch err := results[partition]; {
		case err == nil:
			elected = append(elected, partition.String())
		case errors.Is(err, kerr.ElectionNotNeeded):
			needless = append(needless, partition.String())
		default:
			out.Noticef("Error completing leader election (%s) for partition: %s: %s", kind, partition.String(), client.Explain(err).Error())
		}
	}
	if len(elected) > 0 {
		out.Linef("Successfully completed leader election (%s) for partitions %s", kind, strings.Join(elected, ", "))
	}
	if len(needless) > 0 {
		out.Linef("Valid replica already elected for partitions %s", strings.Join(needless, ", "))
	}
	if failed := len(results) - len(elected) - len(needless); failed > 0 {
		return fmt.Errorf("the election failed in %d of %d partitions; see their errors above", failed, len(results))
	}
	return nil
}
