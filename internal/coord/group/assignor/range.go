package assignor

import (
	"cmp"
	"slices"
)

// Range gives each subscriber of a topic one run of its partitions. Members with
// equal subscriptions get the same indexes of topics of equal size, which joins
// rely on. Static members come first, in order of instance id, so that they keep
// their runs over a restart.
func Range(topics []Topic, members []Member) []Set {
	order := make([]int, len(members))
	subscribersLeft := make([]int32, len(topics))
	for i, member := range members {
		order[i] = i
		for _, topic := range member.Topics {
			subscribersLeft[topic]++
		}
	}
	slices.SortFunc(order, func(a, b int) int { return compareForRange(&members[a], &members[b]) })

	next := make([]int32, len(topics))
	result := make([]Set, len(members))
	for _, i := range order {
		var partitions []Partition
		for _, topic := range members[i].Topics {
			left, sharers := topics[topic].Partitions-next[topic], subscribersLeft[topic]
			for range (left + sharers - 1) / sharers {
				partitions = append(partitions, Partition{topics[topic].ID, next[topic]})
				next[topic]++
			}
			subscribersLeft[topic]--
		}
		result[i] = NewSet(partitions)
	}
	return result
}

func compareForRange(a, b *Member) int {
	switch {
	case a.InstanceID != "" && b.InstanceID == "":
		return -1
	case a.InstanceID == "" && b.InstanceID != "":
		return 1
	}
	return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.ID, b.ID))
}
