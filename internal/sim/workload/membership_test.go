package workload_test

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const (
	replicas = 3
	maxNodes = 5
)

// upheavals are what an operator does, or has to.
var upheavals = []harm{
	{"lost disk", (*nemesis).loseDisk},
	{"reassignment", (*nemesis).reassign},
	{"reassignment", (*nemesis).reassign},
	{"new node", (*nemesis).addNode},
	{"removal", func(n *nemesis) error { return n.removeNode(false) }},
	{"removal of a dead node", func(n *nemesis) error { return n.removeNode(true) }},
}

func (n *nemesis) newAdmin() *client.Admin {
	admin := client.NewAdmin(n.task.Scope(), n.node.Env(n.task))
	admin.SetRequestTimeout(load.RequestTimeout)
	return admin
}

// repair does something that takes a copy of the data away, unless the last is still missing.
func (n *nemesis) repair(damage func() error) error {
	if n.repairing {
		n.note("skipped")
		return nil
	}
	n.repairing = true
	if err := damage(); err != nil {
		return err
	}
	err := n.awaitHealth()
	n.note("made good")
	n.repairing = false
	return err
}

func (n *nemesis) loseDisk() error {
	return n.repair(func() error {
		n.node.LoseDisk()
		return nil
	})
}

func (n *nemesis) reassign() error {
	admin := n.newAdmin()
	defer admin.Close()
	view, err := admin.Describe(n.task)
	for count := 1 + n.random.IntN(4); count > 0 && err == nil && len(view.Topics) > 0; count-- {
		topic := choose(n.random, view.Topics...)
		p := client.Partition{Topic: *topic.Topic, Index: choose(n.random, topic.Partitions...).Partition}
		var nodes []int32
		for _, i := range n.random.Perm(len(n.cluster.Nodes)) {
			nodes = append(nodes, n.cluster.Nodes[i].ID)
		}
		nodes = nodes[:min(len(nodes), choose(n.random, replicas, replicas, replicas, maxNodes))]
		n.note("%v to %v", p, nodes)
		if err = admin.Reassign(n.task, p, nodes); err == nil && n.random.IntN(4) == 0 {
			n.note("%v canceled", p)
			err = admin.Reassign(n.task, p, nil)
		}
	}
	// It may have named a node that has yet to join or is leaving, or have canceled too late.
	if errors.Is(err, kerr.InvalidReplicaAssignment) || errors.Is(err, kerr.NoReassignmentInProgress) {
		return nil
	}
	return err
}

func (n *nemesis) addNode() error {
	if len(n.cluster.Nodes) == maxNodes {
		return nil
	}
	added, err := n.cluster.Add()
	if err == nil {
		n.supervise(added)
	}
	return err
}

func (n *nemesis) removeNode(dead bool) error {
	// Clients know only the first nodes, so one of those stays.
	if len(n.cluster.Nodes) == replicas || n.node.ID == 1 || !slices.Contains(n.cluster.Nodes, n.node) {
		return nil
	}
	return n.repair(func() error {
		// A node that is new must have joined, to take over.
		if err := n.awaitHealth(); err != nil {
			return err
		} else if dead {
			n.cluster.Remove(n.node)
		}
		admin := n.newAdmin()
		defer admin.Close()
		n.dismissed = append(n.dismissed, n.node.ID)
		err := admin.Unregister(n.task, n.node.ID)
		for errors.Is(err, kerr.InvalidReplicationFactor) {
			err = cmp.Or(n.narrow(admin), admin.Unregister(n.task, n.node.ID))
		}
		if err != nil {
			return err
		}
		err = n.await(func() string {
			if slices.ContainsFunc(n.cluster.Nodes, func(other *node.Node) bool { return other != n.node && n.lists(other, n.node.ID) }) {
				return "the removed node is still a member"
			}
			return ""
		})
		n.cluster.Remove(n.node)
		return err
	})
}

// narrow makes room for a removal, by taking partitions that are on every node off some.
func (n *nemesis) narrow(admin *client.Admin) error {
	view, err := admin.Describe(n.task)
	if err != nil {
		return err
	}
	for _, topic := range view.Topics {
		for _, p := range topic.Partitions {
			if others := slices.DeleteFunc(p.Replicas, func(id int32) bool { return slices.Contains(n.dismissed, id) }); len(others) >= replicas {
				err = cmp.Or(err, admin.Reassign(n.task, client.Partition{Topic: *topic.Topic, Index: p.Partition}, others[:replicas]))
			}
		}
	}
	return err
}

// await polls a condition, which says what is still missing, until long after the faults have stopped.
func (n *nemesis) await(missing func() string) error {
	const patience = 2 * time.Minute
	for deadline := n.task.Now().Add(patience); ; {
		what := missing()
		if !n.calm {
			deadline = n.task.Now().Add(patience)
		}
		if what == "" {
			return nil
		} else if n.task.Now().After(deadline) {
			return errors.New("long after the faults stopped, " + what)
		} else if err := n.task.Sleep(250 * time.Millisecond); err != nil {
			return err
		}
	}
}
