package cluster

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

// maxMetadataVoters keeps the metadata's majority small. Further nodes follow it without a vote.
const maxMetadataVoters = 5

func (m *member) acceptImage(t *sched.Task, image *meta.Image) error {
	if err := checkMember(image, *m.identity.Load()); err != nil {
		return err
	}
	if err := checkLevel(image); err != nil {
		return err
	}
	isNewLevel := image.FeatureLevel() > m.node.Catalog.Image().FeatureLevel()
	// A replica is made or removed on the metadata's word, so no crash may take that word back.
	for m.node.metadata.log.Sync(t) != nil || isNewLevel && m.raiseFormat(t, image) != nil {
		if err := t.Sleep(metadataRetryDelay); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) raiseFormat(t *sched.Task, image *meta.Image) error {
	return datadir.Raise(t, m.node.env.Disk, formatAtLevel[image.FeatureLevel()])
}

// noteImage follows the cluster's members.
func (m *member) noteImage(before, image *meta.Image) {
	m.network.RequireLevel(image.FeatureLevel())
	if image.FeatureLevel() >= levelStaging {
		m.replicas.AllowStaging()
	}
	if before != nil && image.FeatureLevel() > before.FeatureLevel() {
		m.node.env.Logger.Info("the cluster's feature level has risen", "level", image.FeatureLevel())
	}
	for _, node := range image.Nodes() {
		// At a start --peers beats what is stored, or nodes that have all moved would never meet.
		given := m.node.env.Peers.Peers
		if i := slices.IndexFunc(given, func(p peer.Address) bool { return p.ID == node.ID }); i >= 0 && before == nil {
			m.network.Add(given[i])
		} else {
			m.network.Add(peer.Address{ID: node.ID, Address: node.Address})
		}
	}
	if before != nil {
		for _, node := range before.Nodes() {
			if image.Node(node.ID) == nil && m.joined.Load() {
				m.network.Remove(node.ID)
			}
		}
	}
	if group := m.metadataGroup.Load(); group != nil && (before == nil || before.NodesVersion() != image.NodesVersion()) {
		group.Place(metadataPlacement(image))
	}
	if before != nil {
		m.stopServingIfDrained(image)
	}
}

// stopServingIfDrained leaves the node running, as its vote on the metadata may still be needed for its own removal.
func (m *member) stopServingIfDrained(image *meta.Image) {
	env := &m.node.env
	self := image.Node(m.node.id)
	if self != nil && self.State == meta.Drained && self.Disk == m.identity.Load().Disk && !env.Serving.Canceled() {
		env.Logger.Warn("this node has been removed, and no longer serves clients; stop it once `weir cluster list-endpoints --include-fenced-brokers` does not show it")
		env.Serving.Cancel()
	}
}

// metadataPlacement has the metadata on every node. Those that are leaving are the last to be given a vote.
func metadataPlacement(image *meta.Image) replica.Placement {
	placement := replica.Placement{Version: image.NodesVersion()}
	for _, state := range []meta.NodeState{meta.Active, meta.Draining} {
		for _, node := range image.Nodes() {
			if id := replica.NewID(node.ID, node.Since); node.State != state {
				continue
			} else if len(placement.Voters) < maxMetadataVoters {
				placement.Voters = append(placement.Voters, id)
			} else {
				placement.Learners = append(placement.Learners, id)
			}
		}
	}
	return placement
}

func (m *member) controlledLog() (*partition.Partition, error) {
	if group := m.metadataGroup.Load(); group != nil {
		if log := group.Leading(); log != nil {
			return log, nil
		}
	}
	return nil, kerr.NotLeaderForPartition
}

func (m *member) catchUp(t *sched.Task, deadline time.Time) error {
	var end int64
	err := m.node.Controller.tryController(t, deadline, func(controller int32) bool {
		var err error
		end, err = m.askMetadataEnd.On(t, controller, None{})
		return err == nil
	})
	if err == nil {
		err = m.node.metadata.awaitEnacted(t, end, deadline)
	}
	return err
}
