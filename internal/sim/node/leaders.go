package node

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
)

const leaderPatience, leaderPoll = 2 * time.Minute, 10 * time.Millisecond

// PlayCluster runs test in a new world, once a cluster has formed there.
func PlayCluster(world simhost.Options, size int, options Options, test func(*sched.Task, *Cluster)) error {
	w := simhost.New(world)
	c, err := NewCluster(w, size, options)
	if err != nil {
		return err
	}
	return w.Run(func(t *sched.Task) {
		if err := c.Start(t); err != nil {
			w.Fail(err)
			return
		}
		test(t, c)
	})
}

// Isolate cuts a node off from the others, but not from clients.
func (c *Cluster) Isolate(n *Node) (heal func()) {
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(other *Node) bool { return other == n })
	return c.world.Separate(Machines(n), Machines(others...))
}

// Leader waits for a node to lead a partition. Of two that think so, it returns the later.
func (c *Cluster) Leader(t *sched.Task, topic string, index int32) (*Node, error) {
	return c.awaitLeader(t, topic, index, func(*Node) bool { return true })
}

// Place moves a partition to some nodes, and waits for the first to lead it.
func (c *Cluster) Place(t *sched.Task, topic string, index int32, nodes ...int32) error {
	admin := client.NewAdmin(t.Scope(), c.Nodes[0].Env(t))
	defer admin.Close()
	if err := admin.Reassign(t, client.Partition{Topic: topic, Index: index}, nodes); err != nil {
		return err
	}
	_, err := c.awaitLeader(t, topic, index, func(n *Node) bool { return n.ID == nodes[0] && n.Broker.Image().MovingPartitions() == 0 })
	return err
}

func (c *Cluster) awaitLeader(t *sched.Task, topic string, index int32, wanted func(*Node) bool) (*Node, error) {
	for deadline := t.Now().Add(leaderPatience); t.Now().Before(deadline); {
		var leader *Node
		epoch := int32(-1)
		for _, n := range c.Nodes {
			if n.Broker == nil {
				continue
			}
			if led := n.Broker.Partitions(topic); int(index) < len(led) && led[index] != nil && led[index].LeaderEpoch() > epoch {
				leader, epoch = n, led[index].LeaderEpoch()
			}
		}
		if leader != nil && wanted(leader) {
			return leader, nil
		}
		if err := t.Sleep(leaderPoll); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s-%d did not get its leader within %v", topic, index, leaderPatience)
}
