package broker

import (
	"errors"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/sched"
)

// ordinaryInflatedBytes covers nearly every real batch.
const ordinaryInflatedBytes = 8 << 20

// appendWrite bounds the memory of compressed batches, whose size shows only once they
// are inflated. Several are tried at once within a small bound. Those that pass it are
// tried again one at a time, so that they hold up only each other.
func (b *Broker) appendWrite(t *sched.Task, c *call, now time.Time, w *write) {
	table := &b.connections
	if w.batch.Codec() == batch.None {
		w.produce(now, table.limits.inflatedBytes)
		return
	}
	w.produceInTurn(t, table.inflating, now, ordinaryInflatedBytes)
	if !errors.Is(w.err, batch.ErrInflatesTooFar) {
		return
	}
	if c.connection != nil { // a queue of these must not keep the memory that others' frames wait for
		c.connection.claim.expectProgress(t.Now())
		defer c.connection.claim.excuse()
	}
	if w.produceInTurn(t, table.inflatingFar, now, table.limits.inflatedBytes); errors.Is(w.err, batch.ErrInflatesTooFar) {
		b.counts.refusals[limitDecompressedSize].total.Add(1)
	}
}

func (w *write) produceInTurn(t *sched.Task, turns *sched.Semaphore, now time.Time, maxInflatedBytes int) {
	if w.err = turns.Acquire(t, 1); w.err == nil {
		defer turns.Release(1)
		w.produce(now, maxInflatedBytes)
	}
}

func (w *write) produce(now time.Time, maxInflatedBytes int) {
	w.receipt, w.err = w.partition.ProduceWithin(now, w.batch, w.guard, maxInflatedBytes)
	if w.appended = w.err == nil; w.appended && w.partition.Config().DigestWrites {
		w.digest = audit.Digest(w.batch)
	}
}
