package config

import (
	"strconv"
	"strings"
)

// The settings that throttle the copying of replicas. A rate applies only to the replicas that their topic lists.
var (
	LeaderThrottledRate = brokerSetting(longFrom(0), Definition{
		Name: "leader.replication.throttled.rate", Default: maxLong, Dynamic: true, hiddenUnlessSet: true,
		Doc: "Bytes a second that a node sends, over all copies from its throttled replicas.",
	})
	FollowerThrottledRate = brokerSetting(longFrom(0), Definition{
		Name: "follower.replication.throttled.rate", Default: maxLong, Dynamic: true, hiddenUnlessSet: true,
		Doc: "Bytes a second that a node takes, over all copies to its throttled replicas.",
	})
	LeaderThrottledReplicas = topicSetting(replicaSet(), Definition{
		Name: "leader.replication.throttled.replicas",
		Doc:  "The replicas from which copies are held to `leader.replication.throttled.rate`.",
	})
	FollowerThrottledReplicas = topicSetting(replicaSet(), Definition{
		Name: "follower.replication.throttled.replicas",
		Doc:  "The replicas to which copies are held to `follower.replication.throttled.rate`.",
	})
)

// ReplicaSet is some of a topic's replicas, or all.
type ReplicaSet struct {
	hasAll bool
	listed map[replicaName]bool
}

type replicaName struct{ partition, node int32 }

// Has tells whether the set has a node's replica of a partition.
func (s ReplicaSet) Has(partition, node int32) bool {
	return s.hasAll || s.listed[replicaName{partition, node}]
}

func replicaSet() kind[ReplicaSet] {
	const idBits = 31
	return custom(TypeList, "* or a comma-separated list of PARTITION:BROKER", func(text string) (ReplicaSet, bool) {
		if text == "*" {
			return ReplicaSet{hasAll: true}, true
		}
		set := ReplicaSet{listed: map[replicaName]bool{}}
		for _, item := range splitList(text) {
			partitionText, nodeText, _ := strings.Cut(item, ":")
			partition, partitionErr := strconv.ParseUint(partitionText, 10, idBits)
			node, nodeErr := strconv.ParseUint(nodeText, 10, idBits)
			if partitionErr != nil || nodeErr != nil {
				return ReplicaSet{}, false
			}
			set.listed[replicaName{int32(partition), int32(node)}] = true
		}
		return set, true
	})
}
