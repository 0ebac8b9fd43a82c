package config

// The settings of a cluster. One node has no use for them.
var (
	FailureTimeout = brokerSetting(millis(longFrom(50)), Definition{
		Name: "weir.cluster.failure.timeout.ms", Default: "1000",
		Doc: "How long a node may be silent before others take over what it leads. Give every node the same.",
	})
	ReplicaLagTimeMax = brokerSetting(millis(longFrom(1)), Definition{
		Name: "replica.lag.time.max.ms", Default: "30000",
		Doc: "How long a live follower may be behind and still count as in sync.",
	})
	AutoLeaderRebalance = brokerSetting(boolean(), Definition{
		Name: "auto.leader.rebalance.enable", Default: "true",
		Doc: "Whether leadership returns to each partition's first replica by itself.",
	})
	LeaderRebalanceSeconds = brokerSetting(intFrom(1), Definition{
		Name: "leader.imbalance.check.interval.seconds", Default: "30",
		Doc: "How long that replica must have been in sync before it does.",
	})
)
