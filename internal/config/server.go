package config

import (
	"fmt"
	"math"
)

// The settings of the node and its connections.
var (
	NodeID = brokerSetting(intFrom(0), Definition{
		Name: "node.id", Default: "1",
		Doc: "This node's id in metadata. `--node-id` beats it.",
	})
	brokerID = brokerSetting(intFrom(-1), Definition{
		Name: "broker.id", Default: "-1",
		Doc: "An older name for `node.id`, used where that is not given.",
	})
	BrokerRack = brokerSetting(anyText(), Definition{
		Name: "broker.rack", Unset: true,
		Doc: "This node's rack. A partition's replicas are spread over racks.",
	})
	ReplicaSelector = brokerSetting(replicaSelector(), Definition{
		Name: "replica.selector.class", Unset: true,
		Doc: "Lets a consumer with a `client.rack` [read from a follower](cluster.md#reading-from-a-follower) in that rack.",
	})
	NumPartitions = brokerSetting(intFrom(1), Definition{
		Name: "num.partitions", Default: "1",
		Doc: "Partitions of a topic that is created without a count.",
	})
	DefaultReplicationFactor = brokerSetting(intBetween(1, math.MaxInt16), Definition{
		Name: "default.replication.factor", Default: "1",
		Doc: "Replicas of a topic that is created without a factor. Where it is not set, a cluster uses 3, or as many as it has nodes.",
	})
	AutoCreateTopics = brokerSetting(boolean(), Definition{
		Name: "auto.create.topics.enable", Default: "true",
		Doc: "Whether a client that asks for the metadata of a missing topic creates it.",
	})
	DeleteTopicEnable = brokerSetting(boolean(), Definition{
		Name: "delete.topic.enable", Default: "true",
		Doc: "Whether topics can be deleted.",
	})
	MaxPartitions = brokerSetting(intFrom(1), Definition{
		Name: "weir.max.partitions", Default: "100000", Dynamic: true,
		Doc: "The most partitions that all topics together may have. Internal topics count, but are never refused. The default is lower where [memory](limits.md#stored-state) is short.",
	})
	MaxRequestPartitions = brokerSetting(intFrom(1), Definition{
		Name: "max.request.partition.size.limit", Default: "2000",
		Doc: "The most partitions in one page of DescribeTopicPartitions.",
	})
	SocketRequestMaxBytes = brokerSetting(intFrom(1), Definition{
		Name: "socket.request.max.bytes", Default: "104857600",
		Doc: "The largest request, unless [memory](limits.md) allows less. A larger one closes its connection.",
	})
	QueuedMaxRequestBytes = brokerSetting(longFrom(math.MinInt64), Definition{
		Name: "queued.max.request.bytes", Default: "268435456",
		Doc: "Bytes of requests on their way in at which the broker stops reading more, unless [memory](limits.md) allows less. Zero or less leaves it to memory.",
	})
	ConnectionsMaxIdle = brokerSetting(millis(longFrom(-1)), Definition{
		Name: "connections.max.idle.ms", Default: "600000",
		Doc: "How long a connection may be idle before it is closed; -1 is for ever.",
	})
	MaxConnections = brokerSetting(intFrom(0), Definition{
		Name: "max.connections", Default: "2147483647", Dynamic: true,
		Doc: "The most client connections at one time, unless [memory or descriptors](limits.md) allow fewer.",
	})
	FetchMaxBytes = brokerSetting(intFrom(1024), Definition{
		Name: "fetch.max.bytes", Default: "57671680",
		Doc: "The most record bytes in one Fetch response. The first batch is sent whatever its size.",
	})
	FetchSessionSlots = brokerSetting(intFrom(0), Definition{
		Name: "max.incremental.fetch.session.cache.slots", Default: "1000",
		Doc: "The most fetch sessions that are kept. Further clients send full requests.",
	})
)

// Where the data is kept.
var (
	logDir = brokerSetting(listOf(), Definition{
		Name: "log.dir", Default: "weir-data",
		Doc: "The data directory, where `log.dirs` is not given.",
	})
	logDirs = brokerSetting(listOf(), Definition{
		Name: "log.dirs", Unset: true,
		Doc: "The data directory. Weir uses exactly one. `--data-dir` beats it.",
	}).orElse(fallback{Definition: logDir.definition})
)

// DataDir returns the data directory that the settings name.
func (v Values) DataDir() (string, error) {
	dirs := logDirs.Get(v)
	if len(dirs) != 1 {
		return "", fmt.Errorf("log.dirs names %d directories, and Weir keeps its data in exactly one; name one, or pass --data-dir", len(dirs))
	}
	return dirs[0], nil
}

// RackAwareSelector is the value of ReplicaSelector that has followers serve consumers.
const RackAwareSelector = "org.apache.kafka.common.replica.RackAwareReplicaSelector"

func replicaSelector() kind[string] {
	return custom(TypeString, "empty, or "+RackAwareSelector, func(text string) (string, bool) {
		return text, text == "" || text == RackAwareSelector
	})
}
