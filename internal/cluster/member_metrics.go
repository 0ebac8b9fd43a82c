package cluster

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/metrics"
)

var (
	nodeUp          = metrics.Gauge("weir_cluster_node_up", "Whether this node and another of its cluster hear each other.", "node")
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
		var up int64
		if m.network.Alive(node.ID) {
			up = 1
		}
		s.Add(nodeUp, up, fmt.Sprint(node.ID))
	}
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
