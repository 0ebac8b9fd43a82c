package broker

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// appendWrite inflates and rewrites a client's batch within the node's pool.
func (b *Broker) appendWrite(t *sched.Task, c *call, now time.Time, w *write) {
	most := b.connections.limits.inflatedBytes
	if w.batch.Codec() == batch.None && !w.partition.Config().Rewrites(w.batch) {
		w.produce(now, most)
		return
	}
	pool := b.storage.Store.Inflating
	if len(w.batch) <= batch.OrdinaryBytes {
		b.produceInTurn(t, pool.Ordinary, w, now, batch.OrdinaryBytes)
		if !errors.Is(w.err, batch.ErrInflatesTooFar) {
			return
		}
	}
	if c.connection != nil {
		if !c.connection.claim.park() {
			w.partition.NoteAttempt(now, w.batch)
			w.err = errTooManyLargeWrites
			return
		}
		defer c.connection.claim.unpark()
	}
	b.produceInTurn(t, pool.Large, w, now, most)
	if errors.Is(w.err, batch.ErrInflatesTooFar) {
		b.counts.refusals[limitDecompressedSize].total.Add(1)
	}
}

// errTooManyLargeWrites has a code that every client retries.
var errTooManyLargeWrites = errcode.New(kerr.RequestTimedOut,
	"too many batches that inflate past %d MiB wait for their turn, so this one was not stored; send it again, or send smaller batches", batch.OrdinaryBytes>>20)

var errNoRoom = errors.New("too much waits for its commit")

// produceInTurn appends a batch in a turn of the pool. A rewritten one may be far larger than its
// request, so in a cluster it needs room in Raft. It gives up its turn to wait for that, or a slow
// follower would hold up searches by time, compaction and the console too.
func (b *Broker) produceInTurn(t *sched.Task, inTurn func(*sched.Task, func() error) error, w *write, now time.Time, maxInflatedBytes int) {
	needsRoom := b.cluster != nil && w.partition.Config().Rewrites(w.batch)
	for {
		w.err = inTurn(t, func() error {
			if needsRoom && !b.cluster.replicas.HasRoom() {
				return errNoRoom
			}
			w.produce(now, maxInflatedBytes)
			return w.err
		})
		if !errors.Is(w.err, errNoRoom) {
			return
		}
		needsRoom = b.cluster.replicas.AwaitRoom(t) == nil // what has been read is applied, even if its client has gone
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
