package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Cluster is the nodes, and the sum of what they hold.
type Cluster struct {
	ID         string    `json:"id"`
	Controller *int32    `json:"controller"`
	Now        time.Time `json:"now"`
	Nodes      []Node    `json:"nodes"`
	// Topics leaves out the internal ones. Partitions does not.
	Topics     int `json:"topics"`
	Partitions int `json:"partitions"`
	Health
	Problems []Problem `json:"problems"`
}

// Node is one broker.
type Node struct {
	ID int32 `json:"id"`
	// Address is null if the node advertises none, or is known only as the holder of replicas.
	Address  *string `json:"address"`
	Rack     *string `json:"rack"`
	Up       bool    `json:"up"`
	Leaders  int     `json:"leaders"`
	Replicas int     `json:"replicas"`
	// Integrity is null if the node does not answer, or runs a release that cannot say.
	Integrity *Integrity `json:"integrity"`
}

// Integrity is what a node knows of damage to its logs. It names no topic. All but Damaged count from the node's start.
type Integrity struct {
	Damaged       int64 `json:"damaged"`
	Mended        int64 `json:"mended"`
	ScrubbedBytes int64 `json:"scrubbed_bytes"`
	ScrubPasses   int64 `json:"scrub_passes"`
}

// askIntegrity asks the nodes that are up, all at once.
func (q *inquiry) askIntegrity(nodes []Node) {
	ctx, cancel := context.WithTimeout(q.ctx, askTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i := range nodes {
		node := &nodes[i]
		if !node.Up {
			continue
		}
		asking.Go(func() {
			integrity, err := q.source.Integrity(ctx, node.ID)
			if errors.Is(err, errors.ErrUnsupported) {
				return
			}
			if err != nil {
				q.addProblem(node.ID, fmt.Errorf("node %d does not say whether its logs are damaged: %w", node.ID, err))
				return
			}
			node.Integrity = &integrity
		})
	}
	asking.Wait()
}

func (q *inquiry) describeCluster() (*kmsg.DescribeClusterResponse, error) {
	response, err := ask[*kmsg.DescribeClusterResponse](q, ThisNode, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1, IncludeFencedBrokers: true})
	if err != nil {
		return nil, err
	}
	return response, refusal(response.ErrorCode, response.ErrorMessage, "the cluster")
}

// Cluster describes the cluster, and tries each node.
func (c *Console) Cluster(ctx context.Context) (Cluster, error) {
	c.history.watch() // every page of the console keeps asking for this
	q := newInquiry(ctx, c.source)
	described, describeErr := q.describeCluster()
	md, metadataErr := q.allMetadata()
	if err := cmp.Or(describeErr, metadataErr); err != nil {
		return Cluster{}, err
	}
	cluster := Cluster{ID: described.ClusterID, Controller: nullIfNegative(described.ControllerID), Now: c.source.Now().UTC()}
	nodes := map[int32]*Node{}
	node := func(id int32) *Node {
		if nodes[id] == nil {
			nodes[id] = &Node{ID: id}
		}
		return nodes[id]
	}
	for _, b := range described.Brokers {
		node(b.NodeID).Rack = b.Rack
		if b.Host != "" {
			node(b.NodeID).Address = new(net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
		}
	}
	for _, topic := range md.topics {
		if !topic.IsInternal {
			cluster.Topics++
		}
		cluster.Partitions += len(topic.Partitions)
		cluster.count(topic.Partitions)
		for _, p := range topic.Partitions {
			for _, replica := range p.Replicas {
				node(replica).Replicas++
			}
			if p.Leader >= 0 {
				node(p.Leader).Leaders++
			}
		}
	}
	ids := slices.Sorted(maps.Keys(nodes))
	broadcast(q, ids, func() kmsg.Request { return metadataRequest([]kmsg.MetadataRequestTopic{}) }, func(id int32, _ *kmsg.MetadataResponse) error {
		nodes[id].Up = true
		return nil
	})
	for _, id := range ids {
		cluster.Nodes = append(cluster.Nodes, *nodes[id])
	}
	q.askIntegrity(cluster.Nodes)
	cluster.Nodes = nonNil(cluster.Nodes)
	cluster.Problems = q.sortedProblems()
	return cluster, nil
}

// nullIfNegative turns Kafka's -1 into null.
func nullIfNegative[N int32 | int64](number N) *N {
	if number < 0 {
		return nil
	}
	return &number
}
