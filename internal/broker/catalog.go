package broker

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidwall/btree"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// diskWidth is how many partitions are opened or checkpointed at once.
const diskWidth = 16

// catalog is the metadata and the partitions that match it. It never changes; the task
// that follows the metadata publishes a new one.
type catalog struct {
	image  *meta.Image
	topics *btree.Map[string, heldTopic]
	// next is the copy that is changed, since copying writes to its source.
	next *btree.Map[string, heldTopic]
}

// heldTopic is what this node keeps of a topic, by partition, with nil where it has no replica.
type heldTopic struct {
	logs   []*partition.Partition
	groups []*replica.Group // nil on one node
}

// resized returns a copy that can be changed.
func (h heldTopic) resized(partitions int32, replicated bool) heldTopic {
	next := heldTopic{logs: make([]*partition.Partition, partitions)}
	if replicated {
		next.groups = make([]*replica.Group, partitions)
	}
	copy(next.logs, h.logs)
	copy(next.groups, h.groups)
	return next
}

// led returns a partition if this node serves it, or else nil.
func (h heldTopic) led(index int32) *partition.Partition {
	if h.groups == nil {
		return h.logs[index]
	} else if group := h.groups[index]; group != nil {
		return group.Leading()
	}
	return nil
}

func present(logs []*partition.Partition) []*partition.Partition {
	return slices.DeleteFunc(slices.Clone(logs), func(p *partition.Partition) bool { return p == nil })
}

// Image is the metadata as last committed.
func (b *Broker) Image() *meta.Image { return b.catalog.Load().image }

func (b *Broker) settings() config.Values { return b.Image().Values() }

// Partitions returns a topic's partitions by index, with nil for each that another node
// leads, or nil if there is no such topic. The caller must not change the slice.
func (b *Broker) Partitions(topic string) []*partition.Partition {
	held, _ := b.catalog.Load().topics.Get(topic)
	if held.groups == nil {
		return held.logs
	}
	led := make([]*partition.Partition, len(held.logs))
	for index := range led {
		led[index] = held.led(int32(index))
	}
	return led
}

// Replicas is Partitions for every copy that this node keeps, whoever leads. They are for reading only.
func (b *Broker) Replicas(topic string) []*partition.Partition {
	held, _ := b.catalog.Load().topics.Get(topic)
	return held.logs
}

// topicRef is how a request names a topic: by id in newer versions, else by name.
type topicRef struct {
	name string
	id   [16]byte
	byID bool
}

func topicNamed(name string) topicRef  { return topicRef{name: name} }
func topicWithID(id [16]byte) topicRef { return topicRef{id: id, byID: true} }

func (r topicRef) in(image *meta.Image) *meta.Topic {
	if r.byID {
		return image.TopicByID(r.id)
	}
	return image.Topic(r.name)
}

// holding finds the topic of a partition, or refuses as Kafka does one that does not exist.
func (b *Broker) holding(topic topicRef, index int32) (heldTopic, error) {
	c := b.catalog.Load()
	if topic.byID {
		found := c.image.TopicByID(topic.id)
		if found == nil {
			return heldTopic{}, kerr.UnknownTopicID
		}
		topic.name = found.Name
	}
	held, _ := c.topics.Get(topic.name)
	if index < 0 || int(index) >= len(held.logs) {
		return heldTopic{}, kerr.UnknownTopicOrPartition
	}
	return held, nil
}

// checkExists refuses a partition that no node has.
func (b *Broker) checkExists(topic topicRef, index int32) error {
	_, err := b.holding(topic, index)
	return err
}

// partition finds a partition that this node leads, or refuses as Kafka does.
func (b *Broker) partition(topic topicRef, index int32) (*partition.Partition, error) {
	held, err := b.holding(topic, index)
	if err != nil {
		return nil, err
	}
	if p := held.led(index); p != nil {
		return p, nil
	}
	return nil, kerr.NotLeaderForPartition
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

// everyLog lists this node's copies of all partitions in order, and last its own logs.
func (b *Broker) everyLog() []*partition.Partition {
	var logs []*partition.Partition
	for _, held := range b.catalog.Load().topics.Values() {
		logs = append(logs, held.logs...)
	}
	return append(present(logs), b.ownLogs...)
}

// partitionSpec also tells whether this node keeps the partition. The directory's name has
// the topic's id, and the serial of a replica that came later, so that no log can ever meet
// the files of one that was removed.
func (b *Broker) partitionSpec(image *meta.Image, topic *meta.Topic, index int32) (spec partition.Spec, kept bool) {
	spec = partition.Spec{
		Name:        event.Partition{Topic: topic.Name, Index: index},
		Dir:         datadir.PartitionDir(topic.Name, datadir.PartitionID{Topic: topic.ID, Index: index}),
		LeaderEpoch: image.LeaderEpoch(topic, index),
	}
	if b.cluster == nil || !image.IsCluster() && !b.cluster.identity.Load().isMember() {
		spec.TopicID = topic.ID
		return spec, true
	}
	own, kept := b.cluster.ownReplica(image, topic, index)
	if kept {
		spec.Dir = datadir.ReplicaDir(spec.Dir, own.Serial, topic.Placements[index].Born)
	}
	return spec, kept
}

func (b *Broker) partitionConfig(v config.Values) *partition.Config {
	const permille = 1000
	policy, compression := config.CleanupPolicy.Get(v), config.CompressionType.Get(v)
	codec, _ := batch.CodecNamed(compression)
	flushMillis := config.FlushMs.Get(v)
	if flushMillis > math.MaxInt32 { // weeks, or the default of for ever
		flushMillis = 0
	}
	return &partition.Config{
		Sync:                     !b.options.NoFsync || config.FlushMessages.Get(v) == 1 || config.FlushMs.Get(v) == 0,
		FlushMessages:            config.FlushMessages.Get(v),
		FlushMillis:              flushMillis,
		MaxRecordBytes:           config.MaxDecompressedMessageBytes.Get(v),
		SegmentBytes:             cmp.Or(b.options.SegmentBytes, int64(config.SegmentBytes.Get(v))),
		SegmentMillis:            config.SegmentMs.Get(v),
		IndexIntervalBytes:       int64(config.IndexIntervalBytes.Get(v)),
		MinInSyncReplicas:        config.MinInsyncReplicas.Get(v),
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
