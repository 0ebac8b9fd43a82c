package assignor

import (
	"cmp"
	"slices"

	"github.com/tidwall/btree"
)

// Uniform is balanced: no partition could move to a subscriber that holds at least
// two fewer than its owner. It is sticky: members keep what they had unless balance
// needs it, and with equal subscriptions no assignment moves fewer partitions.
func Uniform(topics []Topic, members []Member) []Set {
	b := newBalancer(topics, members)
	b.placeUnowned(b.keepPrevious(members))
	for moved := true; moved; {
		moved = b.levelOnce()
	}
	result := make([]Set, len(members))
	for i, h := range b.holders {
		partitions := make([]Partition, 0, h.load)
		for _, held := range h.holdings {
			partitions = AppendTopic(partitions, topics[held.topic].ID, held.indexes)
		}
		result[i] = NewSet(partitions)
	}
	return result
}

// holder is a member with what it holds so far.
type holder struct {
	position int
	// subscribed has a bit for each topic.
	subscribed []uint64
	holdings   []holding
	load       int
}

// holding is a holder's partitions of one topic, the latest gained last.
type holding struct {
	topic   int
	indexes []int32
}

func (h *holder) subscribes(topic int) bool { return h.subscribed[topic/64]>>(topic%64)&1 == 1 }

func (h *holder) add(topic int, index int32) {
	at, found := slices.BinarySearchFunc(h.holdings, topic, func(held holding, topic int) int {
		return cmp.Compare(held.topic, topic)
	})
	if !found {
		h.holdings = slices.Insert(h.holdings, at, holding{topic: topic})
	}
	h.holdings[at].indexes = append(h.holdings[at].indexes, index)
	h.load++
}

// largestFor returns the largest holding that other could take from, or nil.
// Drawing on the largest spreads each topic over the members.
func (h *holder) largestFor(other *holder) *holding {
	var largest *holding
	size := 0
	for i := range h.holdings {
		if held := &h.holdings[i]; len(held.indexes) > size && other.subscribes(held.topic) {
			largest, size = held, len(held.indexes)
		}
	}
	return largest
}

type balancer struct {
	topics      []Topic
	subscribers []int
	holders     []*holder
	// byLoad runs from the lightest holder to the heaviest. A holder must be out of
	// it while its load changes.
	byLoad *btree.BTreeG[*holder]
}

func newBalancer(topics []Topic, members []Member) *balancer {
	lighter := func(a, b *holder) bool { return cmp.Or(a.load-b.load, a.position-b.position) < 0 }
	b := &balancer{
		topics:      topics,
		subscribers: make([]int, len(topics)),
		byLoad:      btree.NewBTreeGOptions(lighter, btree.Options{NoLocks: true}),
	}
	for i, member := range members {
		h := &holder{position: i, subscribed: make([]uint64, len(topics)/64+1)}
		for _, topic := range member.Topics {
			h.subscribed[topic/64] |= 1 << (topic % 64)
			b.subscribers[topic]++
		}
		b.holders = append(b.holders, h)
	}
	return b
}

// keepPrevious leaves each partition with its last owner, if it still exists and is
// still subscribed to. It returns which partitions of each topic have an owner.
func (b *balancer) keepPrevious(members []Member) [][]bool {
	positions := make(map[[16]byte]int, len(b.topics))
	owned := make([][]bool, len(b.topics))
	for i, topic := range b.topics {
		positions[topic.ID] = i
		owned[i] = make([]bool, topic.Partitions)
	}
	for i, h := range b.holders {
		for _, p := range members[i].Previous {
			topic, exists := positions[p.Topic]
			if exists && h.subscribes(topic) && p.Index >= 0 && p.Index < b.topics[topic].Partitions && !owned[topic][p.Index] {
				owned[topic][p.Index] = true
				h.add(topic, p.Index)
			}
		}
		b.byLoad.Set(h)
	}
	return owned
}

// placeUnowned gives each free partition to its lightest subscriber. Topics with
// few subscribers go first, as they leave the least choice.
func (b *balancer) placeUnowned(owned [][]bool) {
	var order []int
	for topic, subscribers := range b.subscribers {
		if subscribers > 0 {
			order = append(order, topic)
		}
	}
	slices.SortStableFunc(order, func(x, y int) int { return b.subscribers[x] - b.subscribers[y] })
	for _, topic := range order {
		for index, taken := range owned[topic] {
			if taken {
				continue
			}
			var lightest *holder
			b.byLoad.Scan(func(h *holder) bool {
				lightest = h
				return !h.subscribes(topic)
			})
			b.byLoad.Delete(lightest)
			lightest.add(topic, int32(index))
			b.byLoad.Set(lightest)
		}
	}
}

// levelOnce moves partitions from the heaviest holders to the lightest, and reports
// whether any moved. A holder that can give nothing sits out the rest of the pass.
// Every move lowers the sum of the squared loads, so passes come to an end.
func (b *balancer) levelOnce() (moved bool) {
	for b.byLoad.Len() > 0 {
		donor, _ := b.byLoad.PopMax()
		var receiver *holder
		var from *holding
		b.byLoad.Scan(func(h *holder) bool {
			if h.load+2 > donor.load {
				return false
			}
			receiver, from = h, donor.largestFor(h)
			return from == nil
		})
		if from == nil {
			continue
		}
		b.byLoad.Delete(receiver)
		last := len(from.indexes) - 1
		receiver.add(from.topic, from.indexes[last])
		from.indexes = from.indexes[:last]
		donor.load--
		b.byLoad.Set(receiver)
		b.byLoad.Set(donor)
		moved = true
	}
	for _, h := range b.holders {
		b.byLoad.Set(h)
	}
	return moved
}
