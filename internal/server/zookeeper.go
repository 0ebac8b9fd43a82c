package server

import (
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/config"
)

// whyZooKeeperHasOthers returns what suggests that a broker with zookeeper.connect is one of several, or "".
//
// Only ZooKeeper knew for sure. So a broker passes only if it is written as single ones usually are, and of
// several that share a ZooKeeper, no two can pass. That takes an id: without one, a broker's
// settings are the same whether it runs once or is scaled to many.
func whyZooKeeperHasOthers(values config.Values, given []config.Assignment) string {
	servers, _, _ := strings.Cut(config.ZooKeeperConnect.Get(values), "/")
	if servers == "" {
		return ""
	}
	// Kafka's sample file has the id 0 and a ZooKeeper on loopback. The images' examples have the id 1.
	usualID := 1
	if isLoopback(servers) {
		usualID = 0
	}
	hasID := slices.ContainsFunc(given, func(a config.Assignment) bool {
		return (a.Name == "broker.id" || a.Name == config.NodeID.Name()) && strings.TrimSpace(a.Value) != "-1"
	})
	// Kafka gives the topic of offsets three replicas unless it is told otherwise. Bitnami's image tells it.
	isBitnami := slices.ContainsFunc(given, config.Assignment.IsBitnamis)
	switch {
	case strings.Contains(servers, ","):
		return "it lists several servers"
	case !hasID:
		return "without a broker.id, this broker cannot be told from copies of it"
	case config.NodeID.Get(values) != usualID:
		return "this broker's id suggests that it knows others"
	case config.DefaultReplicationFactor.Get(values) > 1:
		return "default.replication.factor is above 1"
	case !config.OffsetsTopicReplicas.IsSet(values) && !isBitnami:
		return "offsets.topic.replication.factor is left at Kafka's 3"
	}
	return ""
}
