package audit

import (
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/event"
)

// RecentBatches is how far back in a partition a repeated batch is looked for.
const RecentBatches = 1024

type writtenBatch struct {
	digest     uint64
	producerID int64
}

type recentBatches []writtenBatch

// Digest stands for the keys, values and headers of a valid batch, and is never 0. It
// leaves out the timestamps, which an application's second attempt changes.
func Digest(b batch.Batch) uint64 {
	hash := fnv.New64a()
	var length []byte
	_ = b.Each(func(r *batch.Record) bool {
		for _, field := range [][]byte{r.Key, r.Value, r.Headers} {
			length = append(strconv.AppendInt(length[:0], int64(len(field)), 10), ':')
			_, _ = hash.Write(length)
			_, _ = hash.Write(field)
		}
		return true
	})
	return hash.Sum64() | 1
}

func (m *model) written(at time.Time, e event.Written) {
	if e.Duplicate {
		return
	}
	log := m.log(e.Partition)
	// An idempotent producer that writes the same content twice means to.
	repeats := slices.ContainsFunc(log.batches, func(w writtenBatch) bool {
		return w.digest == e.Digest && (w.producerID != e.ProducerID || e.ProducerID == batch.NoProducerID)
	})
	if log.batches = append(log.batches, writtenBatch{e.Digest, e.ProducerID}); len(log.batches) > RecentBatches {
		log.batches = log.batches[1:]
	}
	if !repeats {
		return
	}
	cause := NewProducerID
	if e.ProducerID == batch.NoProducerID {
		cause = NoIdempotence
	}
	producer := memberOf(Producer, event.GroupMember{Client: e.Client}, at)
	m.suspect(newSuspicion(DuplicateWrite, cause, "", e.Partition, span{e.FirstOffset, e.LastOffset + 1}, at, producer).inferredIf(true))
}
