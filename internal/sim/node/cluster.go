package node

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
)

const peerPort = 9093

// Cluster is the machines that an operator has given to one cluster. They share their
// options and their fault rules.
type Cluster struct {
	// Nodes is in order of id, from 1. A node starts with all of them as its peers.
	Nodes []*Node

	world   *simhost.World
	options Options
	faults  *fault.Rules
	lastID  int32
}

// NewCluster returns nodes that have not been started.
func NewCluster(w *simhost.World, size int, options Options) (*Cluster, error) {
	c := &Cluster{world: w, options: options}
	for range size {
		if _, err := c.Add(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Add returns a new machine, which joins when it is started.
func (c *Cluster) Add() (*Node, error) {
	id, options := c.lastID+1, c.options
	options.Settings = map[string]string{}
	maps.Copy(options.Settings, c.options.Settings)
	options.Settings["node.id"] = fmt.Sprint(id)
	if rack, isGiven := options.Racks[id]; isGiven {
		options.Settings["broker.rack"] = rack
	}
	n, err := newNode(c.world, fmt.Sprint("node-", id), options)
	if err != nil {
		return nil, err
	}
	if c.faults == nil {
		c.faults = n.Faults
	}
	n.ID = id
	n.Faults = c.faults
	n.cluster = c
	c.lastID, c.Nodes = id, append(c.Nodes, n)
	return n, nil
}

// Remove takes a machine away for good. Telling the cluster is an admin's job.
func (c *Cluster) Remove(n *Node) {
	n.Kill()
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
}

// Start starts all nodes that are down, together, and returns once they serve. If one
// cannot start, none is left running.
func (c *Cluster) Start(t *sched.Task) error {
	return c.each(t, func(t *sched.Task, n *Node) error {
		if n.Broker != nil {
			return nil
		}
		err := n.Start(t)
		for i := 0; err != nil && i < len(c.Nodes); i++ {
			c.Nodes[i].Kill() // they might wait for it for ever
		}
		return err
	})
}

// Stop sends SIGTERM to all nodes at once.
func (c *Cluster) Stop(t *sched.Task) error {
	return c.each(t, func(t *sched.Task, n *Node) error { return n.Stop(t) })
}

func (c *Cluster) each(t *sched.Task, do func(*sched.Task, *Node) error) error {
	nodes, failures := c.Nodes, make([]error, len(c.Nodes))
	sched.FanOut(t, "node", len(nodes), len(nodes), func(t *sched.Task, i int) {
		if err := do(t, nodes[i]); err != nil {
			failures[i] = fmt.Errorf("%s: %w", nodes[i].name, err)
		}
	})
	return errors.Join(failures...)
}

// Machines lists the addresses by which the network knows some nodes.
func Machines(nodes ...*Node) (machines []netip.Addr) {
	for _, n := range nodes {
		machines = append(machines, n.Process.IP())
	}
	return machines
}

// LoseDisk cuts the power, and puts an empty disk in.
func (n *Node) LoseDisk() {
	n.PowerOff()
	n.Disk = n.World.NewDisk()
}

func (n *Node) bootstrap() string {
	if n.cluster == nil || n.Front != "" {
		return cmp.Or(n.Front, n.Addr())
	}
	var addresses []string
	for _, member := range n.cluster.Nodes {
		addresses = append(addresses, member.Addr())
	}
	return strings.Join(addresses, ",")
}

// membership is nil for a node on its own.
func (c *Cluster) membership(p *simhost.Process) (options *cluster.Options, err error) {
	if c == nil {
		return nil, nil
	}
	options = &cluster.Options{Dial: p.Dial}
	for _, n := range c.Nodes {
		options.Peers = append(options.Peers, peer.Address{ID: n.ID, Address: netip.AddrPortFrom(n.Process.IP(), peerPort).String()})
	}
	options.Listener, err = p.Listen(peerPort)
	return options, err
}
