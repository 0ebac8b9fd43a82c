// Package cluster has the commands that look at a cluster's nodes and change what each holds, as
// kafka-cluster.sh, kafka-reassign-partitions.sh and kafka-leader-election.sh do.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// New returns `weir cluster`.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Show a cluster's id and nodes, and remove a node",
		Example: `  weir cluster list-endpoints --include-fenced-brokers
  weir cluster unregister --id 3`,
	}
	connection := client.AddFlags(cmd)
	connection.AddController()
	cmd.PersistentFlags().Lookup("bootstrap-server").Shorthand = "b"
	cmd.PersistentFlags().Lookup("command-config").Shorthand = "c"
	cmd.PersistentFlags().Lookup(client.ControllerFlag).Shorthand = "C"
	cmd.AddCommand(newClusterID(connection), newListEndpoints(connection), newAPIVersions(connection), newUnregister(connection), newUnregisterController(connection))
	for _, each := range cmd.Commands() {
		each.Flags().AddFlag(cmd.PersistentFlags().Lookup("command-config"))
		command.OlderNames(each.Flags(), "command-config", "config")
	}
	return cmd
}

func describe(ctx context.Context, c *client.Client, evenDown bool) (*kmsg.DescribeClusterResponse, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = evenDown
	if evenDown {
		if err := c.Need(ctx, kmsg.DescribeCluster, 2, "--include-fenced-brokers"); err != nil {
			return nil, err
		}
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(response.Brokers, func(a, b kmsg.DescribeClusterResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	return response, client.Error(response.ErrorCode, response.ErrorMessage)
}

func newClusterID(connection *client.Flags) *cobra.Command {
	return &cobra.Command{Use: "cluster-id", Short: "Print the cluster's id", RunE: func(cmd *cobra.Command, _ []string) error {
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			cluster, err := describe(ctx, c, false)
			if err == nil {
				output.For(cmd).Linef("Cluster ID: %s", cluster.ClusterID)
			}
			return err
		})
	}}
}

type endpoint struct {
	ID    int32   `json:"id"            column:"ID,10"`
	Host  string  `json:"host"          column:"HOST"`
	Port  int32   `json:"port"          column:"PORT,10"`
	Rack  *string `json:"rack"          column:"RACK,10"`
	State string  `json:"state"         column:"STATE,10"`
	Type  string  `json:"endpoint_type" column:"ENDPOINT_TYPE"`
}

// controllerEndpoint is an endpoint that cannot be fenced.
type controllerEndpoint struct {
	ID   int32   `json:"id"            column:"ID,10"`
	Host string  `json:"host"          column:"HOST"`
	Port int32   `json:"port"          column:"PORT,10"`
	Rack *string `json:"rack"          column:"RACK,10"`
	Type string  `json:"endpoint_type" column:"ENDPOINT_TYPE"`
}

func printEndpoints[Row any](out output.Printer, rows []Row) error {
	return out.Result(rows, func() { out.Table(rows, output.Layout{Missing: "null"}) })
}

func newListEndpoints(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{Use: "list-endpoints", Short: "List the nodes, with their addresses for clients"}
	evenDown := cmd.Flags().Bool("include-fenced-brokers", false, "also list the nodes that are down")
	output.AddJSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			cluster, err := describe(ctx, c, *evenDown)
			if err != nil {
				return err
			}
			if c.IsController() {
				var rows []controllerEndpoint
				for _, node := range cluster.Brokers {
					rows = append(rows, controllerEndpoint{node.NodeID, node.Host, node.Port, node.Rack, "controller"})
				}
				return printEndpoints(output.For(cmd), rows)
			}
			var rows []endpoint
			for _, node := range cluster.Brokers {
				row := endpoint{node.NodeID, node.Host, node.Port, node.Rack, "unfenced", "broker"}
				if node.IsFenced {
					row.State = "fenced"
				}
				rows = append(rows, row)
			}
			return printEndpoints(output.For(cmd), rows)
		})
	}
	return cmd
}

func newUnregister(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "unregister", Short: "Remove a node from the cluster",
		Long: `Remove a node, whether or not it is running. Weir first moves its replicas to other
nodes, so leave it running until 'weir cluster list-endpoints --include-fenced-brokers'
no longer lists it.`,
	}
	id := cmd.Flags().Int32P("id", "i", 0, "the node's `ID`")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := command.Require(cmd, "id"); err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			response, err := (&kmsg.UnregisterBrokerRequest{BrokerID: *id}).RequestWith(ctx, c)
			if err == nil {
				err = client.Error(response.ErrorCode, response.ErrorMessage)
			}
			if err != nil {
				return fmt.Errorf("node %d was not removed: %w", *id, refusal(err))
			}
			output.For(cmd).Linef("Broker %d is no longer registered.", *id)
			return nil
		})
	}
	return cmd
}

func newUnregisterController(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{Use: "unregister-controller", Short: "Remove a controller from a cluster of Kafka's"}
	id := cmd.Flags().Int32P("id", "i", 0, "the controller's `ID`")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := command.Require(cmd, "id"); err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			if served, err := c.Serves(ctx, kmsg.UnregisterController, 0); !served {
				return cmp.Or(err, errors.New("this cluster does not register controllers apart from its nodes; remove a node of Weir's with 'weir cluster unregister'"))
			}
			response, err := (&kmsg.UnregisterControllerRequest{ControllerID: *id}).RequestWith(ctx, c)
			if err == nil {
				err = client.Error(response.ErrorCode, response.ErrorMessage)
			}
			if err != nil {
				return fmt.Errorf("controller %d was not removed: %w", *id, err)
			}
			output.For(cmd).Linef("Controller %d is no longer registered.", *id)
			return nil
		})
	}
	return cmd
}

// refusal keeps the broker's words and drops the code, whose usual advice is for those who create topics.
func refusal(err error) error {
	if errors.Is(err, kerr.InvalidReplicationFactor) {
		return errors.New(err.Error())
	}
	return err
}
