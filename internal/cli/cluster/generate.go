package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/meta"
)

// generate spreads partitions as a Weir cluster does those of new topics.
func (r *reassignment) generate(ctx context.Context, c *client.Client) error {
	nodes, err := liveNodes(ctx, c, r.nodes)
	if err != nil {
		return err
	}
	if r.ignoreRacks {
		for _, node := range nodes {
			node.Rack = ""
		}
	}
	if slices.ContainsFunc(nodes, func(node *meta.Node) bool { return (node.Rack == "") != (nodes[0].Rack == "") }) {
		return errors.New("only some of those nodes have a rack; give each a broker.rack, or add --disable-rack-aware")
	}
	moving, err := underWay(ctx, c)
	if err != nil {
		return err
	}
	current, proposed := plan{}, plan{}
	for _, name := range r.topics {
		topic, err := c.Topic(ctx, name)
		if err := command.FirstError(err, topic.Check(0)); err != nil {
			return err
		}
		partitions := topic.All()
		// While it moves, a partition also lists the replicas that it is leaving.
		factor := len(topic.Partitions[0].Replicas) - len(moving[partitions[0]].RemovingReplicas)
		if factor > len(nodes) {
			return fmt.Errorf("topic '%s' has %d replicas, and --broker-list only %d nodes; list more, or write a plan with fewer replicas", name, factor, len(nodes))
		}
		for i, replicas := range meta.SpreadOver(nodes, len(proposed), len(partitions), factor) {
			current[partitions[i]], proposed[partitions[i]] = topic.Partitions[i].Replicas, replicas
		}
	}
	r.out.Linef("Current partition replica assignment\n%s\n\nProposed partition reassignment configuration\n%s", current.String(), proposed.String())
	return nil
}

// liveNodes returns those with the ids, or an error unless all are up.
func liveNodes(ctx context.Context, c *client.Client, ids []int32) (nodes []*meta.Node, err error) {
	cluster, err := describe(ctx, c, false)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		i := slices.IndexFunc(cluster.Brokers, func(b kmsg.DescribeClusterResponseBroker) bool { return b.NodeID == id })
		if i < 0 {
			return nil, fmt.Errorf("node %d is down, or not in the cluster; 'weir cluster list-endpoints' shows those that are up", id)
		}
		nodes = append(nodes, &meta.Node{ID: id, Rack: client.Text(cluster.Brokers[i].Rack)})
	}
	return nodes, nil
}
