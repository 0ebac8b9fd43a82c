package client

import "github.com/weirmq/weir/internal/kafka/partitioner"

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
		return partitioner.ForKey(m.Key, partitions)
	}
	choice := p.sticky[m.Topic]
	if choice.roomBytes <= 0 {
		choice = stickyChoice{index: int32(p.scope.Host().Random() % uint64(partitions)), roomBytes: p.config.batchBytes}
	}
	choice.roomBytes -= m.size()
	p.sticky[m.Topic] = choice
	return choice.index
}
