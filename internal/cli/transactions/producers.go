package transactions

import (
	"cmp"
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
	"github.com/weirmq/weir/internal/cli/output"
)

const (
	anyLeader               = -1
	maxPartitionsPerRequest = 500
)

type producerRow struct {
	ProducerID       int64  `json:"producer_id" column:"ProducerId"`
	ProducerEpoch    int32  `json:"producer_epoch" column:"ProducerEpoch"`
	CoordinatorEpoch int32  `json:"coordinator_epoch" column:"LatestCoordinatorEpoch"`
	LastSequence     int32  `json:"last_sequence" column:"LastSequence"`
	LastTimestamp    int64  `json:"last_timestamp" column:"LastTimestamp"`
	StartOffset      *int64 `json:"transaction_start_offset" column:"CurrentTransactionStartOffset"`

	partition client.Partition
}

func addPartitionFlags(cmd *cobra.Command) *client.Partition {
	var partition client.Partition
	cmd.Flags().StringVar(&partition.Topic, "topic", "", "the topic's `NAME`")
	cmd.Flags().Int32Var(&partition.Number, "partition", 0, "the partition's `NUMBER`")
	return &partition
}

func newDescribeProducers(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{Use: "describe-producers", Short: "Print the producers that a partition remembers"}
	partition := addPartitionFlags(cmd)
	broker := cmd.Flags().Int32("broker-id", anyLeader, "ask the replica on the broker with this `ID`; -1 asks the leader")
	return tableCommand(cmd, connection, func(ctx context.Context, c *client.Client) ([]producerRow, error) {
		if err := c.CheckExist(ctx, *partition); err != nil {
			return nil, err
		}
		return producers(ctx, c, *broker, []client.Partition{*partition})
	}, "topic", "partition")
}

func producers(ctx context.Context, c *client.Client, broker int32, partitions []client.Partition) ([]producerRow, error) {
	var asked kmsg.Requestor = c
	if broker != anyLeader {
		asked = c.Broker(int(broker))
	}
	var rows []producerRow
	for chunk := range slices.Chunk(partitions, maxPartitionsPerRequest) {
		request := kmsg.NewPtrDescribeProducersRequest()
		for topic, numbers := range client.ByTopic(chunk) {
			request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic, Partitions: numbers})
		}
		response, err := request.RequestWith(ctx, asked)
		if err != nil {
			return nil, fmt.Errorf("cannot describe producers: %w", err)
		}
		for _, topic := range response.Topics {
			for _, described := range topic.Partitions {
				partition := client.Partition{Topic: topic.Topic, Number: described.Partition}
				if err := client.Error(described.ErrorCode, described.ErrorMessage); err != nil {
					return nil, fmt.Errorf("cannot describe the producers of %s: %w", partition, err)
				}
				for _, p := range described.ActiveProducers {
					rows = append(rows, producerRow{
						p.ProducerID, p.ProducerEpoch, p.CoordinatorEpoch, p.LastSequence, p.LastTimestamp, output.Known(p.CurrentTxnStartOffset), partition,
					})
				}
			}
		}
	}
	slices.SortFunc(rows, func(a, b producerRow) int {
		return cmp.Or(a.partition.Compare(b.partition), cmp.Compare(a.ProducerID, b.ProducerID))
	})
	return rows, nil
}

type hangingRow struct {
	Topic            string `json:"topic" column:"Topic"`
	Partition        int32  `json:"partition" column:"Partition"`
	ProducerID       int64  `json:"producer_id" column:"ProducerId"`
	ProducerEpoch    int32  `json:"producer_epoch" column:"ProducerEpoch"`
	CoordinatorEpoch int32  `json:"coordinator_epoch" column:"CoordinatorEpoch"`
	StartOffset      int64  `json:"start_offset" column:"StartOffset"`
	LastTimestamp    int64  `json:"last_timestamp" column:"LastTimestamp"`
	DurationMinutes  int64  `json:"duration_minutes" column:"Duration(min)"`
}

func newFindHanging(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{Use: "find-hanging", Short: "Print transactions that are open in a partition and unknown to their coordinator"}
	scope := addPartitionFlags(cmd)
	broker := cmd.Flags().Int32("broker-id", anyLeader, "search the replicas on the broker with this `ID`; -1 searches leaders")
	minutes := cmd.Flags().Int32("max-transaction-timeout", 15, "only transactions that have been idle for longer than this many `MINUTES`")
	return tableCommand(cmd, connection, func(ctx context.Context, c *client.Client) ([]hangingRow, error) {
		partitions, err := partitionsToSearch(ctx, c, cmd, *scope, *broker)
		if err != nil {
			return nil, err
		}
		candidates, err := producers(ctx, c, *broker, partitions)
		if err != nil {
			return nil, err
		}
		var rows []hangingRow
		for _, p := range candidates {
			idle := time.Since(time.UnixMilli(p.LastTimestamp))
			if p.StartOffset == nil || idle.Minutes() <= float64(*minutes) {
				continue
			}
			if known, err := coordinatorKnows(ctx, c, p); err != nil {
				return nil, err
			} else if !known {
				rows = append(rows, hangingRow{
					p.partition.Topic, p.partition.Number, p.ProducerID, p.ProducerEpoch, p.CoordinatorEpoch, *p.StartOffset, p.LastTimestamp, int64(idle.Minutes()),
				})
			}
		}
		return rows, nil
	})
}

func partitionsToSearch(ctx context.Context, c *client.Client, cmd *cobra.Command, scope client.Partition, broker int32) ([]client.Partition, error) {
	if command.Has(cmd, "partition") {
		if err := command.OnlyWith(cmd, "topic", "partition"); err != nil {
			return nil, err
		}
		return []client.Partition{scope}, c.CheckExist(ctx, scope)
	}
	if scope.Topic != "" {
		if err := c.CheckExist(ctx, scope); err != nil {
			return nil, err
		}
	}
	topics, err := c.AllTopics(ctx)
	var partitions []client.Partition
	for _, topic := range topics {
		for _, partition := range topic.Partitions {
			if (scope.Topic == "" || topic.Name == scope.Topic) && (broker == anyLeader || slices.Contains(partition.Replicas, broker)) {
				partitions = append(partitions, client.Partition{Topic: topic.Name, Number: partition.Partition})
			}
		}
	}
	return partitions, err
}

// coordinatorKnows reports whether the producer's current transaction includes the partition, and so will be ended there.
func coordinatorKnows(ctx context.Context, c *client.Client, producer producerRow) (bool, error) {
	request := kmsg.NewPtrListTransactionsRequest()
	request.ProducerIDFilters = []int64{producer.ProducerID}
	owners, err := list(ctx, c, request)
	if err != nil || len(owners) == 0 {
		return false, err
	}
	current, err := describe(ctx, c, owners[0].TransactionalID)
	if errors.Is(err, kerr.TransactionalIDNotFound) {
		return false, nil
	}
	return slices.Contains(current.Partitions, producer.partition), err
}
