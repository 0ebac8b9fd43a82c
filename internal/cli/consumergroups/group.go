package consumergroups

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

// group is a consumer group of either protocol. Only those of KIP-848 have epochs and targets.
type group struct {
	state, assignor    string
	epoch, targetEpoch *int32
	members            []memberRow
}

// lookUp tries the newer protocol first, as Kafka's client does. A group that does not exist has the state Dead.
func lookUp(ctx context.Context, c *client.Client, name string) (group, error) {
	served, err := c.Serves(ctx, kmsg.ConsumerGroupDescribe, 0)
	var found group
	if served {
		found, err = lookUpConsumer(ctx, c, name)
	}
	if !served && err == nil || errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.UnsupportedVersion) {
		found, err = lookUpClassic(ctx, c, name)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return group{state: groups.Dead}, nil
	} else if err != nil {
		return group{}, fmt.Errorf("cannot describe group '%s': %w", name, err)
	}
	for i := range found.members {
		member := &found.members[i]
		member.Group, member.PartitionCount = name, len(member.Assignment.Partitions())
	}
	slices.SortFunc(found.members, func(a, b memberRow) int { return cmp.Compare(a.ConsumerID, b.ConsumerID) })
	return found, nil
}

func lookUpConsumer(ctx context.Context, c *client.Client, name string) (found group, err error) {
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = []string{name}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return found, err
	}
	for _, described := range response.Groups {
		err = client.Error(described.ErrorCode, described.ErrorMessage)
		found = group{state: described.State, assignor: described.AssignorName, epoch: &described.Epoch, targetEpoch: &described.AssignmentEpoch}
		for _, member := range described.Members {
			row := memberRow{
				ConsumerID: member.MemberID, InstanceID: member.InstanceID, Host: member.ClientHost, ClientID: member.ClientID,
				Epoch: &member.MemberEpoch, Assignment: assignmentOf(member.Assignment),
				TargetEpoch: found.targetEpoch, TargetAssignment: assignmentOf(member.TargetAssignment),
			}
			if memberType := output.Known(int32(member.MemberType)); memberType != nil {
				row.Upgraded = new(*memberType == 1)
			}
			found.members = append(found.members, row)
		}
	}
	return found, err
}

func assignmentOf(described kmsg.Assignment) groups.Assignment {
	assignment := groups.Assignment{}
	for _, topic := range described.TopicPartitions {
		assignment.Add(topic.Topic, topic.Partitions)
	}
	return assignment
}

func lookUpClassic(ctx context.Context, c *client.Client, name string) (found group, err error) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{name}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return found, err
	}
	for _, described := range response.Groups {
		if described.ProtocolType != "" && described.ProtocolType != kind.Name {
			return found, fmt.Errorf("its members are not consumers, but speak the protocol '%s'", described.ProtocolType)
		}
		err = client.Error(described.ErrorCode, described.ErrorMessage)
		found = group{state: described.State, assignor: described.Protocol}
		for _, member := range described.Members {
			row := memberRow{
				ConsumerID: member.MemberID, InstanceID: member.InstanceID, Host: member.ClientHost, ClientID: member.ClientID,
				Assignment: groups.Assignment{},
			}
			// The bytes are empty during a rebalance.
			if assigned := kmsg.NewConsumerMemberAssignment(); assigned.ReadFrom(member.MemberAssignment) == nil {
				for _, topic := range assigned.Topics {
					row.Assignment.Add(topic.Topic, topic.Partitions)
				}
			}
			found.members = append(found.members, row)
		}
	}
	return found, err
}

func commitsOf(ctx context.Context, c *client.Client, name string) (map[client.Partition]kadm.Offset, error) {
	fetched, err := c.Admin.FetchOffsets(ctx, name)
	if err := command.FirstError(err, fetched.Error()); err != nil {
		return nil, fmt.Errorf("cannot get the offsets of group '%s': %w", name, err)
	}
	commits := map[client.Partition]kadm.Offset{}
	fetched.Each(func(commit kadm.OffsetResponse) {
		if commit.At >= 0 {
			commits[client.Partition{Topic: commit.Topic, Number: commit.Partition}] = commit.Offset
		}
	})
	return commits, nil
}

// store is the groups.Store of consumer groups.
type store struct{}

func (store) State(ctx context.Context, c *client.Client, name string) (string, error) {
	found, err := lookUp(ctx, c, name)
	return found.state, err
}

func (store) Offsets(ctx context.Context, c *client.Client, name string) (groups.Offsets, error) {
	commits, err := commitsOf(ctx, c, name)
	offsets := groups.Offsets{}
	for partition, commit := range commits {
		offsets[partition] = commit.At
	}
	return offsets, err
}

func (store) SetOffsets(ctx context.Context, c *client.Client, name string, offsets groups.Offsets) error {
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset(partition.Topic, partition.Number, offset, -1)
	}
	return c.Admin.CommitAllOffsets(ctx, name, commits)
}
