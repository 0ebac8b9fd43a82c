package config

import (
	"math"
	"strings"
	"time"
)

// The values of InitialOffset.
const (
	InitialByClient = "client"
	InitialEarliest = "earliest"
	InitialLatest   = "latest"
)

// The settings of committed offsets.
var (
	InitialOffset = groupSetting(oneOf(InitialByClient, InitialEarliest, InitialLatest), Definition{
		Name: "weir.initial.offset", Broker: "weir.initial.offset", Default: InitialByClient, Dynamic: true,
		Doc: "Where a consumer group starts in a partition without a commit. The broker stores that offset as it assigns the partition; `client` leaves it to `auto.offset.reset`.",
	})
	OffsetsTopicPartitions = brokerSetting(intFrom(1), Definition{
		Name: "offsets.topic.num.partitions", Default: "50",
		Doc: "The partitions of `__consumer_offsets`, fixed when the topic is first needed.",
	})
	OffsetsTopicSegmentBytes = brokerSetting(intFrom(1<<20), Definition{
		Name: "offsets.topic.segment.bytes", Default: "104857600",
		Doc: "The `segment.bytes` that `__consumer_offsets` is created with. Smaller segments are compacted sooner and load faster.",
	})
	OffsetsRetention = brokerSetting(duration(intFrom(1), time.Minute), Definition{
		Name: "offsets.retention.minutes", Default: "10080",
		Doc: "How long the offsets of a group that no longer reads a topic are kept.",
	})
	OffsetsRetentionCheckInterval = brokerSetting(millis(longFrom(1)), Definition{
		Name: "offsets.retention.check.interval.ms", Default: "600000",
		Doc: "How often expired offsets and unused groups are looked for.",
	})
	OffsetMetadataMaxBytes = brokerSetting(intFrom(0), Definition{
		Name: "offset.metadata.max.bytes", Default: "4096",
		Doc: "The longest metadata that a commit may carry, in characters. It can never pass 32,767 bytes.",
	})
	MaxGroupsPerPartition = brokerSetting(intFrom(1), Definition{
		Name: "weir.max.groups.per.partition", Default: "100000", Dynamic: true,
		Doc: "The most groups, of all types, in one partition of `__consumer_offsets`.",
	})
)

// The settings of classic groups.
var (
	GroupInitialRebalanceDelay = brokerSetting(millis(intFrom(0)), Definition{
		Name: "group.initial.rebalance.delay.ms", Default: "0",
		Doc: "How long an empty classic group waits for more members before it assigns. Kafka's default is 3000.",
	})
	GroupMinSessionTimeout = brokerSetting(millis(intFrom(math.MinInt32)), Definition{
		Name: "group.min.session.timeout.ms", Default: "6000", AtMost: "group.max.session.timeout.ms",
		Doc: "The shortest session timeout that a classic member may ask for.",
	})
	GroupMaxSessionTimeout = brokerSetting(millis(intFrom(1)), Definition{
		Name: "group.max.session.timeout.ms", Default: "1800000",
		Doc: "The longest session timeout that a classic member may ask for.",
	})
	GroupMaxSize = brokerSetting(intFrom(1), Definition{
		Name: "group.max.size", Default: "10000",
		Doc: "The most members of a classic group. Kafka's default is no limit.",
	})
)

// The settings of consumer groups (KIP-848).
var (
	ConsumerSessionTimeout = groupSetting(millis(intFrom(1)), Definition{
		Name: "consumer.session.timeout.ms", Broker: "group.consumer.session.timeout.ms", Default: "45000",
		AtLeast: "group.consumer.min.session.timeout.ms", AtMost: "group.consumer.max.session.timeout.ms",
		Doc: "How long a member may go without a heartbeat before it is removed.",
	})
	ConsumerHeartbeatInterval = groupSetting(millis(intFrom(1)), Definition{
		Name: "consumer.heartbeat.interval.ms", Broker: "group.consumer.heartbeat.interval.ms", Default: "400",
		AtLeast: "group.consumer.min.heartbeat.interval.ms", AtMost: "group.consumer.max.heartbeat.interval.ms",
		Doc: "How often members are told to send heartbeats. A partition changes hands in two of them. Kafka's default is 5000.",
	})
	ConsumerAssignmentInterval = groupSetting(millis(intFrom(0)), Definition{
		Name: "consumer.assignment.interval.ms", Broker: "group.consumer.assignment.interval.ms", Default: "0", Dynamic: true,
		AtLeast: "group.consumer.min.assignment.interval.ms", AtMost: "group.consumer.max.assignment.interval.ms",
		Doc: "The least time between two runs of the assignor for one group. Kafka's default is 1000.",
	})
	ConsumerGroupMaxSize = brokerSetting(intFrom(1), Definition{
		Name: "group.consumer.max.size", Default: "10000",
		Doc: "The most members of a consumer group. Kafka's default is no limit.",
	})
	ConsumerAssignors = brokerSetting(assignorList(), Definition{
		Name: "group.consumer.assignors", Default: "uniform,range",
		Doc: "The assignors that members may ask for. The first is the default.",
	})
	RebalanceProtocols = brokerSetting(anyCase(listOf("classic", "consumer", "share", "streams")), Definition{
		Name: "group.coordinator.rebalance.protocols", Default: "classic,consumer,streams",
		Doc: "Without `consumer`, clients with `group.protocol=consumer` are refused. The other names change nothing.",
	})
	ConsumerMigrationPolicy = brokerSetting(migrationPolicy(), Definition{
		Name: "group.consumer.migration.policy", Default: "bidirectional",
		Doc: "Whether a group with members may be converted from the classic protocol (`upgrade`) and back (`downgrade`).",
	})

	_ = groupTimerBound("group.consumer.min.session.timeout.ms", 1, "45000", "The least `consumer.session.timeout.ms`.")
	_ = groupTimerBound("group.consumer.max.session.timeout.ms", 1, "60000", "The greatest `consumer.session.timeout.ms`.")
	_ = groupTimerBound("group.consumer.min.heartbeat.interval.ms", 1, "50", "The least `consumer.heartbeat.interval.ms`. Kafka's default is 5000.")
	_ = groupTimerBound("group.consumer.max.heartbeat.interval.ms", 1, "15000", "The greatest `consumer.heartbeat.interval.ms`.")
	_ = groupTimerBound("group.consumer.min.assignment.interval.ms", 0, "0", "The least `consumer.assignment.interval.ms`.")
	_ = groupTimerBound("group.consumer.max.assignment.interval.ms", 0, "15000", "The greatest `consumer.assignment.interval.ms`.")

	_ = require(Group, heartbeatWithinSession(ConsumerHeartbeatInterval, ConsumerSessionTimeout))
)

func groupTimerBound(name string, least int64, initial, doc string) Setting[time.Duration] {
	return brokerSetting(millis(intFrom(least)), Definition{Name: name, Default: initial, Doc: doc})
}

// assignorList also takes the class names by which Kafka knows its own assignors.
func assignorList() kind[[]string] {
	const classPrefix = "org.apache.kafka.coordinator.group.assignor."
	return custom(TypeList, "a comma-separated list of uniform, range, with at least one", func(text string) ([]string, bool) {
		names := splitList(text)
		for i, name := range names {
			switch name {
			case "uniform", classPrefix + "UniformAssignor":
				names[i] = "uniform"
			case "range", classPrefix + "RangeAssignor":
				names[i] = "range"
			default:
				return nil, false
			}
		}
		return names, len(names) > 0
	})
}

// Migration is the directions in which a group with members may change protocol.
type Migration struct{ Upgrade, Downgrade bool }

func migrationPolicy() kind[Migration] {
	return custom(TypeString, "one of bidirectional, upgrade, downgrade, disabled", func(text string) (Migration, bool) {
		policy, known := map[string]Migration{
			"bidirectional": {Upgrade: true, Downgrade: true},
			"upgrade":       {Upgrade: true},
			"downgrade":     {Downgrade: true},
			"disabled":      {},
		}[strings.ToLower(text)]
		return policy, known
	})
}
