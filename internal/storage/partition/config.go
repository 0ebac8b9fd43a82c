package partition

import (
	"math"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Config is a topic's settings. It is shared, and never changed once in use.
type Config struct {
	// Sync makes a write wait for the disk before it is acknowledged or read.
	Sync bool
	// Without Sync, the write that makes FlushMessages unsynced offsets waits for the disk, and
	// a sync begins at most FlushMillis after a write. At 0, either is off.
	FlushMessages, FlushMillis int64

	SegmentBytes, SegmentMillis, IndexIntervalBytes int64

	MinInSyncReplicas int

	MaxBatchBytes int64
	// MaxRecordBytes, unless it is 0, bounds each record of a compressed batch.
	MaxRecordBytes int
	// Recompress has batches stored under Codec, whatever they came in.
	Recompress    bool
	Codec         batch.Codec
	LogAppendTime bool
	// How far a record's own timestamp may be from the broker's time.
	TimestampBeforeMaxMillis, TimestampAfterMaxMillis int64

	// DigestWrites asks the broker to hash each batch for the audit.
	DigestWrites bool

	// Delete and Compact are the cleanup policies.
	Delete, Compact bool
	Retention       seglog.Retention

	MinCompactionLagMillis, MaxCompactionLagMillis int64
	DeleteRetentionMillis                          int64
	MinDirtyPermille                               int64
}

// InternalConfig suits a log of the broker's own keyed records.
func InternalConfig(sync bool) *Config {
	const segmentBytes, dayMillis = 16 << 20, 24 * 60 * 60 * 1000
	return &Config{
		Sync:         sync,
		SegmentBytes: segmentBytes, SegmentMillis: 7 * dayMillis, IndexIntervalBytes: 4096,
		MaxBatchBytes:            math.MaxInt32,
		TimestampBeforeMaxMillis: math.MaxInt64, TimestampAfterMaxMillis: math.MaxInt64,
		Compact:                true,
		MaxCompactionLagMillis: math.MaxInt64, DeleteRetentionMillis: dayMillis, MinDirtyPermille: 500,
	}
}

// Rewrites tells whether a producer's batch is stored under another codec than it has.
func (c *Config) Rewrites(b batch.Batch) bool { return c.Recompress && b.Codec() != c.Codec }

func (c *Config) layout() seglog.Layout {
	return seglog.Layout{SegmentBytes: c.SegmentBytes, SegmentMillis: c.SegmentMillis, IndexIntervalBytes: c.IndexIntervalBytes}
}

func (c *Config) rules(now time.Time) batch.Rules {
	rules := batch.Rules{
		MaxBytes: c.MaxBatchBytes, MaxRecordBytes: c.MaxRecordBytes, RequireKeys: c.Compact, LogAppendTime: c.LogAppendTime,
		MinTimestamp: math.MinInt64, MaxTimestamp: math.MaxInt64,
	}
	if millis := now.UnixMilli(); !c.LogAppendTime {
		rules.MinTimestamp = millis - c.TimestampBeforeMaxMillis
		rules.MaxTimestamp = millis + min(c.TimestampAfterMaxMillis, math.MaxInt64-millis)
	}
	return rules
}
