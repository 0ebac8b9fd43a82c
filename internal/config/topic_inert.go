package config

import (
	"strconv"
	"strings"
	"time"
)

// The rest of Kafka's topic settings. Tools and Kafka Streams set them, so they are checked, stored and described.
var (
	_ = inert(gzipLevel(), "compression.gzip.level", "compression.gzip.level", "-1", "Kafka's gzip level for recompression.")
	_ = inert(intBetween(1, 17), "compression.lz4.level", "compression.lz4.level", "9", "Kafka's lz4 level for recompression.")
	_ = inert(intBetween(-131072, 22), "compression.zstd.level", "compression.zstd.level", "3", "Kafka's zstd level for recompression.")
	_ = inert(longFrom(0), "file.delete.delay.ms", "log.segment.delete.delay.ms", "60000", "How long Kafka waits before it removes a dropped segment's file.")
	_ = inert(longFrom(-2), "local.retention.bytes", "log.local.retention.bytes", "-2", "Bytes that Kafka's tiered storage leaves on the local disk.")
	_ = inert(longFrom(-2), "local.retention.ms", "log.local.retention.ms", "-2", "How long Kafka's tiered storage leaves a segment on the local disk.")
	_ = inert(boolean(), "preallocate", "log.preallocate", "false", "Whether Kafka reserves a segment's space in advance.")
	_ = inert(longFrom(-1), "remote.copy.lag.bytes", "log.remote.copy.lag.bytes", "-1", "Bytes by which Kafka's tiered storage delays its copies.")
	_ = inert(longFrom(-1), "remote.copy.lag.ms", "log.remote.copy.lag.ms", "0", "How long Kafka's tiered storage delays its copies.")
	_ = inert(boolean(), "remote.log.copy.disable", "", "false", "Whether Kafka's tiered storage stops copying.")
	_ = inert(boolean(), "remote.log.delete.on.disable", "", "false", "Whether turning Kafka's tiered storage off deletes its copies.")
	_ = inert(noTieredStorage(), "remote.storage.enable", "", "false", "Whether the topic uses Kafka's tiered storage.")
	_ = inert(intFrom(4), "segment.index.bytes", "log.index.size.max.bytes", "10485760", "The index size at which Kafka starts a new segment.")
	_ = inert(boolean(), "unclean.leader.election.enable", "unclean.leader.election.enable", "false", "Whether Kafka may elect a replica that lacks committed records.")
	_ = inert(longFrom(0), "segment.jitter.ms", "log.roll.jitter.ms", "0", "The most that Kafka takes off `segment.ms` at random.").orElse(
		inUnits(time.Hour, 0, Definition{Name: "log.roll.jitter.hours", Default: "0", NoEffect: true, Doc: "`log.roll.jitter.ms` in hours."}),
	)
)

var flushScheduler = brokerSetting(longFrom(0), Definition{
	Name: "log.flush.scheduler.interval.ms", Default: maxLong,
	Doc: "`log.flush.interval.ms`, where that is not given.",
})

func inert[T any](k kind[T], name, brokerName, defaultText, doc string) Setting[T] {
	return topicSetting(k, Definition{Name: name, Broker: brokerName, Default: defaultText, Doc: doc, NoEffect: true})
}

func gzipLevel() kind[int] {
	return custom(TypeInt, "-1 or a whole number from 1 to 9", func(text string) (int, bool) {
		level, err := strconv.Atoi(text)
		return level, err == nil && (level == -1 || level >= 1 && level <= 9)
	})
}

func noTieredStorage() kind[bool] {
	return custom(TypeBoolean, "false, as Weir has no tiered storage", func(text string) (bool, bool) {
		return false, strings.EqualFold(text, "false")
	})
}
