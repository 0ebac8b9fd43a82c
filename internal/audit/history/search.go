package history

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
)

const (
	// searchBudgetBytes bounds the work of one KeySearch. A batch costs its size and what it inflates
	// to, and each record costs recordCostBytes more.
	searchBudgetBytes = 64 << 20
	recordCostBytes   = 64
)

// KeySearch looks for the records with a key in the offsets from From, below Before. The history
// holds no keys, so it reads the log.
type KeySearch struct {
	TopicID   [16]byte `json:"TopicID"`
	Partition int32    `json:"Partition"`
	From      int64    `json:"From"`
	Before    int64    `json:"Before"`
	Key       []byte   `json:"Key"`
	// Limit is how many of the last matches are wanted.
	Limit int `json:"Limit"`
}

// Match is a record that has the key.
type Match struct {
	Position
	TimestampMillis int64 `json:"TimestampMillis"`
}

// Matches is the result of a KeySearch.
type Matches struct {
	Last  []Match `json:"Last"`
	Count int64   `json:"Count"`
	// Next is the first offset that was not searched. It is below Before if the budget ran out.
	Next int64 `json:"Next"`
}

var errSearchOver = errors.New("the search is over")

// Run searches the batches that scan visits, which begin with the one that reaches From. scan must
// stop at visit's first error, and return it.
func (s KeySearch) Run(scan func(visit func(batch.Batch) error) error) (Matches, error) {
	found := Matches{Next: s.Before}
	budget := int64(searchBudgetBytes)
	compressed := false
	look := func(r *batch.Record) bool {
		if compressed {
			budget -= int64(len(r.Key) + len(r.Value) + len(r.Headers))
		}
		if r.Key != nil && bytes.Equal(r.Key, s.Key) && s.From <= r.Offset && r.Offset < s.Before {
			found.Count++
			found.Last = append(found.Last, Match{Position{s.Partition, r.Offset}, r.Timestamp})
			if len(found.Last) > 2*s.Limit {
				found.Last = slices.Delete(found.Last, 0, s.Limit)
			}
		}
		return true
	}
	err := scan(func(b batch.Batch) error {
		if !b.Control() {
			compressed = b.Codec() != batch.None
			if err := b.Each(look); err != nil {
				return fmt.Errorf("the batch at offset %d cannot be read: %w", b.BaseOffset(), err)
			}
		}
		budget -= b.Size() + int64(b.Count())*recordCostBytes
		if budget > 0 && b.NextOffset() < s.Before {
			return nil
		}
		found.Next = min(b.NextOffset(), s.Before)
		return errSearchOver
	})
	if err != nil && !errors.Is(err, errSearchOver) {
		return Matches{}, err
	}
	found.Last = found.Last[max(len(found.Last)-s.Limit, 0):]
	return found, nil
}
