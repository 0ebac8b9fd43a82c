package assignor

import (
	"encoding/binary"
	"slices"
)

// Simple is the assignor of share groups. Topics with the same subscribers form a
// pool. In a pool every partition goes to about ceil(members/partitions) members and
// to at least one, every member gets at least one partition, and members keep what
// they had as far as that allows.
func Simple(topics []Topic, members []Member) []Set {
	subscribers := make([][]int, len(topics))
	for i, member := range members {
		for _, topic := range member.Topics {
			subscribers[topic] = append(subscribers[topic], i)
		}
	}
	var pools []*pool
	bySubscribers := map[string]*pool{}
	for i, topic := range topics {
		var key []byte
		for _, member := range subscribers[i] {
			key = binary.AppendUvarint(key, uint64(member))
		}
		p := bySubscribers[string(key)]
		if p == nil {
			p = &pool{members: subscribers[i]}
			pools, bySubscribers[string(key)] = append(pools, p), p
		}
		for index := range topic.Partitions {
			p.partitions = append(p.partitions, Partition{topic.ID, index})
		}
	}
	assigned := make([]Set, len(members))
	for _, p := range pools {
		for i, part := range p.share(members) {
			assigned[p.members[i]] = append(assigned[p.members[i]], part...)
		}
	}
	for i := range assigned {
		assigned[i] = NewSet(assigned[i])
	}
	return assigned
}

// pool is partitions that the same members subscribe to.
type pool struct {
	members    []int
	partitions []Partition
}

// share returns the part of each of the pool's members.
func (p *pool) share(members []Member) [][]Partition {
	if len(p.members) == 0 || len(p.partitions) == 0 {
		return nil
	}
	sharing := (len(p.members) + len(p.partitions) - 1) / len(p.partitions)
	places := make(map[Partition]int, len(p.partitions))
	for _, partition := range p.partitions {
		places[partition] = sharing
	}
	total := sharing * len(p.partitions)
	least, spare := total/len(p.members), total%len(p.members)

	parts := make([][]Partition, len(p.members))
	// grow adds to a member's part from offers: up to least, or one more while that is spare.
	grow := func(i int, offers []Partition) {
		for _, partition := range offers {
			if len(parts[i]) > least || len(parts[i]) == least && spare == 0 {
				return
			}
			if places[partition] == 0 || sharing > 1 && slices.Contains(parts[i], partition) {
				continue
			}
			if len(parts[i]) == least {
				spare--
			}
			places[partition]--
			parts[i] = append(parts[i], partition)
		}
	}
	for i, member := range p.members {
		grow(i, members[member].Previous)
	}
	open := p.partitions
	for i := range p.members {
		for len(open) > 0 && places[open[0]] == 0 {
			open = open[1:]
		}
		grow(i, open)
	}
	return parts
}
