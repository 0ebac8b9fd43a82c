//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/bench/load"
	"github.com/weirmq/weir/test/bench/report"
	"github.com/weirmq/weir/test/bench/subject"
)

const (
	defaultSizes = "5000,50000"

	crowdedIdleCPU = "Idle: % of a core a node"
	crowdedIdleRAM = "Idle: resident memory of a node, MB"
	bystanderPause = "kill -9: slowest write to a partition that the node did not lead, ms"
	allLed         = "kill -9: until every partition has a leader, ms"
	survivorsCPU   = "kill -9: CPU of the two survivors until then, ms"
	allInSync      = "Restart: until every replica is in sync, ms"

	partitionsPerTopic = 100
	topicsPerRequest   = 50
	// sampledTopics each have their first three partitions written to, which have different leaders.
	sampledTopics = 10
	// stepTimeout bounds each wait for the cluster.
	stepTimeout = 3 * time.Minute
	// downTime is how long a node stays down once its partitions have new leaders.
	downTime = 5 * time.Second
)

var crowded = suite{"many-partitions", "Many partitions on three nodes", measureCrowded, func() []report.Target {
	small, large := sizeColumn(5000), sizeColumn(50_000)
	atMost := func(row string, limit float64) report.Target {
		return report.Target{Own: report.Cell{Row: row, Column: large}, AtMost: limit}
	}
	return []report.Target{
		atMost(crowdedIdleCPU, 2), atMost(crowdedIdleRAM, 400), atMost(bystanderPause, 1000), atMost(allLed, 10_000), atMost(allInSync, 30_000),
		{Own: report.Cell{Row: survivorsCPU, Column: large}, Other: report.Cell{Row: survivorsCPU, Column: small}, AtMost: 10},
	}
}()}

func sizeColumn(partitions int) string { return report.Number(float64(partitions)) + " partitions" }

// crowdedCluster is three nodes that each have a replica of many partitions.
type crowdedCluster struct {
	*subject.Broker
	size   int
	client *kgo.Client
	sample []load.Partition
	table  *report.Table
}

func measureCrowded(ctx context.Context, table *report.Table) error {
	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(text)
		if step := partitionsPerTopic * sampledTopics; err != nil || size <= 0 || size%step != 0 {
			return fmt.Errorf("-partitions has %q, which is not a positive multiple of %d", text, step)
		}
		err = subject.WithOne(ctx, subject.Weir(nodeCount), func(b *subject.Broker) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			return (&crowdedCluster{Broker: b, size: size, table: table}).measure(ctx)
		})
		if err != nil {
			return fmt.Errorf("%d partitions: %w", size, err)
		}
	}
	return nil
}

// add also logs the figure, as a run is long.
func (c *crowdedCluster) add(row string, value float64) {
	log.Printf("    %s, %s: %s", sizeColumn(c.size), row, report.Number(value))
	c.table.Add(row, sizeColumn(c.size), value)
}

func (c *crowdedCluster) measure(ctx context.Context) (err error) {
	c.client, err = load.Connect(ctx, c.Addresses(), kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	if err := c.createTopics(ctx); err != nil {
		return err
	}
	if err := c.idle(); err != nil {
		return err
	}
	for round := range *rounds {
		victim := round % nodeCount
		if err := c.rebalance(ctx); err != nil {
			return err
		}
		if err := c.kill(ctx, victim); err != nil {
			return err
		}
		if err := c.restart(ctx, victim); err != nil {
			return err
		}
	}
	return c.addMemory("After the last restart: resident memory of a node, MB")
}

func (c *crowdedCluster) createTopics(ctx context.Context) error {
	var names []string
	for i := range c.size / partitionsPerTopic {
		names = append(names, fmt.Sprint("crowd-", i))
	}
	for topics := range slices.Chunk(names, len(names)/sampledTopics) {
		for index := range int32(nodeCount) {
			c.sample = append(c.sample, load.Partition{Topic: topics[0], Index: index})
		}
	}
	if err := c.awaitAll(ctx, "the cluster to form", c.Nodes, func(h health) bool { return h.nodesUp == nodeCount }); err != nil {
		return err
	}
	began := time.Now()
	for topics := range slices.Chunk(names, topicsPerRequest) {
		request := &kmsg.CreateTopicsRequest{TimeoutMillis: int32(stepTimeout.Milliseconds())}
		for _, name := range topics {
			request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitionsPerTopic, ReplicationFactor: nodeCount})
		}
		response, err := request.RequestWith(ctx, c.client)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
				return fmt.Errorf("creating %s: %w", topic.Topic, err)
			}
		}
	}
	if err := c.awaitWhole(ctx); err != nil {
		return err
	}
	c.add("Creating the topics, until every replica is in sync, ms", load.Millis(time.Since(began)))
	return nil
}

// idle takes one sample of each node. The window is long, so that it includes periodic work.
func (c *crowdedCluster) idle() error {
	const rest, window = 10 * time.Second, 30 * time.Second
	time.Sleep(rest)
	var before []time.Duration
	for _, node := range c.Nodes {
		before = append(before, node.CPUTime())
	}
	time.Sleep(window)
	for id, node := range c.Nodes {
		c.add(crowdedIdleCPU, 100*(node.CPUTime()-before[id]).Seconds()/window.Seconds())
	}
	return c.addMemory(crowdedIdleRAM)
}

func (c *crowdedCluster) addMemory(row string) error {
	for _, node := range c.Nodes {
		megabytes, err := node.ResidentMB()
		if err != nil {
			return err
		}
		c.add(row, megabytes)
	}
	return nil
}

// rebalance gives each node its third of the partitions to lead, and has the client find the leaders of the sample.
func (c *crowdedCluster) rebalance(ctx context.Context) error {
	// A nil list of topics means all. The wait below judges the outcome.
	request := &kmsg.ElectLeadersRequest{TimeoutMillis: int32(stepTimeout.Milliseconds())}
	if _, err := request.RequestWith(ctx, c.client); err != nil {
		return err
	}
	isFair := func(h health) bool { return h.healthy >= c.size && h.led >= c.size/nodeCount*99/100 }
	if err := c.awaitAll(ctx, "each node to lead its share", c.Nodes, isFair); err != nil {
		return err
	}
	_, err := load.Pulse(ctx, c.client, c.sample, stepTimeout, func() error {
		time.Sleep(2 * settleTime)
		return nil
	})
	return err
}

func (c *crowdedCluster) kill(ctx context.Context, victim int) error {
	leaders, err := c.sampleLeaders(ctx)
	if err != nil {
		return err
	}
	survivors := slices.Delete(slices.Clone(c.Nodes), victim, victim+1)
	usedCPU := func() time.Duration { return survivors[0].CPUTime() + survivors[1].CPUTime() }
	slowest, err := load.Pulse(ctx, c.client, c.sample, stepTimeout, func() error {
		time.Sleep(settleTime)
		before, began := usedCPU(), time.Now()
		c.Nodes[victim].Kill()
		isLed := func(h health) bool { return h.nodesUp < nodeCount && h.offline == 0 }
		if err := c.awaitAll(ctx, "every partition to have a leader", survivors, isLed); err != nil {
			return err
		}
		elected := usedCPU()
		c.add(allLed, load.Millis(time.Since(began)))
		c.add(survivorsCPU, load.Millis(elected-before))
		time.Sleep(downTime)
		c.add("kill -9: their CPU in the next 5 s, ms", load.Millis(usedCPU()-elected))
		return nil
	})
	var ofVictim, ofOthers []time.Duration
	for i, leader := range leaders {
		if leader == victim {
			ofVictim = append(ofVictim, slowest[i])
		} else {
			ofOthers = append(ofOthers, slowest[i])
		}
	}
	if len(ofVictim) == 0 || len(ofOthers) == 0 {
		return errors.Join(err, fmt.Errorf("the sample's leaders are %v, and node %d must lead some of it but not all", leaders, victim))
	}
	c.add(bystanderPause, load.Millis(slices.Max(ofOthers)))
	c.add("kill -9: slowest write to a partition that it led, ms", load.Millis(slices.Max(ofVictim)))
	return err
}

func (c *crowdedCluster) restart(ctx context.Context, victim int) error {
	slowest, err := load.Pulse(ctx, c.client, c.sample, stepTimeout, func() error {
		before := c.CPUTime()
		if err := c.Start(ctx, c.Nodes[victim]); err != nil {
			return err
		}
		if err := c.awaitWhole(ctx); err != nil {
			return err
		}
		c.add(allInSync, load.Millis(time.Since(c.Started)))
		c.add("Restart: CPU of the three nodes until then, ms", load.Millis(c.CPUTime()-before))
		return nil
	})
	c.add("Restart: slowest write, ms", load.Millis(slices.Max(slowest)))
	return err
}

// sampleLeaders returns the node that leads each partition of the sample.
func (c *crowdedCluster) sampleLeaders(ctx context.Context) (leaders []int, err error) {
	for _, p := range c.sample {

		response, err := (&load.Topic{Name: p.Topic}).Metadata(ctx, c.client)
		if err != nil {
			return nil, err
		}
		rows := response.Topics[0].Partitions
		at := slices.IndexFunc(rows, func(row kmsg.MetadataResponseTopicPartition) bool { return row.Partition == p.Index })
		if at < 0 || rows[at].Leader < 0 {
			return nil, fmt.Errorf("%s-%d has no leader", p.Topic, p.Index)
		}
		leaders = append(leaders, int(rows[at].Leader))
	}
	return leaders, nil
}

// health is what one node's metrics say of the cluster. All but nodesUp count partitions.
type health struct{ nodesUp, healthy, underReplicated, offline, led int }

func healthOf(ctx context.Context, node *subject.Node) (health, error) {
	values, err := node.Metrics(ctx, "weir_cluster_")
	if err != nil {
		return health{}, err
	}
	offline, isServing := values[`weir_cluster_partitions{state="offline"}`]
	if !isServing {
		return health{}, errors.New("it has no metrics of the cluster yet")
	}
	h := health{
		healthy:         values[`weir_cluster_partitions{state="healthy"}`],
		underReplicated: values[`weir_cluster_partitions{state="under_replicated"}`],
		offline:         offline,
		led:             values[`weir_cluster_replicas{role="leader"}`],
	}
	for id := range nodeCount {
		h.nodesUp += values[fmt.Sprintf(`weir_cluster_node_up{node="%d"}`, id)]
	}
	return h, nil
}

func (c *crowdedCluster) awaitWhole(ctx context.Context) error {
	return c.awaitAll(ctx, "every replica to be in sync", c.Nodes, func(h health) bool {
		return h.healthy >= c.size && h.underReplicated == 0 && h.offline == 0
	})
}

// awaitAll waits until one pass over the nodes finds each as wanted. A scrape costs a node time
// for each partition, so the passes are as much further apart as there are more partitions.
func (c *crowdedCluster) awaitAll(ctx context.Context, what string, nodes []*subject.Node, isWanted func(health) bool) error {
	const pausePerPartition = 10 * time.Microsecond
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	pass := func() error {
		for _, node := range nodes {
			h, err := healthOf(ctx, node)
			if err == nil && !isWanted(h) {
				err = fmt.Errorf("it reports %+v", h)
			}
			if err != nil {
				return fmt.Errorf("node %d: %w", slices.Index(c.Nodes, node), err)
			}
		}
		return nil
	}
	for err := pass(); err != nil; err = pass() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; %w", what, ctx.Err(), err)
		case <-time.After(time.Duration(c.size) * pausePerPartition):
		}
	}
	return nil
}
