package config

// The settings of the tasks that look after every log.
var (
	RetentionCheckInterval = brokerSetting(millis(longFrom(1)), Definition{
		Name: "log.retention.check.interval.ms", Default: "300000",
		Doc: "How often logs are checked for segments that retention lets go.",
	})
	CleanerBackoff = brokerSetting(millis(longFrom(0)), Definition{
		Name: "log.cleaner.backoff.ms", Default: "15000", Dynamic: true,
		Doc: "How long compaction rests when no log needs it.",
	})
	CleanerDedupeBufferBytes = brokerSetting(longFrom(1), Definition{
		Name: "log.cleaner.dedupe.buffer.size", Default: "134217728", Dynamic: true,
		Doc: "The most memory that compaction uses to remember keys. A log with more keys takes several passes. The default is lower where [memory](limits.md#stored-state) is short.",
	})
	CheckpointInterval = brokerSetting(millis(intFrom(0)), Definition{
		Name: "log.flush.offset.checkpoint.interval.ms", Default: "60000",
		Doc: "How often each log records the point from which recovery must scan.",
	})
	ProducerIDExpiration = brokerSetting(millis(intFrom(1)), Definition{
		Name: "producer.id.expiration.ms", Default: "86400000", Dynamic: true,
		Doc: "How long a partition remembers an idle producer's sequence numbers.",
	})
	ProducerIDExpirationCheckInterval = brokerSetting(millis(intFrom(1)), Definition{
		Name: "producer.id.expiration.check.interval.ms", Default: "600000",
		Doc: "How often idle producers are looked for.",
	})
	ScrubBytesPerSecond = brokerSetting(longFrom(0), Definition{
		Name: "weir.scrub.bytes.per.second", Default: "4194304", Dynamic: true,
		Doc: "How fast a node reads its logs in the [background scan for damage](storage.md#the-background-scan). 0 turns the scan off.",
	})
	ScrubInterval = brokerSetting(millis(longFrom(1000)), Definition{
		Name: "weir.scrub.interval.ms", Default: "86400000",
		Doc: "The pause between two passes of the background scan for damage. The first begins ten minutes after a start, or after this long if that is sooner.",
	})
	MaxOpenSegmentFiles = brokerSetting(intFrom(1), Definition{
		Name: "weir.max.open.segment.files", Default: "2048",
		Doc: "How many log files are kept open. The rest are opened when they are needed.",
	})
)
