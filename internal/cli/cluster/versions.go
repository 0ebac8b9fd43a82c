package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/output"
)

func newAPIVersions(connection *client.Flags) *cobra.Command {
	return &cobra.Command{Use: "api-versions", Short: "List the versions of each API that each node serves", RunE: func(cmd *cobra.Command, _ []string) error {
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			cluster, err := describe(ctx, c, false)
			if err != nil {
				return err
			}
			var failures []error
			for _, node := range cluster.Brokers {
				if err := printVersions(ctx, output.For(cmd), c, node); err != nil {
					failures = append(failures, fmt.Errorf("node %d: %w", node.NodeID, err))
				}
			}
			return errors.Join(failures...)
		})
	}}
}

func printVersions(ctx context.Context, out output.Printer, c *client.Client, node kmsg.DescribeClusterResponseBroker) error {
	answer, err := c.RequestOf(ctx, node, client.VersionsRequest())
	if err != nil {
		return err
	}
	response, _ := answer.(*kmsg.ApiVersionsResponse)
	if err := client.Error(response.ErrorCode, nil); err != nil {
		return err
	}
	rack := "null"
	if node.Rack != nil {
		rack = *node.Rack
	}
	out.Linef("%s:%d (id: %d rack: %s isFenced: %t) -> (", node.Host, node.Port, node.NodeID, rack, node.IsFenced)
	support := supportOf(response.ApiKeys)
	keys := slices.Sorted(maps.Keys(support))
	for i, key := range keys {
		separator := ","
		if i == len(keys)-1 {
			separator = ""
		}
		out.Linef("\t%s(%d): %s%s", kafkaName(key), key.Int16(), support[key], separator)
	}
	out.Linef(")")
	return nil
}

// notForClients are the APIs whose absence is not worth a line: ZooKeeper's, and those that only a controller serves.
var notForClients = []kmsg.Key{4, 5, 6, 7, 52, 53, 54, 56, 58, 59, 62, 63, 67, 70, 73, 82}

// supportOf describes each API that a node serves, or that a client might miss. The usable version is the last that this command knows too.
func supportOf(served []kmsg.ApiVersionsResponseApiKey) map[kmsg.Key]string {
	support := map[kmsg.Key]string{}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if key.Request() != nil && !slices.Contains(notForClients, key) {
			support[key] = "UNSUPPORTED"
		}
	}
	for _, api := range served {
		key, text := kmsg.Key(api.ApiKey), fmt.Sprint(api.MinVersion)
		if api.MaxVersion > api.MinVersion {
			text += fmt.Sprint(" to ", api.MaxVersion)
		}
		switch known := key.Request(); {
		case known == nil:
		case known.MaxVersion() < api.MinVersion:
			text += " [unusable: node too new]"
		default:
			text += fmt.Sprintf(" [usable: %d]", min(known.MaxVersion(), api.MaxVersion))
		}
		support[key] = text
	}
	return support
}

var kafkaSpelling = strings.NewReplacer("SASL", "Sasl", "ACL", "Acl", "SCRAM", "Scram", "ID", "Id", "Unknown", "UNKNOWN", "PartitionAssignments", "PartitionReassignments")

func kafkaName(key kmsg.Key) string { return kafkaSpelling.Replace(key.Name()) }
