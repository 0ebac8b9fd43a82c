package client

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/coord/group/assignor"
)

// strategy is a classic group's assignor, which the group's leader runs.
type strategy struct {
	name, javaClass string
	cooperative     bool
	assign          assignor.Func
}

var strategies = []strategy{
	{name: "range", javaClass: "RangeAssignor", assign: assignor.Range},
	{name: "roundrobin", javaClass: "RoundRobinAssignor", assign: roundRobin},
	{name: "cooperative-sticky", javaClass: "CooperativeStickyAssignor", cooperative: true, assign: assignor.Uniform},
}

func findStrategy(name string) (strategy, bool) {
	name = strings.TrimPrefix(strings.TrimSpace(name), "org.apache.kafka.clients.consumer.")
	at := slices.IndexFunc(strategies, func(s strategy) bool { return s.name == name || s.javaClass == name })
	return strategies[max(at, 0)], at >= 0
}

func readStrategies(r *reader) (chosen []strategy) {
	const property = "partition.assignment.strategy"
	for name := range strings.SplitSeq(r.text(property, "range,cooperative-sticky"), ",") {
		s, known := findStrategy(name)
		if !known {
			r.refuse(property, "must list range, roundrobin or cooperative-sticky, or their Java classes, not %q", name)
		}
		chosen = append(chosen, s)
	}
	return chosen
}

func roundRobin(topics []assignor.Topic, members []assignor.Member) []assignor.Set {
	sets, next := make([]assignor.Set, len(members)), 0
	for at, topic := range topics {
		for index := range topic.Partitions {
			for !slices.Contains(members[next%len(members)].Topics, at) {
				next++
			}
			sets[next%len(members)] = append(sets[next%len(members)], assignor.Partition{Topic: topic.ID, Index: index})
			next++
		}
	}
	return sets
}

// subscriber is a member as its group's leader sees it.
type subscriber struct {
	id, instanceID string
	kmsg.ConsumerMemberMetadata
}

// plan gives every subscriber its partitions of the topics, whose sizes it is told.
// A cooperative plan leaves out those that must first be revoked by another.
func (s strategy) plan(sizes map[string]int, subscribers []subscriber) (plan []kmsg.SyncGroupRequestGroupAssignment) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(sizes)), func(name string) bool { return sizes[name] == 0 })
	topics := make([]assignor.Topic, len(names))
	for at, name := range names { // an id needs only to sort as the name does
		binary.BigEndian.PutUint32(topics[at].ID[:], uint32(at))
		topics[at].Partitions = int32(sizes[name])
	}

	// Of two claims to one partition, that from the later generation holds.
	slices.SortFunc(subscribers, func(a, b subscriber) int {
		return cmp.Or(cmp.Compare(b.Generation, a.Generation), cmp.Compare(a.id, b.id))
	})
	var claimed assignor.Set
	members := make([]assignor.Member, len(subscribers))
	for i, sub := range subscribers {
		members[i] = assignor.Member{ID: sub.id, InstanceID: sub.instanceID}
		var owned []assignor.Partition
		for at, name := range names {
			if slices.Contains(sub.Topics, name) {
				members[i].Topics = append(members[i].Topics, at)
			}
			for _, claim := range sub.OwnedPartitions {
				if claim.Topic == name {
					owned = assignor.AppendTopic(owned, topics[at].ID, claim.Partitions)
				}
			}
		}
		_, members[i].Previous = assignor.NewSet(owned).Split(claimed.Has)
		claimed = claimed.Union(members[i].Previous)
	}
	slices.SortFunc(members, func(a, b assignor.Member) int { return cmp.Compare(a.ID, b.ID) })

	for i, set := range s.assign(topics, members) {
		if s.cooperative {
			set, _ = set.Split(func(p assignor.Partition) bool { return members[i].Previous.Has(p) || !claimed.Has(p) })
		}
		assignment := kmsg.ConsumerMemberAssignment{Version: consumerProtocolVersion}
		for id, indexes := range set.ByTopic() {
			assignment.Topics = append(assignment.Topics,
				kmsg.ConsumerMemberAssignmentTopic{Topic: names[binary.BigEndian.Uint32(id[:])], Partitions: indexes})
		}
		plan = append(plan, kmsg.SyncGroupRequestGroupAssignment{MemberID: members[i].ID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return plan
}
