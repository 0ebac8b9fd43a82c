package wire

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
)

// Aborts follows the batches of one fetch as a read_committed consumer does.
type Aborts struct {
	// ahead has the aborted transactions that have yet to begin, by first offset.
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// aborting has the producers whose aborted transaction has begun, and whose marker has yet to come.
	aborting map[int64]bool
}

// NewAborts takes the list that came with the batches, and sorts it.
func NewAborts(aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) *Aborts {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &Aborts{ahead: aborted, aborting: map[int64]bool{}}
}

// Next tells whether a batch holds aborted records. It must be given every batch, in order.
func (a *Aborts) Next(b batch.Batch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= b.LastOffset() {
		a.aborting[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	if b.Control() {
		delete(a.aborting, b.ProducerID())
	}
	return b.Transactional() && a.aborting[b.ProducerID()]
}

// FetchOfOne asks for what one partition has from an offset on, outside any session and without waiting.
func FetchOfOne(name event.Partition, offset int64, maxBytes int32, isolation int8) *kmsg.FetchRequest {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition = name.Index
	wanted.FetchOffset = offset
	wanted.PartitionMaxBytes = maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.Version = 12
	request.MaxBytes = maxBytes
	request.IsolationLevel = isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: name.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	return request
}
