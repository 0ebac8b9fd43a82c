package consumergroups

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/groups"
	"github.com/weirmq/weir/internal/cli/output"
)

type offsetRow struct {
	Group         string  `json:"group" column:"GROUP,15"`
	Topic         string  `json:"topic" column:"TOPIC,15"`
	Partition     int32   `json:"partition" column:"PARTITION,10"`
	LeaderEpoch   *int32  `json:"leader_epoch" column:"LEADER-EPOCH,15,verbose"`
	CurrentOffset *int64  `json:"current_offset" column:"CURRENT-OFFSET,15"`
	LogEndOffset  *int64  `json:"log_end_offset" column:"LOG-END-OFFSET,15"`
	Lag           *int64  `json:"lag" column:"LAG,15"`
	ConsumerID    *string `json:"consumer_id" column:"CONSUMER-ID,15"`
	Host          *string `json:"host" column:"HOST,15"`
	ClientID      *string `json:"client_id" column:"CLIENT-ID"`
}

type memberRow struct {
	Group            string            `json:"group" column:"GROUP,15"`
	ConsumerID       string            `json:"consumer_id" column:"CONSUMER-ID,15"`
	InstanceID       *string           `json:"group_instance_id" column:"GROUP-INSTANCE-ID,17,static"`
	Host             string            `json:"host" column:"HOST,15"`
	ClientID         string            `json:"client_id" column:"CLIENT-ID,15"`
	PartitionCount   int               `json:"partition_count" column:"#PARTITIONS,15"`
	Epoch            *int32            `json:"current_epoch" column:"CURRENT-EPOCH,15,verbose"`
	Assignment       groups.Assignment `json:"current_assignment" column:"CURRENT-ASSIGNMENT,20,verbose"`
	TargetEpoch      *int32            `json:"target_epoch" column:"TARGET-EPOCH,15,verbose"`
	TargetAssignment groups.Assignment `json:"target_assignment" column:"TARGET-ASSIGNMENT,20,verbose"`
	Upgraded         *bool             `json:"upgraded" column:"UPGRADED,0,migrating"`
}

type stateRow struct {
	Group       string             `json:"group" column:"GROUP,15"`
	Coordinator groups.Coordinator `json:"coordinator" column:"COORDINATOR (ID),25"`
	Assignor    string             `json:"assignment_strategy" column:"ASSIGNMENT-STRATEGY,20"`
	State       string             `json:"state" column:"STATE,20"`
	Epoch       *int32             `json:"group_epoch" column:"GROUP-EPOCH,15,verbose"`
	TargetEpoch *int32             `json:"target_assignment_epoch" column:"TARGET-ASSIGNMENT-EPOCH,25,verbose"`
	MemberCount int                `json:"member_count" column:"#MEMBERS"`
}

func (t tool) describe(ctx context.Context, c *client.Client) error {
	layout := output.Layout{Show: map[string]bool{"verbose": t.Has("verbose")}}
	switch {
	case t.Has("members"):
		return groups.Describe(ctx, c, t.Tool, func(name string) ([]memberRow, output.Layout, error) {
			found, err := t.existing(ctx, c, name)
			return found.members, t.memberLayout(found.members), err
		})
	case t.Has("state"):
		return groups.Describe(ctx, c, t.Tool, func(name string) ([]stateRow, output.Layout, error) {
			found, err := t.existing(ctx, c, name)
			if err != nil {
				return nil, layout, err
			}
			coordinator, err := groups.FindCoordinator(ctx, c, name)
			return []stateRow{{name, coordinator, found.assignor, found.state, found.epoch, found.targetEpoch, len(found.members)}}, layout, err
		})
	default:
		return groups.Describe(ctx, c, t.Tool, func(name string) ([]offsetRow, output.Layout, error) {
			rows, err := t.offsetRows(ctx, c, name)
			return rows, layout, err
		})
	}
}

// existing looks a group up, and says so if it is not in a steady state.
func (t tool) existing(ctx context.Context, c *client.Client, name string) (group, error) {
	found, err := lookUp(ctx, c, name)
	switch {
	case err != nil || found.state == "Stable":
	case found.state == groups.Dead:
		err = t.NotFound(name)
	case found.state == "Empty":
		t.Out.Noticef("\nConsumer group '%s' has no active members.", name)
	default:
		t.Out.Noticef("\nWarning: Consumer group '%s' is rebalancing.", name)
	}
	return found, err
}

func (t tool) memberLayout(members []memberRow) output.Layout {
	static, protocols := false, map[bool]bool{}
	for _, member := range members {
		static = static || member.InstanceID != nil
		if member.Upgraded != nil {
			protocols[*member.Upgraded] = true
		}
	}
	return output.Layout{Show: map[string]bool{"verbose": t.Has("verbose"), "static": static, "migrating": t.Has("verbose") && len(protocols) > 1}}
}

// offsetRows lists each member's partitions, the busiest member first, and then those that have only a commit.
func (t tool) offsetRows(ctx context.Context, c *client.Client, name string) ([]offsetRow, error) {
	found, err := t.existing(ctx, c, name)
	if err != nil {
		return nil, err
	}
	commits, err := commitsOf(ctx, c, name)
	if err != nil {
		return nil, err
	}
	var rows []offsetRow
	listed := map[client.Partition]bool{}
	slices.SortStableFunc(found.members, func(a, b memberRow) int { return cmp.Compare(b.PartitionCount, a.PartitionCount) })
	for _, member := range found.members {
		for _, partition := range member.Assignment.Partitions() {
			listed[partition] = true
			rows = append(rows, offsetRow{
				Group: name, Topic: partition.Topic, Partition: partition.Number,
				ConsumerID: &member.ConsumerID, Host: &member.Host, ClientID: &member.ClientID,
			})
		}
	}
	for _, partition := range slices.SortedFunc(maps.Keys(commits), client.Partition.Compare) {
		if !listed[partition] {
			listed[partition] = true
			rows = append(rows, offsetRow{Group: name, Topic: partition.Topic, Partition: partition.Number})
		}
	}
	ends := c.ListOffsets(ctx, slices.Collect(maps.Keys(listed)), client.OffsetQuery{Time: client.Latest})
	for i := range rows {
		row := &rows[i]
		partition := client.Partition{Topic: row.Topic, Number: row.Partition}
		if end := ends[partition]; end.Err == nil {
			row.LogEndOffset = &end.Offset
		} else {
			t.Out.Warnf("cannot get the end of %s: %s", partition, end.Err)
		}
		if commit, committed := commits[partition]; committed {
			row.CurrentOffset, row.LeaderEpoch = &commit.At, output.Known(commit.LeaderEpoch)
			if row.LogEndOffset != nil {
				row.Lag = new(*row.LogEndOffset - commit.At)
			}
		}
	}
	return rows, nil
}
