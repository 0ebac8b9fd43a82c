package weirtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/testutil/freeport"
)

// maxNodes keeps a slip from using up the descriptors: each pair of nodes has two connections.
const maxNodes = 25

// Cluster is a test's cluster. The methods that it has from [Broker] act on the whole of it, but
// for Addr and URL, which are those of node 1.
type Cluster struct{ *Broker }

// NewCluster is [New] for a cluster, whose nodes have the ids 1 to size. Topics have three replicas,
// or as many as there are nodes.
func NewCluster(t testing.TB, size int, options ...Option) *Cluster {
	t.Helper()
	if size < 1 || size > maxNodes {
		t.Fatalf("weirtest: a cluster has 1 to %d nodes, not %d", maxNodes, size)
	}
	// No node hangs here, and one that stops is noticed at once. So silence means only a busy machine.
	defaults := []Option{WithSetting(config.FailureTimeout.Name(), "3000")}
	b := configure(t, append(defaults, options...))
	b.options.ClusterSecret = rand.Text()
	b.options.Peers = map[int32]string{}
	for id := 1; id <= size; id++ {
		n := &node{id: id, options: b.options}
		n.options.Listen, b.options.Peers[int32(id)] = b.freeAddress(), b.freeAddress()
		n.options.Settings = append(slices.Clone(b.options.Settings), config.Assignment{Name: config.NodeID.Name(), Value: strconv.Itoa(id)})
		if b.options.Disk != nil {
			n.options.Disk = memfs.New()
		} else {
			n.options.DataDir = filepath.Join(b.options.DataDir, fmt.Sprint("node-", id))
		}
		b.nodes = append(b.nodes, n)
	}
	b.open()
	return &Cluster{b}
}

func (b *Broker) freeAddress() string {
	b.t.Helper()
	address, err := freeport.Address()
	b.check(err)
	return address
}

// Addrs has each node's HOST:PORT for Kafka clients, in the order of their ids. They stay the same over restarts.
func (c *Cluster) Addrs() []string {
	addresses := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		addresses[i] = n.options.Listen
	}
	return addresses
}

// Leader waits until a partition has a leader, and returns its id.
func (c *Cluster) Leader(topic string, partition int) (id int) {
	c.t.Helper()
	c.poll(fmt.Sprintf("a leader of %s-%d", topic, partition), func() error {
		for _, n := range c.running() {
			c.check(n.call(func(node *broker.Broker, _ *sched.Task) error {
				if led := node.Partitions(topic); partition >= 0 && partition < len(led) && led[partition] != nil {
					id = n.id
				}
				return nil
			}))
		}
		if id == 0 {
			return errors.New("check that it exists, and that a majority of its replicas are up")
		}
		return nil
	})
	return id
}

// StopNode stops a node as SIGTERM would: it first hands over what it leads.
func (c *Cluster) StopNode(id int) {
	c.t.Helper()
	c.stop(c.node(id, true))
}

// CrashNode is [Broker.Crash] for one node.
func (c *Cluster) CrashNode(id int) {
	c.t.Helper()
	c.crash(c.node(id, true))
}

// StartNodes starts nodes that are down, with their addresses and data, and returns once they serve.
// That takes a majority of the cluster, so name enough of them at once.
func (c *Cluster) StartNodes(ids ...int) {
	c.t.Helper()
	var nodes []*node
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		nodes = append(nodes, c.node(id, false))
	}
	c.start(nodes...)
}

func (c *Cluster) node(id int, mustBeUp bool) *node {
	c.t.Helper()
	switch {
	case id < 1 || id > len(c.nodes):
		c.t.Fatalf("weirtest: there is no node %d; the ids are 1 to %d", id, len(c.nodes))
	case mustBeUp && c.nodes[id-1].server == nil:
		c.t.Fatalf("weirtest: node %d is down already", id)
	case !mustBeUp && c.nodes[id-1].server != nil:
		c.t.Fatalf("weirtest: node %d is running; call StopNode or CrashNode first", id)
	}
	return c.nodes[id-1]
}
