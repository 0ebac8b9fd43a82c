package transactions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
)

func newAbort(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort",
		Short: "Abort a hanging transaction in one partition",
		Long: `Write an abort marker to one partition, without asking the transaction's coordinator.
Use it only on what find-hanging reports; forceTerminateTransaction ends a live transaction.`,
	}
	partition := addPartitionFlags(cmd)
	marker := kmsg.NewWriteTxnMarkersRequestMarker()
	flags := cmd.Flags()
	startOffset := flags.Int64("start-offset", 0, "the `OFFSET` of the transaction's first record")
	flags.Int64Var(&marker.ProducerID, "producer-id", 0, "instead of --start-offset, the producer's `ID`")
	flags.Int16Var(&marker.ProducerEpoch, "producer-epoch", 0, "with --producer-id, the producer's `EPOCH`")
	flags.Int32Var(&marker.CoordinatorEpoch, "coordinator-epoch", 0, "with --producer-id, the coordinator's `EPOCH`")

	cmd.RunE = func(*cobra.Command, []string) error {
		by, err := command.OneOf(cmd, "start-offset", "producer-id")
		if by == "producer-id" {
			err = command.Require(cmd, "producer-epoch", "coordinator-epoch")
		}
		if err := command.FirstError(command.Require(cmd, "topic", "partition"), err,
			command.OnlyWith(cmd, "producer-id", "producer-epoch", "coordinator-epoch")); err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			err := c.CheckExist(ctx, *partition)
			if err == nil && by == "start-offset" {
				marker, err = markerFor(ctx, c, *partition, *startOffset)
			}
			if err != nil {
				return err
			}
			return writeAbort(ctx, c, *partition, marker)
		})
	}
	return cmd
}

func markerFor(ctx context.Context, c *client.Client, partition client.Partition, startOffset int64) (marker kmsg.WriteTxnMarkersRequestMarker, err error) {
	rows, err := producers(ctx, c, anyLeader, []client.Partition{partition})
	if err != nil {
		return marker, err
	}
	index := slices.IndexFunc(rows, func(row producerRow) bool { return row.StartOffset != nil && *row.StartOffset == startOffset })
	if index < 0 {
		return marker, fmt.Errorf("no open transaction starts at offset %d of %s; see those that are open with 'weir transactions describe-producers'",
			startOffset, partition)
	}
	marker.ProducerID = rows[index].ProducerID
	marker.ProducerEpoch = int16(rows[index].ProducerEpoch)
	marker.CoordinatorEpoch = rows[index].CoordinatorEpoch
	return marker, nil
}

func writeAbort(ctx context.Context, c *client.Client, partition client.Partition, marker kmsg.WriteTxnMarkersRequestMarker) error {
	marker.CoordinatorEpoch = max(marker.CoordinatorEpoch, 0) // -1 means that no coordinator has written here yet
	marker.Topics = []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: partition.Topic, Partitions: []int32{partition.Number}}}
	request := kmsg.NewPtrWriteTxnMarkersRequest()
	request.Markers = append(request.Markers, marker)
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, written := range response.Markers {
		for _, topic := range written.Topics {
			for _, result := range topic.Partitions {
				if err := client.Error(result.ErrorCode, nil); err != nil {
					return fmt.Errorf("cannot abort the transaction in %s: %w", partition, err)
				}
			}
		}
	}
	return nil
}

func newTerminate(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "forceTerminateTransaction",
		Aliases: []string{"force-terminate"},
		Short:   "Abort the open transaction of a transactional id, and fence its producer",
	}
	id := cmd.Flags().String("transactional-id", "", "the transactional `ID`")
	command.OlderNames(cmd.Flags(), "transactional-id", "transactionalId")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := command.Require(cmd, "transactional-id"); err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error { return fence(ctx, c, *id) })
	}
	return cmd
}

// fence starts the id's next epoch, as a new producer would. The id is described first so that a mistyped one is refused,
// and not created.
func fence(ctx context.Context, c *client.Client, id string) error {
	current, err := describe(ctx, c, id)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, current.TimeoutMillis
	for {
		response, err := request.RequestWith(ctx, c)
		if err == nil {
			err = client.Error(response.ErrorCode, nil)
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) {
			return err
		}
		time.Sleep(20 * time.Millisecond) // the coordinator is writing the abort markers
	}
}
