// Package transactions is the command that inspects transactions and ends those that hang, as kafka-transactions.sh does.
package transactions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "transactions",
		Short: "Inspect transactions and producers, and end transactions that hang",
		Example: `  weir transactions list
  weir transactions describe-producers --topic orders --partition 0`,
	}
	connection := client.AddFlags(cmd)
	cmd.AddCommand(newList(connection), newDescribe(connection), newDescribeProducers(connection),
		newFindHanging(connection), newAbort(connection), newTerminate(connection))
	return cmd
}

// tableCommand makes cmd print the rows that gather returns, once the required flags are there.
func tableCommand[Row any](
	cmd *cobra.Command, connection *client.Flags, gather func(context.Context, *client.Client) ([]Row, error), required ...string,
) *cobra.Command {
	output.AddJSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := command.Require(cmd, required...); err != nil {
			return err
		}
		return connection.Run(cmd, func(ctx context.Context, c *client.Client) error {
			rows, err := gather(ctx, c)
			if err != nil {
				return err
			}
			out := output.For(cmd)
			return out.Result(rows, func() { out.Table(rows, output.Layout{Separator: "\t", Missing: "None"}) })
		})
	}
	return cmd
}

type listRow struct {
	TransactionalID string `json:"transactional_id" column:"TransactionalId"`
	Coordinator     int32  `json:"coordinator_id" column:"Coordinator"`
	ProducerID      int64  `json:"producer_id" column:"ProducerId"`
	State           string `json:"state" column:"TransactionState"`
}

func newList(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Print every transactional id, with the state of its latest transaction"}
	duration := cmd.Flags().Int64("duration-filter", -1, "only transactions that have run for longer than this many `MILLISECONDS`")
	pattern := cmd.Flags().String("transactional-id-pattern", "", "only ids that match this `PATTERN`")
	return tableCommand(cmd, connection, func(ctx context.Context, c *client.Client) (_ []listRow, err error) {
		request := kmsg.NewPtrListTransactionsRequest()
		// An older version of the request would drop a filter in silence.
		if *duration >= 0 {
			request.DurationFilterMillis, err = *duration, c.Need(ctx, kmsg.ListTransactions, 1, "--duration-filter")
		}
		if *pattern != "" {
			request.TransactionalIDPattern, err = pattern, c.Need(ctx, kmsg.ListTransactions, 2, "--transactional-id-pattern")
		}
		if err != nil {
			return nil, err
		}
		return list(ctx, c, request)
	})
}

func list(ctx context.Context, c *client.Client, request *kmsg.ListTransactionsRequest) ([]listRow, error) {
	var rows []listRow
	for _, shard := range c.RequestSharded(ctx, request) {
		response, err := answer[*kmsg.ListTransactionsResponse](shard.Resp, shard.Err)
		if err == nil {
			err = client.Error(response.ErrorCode, nil)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot list transactions: %w", err)
		}
		for _, each := range response.TransactionStates {
			rows = append(rows, listRow{each.TransactionalID, shard.Meta.NodeID, each.ProducerID, each.TransactionState})
		}
	}
	slices.SortFunc(rows, func(a, b listRow) int { return cmp.Compare(a.TransactionalID, b.TransactionalID) })
	return rows, nil
}

// answer gives a response its own type.
func answer[Response kmsg.Response](response kmsg.Response, err error) (Response, error) {
	typed, ok := response.(Response)
	if err == nil && !ok {
		err = fmt.Errorf("the broker answered with a %T", response)
	}
	return typed, err
}

type descriptionRow struct {
	Coordinator     int32         `json:"coordinator_id" column:"CoordinatorId"`
	TransactionalID string        `json:"transactional_id" column:"TransactionalId"`
	ProducerID      int64         `json:"producer_id" column:"ProducerId"`
	ProducerEpoch   int16         `json:"producer_epoch" column:"ProducerEpoch"`
	State           string        `json:"state" column:"TransactionState"`
	TimeoutMillis   int32         `json:"timeout_ms" column:"TransactionTimeoutMs"`
	StartMillis     *int64        `json:"start_time_ms" column:"CurrentTransactionStartTimeMs"`
	DurationMillis  *int64        `json:"duration_ms" column:"TransactionDurationMs"`
	Partitions      partitionList `json:"partitions" column:"TopicPartitions"`
}

type partitionList []client.Partition

// String gives a space for no partitions, so that the cell is blank as in Kafka's table, and not "None".
func (l partitionList) String() string { return cmp.Or(output.Join(l), " ") }

func newDescribe(connection *client.Flags) *cobra.Command {
	cmd := &cobra.Command{Use: "describe", Short: "Print the latest transaction of one transactional id"}
	id := cmd.Flags().String("transactional-id", "", "the transactional `ID`")
	return tableCommand(cmd, connection, func(ctx context.Context, c *client.Client) ([]descriptionRow, error) {
		row, err := describe(ctx, c, *id)
		return []descriptionRow{row}, err
	}, "transactional-id")
}

func describe(ctx context.Context, c *client.Client, id string) (descriptionRow, error) {
	all, err := c.Admin.DescribeTransactions(ctx, id)
	found := all[id]
	if err := command.FirstError(err, found.Err); err != nil {
		return descriptionRow{}, fmt.Errorf("cannot describe transactional id '%s': %w", id, err)
	}
	row := descriptionRow{
		Coordinator: found.Coordinator, TransactionalID: id, ProducerID: found.ProducerID, ProducerEpoch: found.ProducerEpoch,
		State: found.State, TimeoutMillis: found.TimeoutMillis, StartMillis: output.Known(found.StartTimestamp), Partitions: partitionList{},
	}
	if row.StartMillis != nil {
		row.DurationMillis = new(time.Now().UnixMilli() - *row.StartMillis)
	}
	for _, topic := range found.Topics.Sorted() {
		row.Partitions = append(row.Partitions, client.Partitions(topic.Topic, topic.Partitions)...)
	}
	return row, nil
}
