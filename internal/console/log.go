package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
)

// A walk begins with small fetches, as most pages need only one.
const (
	firstFetchBytes = 32 << 10
	mostFetchBytes  = 1 << 20
)

// Bounds is the extent of a partition's log.
type Bounds struct {
	StartOffset      int64 `json:"start_offset"`
	LastStableOffset int64 `json:"last_stable_offset"`
	HighWatermark    int64 `json:"high_watermark"`
}

// partitionLog reads a partition at its leader, within a budget.
type partitionLog struct {
	*inquiry
	place
	leader int32
	// Bounds are those at the start. Only retention moves them, so that a busy log does not outrun a page.
	Bounds
	// budget is what may still be spent; see scanBudget.
	budget int64
}

func (q *inquiry) openLog(l layout, p place, budget int64) (log *partitionLog, err error) {
	log = &partitionLog{inquiry: q, place: p, budget: budget}
	if log.leader, err = l.leader(p); err != nil {
		return nil, err
	}
	if log.StartOffset, err = log.listOffset(earliest, readUncommitted); err != nil {
		return nil, err
	}
	if log.LastStableOffset, err = log.listOffset(latest, readCommitted); err != nil {
		return nil, err
	}
	log.HighWatermark, err = log.listOffset(latest, readUncommitted)
	return log, err
}

func (l *partitionLog) listOffset(target int64, isolation int8) (int64, error) {
	response, err := ask[*kmsg.ListOffsetsResponse](l.inquiry, l.leader, listOffsetsRequest([]place{l.place}, target, isolation))
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("node %d did not list the offsets of %s", l.leader, l.subject())
	}
	row := response.Topics[0].Partitions[0]
	return row.Offset, refusal(row.ErrorCode, nil, l.subject())
}

func (l *partitionLog) fetch(offset int64, maxBytes int32, isolation int8) (row kmsg.FetchResponseTopicPartition, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = l.index, offset, maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxBytes, request.IsolationLevel = 12, maxBytes, isolation
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := ask[*kmsg.FetchResponse](l.inquiry, l.leader, request)
	if err != nil {
		return row, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return row, cmp.Or(refusal(response.ErrorCode, nil, l.subject()), fmt.Errorf("node %d sent nothing of %s", l.leader, l.subject()))
	}
	row = response.Topics[0].Partitions[0]
	return row, refusal(row.ErrorCode, nil, l.subject())
}

// walk visits the batches that reach into the offsets from from, below before, until visit
// returns false or the budget is spent. It always visits the first. It returns the offset
// after the last batch visited, or before if there are no more.
//
// Below the last stable offset a fetch says which transactions were aborted. Above it,
// every transactional batch is given as Open, for settle to correct.
func (l *partitionLog) walk(from, before int64, visit func(batch.Batch, Outcome) (bool, error)) (next int64, err error) {
	next = from
	for maxBytes := int32(firstFetchBytes); next < before; maxBytes = min(maxBytes*4, mostFetchBytes) {
		isolation, visibleEnd := readUncommitted, before
		if next < l.LastStableOffset {
			isolation, visibleEnd = readCommitted, min(before, l.LastStableOffset)
		}
		row, err := l.fetch(next, maxBytes, isolation)
		if errors.Is(err, kerr.OffsetOutOfRange) { // retention may have overtaken the walk
			if start, listErr := l.listOffset(earliest, readUncommitted); listErr == nil && start > next {
				l.StartOffset, next = start, start
				continue
			}
		}
		if err != nil {
			return next, err
		}
		fetchedFrom, outcomes := next, newOutcomes(isolation, row.AbortedTransactions)
		for rest := row.RecordBatches; len(rest) > 0; {
			var b batch.Batch
			if b, rest, err = batch.Split(rest); errors.Is(err, batch.ErrIncomplete) {
				break
			} else if err != nil {
				return next, fmt.Errorf("%s cannot be read at offset %d: %w", l.subject(), next, err)
			}
			if b.BaseOffset() >= before {
				return before, nil
			}
			l.budget -= b.Size()
			more, err := visit(b, outcomes.next(b))
			if next = min(b.NextOffset(), before); err != nil || !more || l.budget <= 0 {
				return next, err
			}
		}
		if next == fetchedFrom { // compaction has left nothing here
			next = visibleEnd
		}
	}
	return min(next, before), nil
}

// outcomes follows the batches of one fetch as a read_committed consumer does.
type outcomes struct {
	stable   bool
	ahead    []kmsg.FetchResponseTopicPartitionAbortedTransaction
	aborting map[int64]bool
}

func newOutcomes(isolation int8, aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction) *outcomes {
	slices.SortFunc(aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &outcomes{stable: isolation == readCommitted, ahead: aborted, aborting: map[int64]bool{}}
}

func (o *outcomes) next(b batch.Batch) Outcome {
	for ; len(o.ahead) > 0 && o.ahead[0].FirstOffset <= b.LastOffset(); o.ahead = o.ahead[1:] {
		o.aborting[o.ahead[0].ProducerID] = true
	}
	switch {
	case b.Control():
		delete(o.aborting, b.ProducerID())
		return ""
	case !b.Transactional():
		return ""
	case !o.stable:
		return Open
	case o.aborting[b.ProducerID()]:
		return Aborted
	}
	return Committed
}

// settle finds the outcome of records above the last stable offset. An older open
// transaction holds that back, so theirs may well have ended.
func (l *partitionLog) settle(records []Record, budget int64) error {
	if !slices.ContainsFunc(records, func(r Record) bool { return r.Transaction == Open }) {
		return nil
	}
	openSince, err := l.openTransactions()
	if err != nil {
		return err
	}
	waiting, from := map[int64][]*Record{}, l.HighWatermark
	for i := range records {
		if r := &records[i]; r.Transaction == Open {
			if since, open := openSince[*r.Batch.ProducerID]; !open || r.Offset < since {
				r.Transaction, from = Ended, min(from, r.Offset)
				waiting[*r.Batch.ProducerID] = append(waiting[*r.Batch.ProducerID], r)
			}
		}
	}
	l.budget = budget
	next, err := l.walk(from, l.HighWatermark, func(b batch.Batch, _ Outcome) (bool, error) {
		if marker, ok := markerOf(b); ok {
			its := waiting[marker.ProducerID]
			for ; len(its) > 0 && its[0].Offset < b.BaseOffset(); its = its[1:] {
				if its[0].Transaction = Aborted; marker.Commit {
					its[0].Transaction = Committed
				}
			}
			if waiting[marker.ProducerID] = its; len(its) == 0 {
				delete(waiting, marker.ProducerID)
			}
		}
		return len(waiting) > 0, nil
	})
	if next == l.HighWatermark { // the marker came after the page's bounds were taken
		for _, its := range waiting {
			for _, r := range its {
				r.Transaction = Open
			}
		}
	}
	return err
}

// openTransactions gives the first offset of each, by producer id.
func (l *partitionLog) openTransactions() (map[int64]int64, error) {
	response, err := ask[*kmsg.DescribeProducersResponse](l.inquiry, l.leader, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: l.topic, Partitions: []int32{l.index}}},
	})
	if err != nil {
		return nil, err
	}
	since := map[int64]int64{}
	for _, topic := range response.Topics {
		for _, row := range topic.Partitions {
			err = refusal(row.ErrorCode, row.ErrorMessage, l.subject())
			for _, producer := range row.ActiveProducers {
				if producer.CurrentTxnStartOffset >= 0 {
					since[producer.ProducerID] = producer.CurrentTxnStartOffset
				}
			}
		}
	}
	return since, err
}
