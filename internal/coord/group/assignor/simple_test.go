package assignor

import (
	"reflect"
	"slices"
	"testing"
)

func TestSimpleLeavesNobodyIdleAndNothingUnread(t *testing.T) {
	for seed := range uint64(4 * seeds) {
		equal := seed%2 == 0
		topics, members := randomGroup(seed, equal)
		if seed%4 < 2 {
			for i := range topics {
				topics[i].Partitions = 1 + topics[i].Partitions%2
			}
		}
		assigned := Simple(topics, members)
		readers, sizes := map[Partition]int{}, []int{}
		for i, set := range assigned {
			if len(set) == 0 && len(members[i].Topics) > 0 {
				t.Fatalf("seed %d: member %d is idle", seed, i)
			}
			for _, p := range set {
				if !slices.Contains(members[i].Topics, topicIndex(p)) || p.Index >= topics[topicIndex(p)].Partitions {
					t.Fatalf("seed %d: member %d got %v", seed, i, p)
				}
				readers[p]++
			}
			members[i].Previous, sizes = set, append(sizes, len(set))
		}
		for _, member := range members {
			for _, topic := range member.Topics {
				for index := range topics[topic].Partitions {
					count := readers[Partition{topics[topic].ID, index}]
					if most := (len(members) + len(readers) - 1) / len(readers); count == 0 || equal && count > most {
						t.Fatalf("seed %d: partition %d of topic %d has %d readers", seed, index, topic, count)
					}
				}
			}
		}
		if equal && slices.Max(sizes)-slices.Min(sizes) > 1 {
			t.Fatalf("seed %d: the members have %v partitions", seed, sizes)
		}
		if again := Simple(topics, members); !reflect.DeepEqual(again, assigned) {
			t.Fatalf("seed %d: partitions moved though nothing changed", seed)
		}
	}
}
