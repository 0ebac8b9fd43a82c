package cluster

import (
	"cmp"
	"math"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// partitionSpec also tells whether this node keeps the partition. The directory's name has
// the topic's id, and the serial of a replica that came later, so that no log can ever meet
// the files of one that was removed.
func (n *Node) partitionSpec(image *meta.Image, topic *meta.Topic, index int32) (spec partition.Spec, isKept bool) {
	spec = partition.Spec{
		Name:        event.Partition{Topic: topic.Name, Index: index},
		Dir:         datadir.PartitionDir(topic.Name, datadir.PartitionID{Topic: topic.ID, Index: index}),
		LeaderEpoch: image.LeaderEpoch(topic, index),
	}
	isKept = n.membership.locate(image, topic, &spec)
	return spec, isKept
}

// LogConfig turns a topic's settings into those of its logs.
func (n *Node) LogConfig(v config.Values) *partition.Config {
	const permille = 1000
	policy, compression := config.CleanupPolicy.Get(v), config.CompressionType.Get(v)
	codec, _ := batch.CodecNamed(compression)
	flushMillis := config.FlushMs.Get(v)
	if flushMillis > math.MaxInt32 { // weeks, or the default of for ever
		flushMillis = 0
	}
	return &partition.Config{
		Sync:                     !n.env.NoFsync || config.FlushMessages.Get(v) == 1 || config.FlushMs.Get(v) == 0,
		FlushMessages:            config.FlushMessages.Get(v),
		FlushMillis:              flushMillis,
		MaxRecordBytes:           config.MaxDecompressedMessageBytes.Get(v),
		SegmentBytes:             cmp.Or(n.env.SegmentBytes, int64(config.SegmentBytes.Get(v))),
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
