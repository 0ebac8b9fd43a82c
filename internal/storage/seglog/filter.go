package seglog

import (
	"crypto/sha256"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
)

// keyDigest stands for a key. It is cryptographic, since a collision loses a record.
type keyDigest [16]byte

// KeyBytes is about what a pass of compaction spends on each key.
const KeyBytes = 48

func digest(key []byte) keyDigest {
	sum := sha256.Sum256(key)
	return keyDigest(sum[:16])
}

// filter decides, batch by batch in log order, what one pass of compaction keeps.
//
// A tombstone, and a marker whose transaction has no batch left, must stay long
// enough for a reader that has seen the earlier records to reach it. The first pass
// that finds one stamps its batch with a horizon, and a pass after that time drops it.
type filter struct {
	Compaction
	nowMillis int64
	start     int64
	aborted   AbortedSet
	latest    map[keyDigest]int64
	upTo      int64          // keys are known below this offset
	unended   map[int64]bool // producers with a kept batch that awaits its marker

	nextHorizon int64
	removed     int64
}

func newFilter(c Compaction, now time.Time, start int64, aborted []Aborted) *filter {
	return &filter{
		Compaction: c, nowMillis: now.UnixMilli(), start: start,
		aborted: NewAbortedSet(aborted), latest: map[keyDigest]int64{}, unended: map[int64]bool{},
	}
}

func (f *filter) isAborted(b batch.Batch) bool {
	return b.Transactional() && f.aborted.Find(b.ProducerID(), b.BaseOffset()) != nil
}

// learnKeys notes the last offset of each key past the clean part, until it holds MaxKeys.
func (f *filter) learnKeys(t *sched.Task, views []view, cleanOffset int64) error {
	end := views[len(views)-1].end.Offset
	f.upTo = min(cleanOffset, end)
	return scanViews(t, views, f.upTo, end, views[0].segment.log.store.paying(t, func(b batch.Batch) error {
		if len(f.latest) >= max(f.MaxKeys, 1) {
			return ErrStop
		}
		f.upTo = b.NextOffset()
		if b.Control() || f.isAborted(b) {
			return nil
		}
		return b.Each(func(r *batch.Record) bool {
			if r.Key != nil {
				f.latest[digest(r.Key)] = r.Offset
			}
			return true
		})
	}))
}

// apply returns what is left of b, or nil, and the transaction that it aborts.
func (f *filter) apply(b batch.Batch) (kept batch.Batch, aborted *Aborted, err error) {
	if b.Control() {
		kept, err = f.applyToMarker(b)
		delete(f.unended, b.ProducerID())
		return kept, f.aborted.Find(b.ProducerID(), b.BaseOffset()), err
	}
	kept = b
	if b.BaseOffset() < f.upTo {
		kept, err = f.applyToData(b)
	}
	if kept != nil && b.Transactional() {
		f.unended[b.ProducerID()] = true
	}
	return kept, nil, err
}

// mustStand holds for the last batch of the pass too: without it, a consumer's
// position could never reach the end of the log.
func (f *filter) mustStand(b batch.Batch) bool {
	return b.NextOffset() >= f.upTo || b.HasProducer() && f.IsProducersLast(b)
}

func (f *filter) applyToMarker(b batch.Batch) (batch.Batch, error) {
	switch {
	case f.unended[b.ProducerID()] || f.mustStand(b):
		return b, nil
	case f.isPastHorizon(b):
		f.removed++
		return nil, nil
	}
	return f.rebuild(b, true, func(int) bool { return true })
}

func (f *filter) applyToData(b batch.Batch) (batch.Batch, error) {
	var keep []bool
	var count int32
	hasTombstone := false
	aborted := f.isAborted(b)
	expired := f.isPastHorizon(b)
	err := b.Each(func(r *batch.Record) bool {
		live := !aborted && r.Key != nil && r.Offset >= f.start && (r.Value != nil || !expired) &&
			r.Offset >= f.latest[digest(r.Key)]
		keep = append(keep, live)
		if live {
			count++
			hasTombstone = hasTombstone || r.Value == nil
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	f.removed += int64(b.Count() - count)
	if count == 0 && !f.mustStand(b) {
		return nil, nil
	}
	if count == b.Count() && !hasTombstone {
		return b, nil
	}
	return f.rebuild(b, hasTombstone, func(i int) bool { return keep[i] })
}

func (f *filter) isPastHorizon(b batch.Batch) bool {
	horizon, stamped := b.DeleteHorizon()
	return stamped && horizon <= f.nowMillis
}

func (f *filter) rebuild(b batch.Batch, needsHorizon bool, keep func(index int) bool) (batch.Batch, error) {
	w := batch.NewRewriter(b, b.Codec())
	if needsHorizon {
		horizon, stamped := b.DeleteHorizon()
		if !stamped {
			const farFutureMillis = 1 << 60 // leaves room for the records' deltas
			horizon = f.nowMillis + min(f.DeleteRetentionMillis, farFutureMillis)
			w.SetDeleteHorizon(horizon)
		}
		if f.nextHorizon == 0 || horizon < f.nextHorizon {
			f.nextHorizon = horizon
		}
	}
	index := 0
	err := b.Each(func(r *batch.Record) bool {
		if keep(index) {
			w.Add(r)
		}
		index++
		return true
	})
	return w.Finish(), err
}
