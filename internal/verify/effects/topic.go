package effects

import (
	"bytes"
	"fmt"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

// FromPartitions returns, for each partition, the records that are not part of an open or
// aborted transaction. A record's entry holds its key, its value and its headers' values.
func FromPartitions(t *sched.Task, partitions []*partition.Partition) ([][]string, error) {
	reader := logReader{roomBytes: MaxBytes}
	var all [][]string
	for _, p := range partitions {
		reader.records = nil
		reader.open = map[int64][]int{}
		if err := p.Scan(t, p.Bounds().Start, reader.read); err != nil {
			return nil, err
		}
		var entries []string
		for _, record := range reader.records {
			if record.committed {
				entries = append(entries, record.text)
			}
		}
		all = append(all, entries)
	}
	return all, nil
}

type logRecord struct {
	text      string
	committed bool
}

type logReader struct {
	roomBytes int
	records   []logRecord
	// open has, by producer, the indexes of the records of its undecided transaction.
	open map[int64][]int
}

func (r *logReader) read(b batch.Batch) error {
	if b.Count() == 0 {
		return nil
	}
	if b.Control() {
		marker, err := b.Marker()
		for _, index := range r.open[b.ProducerID()] {
			r.records[index].committed = marker.Commit
		}
		delete(r.open, b.ProducerID())
		return err
	}
	err := b.Each(func(record *batch.Record) bool {
		parts := [][]byte{record.Key, record.Value}
		for _, header := range record.Headers.List() {
			parts = append(parts, header.Value)
		}
		text := string(bytes.Join(parts, []byte("\n")))
		if b.Transactional() {
			r.open[b.ProducerID()] = append(r.open[b.ProducerID()], len(r.records))
		}
		r.records = append(r.records, logRecord{text: text, committed: !b.Transactional()})
		r.roomBytes -= len(text)
		return r.roomBytes >= 0
	})
	if r.roomBytes < 0 {
		return fmt.Errorf("it holds more than the limit of %d MiB", MaxBytes>>20)
	}
	return err
}
