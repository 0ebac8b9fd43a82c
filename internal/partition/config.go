package partition

import (
	"math"
	"time"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/seglog"
)

// Config is a topic's settings. It is shared, and never changed once in use.
type Config struct {
	// Sync makes a write wait for the disk before it is acknowledged or read.
	Sync bool

	SegmentBytes, SegmentMillis, IndexIntervalBytes int64

	MinInSyncReplicas int

	MaxBatchBytes int64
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

func (c *Config) layout() seglog.Layout {
	return seglog.Layout{SegmentBytes: c.SegmentBytes, SegmentMillis: c.SegmentMillis, IndexIntervalBytes: c.IndexIntervalBytes}
}

func (c *Config) rules(now time.Time) batch.Rules {
	rules := batch.Rules{
		MaxBytes: c.MaxBatchBytes, RequireKeys: c.Compact, LogAppendTime: c.LogAppendTime,
		MinTimestamp: math.MinInt64, MaxTimestamp: math.MaxInt64,
	}
	if millis := now.UnixMilli(); !c.LogAppendTime {
		rules.MinTimestamp = millis - c.TimestampBeforeMaxMillis
		rules.MaxTimestamp = millis + min(c.TimestampAfterMaxMillis, math.MaxInt64-millis)
	}
	return rules
}
