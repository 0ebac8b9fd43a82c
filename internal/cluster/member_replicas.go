package cluster

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

func groupKeyOf(topic *meta.Topic, index int32) replica.Key {
	return replica.Key{Topic: topic.ID, Index: index}
}

// ownReplica finds this node's place in a partition. Until the image has this disk, it has none.
func (m *member) ownReplica(image *meta.Image, topic *meta.Topic, index int32) (meta.Replica, bool) {
	self := m.identity.Load()
	if node := image.Node(self.Node); node == nil || node.Disk != self.Disk || int(index) >= len(topic.Placements) {
		return meta.Replica{}, false
	}
	return topic.Placements[index].On(self.Node)
}

// replicaID is 0 if this node has no replica of the partition.
func (m *member) replicaID(image *meta.Image, topic *meta.Topic, index int32) replica.ID {
	if own, ok := m.ownReplica(image, topic, index); ok {
		return replica.NewID(own.Node, image.SerialOf(own))
	}
	return 0
}

// leadTopic gives each of a topic's logs a Raft group, and each group its placement.
func (m *member) leadTopic(t *sched.Task, image *meta.Image, topic *meta.Topic, held heldTopic, _ []*partition.Partition) error {
	if !m.identity.Load().isMember() {
		return nil
	}
	for i, log := range held.logs {
		id := m.replicaID(image, topic, int32(i))
		if id == 0 {
			continue
		}
		stored := &topic.Placements[i]
		placement := replica.Placement{Version: image.VersionOf(stored)}
		for _, r := range stored.Replicas {
			placement.Voters = append(placement.Voters, replica.NewID(r.Node, image.SerialOf(r)))
		}
		if held.groups[i] != nil {
			held.groups[i].Place(placement)
			continue
		}
		spec := replica.Spec{Key: groupKeyOf(topic, int32(i)), ID: id, Partition: log, Placement: placement, LastEpoch: stored.LastEpoch}
		spec.IsInternal = meta.IsInternal(topic.Name)
		spec.OnTerm = func(isLeading bool) { m.node.listeners.termChanged(log, isLeading) }
		for _, node := range stored.Founders {
			spec.Founders = append(spec.Founders, replica.NewID(node, stored.Born))
		}
		var err error
		held.groups[i], err = m.replicas.Open(t, spec)
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *member) resize(held heldTopic, partitions int32) heldTopic {
	return heldTopic{logs: resized(held.logs, partitions), groups: resized(held.groups, partitions)}
}

func (m *member) locate(image *meta.Image, topic *meta.Topic, spec *partition.Spec) bool {
	if !image.IsCluster() && !m.identity.Load().isMember() { // it has run alone so far
		spec.TopicID = topic.ID
		return true
	}
	index := spec.Name.Index
	own, isKept := m.ownReplica(image, topic, index)
	if isKept {
		spec.Dir = datadir.ReplicaDir(spec.Dir, own.Serial, topic.Placements[index].Born)
	}
	return isKept
}

func (m *member) dropTopic(t *sched.Task, topic *meta.Topic, held heldTopic) {
	for index, group := range held.groups {
		if group != nil {
			group.Stop(t)
		}
		m.replicas.Forget(groupKeyOf(topic, int32(index)))
	}
}

func (m *member) dropMoved(t *sched.Task, image *meta.Image, topic *meta.Topic, held heldTopic) (moved []*partition.Partition) {
	for index, group := range held.groups {
		if group == nil || group.ID() == m.replicaID(image, topic, int32(index)) {
			continue
		}
		group.Stop(t)
		moved = append(moved, held.logs[index])
		held.logs[index] = nil
		held.groups[index] = nil
	}
	return moved
}

func (m *member) place(draft *meta.Draft, name string, factor int) {
	if topic := draft.Topic(name); topic != nil {
		draft.Place(name, draft.Spread(int(topic.Partitions)-len(topic.Placements), factor, m.canStore))
	}
}

func (m *member) canStore(node int32) bool {
	return m.network.Alive(node) && !m.network.Condition(node).Has(peer.DiskFull|peer.DiskFailing)
}
