package scenario

import (
	"slices"
	"strconv"
	"strings"
)

// MaxNodes is the size of the largest cluster.
const MaxNodes = 7

// Cluster makes the broker several nodes.
type Cluster struct {
	Nodes             int `yaml:"nodes" required:"true" doc:"From 2 to 7. They are numbered from 1."`
	ReplicationFactor int `yaml:"replication_factor,omitempty" doc:"The replicas of each partition. The default is 3, or the number of nodes if fewer."`
}

// What can be done to a node's links with the other nodes. Clients still reach it.
const (
	CutOff = "cut-off"
	// CutLink cuts both directions between two nodes.
	CutLink = "cut-link"
	Slow    = "slow"
	Heal    = "heal"
)

// The names that an action may give in place of a node's number.
const (
	AllNodes    = "all"
	Leader      = "leader"
	Coordinator = "coordinator"
)

// NodeName is what a node is called in a trace.
func NodeName(id int32) string { return "node-" + strconv.Itoa(int(id)) }

// Replicas is the replication factor that applies.
func (c *Cluster) Replicas() int {
	if c.ReplicationFactor == 0 {
		return min(3, c.Nodes)
	}
	return c.ReplicationFactor
}

// Place lists the nodes of each of a topic's partitions, the first leader first.
// Partition 0 begins at node 1, so that a story can name its nodes.
func (c *Cluster) Place(partitions int) [][]int32 {
	placed := make([][]int32, partitions)
	for index := range placed {
		for replica := range c.Replicas() {
			placed[index] = append(placed[index], int32((index+replica)%c.Nodes+1))
		}
	}
	return placed
}

// Numbers lists the nodes as actions name them.
func (c *Cluster) Numbers() (numbers []string) {
	for i := range c.Nodes {
		numbers = append(numbers, strconv.Itoa(i+1))
	}
	return numbers
}

// OnNode reports whether the action is done to a node of a cluster, or to a link between two.
func (a *Action) OnNode() bool {
	return slices.Contains([]string{CutOff, CutLink, Slow, Heal}, a.Do) ||
		a.Node != "" && slices.Contains([]string{Start, Stop, Restart, Crash, Pause, Resume}, a.Do)
}

// OnLink reports whether the action is done to the link between two nodes.
func (a *Action) OnLink() bool { return a.Do == CutLink || a.Do == Heal && a.Nodes != nil }

func (a *Action) nodeFields() string {
	if a.Do == CutLink {
		return "nodes for"
	} else if a.OnLink() {
		return "nodes"
	}
	fields := "node" + map[string]string{Leader: " topic partition", Coordinator: " group actor"}[a.Node]
	switch a.Do {
	case Start, Resume, Heal:
		return fields
	case Slow:
		return fields + " for by"
	}
	return fields + " for"
}

func (c *checker) checkCluster() {
	switch {
	case c.Cluster == nil:
		return
	case c.Cluster.Nodes < 2 || c.Cluster.Nodes > MaxNodes:
		c.add("/cluster/nodes", "a cluster has 2 to %d nodes; for one node, leave cluster out", MaxNodes)
	case c.Cluster.Replicas() < 1 || c.Cluster.Replicas() > c.Cluster.Nodes:
		c.add("/cluster/replication_factor", "%d nodes can hold 1 to %d replicas of a partition", c.Cluster.Nodes, c.Cluster.Nodes)
	}
	for i, name := range c.actors {
		if number, found := strings.CutPrefix(name, "node-"); found && len(c.found) == 0 && slices.Contains(c.Cluster.Numbers(), number) {
			c.add(under("/actors", i), "the name %s is taken; choose another", name)
		}
	}
	for _, name := range []string{"node.id", "default.replication.factor"} {
		if _, set := c.Broker[name]; set {
			c.add(under("/broker", name), "the field cluster decides %s; leave it out", name)
		}
	}
}

func (c *checker) checkNode(at string, a *Action) {
	switch {
	case c.Cluster == nil:
		c.add(at, "that needs a cluster, such as cluster: {nodes: 3}; a single node is actor: broker")
	case a.OnLink():
		c.checkLink(at, a)
	case !c.oneOf(under(at, "node"), "node", a.Node, append(c.Cluster.Numbers(), Leader, Coordinator, AllNodes)):
	case a.Do == Slow && a.By <= 0:
		c.add(at, "slow needs the delay that it adds, such as by: 300ms")
	case a.Node != Coordinator:
	case (a.Group == "") == (a.Actor == ""):
		c.add(at, "say whose coordinator: give a group, or an actor that has a transactional.id")
	case a.Group != "":
		c.oneOf(under(at, "group"), "group", a.Group, c.groups)
	default:
		c.oneOf(under(at, "actor"), "actor with a transactional.id", a.Actor,
			slices.DeleteFunc(slices.Clone(c.actors), func(name string) bool { return !c.Actor(name).Transactional() }))
	}
}

func (c *checker) checkLink(at string, a *Action) {
	if len(a.Nodes) != 2 || a.Nodes[0] == a.Nodes[1] {
		c.add(at, "%s needs the two different nodes that the link joins, such as nodes: [1, 2]", a.Do)
		return
	}
	for i, id := range a.Nodes {
		if id < 1 || id > c.Cluster.Nodes {
			c.add(under(under(at, "nodes"), i), "the cluster has nodes 1 to %d, and no %d", c.Cluster.Nodes, id)
		}
	}
}
