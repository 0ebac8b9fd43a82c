package cluster

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// identity ties a data directory to one node of one cluster.
type identity datadir.Node

func (id *identity) isMember() bool { return id.Serial > 0 }

func (id identity) store(t *sched.Task, disk sys.FS) error {
	text, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return sys.ReplaceFile(t, disk, datadir.NodeFile, append(text, '\n'))
}

// readIdentity refuses a directory that is another node's, or a cluster's when this node is to run alone.
func (n *Node) readIdentity(t *sched.Task) (self identity, err error) {
	disk := n.env.Disk
	stored, found, err := datadir.ReadNode(disk)
	if err != nil {
		return self, fmt.Errorf("%s cannot be read: %w; empty the directory, and the node will copy everything from the others", disk.Display(datadir.NodeFile), err)
	}
	self = identity(stored)
	switch {
	case self.isMember() && n.env.Peers == nil:
		return self, fmt.Errorf("%s belongs to node %d of a cluster; start it with --node-id %[2]d and --peers", disk.Display("."), self.Node)
	case self.isMember() && self.Node != n.id:
		return self, fmt.Errorf("%s belongs to node %d, not to node %d; correct --node-id or --data-dir", disk.Display("."), self.Node, n.id)
	case n.env.Peers == nil || found && self.Node == n.id:
		return self, nil
	}
	const exactInJSON = 1<<53 - 1
	self = identity{Node: n.id, Disk: int64(n.env.Scope.Host().Random() & exactInJSON)}
	return self, self.store(t, disk)
}

// checkMember refuses an image in which a node has been removed or replaced.
func checkMember(image *meta.Image, self identity) error {
	switch node := image.Node(self.Node); {
	case !self.isMember() || image.NodesVersion() < self.Serial:
		return nil // the image is from before it joined
	case node == nil:
		return fmt.Errorf("node %d has been removed from the cluster; stop it, and give it an empty data directory if it is to join again", self.Node)
	case node.Since > self.Serial:
		return fmt.Errorf("node %d has since joined with another data directory; use that one, or an empty one", self.Node)
	}
	return nil
}

// newClusterID is the id of a cluster that this node begins.
func (n *Node) newClusterID() string {
	drawn := meta.FormatID(meta.NewID(n.env.Scope.Host()))
	return cmp.Or(config.ClusterID.Get(n.env.Settings), drawn)
}

// checkClusterID refuses a directory or a node that belongs to another cluster than the settings name.
func (n *Node) checkClusterID(holder, id string) error {
	if given := config.ClusterID.Get(n.env.Settings); given != "" && id != "" && given != id {
		return fmt.Errorf("%s belongs to cluster %s, and cluster.id (or CLUSTER_ID) is %s; if it is the right one, give that id or none", holder, id, given)
	}
	return nil
}
