package console

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// outcomeOf must be given every batch of a fetch, in order. Only below the last stable offset has every transaction ended.
func outcomeOf(b batch.Batch, aborts *wire.Aborts, isStable bool) Outcome {
	isAborted := aborts.Next(b)
	switch {
	case b.Control() || !b.Transactional():
		return ""
	case !isStable:
		return Open
	case isAborted:
		return Aborted
	}
	return Committed
}

// resolveOutcomes finds the outcome of records above the last stable offset. An older open
// transaction holds that back, so theirs may well have ended.
func (l *partitionLog) resolveOutcomes(records []Record, budget int64) error {
	if !slices.ContainsFunc(records, func(r Record) bool { return r.Transaction == Open }) {
		return nil
	}
	openSince, err := l.openTransactions()
	if err != nil {
		return err
	}
	waiting := awaitingMarker{}
	from := l.HighWatermark
	for i := range records {
		r := &records[i]
		if r.Transaction != Open {
			continue
		}
		producer := *r.Batch.ProducerID
		since, open := openSince[producer]
		if !open || r.Offset < since {
			r.Transaction = Ended
			from = min(from, r.Offset)
			waiting[producer] = append(waiting[producer], r)
		}
	}
	l.budget = budget
	next, err := l.walk(from, l.HighWatermark, func(b batch.Batch, _ Outcome) (bool, error) {
		if marker, ok := markerOf(b); ok {
			waiting.apply(marker, b.BaseOffset())
		}
		return len(waiting) > 0, nil
	})
	if next == l.HighWatermark { // the marker came after the page's bounds were taken
		for _, undecided := range waiting {
			for _, r := range undecided {
				r.Transaction = Open
			}
		}
	}
	return err
}

// awaitingMarker has, by producer id, the records whose transaction has ended in a way that is not yet known.
// Each list is in the order of the log, and none is empty.
type awaitingMarker map[int64][]*Record

// apply gives a marker's outcome to its producer's records that lie before it.
func (waiting awaitingMarker) apply(marker batch.Marker, offset int64) {
	outcome := Aborted
	if marker.Commit {
		outcome = Committed
	}
	records := waiting[marker.ProducerID]
	for len(records) > 0 && records[0].Offset < offset {
		records[0].Transaction = outcome
		records = records[1:]
	}
	if len(records) == 0 {
		delete(waiting, marker.ProducerID)
		return
	}
	waiting[marker.ProducerID] = records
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
