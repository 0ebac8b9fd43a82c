package audit

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
)

// How far back a repeated write is looked for.
const (
	maxRecentBatches = 1024    // of one partition
	maxRecentRecords = 1 << 15 // of one partition
	maxRecentOfAll   = 1 << 20 // records, of all partitions
)

// retryTime is how long a producer goes on retrying, by Kafka's default for delivery.timeout.ms.
// For so long after a crash or a failover, a write may repeat one that this node never saw.
const retryTime = 2 * time.Minute

// Digest stands for the first records of a valid batch, as many as the audit can remember.
func Digest(b batch.Batch) (digests []event.RecordDigest) {
	hash := fnv.New64a()
	var length []byte
	_ = b.Each(func(r *batch.Record) bool {
		hash.Reset()
		for _, field := range [][]byte{r.Key, r.Value, r.Headers} {
			length = binary.AppendUvarint(length[:0], uint64(len(field)))
			_, _ = hash.Write(length)
			_, _ = hash.Write(field)
		}
		digests = append(digests, event.RecordDigest{Content: hash.Sum64(), Timestamp: r.Timestamp})
		return len(digests) < maxRecentRecords
	})
	return digests
}

type writtenBatch struct {
	records    []event.RecordDigest
	producerID int64
}

// recentWrites is a partition's last batches.
//
// A producer that retries need not send the same batch: it may put newer records behind the old
// ones, or split them. Some keep each record's timestamp, and some stamp the retry anew. So a
// record is a repeat if the whole of an earlier batch comes again at the head of its own, or if
// an earlier batch had it with the same timestamp. Equal content alone is too common to count.
type recentWrites struct {
	batches []writtenBatch
	records int
	// producers has the last producer of each record, by its content and timestamp.
	producers map[event.RecordDigest]lastWrite
}

type lastWrite struct {
	producerID int64
	copies     int // among the batches
}

// mayRepeat is false for an idempotent producer's own writes: if it sends the same content twice, it means to.
func mayRepeat(earlierProducer, producer int64) bool {
	return producer == batch.NoProducerID || earlierProducer != producer
}

// repeatsIn returns the places in a new batch of the records that repeat earlier ones.
func (w *recentWrites) repeatsIn(b writtenBatch) (places spanSet) {
	head := 0
	for _, earlier := range w.batches {
		rest := b.records[head:]
		if mayRepeat(earlier.producerID, b.producerID) && len(earlier.records) <= len(rest) &&
			slices.EqualFunc(earlier.records, rest[:len(earlier.records)], haveSameContent) {
			head += len(earlier.records)
		}
	}
	places.add(Span{0, int64(head)})
	for i := head; i < len(b.records); i++ {
		earlier, found := w.producers[b.records[i]]
		if found && mayRepeat(earlier.producerID, b.producerID) {
			places.add(Span{int64(i), int64(i) + 1})
		}
	}
	return places
}

func haveSameContent(a, b event.RecordDigest) bool { return a.Content == b.Content }

func (w *recentWrites) add(b writtenBatch) {
	if w.producers == nil {
		w.producers = map[event.RecordDigest]lastWrite{}
	}
	for _, record := range b.records {
		w.producers[record] = lastWrite{b.producerID, w.producers[record].copies + 1}
	}
	w.batches = append(w.batches, b)
	w.records += len(b.records)
}

func (w *recentWrites) forgetOldest() {
	oldest := w.batches[0]
	w.batches[0] = writtenBatch{}
	w.batches = w.batches[1:]
	w.records -= len(oldest.records)
	for _, record := range oldest.records {
		last := w.producers[record]
		last.copies--
		if last.copies == 0 {
			delete(w.producers, record)
		} else {
			w.producers[record] = last
		}
	}
}

func (m *model) written(at time.Time, e event.Written) {
	if e.Duplicate {
		return
	}
	log := m.log(e.Partition)
	b := writtenBatch{e.Digests, e.ProducerID}
	written := Span{e.FirstOffset, e.LastOffset + 1}
	if len(log.writes.batches) == 0 && e.FirstOffset > 0 && at.Sub(later(m.crashedAt, log.takenOverAt)) < retryTime {
		m.suspect(m.newSuspicion(unseen, WritesUnseen, "", e.Partition, written, at))
	}
	repeats := log.writes.repeatsIn(b)
	m.remember(log, b)
	log.digestedAtMark = m.mark
	m.reportRepeats(at, e, repeats)
}

func (m *model) remember(log *logModel, b writtenBatch) {
	writes := &log.writes
	ofOthers := m.rememberedWrites - writes.records
	writes.add(b)
	for len(writes.batches) > 1 && (len(writes.batches) > maxRecentBatches || writes.records > min(maxRecentRecords, maxRecentOfAll-ofOthers)) {
		writes.forgetOldest()
	}
	m.rememberedWrites = ofOthers + writes.records
}

// reportRepeats takes places in the batch.
func (m *model) reportRepeats(at time.Time, e event.Written, repeats spanSet) {
	if len(repeats) == 0 {
		return
	}
	cause := NewProducerID
	if e.ProducerID == batch.NoProducerID {
		cause = NoIdempotence
	}
	producer := memberOf(Producer, event.GroupMember{Client: e.Client}, at)
	s := m.newSuspicion(DuplicateWrite, cause, "", e.Partition, Span{}, at, producer).inferredIf(true)
	for _, places := range repeats {
		s.offsets = Span{e.FirstOffset + places.From, e.FirstOffset + places.To}
		m.suspect(s)
	}
}
