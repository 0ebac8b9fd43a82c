package client

import (
	"errors"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
)

// Record is what a consumer returns.
type Record struct {
	Partition
	Offset     int64
	Timestamp  time.Time
	Key, Value []byte
	Headers    []batch.Header
	// DeliveryCount is 1 on a share group's first delivery, and 0 outside one.
	DeliveryCount int
}

// eachBatch checks and visits the whole batches in fetched bytes, the last of
// which a broker may cut short.
func eachBatch(data []byte, visit func(batch.Batch) error) error {
	for len(data) > 0 {
		b, rest, err := batch.Split(data)
		if errors.Is(err, batch.ErrIncomplete) {
			return nil
		} else if err != nil {
			return err
		} else if err := b.CheckCRC(); err != nil {
			return err
		} else if err := visit(b); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

func decodeRecords(p Partition, b batch.Batch) (records []Record, err error) {
	err = b.Each(func(r *batch.Record) bool {
		records = append(records, Record{
			Partition: p, Offset: r.Offset, Timestamp: time.UnixMilli(r.Timestamp).UTC(),
			Key: slices.Clone(r.Key), Value: slices.Clone(r.Value), Headers: slices.Clone(r.Headers).List(),
		})
		return true
	})
	return records, err
}
