package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/cli/client"
	"github.com/weirmq/weir/internal/cli/output"
	"github.com/weirmq/weir/internal/config"
)

// logDirsRate is Kafka's throttle on moves within a node. Weir's command makes none, but clears what Kafka's has set.
const logDirsRate = "replica.alter.log.dirs.io.max.bytes.per.second"

type (
	settingsEdit = kmsg.IncrementalAlterConfigsRequestResource
	settingEdit  = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

func setTo(name, value string) settingEdit {
	return settingEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value}
}

func unset(name string) settingEdit {
	return settingEdit{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete}
}

func editOfTopic(name string, changes ...settingEdit) settingsEdit {
	return settingsEdit{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, Configs: changes}
}

func editsOfNodes(nodes []int32, changes ...settingEdit) (edits []settingsEdit) {
	for _, node := range nodes {
		edits = append(edits, settingsEdit{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(node)), Configs: changes})
	}
	return edits
}

// route is the nodes that a partition may be copied from, and those that it is copied to.
type route struct{ sources, destinations []int32 }

func without(nodes, others []int32) []int32 {
	return slices.DeleteFunc(slices.Clone(nodes), func(node int32) bool { return slices.Contains(others, node) })
}

// routes covers the moves under way too, as a topic's lists are replaced whole.
func (r *reassignment) routes(moves map[client.Partition]move, current plan) map[client.Partition]route {
	routes := map[client.Partition]route{}
	for partition, m := range moves {
		routes[partition] = route{without(m.Replicas, m.AddingReplicas), m.AddingReplicas}
	}
	for partition, wanted := range r.plan {
		sources := current[partition]
		if moving, isMoving := routes[partition]; isMoving {
			sources = moving.sources
		}
		routes[partition] = route{sources, without(wanted, sources)}
	}
	return routes
}

func (r *reassignment) setThrottles(ctx context.Context, c *client.Client, routes map[client.Partition]route) error {
	r.out.Linef("Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is removed.")
	leaders, followers := map[string][]string{}, map[string][]string{}
	var nodes []int32
	for partition, route := range routes {
		for _, node := range route.sources {
			leaders[partition.Topic] = append(leaders[partition.Topic], fmt.Sprintf("%d:%d", partition.Number, node))
		}
		for _, node := range route.destinations {
			followers[partition.Topic] = append(followers[partition.Topic], fmt.Sprintf("%d:%d", partition.Number, node))
		}
		nodes = append(append(nodes, route.sources...), route.destinations...)
	}
	list := func(replicas []string) string { return strings.Join(slices.Sorted(slices.Values(replicas)), ",") }
	var edits []settingsEdit
	for _, topic := range slices.Sorted(maps.Keys(leaders)) {
		edits = append(edits, editOfTopic(topic,
			setTo(config.LeaderThrottledReplicas.Name(), list(leaders[topic])), setTo(config.FollowerThrottledReplicas.Name(), list(followers[topic]))))
	}
	up, err := nodesUp(ctx, c)
	if err != nil {
		return err
	}
	rate := strconv.FormatInt(r.throttle, 10)
	edits = append(edits, editsOfNodes(r.reachable(c, nodes, up), setTo(config.LeaderThrottledRate.Name(), rate), setTo(config.FollowerThrottledRate.Name(), rate))...)
	if err := editSettings(ctx, c, edits); err != nil {
		return fmt.Errorf("no move was started, as the throttle could not be set: %w", err)
	}
	r.out.Linef("The inter-broker throttle limit was set to %d B/s", r.throttle)
	return nil
}

// clearThrottles takes the rates off every node, as the sources of a finished move are no longer known.
func (r *reassignment) clearThrottles(ctx context.Context, c *client.Client) error {
	if r.preserveThrottles {
		return nil
	}
	up, err := nodesUp(ctx, c)
	if err != nil {
		return err
	}
	nodes := r.reachable(c, slices.Concat(up, slices.Concat(slices.Collect(maps.Values(r.plan))...)), up)
	topics := slices.Sorted(maps.Keys(client.ByTopic(r.plan.partitions())))
	r.out.Linef("Clearing broker-level throttles on broker%s %s", pluralEnding(len(nodes)), output.Join(nodes))
	r.out.Linef("Clearing topic-level throttles on topic%s %s", pluralEnding(len(topics)), strings.Join(topics, ","))
	edits := editsOfNodes(nodes, unset(config.LeaderThrottledRate.Name()), unset(config.FollowerThrottledRate.Name()), unset(logDirsRate))
	for _, topic := range topics {
		edits = append(edits, editOfTopic(topic, unset(config.LeaderThrottledReplicas.Name()), unset(config.FollowerThrottledReplicas.Name())))
	}
	if err := editSettings(ctx, c, edits); err != nil {
		return fmt.Errorf("not every throttle was cleared (--preserve-throttles leaves them all alone): %w", err)
	}
	return nil
}

func pluralEnding(count int) string {
	if count == 1 {
		return ""
	}
	return "s"
}

func nodesUp(ctx context.Context, c *client.Client) (nodes []int32, err error) {
	cluster, err := describe(ctx, c, false)
	if err != nil {
		return nil, err
	}
	for _, broker := range cluster.Brokers {
		nodes = append(nodes, broker.NodeID)
	}
	return nodes, nil
}

// reachable sorts nodes, and leaves out those that are down: a node's settings are changed through that node, or through a controller.
func (r *reassignment) reachable(c *client.Client, nodes, up []int32) (reached []int32) {
	for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		if c.IsController() || slices.Contains(up, node) {
			reached = append(reached, node)
		} else {
			r.out.Warnf("node %d is down, so its throttle stays as it is; run this again once it is up", node)
		}
	}
	return reached
}

func editSettings(ctx context.Context, c *client.Client, edits []settingsEdit) error {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = edits
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, resource := range response.Resources {
		if err := client.Error(resource.ErrorCode, resource.ErrorMessage); err != nil {
			return fmt.Errorf("%s %s: %w", strings.ToLower(resource.ResourceType.String()), resource.ResourceName, err)
		}
	}
	return nil
}
