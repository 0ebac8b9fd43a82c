package metrics

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"
)

var bucketBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, 30 * time.Second,
}

// Histogram counts durations. The zero value is ready, and safe for concurrent use.
type Histogram struct {
	buckets [len(bucketBounds) + 1]atomic.Int64
	// In nanoseconds, a year of 300 long polls would overflow.
	sumMicros atomic.Int64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(bucketBounds[:], d)
	h.buckets[bucket].Add(1)
	h.sumMicros.Add(max(d, 0).Round(time.Microsecond).Microseconds())
}

// Tally counts by key. Keys must come from a small, fixed set, as a new one copies the
// table. The zero value is ready, and safe for concurrent use.
type Tally[K cmp.Ordered] struct {
	table atomic.Pointer[map[K]*atomic.Int64]
}

// Add raises a key's count.
func (t *Tally[K]) Add(key K, amount int64) {
	for {
		old := t.table.Load()
		if old != nil && (*old)[key] != nil {
			(*old)[key].Add(amount)
			return
		}
		grown := map[K]*atomic.Int64{key: new(atomic.Int64)}
		if old != nil {
			maps.Copy(grown, *old)
		}
		t.table.CompareAndSwap(old, &grown)
	}
}

// All yields the counts in the order of their keys.
func (t *Tally[K]) All() iter.Seq2[K, int64] {
	return func(yield func(K, int64) bool) {
		table := t.table.Load()
		if table == nil {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(*table)) {
			if !yield(key, (*table)[key].Load()) {
				return
			}
		}
	}
}
