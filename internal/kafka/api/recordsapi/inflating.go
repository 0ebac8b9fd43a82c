package recordsapi

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/api"
)

// appendWrite inflates and rewrites a client's batch within the node's pool.
func (h *handlers) appendWrite(t *sched.Task, c api.Call, now time.Time, w *write) {
	most := h.MaxInflatedBytes
	if w.Batch.Codec() == batch.None && !w.Partition.Config().Rewrites(w.Batch) {
		w.produce(now, most)
		return
	}
	pool := h.Inflating
	if len(w.Batch) <= batch.OrdinaryBytes {
		h.produceInTurn(t, pool.Ordinary, w, now, batch.OrdinaryBytes)
		if !errors.Is(w.Err, batch.ErrInflatesTooFar) {
			return
		}
	}
	if !c.ParkFrame() {
		w.Partition.NoteAttempt(now, w.Batch)
		w.Err = errTooManyLargeWrites
		return
	}
	defer c.UnparkFrame()
	h.produceInTurn(t, pool.Large, w, now, most)
	if errors.Is(w.Err, batch.ErrInflatesTooFar) {
		h.CountOversizedBatch()
	}
}

// errTooManyLargeWrites has a code that every client retries.
var errTooManyLargeWrites = errcode.New(kerr.RequestTimedOut,
	"too many batches that inflate past %d MiB wait for their turn, so this one was not stored; send it again, or send smaller batches", batch.OrdinaryBytes>>20)

var errNoRoom = errors.New("too much waits for its commit")

// produceInTurn appends a batch in a turn of the pool. A rewritten one may be far larger than its
// request, so it needs room among the writes that await their commit. It gives up its turn to wait for that, or a slow
// follower would hold up searches by time, compaction and the console too.
func (h *handlers) produceInTurn(t *sched.Task, inTurn func(*sched.Task, func() error) error, w *write, now time.Time, maxInflatedBytes int) {
	needsRoom := w.Partition.Config().Rewrites(w.Batch)
	for {
		w.Err = inTurn(t, func() error {
			if needsRoom && !w.Partition.HasRoom() {
				return errNoRoom
			}
			w.produce(now, maxInflatedBytes)
			return w.Err
		})
		if !errors.Is(w.Err, errNoRoom) {
			return
		}
		h.awaitRoom(t, w)
		if w.Err != nil {
			return
		}
		needsRoom = t.Err() == nil && !w.Partition.Deposed() // what has been read is applied, even if its client has gone
	}
}

func (w *write) produce(now time.Time, maxInflatedBytes int) {
	w.receipt, w.Err = w.Partition.ProduceWithin(now, w.Batch, w.Guard, maxInflatedBytes)
	w.appended = w.Err == nil
	if w.appended && w.Partition.Config().DigestWrites {
		w.digest = audit.Digest(w.Batch)
	}
}
