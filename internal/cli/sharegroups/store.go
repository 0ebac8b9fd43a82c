package sharegroups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/groups"
	"github.com/weirmq/weir/internal/cli/output"
)

// lookUp gives a group that does not exist the state Dead.
func lookUp(ctx context.Context, c *client.Client, name string) (found kmsg.ShareGroupDescribeResponseGroup, err error) {
	if err := c.Need(ctx, kmsg.ShareGroupDescribe, 1, "share groups"); err != nil {
		return found, err
	}
	request := kmsg.NewPtrShareGroupDescribeRequest()
	request.GroupIDs = []string{name}
	response, err := request.RequestWith(ctx, c)
	if err == nil && len(response.Groups) > 0 {
		found = response.Groups[0]
		err = client.Error(found.ErrorCode, found.ErrorMessage)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		found.GroupState = groups.Dead
	} else if err != nil {
		return found, fmt.Errorf("cannot describe group '%s': %w", name, err)
	}
	return found, nil
}

func offsetRows(ctx context.Context, c *client.Client, name string) ([]offsetRow, error) {
	request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	request.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: name}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	var rows []offsetRow
	for _, group := range response.Groups {
		err = command.FirstError(err, client.Error(group.ErrorCode, group.ErrorMessage))
		for _, topic := range group.Topics {
			for _, partition := range topic.Partitions {
				err = command.FirstError(err, client.Error(partition.ErrorCode, partition.ErrorMessage))
				row := offsetRow{Group: name, Topic: topic.Topic, Partition: partition.Partition, StartOffset: output.Known(partition.StartOffset)}
				if row.StartOffset != nil {
					row.LeaderEpoch, row.Lag = output.Known(partition.LeaderEpoch), output.Known(partition.Lag)
				}
				rows = append(rows, row)
			}
		}
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("cannot get the offsets of group '%s': %w", name, err)
	}
	slices.SortFunc(rows, func(a, b offsetRow) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return rows, nil
}

// store is the groups.Store of share groups.
type store struct{}

func (store) State(ctx context.Context, c *client.Client, name string) (string, error) {
	found, err := lookUp(ctx, c, name)
	return found.GroupState, err
}

func (store) Offsets(ctx context.Context, c *client.Client, name string) (groups.Offsets, error) {
	rows, err := offsetRows(ctx, c, name)
	offsets := groups.Offsets{}
	for _, row := range rows {
		offsets[client.Partition{Topic: row.Topic, Number: row.Partition}] = *cmp.Or(row.StartOffset, new(int64(-1)))
	}
	return offsets, err
}

func (store) SetOffsets(ctx context.Context, c *client.Client, name string, offsets groups.Offsets) error {
	var starts kadm.Offsets
	for partition, offset := range offsets {
		starts.AddOffset(partition.Topic, partition.Number, offset, -1)
	}
	results, err := c.Admin.AlterShareGroupOffsets(ctx, name, starts)
	return command.FirstError(err, results.Error())
}
