package broker

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/btree"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/datadir"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/seglog"
)

// diskWidth is how many partitions are opened or checkpointed at once.
const diskWidth = 16

// catalog is the metadata and the partitions that match it. It never changes; the
// controller publishes a new one.
type catalog struct {
	image      *meta.Image
	partitions *btree.Map[string, []*partition.Partition]
	// next is the copy that the controller changes, since copying writes to its source.
	next *btree.Map[string, []*partition.Partition]
}

// Image is the metadata as last committed.
func (b *Broker) Image() *meta.Image { return b.catalog.Load().image }

func (b *Broker) settings() config.Values { return b.Image().Values() }

// Partitions returns a topic's partitions by index, or nil. The caller must not change the slice.
func (b *Broker) Partitions(topic string) []*partition.Partition {
	partitions, _ := b.catalog.Load().partitions.Get(topic)
	return partitions
}

// topicRef is how a request names a topic: by id in newer versions, else by name.
type topicRef struct {
	name string
	id   [16]byte
	byID bool
}

func topicNamed(name string) topicRef  { return topicRef{name: name} }
func topicWithID(id [16]byte) topicRef { return topicRef{id: id, byID: true} }

// partition finds a partition, or refuses as Kafka does.
func (b *Broker) partition(topic topicRef, index int32) (*partition.Partition, error) {
	c := b.catalog.Load()
	if topic.byID {
		found := c.image.TopicByID(topic.id)
		if found == nil {
			return nil, kerr.UnknownTopicID
		}
		topic.name = found.Name
	}
	partitions, _ := c.partitions.Get(topic.name)
	if index < 0 || int(index) >= len(partitions) {
		return nil, kerr.UnknownTopicOrPartition
	}
	return partitions[index], nil
}

// partitionAt is partition for a request that names a leader epoch.
func (b *Broker) partitionAt(topic topicRef, index, leaderEpoch int32) (*partition.Partition, error) {
	p, err := b.partition(topic, index)
	if err != nil {
		return nil, err
	}
	return p, p.CheckLeaderEpoch(leaderEpoch)
}

func (b *Broker) topicName(id [16]byte) string {
	if topic := b.Image().TopicByID(id); topic != nil {
		return topic.Name
	}
	return ""
}

// everyLog lists the partitions of all topics in order, and last the node's own logs.
func (b *Broker) everyLog() []*partition.Partition {
	return append(slices.Concat(b.catalog.Load().partitions.Values()...), b.ownLogs...)
}

// publish makes an image and its partitions visible. It runs under the controller's
// lock and touches no file.
func (b *Broker) publish(image *meta.Image, changed []string) []topicChange {
	old := b.catalog.Load()
	var changes []topicChange
	for _, name := range changed {
		before, after := old.image.Topic(name), image.Topic(name)
		partitions, _ := old.next.Delete(name)
		if before != nil && (after == nil || after.ID != before.ID) {
			changes = append(changes, topicChange{before: before, removed: partitions})
			b.emit(event.TopicDeleted{Topic: name})
			before, partitions = nil, nil
		}
		if after != nil {
			old.next.Set(name, b.matchPartitions(image, after, partitions))
			changes = append(changes, topicChange{before: before, after: after})
		}
	}
	if *b.partitionConfig(old.image.Values()) != *b.partitionConfig(image.Values()) {
		for topic := range image.Topics() {
			partitions, _ := old.next.Get(topic.Name)
			b.matchPartitions(image, topic, partitions)
		}
	}
	b.catalog.Store(&catalog{image: image, partitions: old.next.Copy(), next: old.next})
	return changes
}

// matchPartitions gives a topic's partitions its settings, and adds those that it lacks.
func (b *Broker) matchPartitions(image *meta.Image, topic *meta.Topic, partitions []*partition.Partition) []*partition.Partition {
	settings := b.partitionConfig(image.TopicValues(topic))
	for _, p := range partitions {
		p.Configure(settings)
	}
	partitions = slices.Clip(partitions)
	for index := int32(len(partitions)); index < topic.Partitions; index++ {
		partitions = append(partitions, partition.New(b.storage, partitionSpec(image, topic, index), settings))
	}
	return partitions
}

// partitionSpec puts the topic's id in the directory's name, so that a topic that is
// made again can never meet the files of the old one.
func partitionSpec(image *meta.Image, topic *meta.Topic, index int32) partition.Spec {
	return partition.Spec{
		Name:        event.Partition{Topic: topic.Name, Index: index},
		Dir:         fmt.Sprintf("%s-%d.%x", dirPrefix(topic.Name), index, topic.ID),
		LeaderEpoch: image.LeaderEpoch(topic, index),
	}
}

func dirPrefix(topic string) string {
	const maxNameBytes = 200 // leaves room for the rest within a file name's 255
	return datadir.Topics + "/" + topic[:min(len(topic), maxNameBytes)]
}

func (b *Broker) partitionConfig(v config.Values) *partition.Config {
	const permille = 1000
	policy, compression := config.CleanupPolicy.Get(v), config.CompressionType.Get(v)
	codec, _ := batch.CodecNamed(compression)
	return &partition.Config{
		Sync:                     !b.options.NoFsync || config.FlushMessages.Get(v) == 1,
		SegmentBytes:             cmp.Or(b.options.SegmentBytes, int64(config.SegmentBytes.Get(v))),
		SegmentMillis:            config.SegmentMs.Get(v),
		IndexIntervalBytes:       int64(config.IndexIntervalBytes.Get(v)),
		MaxBatchBytes:            int64(config.MaxMessageBytes.Get(v)),
		Recompress:               compression != "producer",
		Codec:                    codec,
		LogAppendTime:            config.TimestampType.Get(v) == "LogAppendTime",
		TimestampBeforeMaxMillis: config.TimestampBeforeMaxMs.Get(v),
		TimestampAfterMaxMillis:  config.TimestampAfterMaxMs.Get(v),
		DigestWrites:             config.AuditDuplicateWrites.Get(v),
		Delete:                   slices.Contains(policy, "delete"),
		Compact:                  slices.Contains(policy, "compact"),
		Retention:                seglog.Retention{Millis: config.RetentionMs.Get(v), Bytes: config.RetentionBytes.Get(v)},
		MinCompactionLagMillis:   config.MinCompactionLagMs.Get(v),
		MaxCompactionLagMillis:   config.MaxCompactionLagMs.Get(v),
		DeleteRetentionMillis:    config.DeleteRetentionMs.Get(v),
		MinDirtyPermille:         int64(config.MinCleanableDirtyRatio.Get(v) * permille),
	}
}
