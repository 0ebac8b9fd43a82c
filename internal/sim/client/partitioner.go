package client

import (
	"encoding/binary"
	"math"
)

// PartitionForKey is where Kafka's default partitioner puts a key.
func PartitionForKey(key []byte, partitions int) int32 {
	return int32(murmur2(key)&math.MaxInt32) % int32(partitions)
}

// murmur2 is Austin Appleby's 32-bit MurmurHash2, with Kafka's seed.
func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}

// stickyChoice is where a topic's keyless messages go, until a batch's worth has.
type stickyChoice struct {
	index     int32
	roomBytes int
}

func (p *Producer) choosePartition(m Message, partitions int) int32 {
	switch {
	case m.Partition != nil:
		return *m.Partition
	case m.Key != nil && !p.config.partitionerIgnoringKeys:
		return PartitionForKey(m.Key, partitions)
	}
	choice := p.sticky[m.Topic]
	if choice.roomBytes <= 0 {
		choice = stickyChoice{index: int32(p.scope.Host().Random() % uint64(partitions)), roomBytes: p.config.batchBytes}
	}
	choice.roomBytes -= m.size()
	p.sticky[m.Topic] = choice
	return choice.index
}
