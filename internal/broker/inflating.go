package broker

import (
	"errors"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/sched"
)

// appendWrite inflates and rewrites a client's batch within the node's pool.
func (b *Broker) appendWrite(t *sched.Task, c *call, now time.Time, w *write) {
	most, rewrites := b.connections.limits.inflatedBytes, w.partition.Config().Rewrites(w.batch)
	if w.batch.Codec() == batch.None && !rewrites {
		w.produce(now, most)
		return
	}
	within := func(maxInflatedBytes int) func() error {
		return func() error {
			if rewrites && b.cluster != nil { // what Raft will hold may be far larger than the request
				_ = b.cluster.replicas.AwaitRoom(t) // what has been read is applied, even if its client has gone
			}
			w.produce(now, maxInflatedBytes)
			return w.err
		}
	}
	pool := b.storage.Store.Inflating
	if len(w.batch) <= batch.OrdinaryBytes {
		w.err = pool.Ordinary(t, within(batch.OrdinaryBytes))
		if !errors.Is(w.err, batch.ErrInflatesTooFar) {
			return
		}
	}
	if c.connection != nil { // a queue of these must not keep the memory that others' frames wait for
		c.connection.claim.expectProgress(t.Now())
		defer c.connection.claim.excuse()
	}
	w.err = pool.Large(t, within(most))
	if errors.Is(w.err, batch.ErrInflatesTooFar) {
		b.counts.refusals[limitDecompressedSize].total.Add(1)
	}
}

// EachRecord is stored.Each within the node's pool.
func (b *Broker) EachRecord(t *sched.Task, stored batch.Batch, visit func(*batch.Record) bool) error {
	return b.storage.Store.Inflating.Each(t, stored, visit)
}

func (w *write) produce(now time.Time, maxInflatedBytes int) {
	w.receipt, w.err = w.partition.ProduceWithin(now, w.batch, w.guard, maxInflatedBytes)
	if w.appended = w.err == nil; w.appended && w.partition.Config().DigestWrites {
		w.digest = audit.Digest(w.batch)
	}
}
