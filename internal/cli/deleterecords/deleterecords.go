// Package deleterecords is the command that moves the start of partitions forward, as kafka-delete-records.sh does.
package deleterecords

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

type row struct {
	Topic        string `json:"topic"`
	Partition    int32  `json:"partition"`
	LowWatermark *int64 `json:"low_watermark"`
	Error        string `json:"error,omitempty"`
}

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete-records",
		Short: "Delete the records of partitions up to an offset",
		Long: `Delete every record below an offset, in each partition that a JSON file lists:

  ` + fileExample + `

The offset -1 stands for the partition's end. Deleted records cannot be brought back.`,
		Example: "  weir delete-records --offset-json-file offsets.json",
	}
	path := cmd.Flags().String("offset-json-file", "", "the JSON `FILE` that lists partitions and offsets")
	output.AddJSONFlag(cmd)
	connection := client.AddFlags(cmd)

	cmd.RunE = func(*cobra.Command, []string) error {
		if err := command.Require(cmd, "offset-json-file"); err != nil {
			return err
		}
		text, err := command.ReadText(*path)
		if err != nil {
			return err
		}
		offsets, err := parseFile(text)
		if err != nil {
			return fmt.Errorf("%s: %w; nothing was deleted. The file should look like %s", *path, err, fileExample)
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			return deleteRecords(ctx, c, output.For(cmd), offsets)
		})
	}
	return cmd
}

func deleteRecords(ctx context.Context, c *client.Client, out output.Printer, offsets map[client.Partition]int64) error {
	partitions := slices.SortedFunc(maps.Keys(offsets), client.Partition.Compare)
	missing, err := c.Missing(ctx, partitions)
	if err != nil {
		return err
	}
	var request kadm.Offsets
	for partition, offset := range offsets {
		if missing[partition] == nil {
			request.Add(kadm.Offset{Topic: partition.Topic, Partition: partition.Number, At: offset})
		}
	}
	results, requestErr := c.Admin.DeleteRecords(ctx, request)

	rows := make([]row, len(partitions))
	failed := 0
	for i, partition := range partitions {
		result, answered := results.Lookup(partition.Topic, partition.Number)
		if !answered {
			result.Err = command.FirstError(missing[partition], requestErr, fmt.Errorf("the broker did not answer for %s", partition))
		}
		rows[i] = row{Topic: partition.Topic, Partition: partition.Number, LowWatermark: &result.LowWatermark}
		if result.Err != nil {
			rows[i].LowWatermark, rows[i].Error = nil, client.Explain(result.Err).Error()
			failed++
		}
	}
	if err := out.Result(rows, func() { printRows(out, rows) }); err != nil || failed == 0 {
		return err
	}
	return fmt.Errorf("records were not deleted from %d of %d partitions; see their errors above", failed, len(rows))
}

func printRows(out output.Printer, rows []row) {
	out.Linef("Executing records delete operation\nRecords delete operation completed:")
	for _, each := range rows {
		if each.LowWatermark == nil {
			out.Linef("partition: %s-%d\terror: %s", each.Topic, each.Partition, each.Error)
		} else {
			out.Linef("partition: %s-%d\tlow_watermark: %d", each.Topic, each.Partition, *each.LowWatermark)
		}
	}
}
