package cluster

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/meta"
)

var (
	nodeInfo         = metrics.Gauge("weir_node_info", "Always 1.", "cluster", "node")
	partitionsLed    = metrics.Gauge("weir_partitions_led", "Partitions that this node leads, with those of internal topics.")
	partitionsFailed = metrics.Gauge("weir_partitions_failed", "Partitions that this node leads and that take no writes, as their disk failed.")
	topicBytes       = metrics.Gauge("weir_topic_size_bytes", "Size of a topic's records, in the partitions that this node leads.", "topic")
	logStart         = metrics.Gauge("weir_partition_start_offset", "The first offset of a partition that this node leads.", "topic", "partition")
	highWatermark    = metrics.Gauge("weir_partition_high_watermark", "The offset after the last committed record of a partition that this node leads.", "topic", "partition")
	diskBytes        = metrics.Gauge("weir_disk_size_bytes", "Size of the data directory's volume.")
	diskFreeBytes    = metrics.Gauge("weir_disk_free_bytes", "Free space on the data directory's volume.")
)

// Collect adds the metrics of the node's partitions, and of its cluster, to a scrape.
func (n *Node) Collect(s *metrics.Scrape) {
	n.membership.collect(s)
	image := n.Catalog.Image()
	s.Add(nodeInfo, 1, image.ClusterID(), fmt.Sprint(n.id))
	var led, failed int64
	for topic := range image.Topics() {
		var bytes int64
		for index := range topic.Partitions {
			p, err := n.Catalog.Partition(WithID(topic.ID), index)
			if err != nil {
				continue
			}
			led++
			bytes += p.Bytes()
			if _, failure := p.Committed(); failure != nil {
				failed++
			}
			if bounds := p.Bounds(); !meta.IsInternal(topic.Name) {
				s.Add(logStart, bounds.Start, topic.Name, fmt.Sprint(index))
				s.Add(highWatermark, bounds.HighWatermark, topic.Name, fmt.Sprint(index))
			}
		}
		s.Add(topicBytes, bytes, topic.Name)
	}
	s.Add(partitionsLed, led)
	s.Add(partitionsFailed, failed)
	if total, free := n.env.Disk.Space(); total >= 0 {
		s.Add(diskBytes, total)
		s.Add(diskFreeBytes, free)
	}
}
