package config

import (
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/isoduration"
)

// The settings of share groups' membership.
var (
	ShareSessionTimeout = groupSetting(millis(intFrom(1)), Definition{
		Name: "share.session.timeout.ms", Broker: "group.share.session.timeout.ms", Default: "45000",
		AtLeast: "group.share.min.session.timeout.ms", AtMost: "group.share.max.session.timeout.ms",
		Doc: "How long a share group's member may go without a heartbeat before it is removed.",
	})
	ShareHeartbeatInterval = groupSetting(millis(intFrom(1)), Definition{
		Name: "share.heartbeat.interval.ms", Broker: "group.share.heartbeat.interval.ms", Default: "500",
		AtLeast: "group.share.min.heartbeat.interval.ms", AtMost: "group.share.max.heartbeat.interval.ms",
		Doc: "How often a share group's members are told to send heartbeats, and so how soon they learn of a change. Kafka's default is 5000.",
	})
	ShareAssignmentInterval = groupSetting(millis(intFrom(0)), Definition{
		Name: "share.assignment.interval.ms", Broker: "group.share.assignment.interval.ms", Default: "0", Dynamic: true,
		AtLeast: "group.share.min.assignment.interval.ms", AtMost: "group.share.max.assignment.interval.ms",
		Doc: "The least time between two runs of the assignor for one share group. Kafka's default is 1000.",
	})
	ShareGroupMaxSize = brokerSetting(intBetween(1, 1000), Definition{
		Name: "group.share.max.size", Default: "200", Doc: "The most members of a share group.",
	})
	_ = brokerSetting(shareAssignor(), Definition{
		Name: "group.share.assignors", Default: "simple", Doc: "The assignor of share groups. There is only one.",
	})

	_ = groupTimerBound("group.share.min.session.timeout.ms", 1, "45000", "The least `share.session.timeout.ms`.")
	_ = groupTimerBound("group.share.max.session.timeout.ms", 1, "60000", "The greatest `share.session.timeout.ms`.")
	_ = groupTimerBound("group.share.min.heartbeat.interval.ms", 1, "50", "The least `share.heartbeat.interval.ms`. Kafka's default is 5000.")
	_ = groupTimerBound("group.share.max.heartbeat.interval.ms", 1, "15000", "The greatest `share.heartbeat.interval.ms`.")
	_ = groupTimerBound("group.share.min.assignment.interval.ms", 0, "0", "The least `share.assignment.interval.ms`.")
	_ = groupTimerBound("group.share.max.assignment.interval.ms", 0, "15000", "The greatest `share.assignment.interval.ms`.")

	_ = require(Group, heartbeatWithinSession(ShareHeartbeatInterval, ShareSessionTimeout))
)

// The settings of share groups' delivery.
var (
	ShareAutoOffsetReset = groupSetting(startPolicy(), Definition{
		Name: "share.auto.offset.reset", Default: "latest",
		Doc: "Where a share group starts in a partition that it has never fetched from.",
	})
	ShareIsolationLevel = groupSetting(oneOf("read_committed", "read_uncommitted"), Definition{
		Name: "share.isolation.level", Default: "read_uncommitted",
		Doc: "Whether a share group waits for transactions to end, and skips the aborted ones.",
	})
	ShareLockDuration = groupSetting(millis(intBetween(1000, 3600000)), Definition{
		Name: "share.record.lock.duration.ms", Broker: "group.share.record.lock.duration.ms", Default: "30000",
		AtLeast: "group.share.min.record.lock.duration.ms", AtMost: "group.share.max.record.lock.duration.ms",
		Doc: "How long a member may hold a record without acknowledging or renewing it.",
	})
	ShareDeliveryLimit = groupSetting(intBetween(2, 25), Definition{
		Name: "share.delivery.count.limit", Broker: "group.share.delivery.count.limit", Default: "5",
		AtLeast: "group.share.min.delivery.count.limit", AtMost: "group.share.max.delivery.count.limit",
		Doc: "How many times a record is delivered before it is archived.",
	})
	ShareMaxRecordLocks = groupSetting(intBetween(100, 10000), Definition{
		Name: "share.partition.max.record.locks", Broker: "group.share.partition.max.record.locks", Default: "2000",
		AtLeast: "group.share.min.partition.max.record.locks", AtMost: "group.share.max.partition.max.record.locks",
		Doc: "How far delivery may run ahead of a partition's oldest unfinished record, in offsets.",
	})
	ShareRenewEnabled = groupSetting(boolean(), Definition{
		Name: "share.renew.acknowledge.enable", Default: "true", Doc: "Whether members may renew their locks.",
	})
	ShareBatchBoundary = groupSetting(oneOf("extend", "stop"), Definition{
		Name: "weir.share.batch.boundary", Broker: "weir.share.batch.boundary", Default: "extend", Dynamic: true,
		Doc: "What `batch_optimized` does at the edge of a producer's batch. `extend` is Kafka's behaviour. `stop` is Weir's own: " +
			"an acquisition never spans two batches and never passes `max.poll.records`.",
	})
	MaxShareSessions = brokerSetting(intFrom(1), Definition{
		Name: "group.share.max.share.sessions", Default: "2000", Doc: "The most share sessions on a node. Each member uses one.",
	})

	_ = brokerSetting(millis(intBetween(1000, 30000)), Definition{
		Name: "group.share.min.record.lock.duration.ms", Default: "15000", Doc: "The least `share.record.lock.duration.ms`.",
	})
	_ = brokerSetting(millis(intBetween(30000, 3600000)), Definition{
		Name: "group.share.max.record.lock.duration.ms", Default: "60000", Doc: "The greatest `share.record.lock.duration.ms`.",
	})
	_ = brokerSetting(intBetween(2, 5), Definition{
		Name: "group.share.min.delivery.count.limit", Default: "2", Doc: "The least `share.delivery.count.limit`.",
	})
	_ = brokerSetting(intBetween(5, 25), Definition{
		Name: "group.share.max.delivery.count.limit", Default: "10", Doc: "The greatest `share.delivery.count.limit`.",
	})
	_ = brokerSetting(intBetween(100, 2000), Definition{
		Name: "group.share.min.partition.max.record.locks", Default: "100", Doc: "The least `share.partition.max.record.locks`.",
	})
	_ = brokerSetting(intBetween(2000, 10000), Definition{
		Name: "group.share.max.partition.max.record.locks", Default: "4000", Doc: "The greatest `share.partition.max.record.locks`.",
	})
)

// The settings of dead letters (KIP-1191).
var (
	DeadLetterTopic = groupSetting(deadLetterTopicName(), Definition{
		Name: "errors.deadletterqueue.topic.name",
		Doc:  "The topic that is told of each record that a share group rejects or runs out of deliveries for. Empty is none.",
	})
	DeadLetterCopy = groupSetting(boolean(), Definition{
		Name: "errors.deadletterqueue.copy.record.enable", Default: "false",
		Doc: "Whether a dead letter carries the record's key and value, and not only headers that point to it.",
	})
	DeadLettersAllowed = topicSetting(boolean(), Definition{
		Name: "errors.deadletterqueue.group.enable", Default: "false", Doc: "Whether share groups may write dead letters to the topic.",
	})
	DeadLetterPrefix = brokerSetting(anyText(), Definition{
		Name: "errors.deadletterqueue.topic.name.prefix", Default: "dlq.", Dynamic: true,
		Doc: "What the name of a dead-letter topic must begin with.",
	})
	DeadLetterAutoCreate = brokerSetting(boolean(), Definition{
		Name: "errors.deadletterqueue.auto.create.topics.enable", Default: "false", Dynamic: true,
		Doc: "Whether a missing dead-letter topic is created when it is first needed.",
	})
)

// The settings of share groups' stored state.
var (
	ShareStateTopicPartitions = brokerSetting(intFrom(1), Definition{
		Name: "share.coordinator.state.topic.num.partitions", Default: "50",
		Doc: "The partitions of `__share_group_state`, fixed when the topic is first needed.",
	})
	ShareStateTopicSegmentBytes = brokerSetting(intFrom(1<<20), Definition{
		Name: "share.coordinator.state.topic.segment.bytes", Default: "104857600",
		Doc: "The `segment.bytes` that `__share_group_state` is created with. Smaller segments are compacted sooner and load faster.",
	})
	MaxSharePartitions = brokerSetting(intFrom(1), Definition{
		Name: "weir.share.max.tracked.partitions", Default: "100000", Dynamic: true,
		Doc: "The most pairs of a share group and a partition in one partition of `__share_group_state`.",
	})
)

func heartbeatWithinSession(heartbeat, session Setting[time.Duration]) func(Values) error {
	return func(v Values) error {
		interval, timeout := heartbeat.Get(v), session.Get(v)
		if interval >= timeout {
			return conflictf(namesOf(heartbeat.definition, session.definition),
				"%s is %d and must be below %s, which is %d", heartbeat.Name(), interval.Milliseconds(), session.Name(), timeout.Milliseconds())
		}
		return nil
	}
}

func shareAssignor() kind[string] {
	return custom(TypeList, "simple", func(text string) (string, bool) {
		return text, text == "simple" || text == "org.apache.kafka.coordinator.group.assignor.SimpleAssignor"
	})
}

func deadLetterTopicName() kind[string] {
	return custom(TypeString, "a topic's name that does not begin with __", func(text string) (string, bool) {
		return text, !strings.HasPrefix(text, "__")
	})
}

// StartPolicy is a value of share.auto.offset.reset.
type StartPolicy struct {
	// Name is earliest, latest or by_duration.
	Name string
	// Age is how far back by_duration reaches.
	Age time.Duration
}

func startPolicy() kind[StartPolicy] {
	return custom(TypeString, "earliest, latest, or by_duration: and an ISO 8601 duration such as PT2H", func(text string) (StartPolicy, bool) {
		if period, found := strings.CutPrefix(text, "by_duration:"); found {
			age, ok := isoduration.Parse(period)
			return StartPolicy{Name: "by_duration", Age: age}, ok
		}
		return StartPolicy{Name: text}, text == "earliest" || text == "latest"
	})
}
