package auditor

import (
	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/locallog"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// logs is the audit's view of this node's topics.
type logs struct{ catalog *cluster.Catalog }

func (l logs) Topics() (topics []audit.Topic) {
	image := l.catalog.Image()
	for topic := range image.Topics() {
		if !meta.IsInternal(topic.Name) {
			topics = append(topics, audit.Topic{Name: topic.Name, DigestsWrites: config.AuditDuplicateWrites.Get(image.TopicValues(topic))})
		}
	}
	return topics
}

func (l logs) TopicID(name string) string {
	if topic := l.catalog.Image().Topic(name); topic != nil {
		return meta.FormatID(topic.ID)
	}
	return ""
}

func (l logs) Partitions(topic string) int32 { return int32(len(l.catalog.Replicas(topic))) }

func (l logs) Log(name event.Partition) audit.Log {
	log, led := l.catalog.Replica(name)
	if log == nil {
		return nil
	}
	return locallog.Log{Replica: log, Term: led}
}
