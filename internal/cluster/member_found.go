package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// findOrFound learns the cluster's id from a node that has it, or else begins the cluster.
//
// An empty disk may be a lost one, so a majority of empty nodes proves nothing: only when
// every peer says that it belongs to no cluster does one of them found it, alone. The
// others then join as any later node does.
func (m *member) findOrFound(t *sched.Task, self meta.Node) error {
	n, hasData := m.node, m.hasOwnData()
	if n.Catalog.Image().IsCluster() { // it crashed just after founding
		return m.becomeFounder(t)
	}
	uniqueAt := t.Now()
	return m.await(t, func() (string, error) {
		// A twin that waited would take the other's place, as a lost disk does, at its next restart.
		// The delay lets the others notice the end of a process that this one replaces.
		const timeoutsAsTwin = 5
		if !slices.ContainsFunc(m.network.Nodes(), func(node int32) bool { return m.network.Refusal(node) == peer.Duplicate(n.id) }) {
			uniqueAt = t.Now()
		} else if t.Now().Sub(uniqueAt) > timeoutsAsTwin*m.timeout {
			return "", errors.New(peer.Duplicate(n.id))
		}
		if slices.ContainsFunc(m.network.Nodes(), func(node int32) bool { return m.network.Refusal(node) == peer.NeedsProof }) {
			return "", errors.New(peer.NeedsProof)
		}
		var missing, others []int32
		founder, withData := n.id, 0
		if hasData {
			withData++
		}
		for _, p := range n.env.Peers.Peers {
			if p.ID == n.id {
				continue
			}
			others = append(others, p.ID)
			switch hello, alive := m.network.Greeting(p.ID); {
			case !alive:
				missing = append(missing, p.ID)
			case hello.Login && !n.env.Peers.Locks.Login:
				return "", fmt.Errorf("the clients of node %d must authenticate, and this one would serve anybody; give it the same listeners, or the same users", p.ID)
			case hello.ACLs && !n.env.Peers.Locks.ACLs:
				return "", fmt.Errorf("ACLs restrict the clients of node %d, and this one would allow them everything; give it the same %s", p.ID, config.AuthorizerClass.Name())
			case hello.Cluster != "" && hasData:
				return "", fmt.Errorf("%s holds the data of a node that ran alone, and node %d already belongs to cluster %s; join with an empty directory",
					n.env.Disk.Display("."), p.ID, hello.Cluster)
			case hello.Cluster != "":
				if err := n.checkClusterID(fmt.Sprint("node ", p.ID), hello.Cluster); err != nil {
					return "", err
				}
				m.introduce(func(id *identity) { id.Cluster = hello.Cluster })
				return "", nil
			case hello.HasData:
				founder, withData = p.ID, withData+1
			case withData == 0:
				founder = min(founder, p.ID)
			}
		}
		switch {
		case withData > 1:
			return "", errors.New("several nodes hold data from running alone, and a cluster can grow from only one; give the others empty directories")
		case len(missing) > 0:
			return fmt.Sprintf("nodes %v, as a new cluster forms once all of --peers are up%s", missing, m.refusal()), nil
		case founder != n.id:
			return fmt.Sprintf("node %d to begin the cluster", founder), nil
		}
		return "", m.found(t, self, others)
	})
}

func (m *member) introduce(change func(*identity)) {
	self := *m.identity.Load()
	before := self.Cluster
	change(&self)
	m.identity.Store(&self)
	if self.Cluster != before {
		m.network.Introduce(m.hello(false))
	}
}

func (m *member) found(t *sched.Task, self meta.Node, others []int32) error {
	n := m.node
	// A cluster's partitions do not look in the journal for what one node left there.
	if err := n.journal.Drain(t); err != nil {
		return err
	}
	err := n.metadata.writeAlone(t, func(draft *meta.Draft) {
		draft.StartNode(n.newClusterID())
		draft.FoundCluster(self, others)
	})
	if err == nil {
		err = n.metadata.awaitEnacted(t, n.metadata.log.Bounds().End, sched.Forever)
	}
	if err != nil {
		return err
	}
	return m.becomeFounder(t)
}

// becomeFounder puts the logs of a node that has run alone under Raft.
func (m *member) becomeFounder(t *sched.Task) error {
	n, image := m.node, m.node.Catalog.Image()
	self := image.Node(n.id)
	if self == nil || self.Disk != m.identity.Load().Disk {
		return fmt.Errorf("%s holds a cluster's data, but its %s has been lost; empty the directory, and the node will copy everything from the others",
			n.env.Disk.Display("."), datadir.NodeFile)
	}
	// Raft's logs begin where the segments end.
	if err := n.journal.Drain(t); err != nil {
		return err
	}
	return m.becomeMember(t, image.ClusterID(), self.Since)
}
