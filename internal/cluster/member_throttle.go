package cluster

import (
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
)

// throttleBy reads the settings at each use, so that a change applies to copies under way.
func (m *member) throttleBy(rate config.Setting[int64], replicas config.Setting[config.ReplicaSet]) replica.Throttle {
	return replica.Throttle{
		Rate: func() int64 { return rate.Get(m.node.Catalog.Image().Values()) },
		Covers: func(partition event.Partition, node int32) bool {
			image := m.node.Catalog.Image()
			topic := image.Topic(partition.Topic)
			return topic != nil && replicas.Get(image.TopicValues(topic)).Has(partition.Index, node)
		},
	}
}
