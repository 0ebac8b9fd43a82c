package sharegroups

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/groups"
	"github.com/weirmq/weir/internal/cli/output"
)

type offsetRow struct {
	Group       string `json:"group" column:"GROUP,15"`
	Topic       string `json:"topic" column:"TOPIC,15"`
	Partition   int32  `json:"partition" column:"PARTITION,10"`
	LeaderEpoch *int32 `json:"leader_epoch" column:"LEADER-EPOCH,13,verbose"`
	StartOffset *int64 `json:"start_offset" column:"START-OFFSET,13"`
	Lag         *int64 `json:"lag" column:"LAG"`
}

type memberRow struct {
	Group          string            `json:"group" column:"GROUP,15"`
	ConsumerID     string            `json:"consumer_id" column:"CONSUMER-ID,15"`
	Host           string            `json:"host" column:"HOST,15"`
	ClientID       string            `json:"client_id" column:"CLIENT-ID,15"`
	PartitionCount int               `json:"partition_count" column:"#PARTITIONS,12"`
	Epoch          int32             `json:"member_epoch" column:"MEMBER-EPOCH,13,verbose"`
	Assignment     groups.Assignment `json:"assignment" column:"ASSIGNMENT"`
}

type stateRow struct {
	Group           string             `json:"group" column:"GROUP,15"`
	Coordinator     groups.Coordinator `json:"coordinator" column:"COORDINATOR (ID),25"`
	State           string             `json:"state" column:"STATE,15"`
	Epoch           int32              `json:"group_epoch" column:"GROUP-EPOCH,12,verbose"`
	AssignmentEpoch int32              `json:"assignment_epoch" column:"ASSIGNMENT-EPOCH,17,verbose"`
	MemberCount     int                `json:"member_count" column:"#MEMBERS"`
}

func (t tool) describe(ctx context.Context, c *client.Client) error {
	layout := output.Layout{Show: map[string]bool{"verbose": t.Has("verbose")}}
	switch {
	case t.Has("members"):
		return groups.Describe(ctx, c, t.Tool, func(name string) ([]memberRow, output.Layout, error) {
			found, err := t.existing(ctx, c, name)
			return memberRows(found), layout, err
		})
	case t.Has("state"):
		return groups.Describe(ctx, c, t.Tool, func(name string) ([]stateRow, output.Layout, error) {
			found, err := t.existing(ctx, c, name)
			if err != nil {
				return nil, layout, err
			}
			coordinator, err := groups.FindCoordinator(ctx, c, name)
			return []stateRow{{name, coordinator, found.GroupState, found.GroupEpoch, found.AssignmentEpoch, len(found.Members)}}, layout, err
		})
	default:
		return groups.Describe(ctx, c, t.Tool, func(name string) ([]offsetRow, output.Layout, error) {
			if _, err := t.existing(ctx, c, name); err != nil {
				return nil, layout, err
			}
			rows, err := offsetRows(ctx, c, name)
			if err == nil && len(rows) == 0 && !t.Out.WantsJSON() {
				t.Out.Linef("\nShare group '%s' has no offset information.", name)
			}
			return rows, layout, err
		})
	}
}

func (t tool) existing(ctx context.Context, c *client.Client, name string) (kmsg.ShareGroupDescribeResponseGroup, error) {
	found, err := lookUp(ctx, c, name)
	if found.GroupState == groups.Dead {
		return found, t.NotFound(name)
	}
	if found.GroupState == "Empty" && t.Has("members", "state") {
		t.Out.Noticef("\nShare group '%s' has no active members.", name)
	}
	return found, err
}

func memberRows(group kmsg.ShareGroupDescribeResponseGroup) []memberRow {
	var rows []memberRow
	for _, member := range group.Members {
		assignment := groups.Assignment{}
		for _, topic := range member.Assignment.TopicPartitions {
			assignment.Add(topic.Topic, topic.Partitions)
		}
		rows = append(rows, memberRow{
			group.GroupID, member.MemberID, member.ClientHost, member.ClientID, len(assignment.Partitions()), member.MemberEpoch, assignment,
		})
	}
	slices.SortFunc(rows, func(a, b memberRow) int { return cmp.Compare(a.ConsumerID, b.ConsumerID) })
	return rows
}
