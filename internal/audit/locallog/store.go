package locallog

import (
	"bytes"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Store is an audit.Store in a compacted log.
type Store struct{ Log *partition.Partition }

// Load returns the last value of each key.
func (s Store) Load(t *sched.Task) (map[string][]byte, error) {
	stored := map[string][]byte{}
	err := s.Log.Scan(t, 0, func(b batch.Batch) error {
		return b.Each(func(r *batch.Record) bool {
			if r.Value == nil {
				delete(stored, string(r.Key))
			} else {
				stored[string(r.Key)] = bytes.Clone(r.Value)
			}
			return true
		})
	})
	return stored, err
}

// Save writes the changes as one batch.
func (s Store) Save(t *sched.Task, changes map[string][]byte) error {
	var records []batch.Record
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		records = append(records, batch.Record{Timestamp: t.Now().UnixMilli(), Key: []byte(key), Value: changes[key]})
	}
	receipt, err := s.Log.Append(t.Now(), batch.Build(batch.Anonymous, batch.None, records...), partition.Guard{})
	if err != nil {
		return err
	}
	return s.Log.AwaitCommit(t, receipt, sched.Forever)
}
