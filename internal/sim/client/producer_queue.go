package client

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
)

// identity is a producer id with its epoch.
type identity struct {
	id    int64
	epoch int16
}

var noIdentity = identity{batch.NoProducerID, -1}

const noSequence = -1

// sendBatch is messages that are written, retried and answered together.
type sendBatch struct {
	queue     *sendQueue
	serial    int
	messages  []Message
	bytes     int
	createdAt time.Time
	attempts  int
	retryAt   time.Time
	sequence  int32

	done        bool
	firstOffset int64
	err         error
}

// sendQueue is one partition's unfinished batches.
type sendQueue struct {
	Partition
	waiting, flying []*sendBatch
	serials         int
	enrolled        bool // in the present transaction

	// identity is the one that the sequence numbers count under. It follows the
	// producer's only when no numbered batch is left.
	identity     identity
	nextSequence int32
	// gap is set when a numbered batch was given up, so the next would not follow on.
	gap bool
	// renumber is set when the broker has refused the oldest numbered batch as
	// out of order, which proves that it has none of them.
	renumber bool
}

func (q *sendQueue) add(m Message, now time.Time, batchBytes int) *sendBatch {
	if last := len(q.waiting) - 1; last < 0 || q.waiting[last].attempts > 0 || batch.HeaderBytes+q.waiting[last].bytes+m.size() > batchBytes {
		q.serials++
		q.waiting = append(q.waiting, &sendBatch{queue: q, serial: q.serials, createdAt: now, sequence: noSequence})
	}
	b := q.waiting[len(q.waiting)-1]
	b.messages, b.bytes = append(b.messages, m), b.bytes+m.size()
	return b
}

func (q *sendQueue) unfinished() []*sendBatch { return slices.Concat(q.flying, q.waiting) }

func (q *sendQueue) remove(b *sendBatch) {
	same := func(other *sendBatch) bool { return other == b }
	q.waiting, q.flying = slices.DeleteFunc(q.waiting, same), slices.DeleteFunc(q.flying, same)
}

// putBack queues a retry. Without sequence numbers it goes to the very front, so
// several that fail together come out reversed, as in the Java client.
func (q *sendQueue) putBack(b *sendBatch) {
	q.remove(b)
	q.waiting = slices.Insert(q.waiting, 0, b)
	if b.sequence != noSequence {
		slices.SortFunc(q.waiting, func(a, b *sendBatch) int { return cmp.Compare(a.serial, b.serial) })
	}
}

func (q *sendQueue) isOldest(b *sendBatch) bool {
	return !slices.ContainsFunc(q.unfinished(), func(other *sendBatch) bool { return other.serial < b.serial })
}

// heldBack reports whether the first waiting batch must let those in flight land
// first, for its sequence number to be right.
func (q *sendQueue) heldBack(current identity) bool {
	if len(q.flying) == 0 {
		return false
	} else if first := q.waiting[0]; first.sequence != noSequence {
		return q.renumber || !q.isOldest(first)
	}
	// The limit on requests is for each broker, so after a change of leader a batch that is still with the former one
	// could drop out of what brokers remember. Java's producer allows that, and then retries the batch in vain.
	oldest := q.flying[0]
	wouldForget := oldest.sequence != noSequence && q.waiting[0].serial-oldest.serial >= maxIdempotentInFlight
	return q.gap || q.renumber || q.identity != current || wouldForget
}

func (b *sendBatch) encode(config *producerConfig) batch.Batch {
	records := make([]batch.Record, len(b.messages))
	for i, m := range b.messages {
		records[i] = batch.Record{Timestamp: m.Timestamp.UnixMilli(), Key: m.Key, Value: m.Value, Headers: batch.NewHeaders(m.Headers...)}
	}
	as := b.queue.identity
	producer := batch.Producer{ID: as.id, Epoch: as.epoch, BaseSequence: b.sequence, Transactional: config.transactionalID != ""}
	return batch.Build(producer, config.codec, records...)
}
