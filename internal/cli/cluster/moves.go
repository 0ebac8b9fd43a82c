package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/cli/output"
)

type move = kmsg.ListPartitionReassignmentsResponseTopicPartition

func underWay(ctx context.Context, c *client.Client) (map[client.Partition]move, error) {
	response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	moves := map[client.Partition]move{}
	for _, topic := range response.Topics {
		for _, row := range topic.Partitions {
			moves[client.Partition{Topic: topic.Topic, Number: row.Partition}] = row
		}
	}
	return moves, client.Error(response.ErrorCode, response.ErrorMessage)
}

// present returns where the partitions are, or an error if one does not exist.
func present(ctx context.Context, c *client.Client, partitions []client.Partition) (plan, error) {
	found := plan{}
	for name, numbers := range client.ByTopic(partitions) {
		topic, err := c.Topic(ctx, name)
		for _, number := range numbers {
			if err := command.FirstError(err, topic.Check(number)); err != nil {
				return nil, err
			}
			found[client.Partition{Topic: name, Number: number}] = topic.Partitions[number].Replicas
		}
	}
	return found, nil
}

func (r *reassignment) list(ctx context.Context, c *client.Client) error {
	moves, err := underWay(ctx, c)
	if err != nil {
		return err
	} else if len(moves) == 0 {
		r.out.Linef("No partition reassignments found.")
		return nil
	}
	clause := func(title string, nodes []int32) string {
		if len(nodes) == 0 {
			return ""
		}
		return fmt.Sprintf(" %s: %s.", title, output.Join(nodes))
	}
	r.out.Linef("Current partition reassignments:")
	for _, partition := range slices.SortedFunc(maps.Keys(moves), client.Partition.Compare) {
		m := moves[partition]
		r.out.Linef("%s:%s", partition.String(), clause("replicas", m.Replicas)+clause("adding", m.AddingReplicas)+clause("removing", m.RemovingReplicas))
	}
	return nil
}

func (r *reassignment) execute(ctx context.Context, c *client.Client) error {
	moves, err := underWay(ctx, c)
	if err != nil {
		return err
	}
	if len(moves) > 0 && !r.additional {
		return errors.New("other partitions are being moved, as --list shows; wait for them, or add --additional")
	}
	if _, err := liveNodes(ctx, c, slices.Concat(slices.Collect(maps.Values(r.plan))...)); err != nil {
		return err
	}
	current, err := present(ctx, c, r.plan.partitions())
	if err != nil {
		return err
	}
	if r.keepFactor {
		if err := c.Need(ctx, kmsg.AlterPartitionAssignments, 1, "--disallow-replication-factor-change"); err != nil {
			return err
		}
	}
	r.out.Linef("Current partition replica assignment\n\n%s\n\nSave this to use as the --reassignment-json-file option during rollback", current.String())
	if r.throttle >= 0 {
		if err := r.setThrottles(ctx, c, r.routes(moves, current)); err != nil {
			return err
		}
	}
	return r.alter(ctx, c, r.plan, "Successfully started partition reassignment%s for %s")
}

// alter cancels the moves of partitions that have no replicas in changes.
func (r *reassignment) alter(ctx context.Context, c *client.Client, changes plan, success string) error {
	outcomes, err := r.requestMoves(ctx, c, changes)
	if err != nil {
		return err
	}
	var done []client.Partition
	for _, partition := range slices.SortedFunc(maps.Keys(outcomes), client.Partition.Compare) {
		if err := outcomes[partition]; err != nil {
			r.out.Noticef("%s: %s", partition.String(), client.Explain(refusal(err)).Error())
		} else {
			done = append(done, partition)
		}
	}
	if len(done) == 1 {
		r.out.Linef(success, "", output.Join(done))
	} else if len(done) > 1 {
		r.out.Linef(success, "s", output.Join(done))
	}
	if len(done) < len(changes) {
		return fmt.Errorf("%d of %d partitions were left as they are; see their errors above", len(changes)-len(done), len(changes))
	}
	return nil
}

// requestMoves returns each partition's refusal, or nil.
func (r *reassignment) requestMoves(ctx context.Context, c *client.Client, changes plan) (map[client.Partition]error, error) {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.AllowReplicationFactorChange = !r.keepFactor
	for _, partition := range slices.SortedFunc(maps.Keys(changes), client.Partition.Compare) {
		if len(request.Topics) == 0 || request.Topics[len(request.Topics)-1].Topic != partition.Topic {
			request.Topics = append(request.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: partition.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: partition.Number, Replicas: changes[partition]})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	outcomes := map[client.Partition]error{}
	for _, topic := range response.Topics {
		for _, part := range topic.Partitions {
			outcomes[client.Partition{Topic: topic.Topic, Number: part.Partition}] = client.Error(part.ErrorCode, part.ErrorMessage)
		}
	}
	return outcomes, client.Error(response.ErrorCode, response.ErrorMessage)
}

func (r *reassignment) verify(ctx context.Context, c *client.Client) error {
	moves, err := underWay(ctx, c)
	if err != nil {
		return err
	}
	current, err := present(ctx, c, r.plan.partitions())
	if err != nil {
		return err
	}
	r.out.Linef("Status of partition reassignment:")
	for _, partition := range r.plan.partitions() {
		switch _, moving := moves[partition]; {
		case moving:
			r.out.Linef("Reassignment of partition %s is still in progress.", partition.String())
		case slices.Equal(current[partition], r.plan[partition]):
			r.out.Linef("Reassignment of partition %s is completed.", partition.String())
		default:
			r.out.Linef("There is no active reassignment of partition %s, but replica set is %s rather than %s.",
				partition.String(), output.Join(current[partition]), output.Join(r.plan[partition]))
		}
	}
	if len(moves) > 0 { // even another plan's, as the nodes' rates are shared
		return nil
	}
	r.out.Linef("")
	return r.clearThrottles(ctx, c)
}

func (r *reassignment) cancel(ctx context.Context, c *client.Client) error {
	moves, err := underWay(ctx, c)
	if err != nil {
		return err
	}
	changes := plan{}
	for partition := range r.plan {
		if _, moving := moves[partition]; moving {
			changes[partition] = nil
		}
	}
	if len(changes) == 0 {
		r.out.Linef("None of the specified partition reassignments are active.")
	} else if err := r.alter(ctx, c, changes, "Successfully cancelled partition reassignment%s for: %s"); err != nil {
		return err
	}
	return r.clearThrottles(ctx, c)
}
