package config

import (
	"math"
	"time"
)

// The topic settings that Weir honours. Times are in milliseconds, as record timestamps are.
var (
	CleanupPolicy = topicSetting(listOf("compact", "delete"), Definition{
		Name: "cleanup.policy", Broker: "log.cleanup.policy", Default: "delete",
		Doc: "`delete` drops old segments, and `compact` keeps the last record of each key. An empty list keeps everything.",
	})
	RetentionMs = topicSetting(longFrom(-1), Definition{
		Name: "retention.ms", Broker: "log.retention.ms", Default: "604800000",
		Doc: "How long a segment is kept after its newest record's timestamp; -1 is for ever.",
	}).orElse(
		inUnits(time.Minute, -1, Definition{Name: "log.retention.minutes", Unset: true, Doc: "`log.retention.ms` in minutes, where that is not given."}),
		inUnits(time.Hour, -1, Definition{Name: "log.retention.hours", Default: "168", Doc: "`log.retention.ms` in hours, where neither that nor the minutes are given."}),
	)
	RetentionBytes = topicSetting(longFrom(math.MinInt64), Definition{
		Name: "retention.bytes", Broker: "log.retention.bytes", Default: "-1",
		Doc: "The size of a partition beyond which its oldest segments are dropped; -1 is no limit.",
	})
	SegmentBytes = topicSetting(intFrom(1<<20), Definition{
		Name: "segment.bytes", Broker: "log.segment.bytes", Default: "1073741824",
		Doc: "The size at which a new segment is started.",
	})
	SegmentMs = topicSetting(longFrom(1), Definition{
		Name: "segment.ms", Broker: "log.roll.ms", Default: "604800000",
		Doc: "The age at which a new segment is started.",
	}).orElse(
		inUnits(time.Hour, 1, Definition{Name: "log.roll.hours", Default: "168", Doc: "`log.roll.ms` in hours, where that is not given."}),
	)
	IndexIntervalBytes = topicSetting(intFrom(0), Definition{
		Name: "index.interval.bytes", Broker: "log.index.interval.bytes", Default: "4096",
		Doc: "Bytes of records between two index entries.",
	})
	MaxMessageBytes = topicSetting(intFrom(0), Definition{
		Name: "max.message.bytes", Broker: "message.max.bytes", Default: "1048588",
		Doc: "The largest record batch, as compressed.",
	})
	CompressionType = topicSetting(oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"), Definition{
		Name: "compression.type", Broker: "compression.type", Default: "producer",
		Doc: "The codec that batches are stored in. `producer` stores them as they were sent.",
	})
	TimestampType = topicSetting(oneOf("CreateTime", "LogAppendTime"), Definition{
		Name: "message.timestamp.type", Broker: "log.message.timestamp.type", Default: "CreateTime",
		Doc: "Whether a record keeps the producer's timestamp or is given the broker's.",
	})
	TimestampBeforeMaxMs = topicSetting(longFrom(0), Definition{
		Name: "message.timestamp.before.max.ms", Broker: "log.message.timestamp.before.max.ms", Default: maxLong,
		Doc: "How far behind the broker's clock a producer's timestamp may be.",
	})
	TimestampAfterMaxMs = topicSetting(longFrom(0), Definition{
		Name: "message.timestamp.after.max.ms", Broker: "log.message.timestamp.after.max.ms", Default: "3600000",
		Doc: "How far ahead of the broker's clock a producer's timestamp may be.",
	})
	DeleteRetentionMs = topicSetting(longFrom(0), Definition{
		Name: "delete.retention.ms", Broker: "log.cleaner.delete.retention.ms", Default: "86400000",
		Doc: "How long compaction keeps a tombstone after first passing it.",
	})
	MinCompactionLagMs = topicSetting(longFrom(0), Definition{
		Name: "min.compaction.lag.ms", Broker: "log.cleaner.min.compaction.lag.ms", Default: "0",
		Doc: "How old a record must be before compaction may remove it.",
	})
	MaxCompactionLagMs = topicSetting(longFrom(1), Definition{
		Name: "max.compaction.lag.ms", Broker: "log.cleaner.max.compaction.lag.ms", Default: maxLong,
		Doc: "The age of an uncompacted record at which the log is compacted, whatever its dirty ratio.",
	})
	MinCleanableDirtyRatio = topicSetting(ratio(), Definition{
		Name: "min.cleanable.dirty.ratio", Broker: "log.cleaner.min.cleanable.ratio", Default: "0.5",
		Doc: "The share of a log's bytes that must be uncompacted before it is compacted.",
	})
	MinInsyncReplicas = topicSetting(intFrom(1), Definition{
		Name: "min.insync.replicas", Broker: "min.insync.replicas", Default: "1",
		Doc: "Replicas that must be in sync for a write with `acks=all`. As in Kafka, it is capped at the number of replicas.",
	})
	FlushMessages = topicSetting(longFrom(1), Definition{
		Name: "flush.messages", Broker: "log.flush.interval.messages", Default: maxLong,
		Doc: "Under `--fsync never`, the write that brings a partition to this many unsynced records is synced before it is acknowledged.",
	})
	FlushMs = topicSetting(longFrom(0), Definition{
		Name: "flush.ms", Broker: "log.flush.interval.ms", Default: maxLong,
		Doc: "Under `--fsync never`, how soon after a write its partition is synced. At 0, every write waits for that.",
	}).orElse(fallback{Definition: flushScheduler.definition})
	MaxDecompressedMessageBytes = topicSetting(intFrom(1), Definition{
		Name: "max.decompressed.message.bytes", Broker: "max.decompressed.message.bytes", Default: "2147483639",
		Doc: "The largest record that a producer may send in a compressed batch, once decompressed.",
	})

	_ = require(Topic, func(v Values) error {
		least, most := MinCompactionLagMs.Get(v), MaxCompactionLagMs.Get(v)
		if least > most {
			return conflictf(namesOf(MinCompactionLagMs.definition, MaxCompactionLagMs.definition),
				"min.compaction.lag.ms is %d, above max.compaction.lag.ms, which is %d; lower the one or raise the other", least, most)
		}
		return nil
	})
)

const maxLong = "9223372036854775807"

// inUnits declares a broker setting that gives a number of milliseconds in a larger unit.
func inUnits(unit time.Duration, least int64, d Definition) fallback {
	return fallback{brokerSetting(intFrom(least), d).definition, unit.Milliseconds()}
}
