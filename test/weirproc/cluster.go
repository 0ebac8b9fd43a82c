package weirproc

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testutil/freeport"
)

// Cluster is several `weir serve` processes, with ids from 1. The first ones reach each other
// through relays, so that a test can cut them apart. Clients reach them directly.
type Cluster struct {
	t     testing.TB
	flags []string
	nodes []*Server
	peers []string // the nodes' own ports for each other
	links map[[2]int]*relay
}

// StartCluster is [Start] for a cluster.
func StartCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	return StartClusterOf(t, Binary(t), size, flags...)
}

// StartClusterOf is [StartCluster] with another binary, such as one from [BinaryAt].
func StartClusterOf(t testing.TB, binary string, size int, flags ...string) *Cluster {
	t.Helper()
	first := prepare(t, freeAddress(t), flags)
	first.binary = binary
	return Grow(first, size)
}

// NewCluster returns a cluster whose nodes have yet to be started, by RestartAll.
func NewCluster(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	return clusterAround(prepare(t, freeAddress(t), flags), size)
}

// Grow stops a server if it runs, and starts it as node 1 of a cluster whose other nodes are new.
func Grow(first *Server, size int) *Cluster {
	first.t.Helper()
	if first.process != nil {
		first.Stop()
	}
	c := clusterAround(first, size)
	c.RestartAll()
	return c
}

func clusterAround(first *Server, size int) *Cluster {
	t := first.t
	c := &Cluster{t: t, flags: first.flags, nodes: []*Server{first}, links: map[[2]int]*relay{}}
	for id := 1; id <= size; id++ {
		c.peers = append(c.peers, freeAddress(t))
		if id > 1 {
			node := prepare(t, freeAddress(t), c.flags)
			node.binary = first.binary
			c.nodes = append(c.nodes, node)
		}
	}
	for id := 1; id <= size; id++ {
		c.introduce(id)
	}
	return c
}

func freeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeport.Address()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// introduce gives a node its flags, with a relay of its own to each other node.
func (c *Cluster) introduce(id int) {
	var peers []string
	for i, address := range c.peers {
		if other := i + 1; other != id {
			link := startRelay(c.t, address)
			c.links[[2]int{id, other}], address = link, link.address
		}
		peers = append(peers, fmt.Sprint(i+1, "@", address))
	}
	c.Node(id).flags = append(slices.Clone(c.flags), "--node-id", strconv.Itoa(id), "--peers", strings.Join(peers, ","))
}

// PutInRack takes effect at a node's next start.
func (c *Cluster) PutInRack(id int, rack string) {
	node := c.Node(id)
	node.flags = append(node.flags, "--set", "broker.rack="+rack)
}

// Add starts one more node, and returns its id. The others dial it directly, so it cannot be cut off.
func (c *Cluster) Add() int {
	c.t.Helper()
	c.nodes, c.peers = append(c.nodes, prepare(c.t, freeAddress(c.t), c.flags)), append(c.peers, freeAddress(c.t))
	id := len(c.nodes)
	c.introduce(id)
	c.Restart(id)
	return id
}

// Node returns the process with that id.
func (c *Cluster) Node(id int) *Server { return c.nodes[id-1] }

// Addr returns every node's HOST:PORT for Kafka clients, with commas between.
func (c *Cluster) Addr() string {
	var addresses []string
	for _, node := range c.nodes {
		addresses = append(addresses, node.Addr())
	}
	return strings.Join(addresses, ",")
}

// Restart is [Server.Restart] for nodes that may need each other to become ready.
func (c *Cluster) Restart(ids ...int) {
	c.t.Helper()
	for _, id := range ids {
		c.Node(id).Kill()
	}
	var waits []func()
	for _, id := range ids {
		waits = append(waits, c.Node(id).launch())
	}
	for _, awaitReady := range waits {
		awaitReady()
	}
}

// RestartAll is Restart of every node.
func (c *Cluster) RestartAll() {
	c.t.Helper()
	var ids []int
	for i := range c.nodes {
		ids = append(ids, i+1)
	}
	c.Restart(ids...)
}

// LoseDisk kills a node, and deletes its data directory.
func (c *Cluster) LoseDisk(id int) {
	c.t.Helper()
	c.Node(id).Kill()
	if err := os.RemoveAll(c.Node(id).DataDir()); err != nil {
		c.t.Fatal(err)
	}
}

// Cut silences the network between two nodes, until Heal. Neither is told.
func (c *Cluster) Cut(one, other int) {
	c.links[[2]int{one, other}].setCut(true)
	c.links[[2]int{other, one}].setCut(true)
}

// Tap has a function see, and perhaps delay, all that the nodes send each other. Many goroutines call it at once.
func (c *Cluster) Tap(see func(bytes []byte)) {
	for _, link := range c.links {
		link.tap.Store(&see)
	}
}

// Isolate cuts a node off from every other.
func (c *Cluster) Isolate(id int) {
	for other := 1; other <= len(c.nodes); other++ {
		if other != id {
			c.Cut(id, other)
		}
	}
}

// Heal undoes every cut. What was sent meanwhile arrives late, as TCP would deliver it.
func (c *Cluster) Heal() {
	for _, link := range c.links {
		link.setCut(false)
	}
}
