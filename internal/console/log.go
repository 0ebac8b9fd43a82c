package console

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// A walk begins with small fetches, as most pages need only one.
const (
	firstFetchBytes = 32 << 10
	maxFetchBytes   = 1 << 20
)

// Bounds is the extent of a partition's log.
type Bounds struct {
	StartOffset      int64 `json:"start_offset"`
	LastStableOffset int64 `json:"last_stable_offset"`
	HighWatermark    int64 `json:"high_watermark"`
}

// partitionLog reads a partition at its leader, within a budget. It is for one goroutine.
//
// The last stable offset is listed before the high watermark, so it is never the higher of the two.
// A walk visits at least one batch whatever the budget, so a client that pages always gets further.
type partitionLog struct {
	*inquiry
	partitionID
	leader int32
	// Bounds are those at the start. Only retention moves them, so that a busy log does not outrun a page.
	Bounds
	// budget is what may still be spent; see scanBudget.
	budget int64
}

func (q *inquiry) openLog(md metadata, p partitionID, budget int64) (log *partitionLog, err error) {
	log = &partitionLog{inquiry: q, partitionID: p, budget: budget}
	log.leader, err = md.leader(p)
	if err != nil {
		return nil, err
	}
	log.StartOffset, err = log.listOffset(earliest, readUncommitted)
	if err != nil {
		return nil, err
	}
	log.LastStableOffset, err = log.listOffset(latest, readCommitted)
	if err != nil {
		return nil, err
	}
	log.HighWatermark, err = log.listOffset(latest, readUncommitted)
	return log, err
}

func (l *partitionLog) listOffset(target int64, isolation int8) (int64, error) {
	response, err := ask[*kmsg.ListOffsetsResponse](l.inquiry, l.leader, listOffsetsRequest([]partitionID{l.partitionID}, target, isolation))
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
	request := wire.FetchOfOne(event.Partition{Topic: l.topic, Index: l.index}, offset, maxBytes, isolation)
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
// every transactional batch is given as Open, for resolveOutcomes to correct.
func (l *partitionLog) walk(from, before int64, visit func(batch.Batch, Outcome) (bool, error)) (next int64, err error) {
	next = from
	for maxBytes := int32(firstFetchBytes); next < before; maxBytes = min(maxBytes*4, maxFetchBytes) {
		isolation, visibleEnd := readUncommitted, before
		if next < l.LastStableOffset {
			isolation, visibleEnd = readCommitted, min(before, l.LastStableOffset)
		}
		row, err := l.fetch(next, maxBytes, isolation)
		if errors.Is(err, kerr.OffsetOutOfRange) { // retention may have overtaken the walk
			start, listErr := l.listOffset(earliest, readUncommitted)
			if listErr == nil && start > next {
				l.StartOffset = start
				next = start
				continue
			}
		}
		if err != nil {
			return next, err
		}
		fetchedFrom := next
		aborts := wire.NewAborts(row.AbortedTransactions)
		for rest := row.RecordBatches; len(rest) > 0; {
			var b batch.Batch
			b, rest, err = batch.Split(rest)
			if errors.Is(err, batch.ErrIncomplete) {
				break
			}
			if err != nil {
				return next, fmt.Errorf("%s cannot be read at offset %d: %w", l.subject(), next, err)
			}
			if b.BaseOffset() >= before {
				return before, nil
			}
			l.budget -= b.Size()
			more, err := visit(b, outcomeOf(b, aborts, isolation == readCommitted))
			next = min(b.NextOffset(), before)
			if err != nil || !more || l.budget <= 0 {
				return next, err
			}
		}
		if next == fetchedFrom { // compaction has left nothing here
			next = visibleEnd
		}
	}
	return min(next, before), nil
}
