package cluster

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/cluster/peer"
)

var (
	nodeUp          = metrics.Gauge("weir_cluster_node_up", "Whether this node and another of its cluster hear each other.", "node")
	nodeRelayed     = metrics.Gauge("weir_cluster_node_relayed", "Whether this node reaches another only through a third.", "node")
	nodeTrouble     = metrics.Gauge("weir_cluster_node_trouble", "Whether a live node reports a trouble: not_serving, disk_full, disk_failing or disk_slow.", "node", "trouble")
	featureLevel    = metrics.Gauge("weir_cluster_feature_level", "The cluster's feature level.")
	controllerGauge = metrics.Gauge("weir_cluster_controller", "The id of the node that leads the metadata, or -1 if this node knows of none.")
	partitionHealth = metrics.Gauge("weir_cluster_partitions",
		"The whole cluster's partitions as this node sees them, by state: healthy, under_replicated or offline.", "state")
	movingGauge = metrics.Gauge("weir_cluster_partitions_moving", "Partitions that are being reassigned.")
	replicaRole = metrics.Gauge("weir_cluster_replicas", "This node's replicas, by role: leader or follower.", "role")
)

func (m *member) collect(s *metrics.Scrape) {
	catalog := m.node.Catalog
	image := catalog.Image()
	for _, node := range image.Nodes() {
		m.collectNode(s, node.ID)
	}
	s.Add(featureLevel, int64(image.FeatureLevel()))
	var healthy, underReplicated, offline, kept, led int64
	for topic := range image.Topics() {
		for index := range int32(len(topic.Placements)) {
			switch leader := m.LeaderOf(image, topic, index); {
			case leader.Node < 0:
				offline++
			case len(leader.InSync) < len(topic.Placements[index].Replicas):
				underReplicated++
			default:
				healthy++
			}
		}
		kept += int64(len(Present(catalog.Replicas(topic.Name))))
		led += int64(len(Present(catalog.Partitions(topic.Name))))
	}
	s.Add(controllerGauge, int64(m.ControllerID()))
	s.Add(partitionHealth, healthy, "healthy")
	s.Add(partitionHealth, underReplicated, "under_replicated")
	s.Add(partitionHealth, offline, "offline")
	s.Add(movingGauge, int64(image.MovingPartitions()))
	s.Add(replicaRole, led, "leader")
	s.Add(replicaRole, kept-led, "follower")
}

func (m *member) collectNode(s *metrics.Scrape, node int32) {
	oneIf := map[bool]int64{true: 1}
	id := fmt.Sprint(node)
	isUp := m.network.Alive(node)
	_, isRelayed := m.network.Relay(node)
	condition := m.network.Condition(node)
	s.Add(nodeUp, oneIf[isUp], id)
	s.Add(nodeRelayed, oneIf[isRelayed], id)
	s.Add(nodeTrouble, oneIf[isUp && condition.Has(peer.NotServing)], id, "not_serving")
	s.Add(nodeTrouble, oneIf[isUp && condition.Has(peer.DiskFull)], id, "disk_full")
	s.Add(nodeTrouble, oneIf[isUp && condition.Has(peer.DiskFailing)], id, "disk_failing")
	s.Add(nodeTrouble, oneIf[isUp && condition.Has(peer.DiskSlow)], id, "disk_slow")
}
