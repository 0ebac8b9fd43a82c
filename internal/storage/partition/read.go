package partition

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// ReadRequest asks for committed batches from the one that reaches Offset.
type ReadRequest struct {
	Offset   int64
	MaxBytes int64
	// AtLeastOne takes the first batch even if it is larger than MaxBytes.
	AtLeastOne    bool
	ReadCommitted bool
	// Before, if above 0, leaves out batches that end past it.
	Before int64
}

// Fetched is the result of a read. Its region must be released.
type Fetched struct {
	seglog.Slice
	Bounds Bounds
	// Aborted lists the aborted transactions in the slice, under ReadCommitted.
	Aborted []seglog.Aborted
	// MayHoldTransactions is false if the partition has never had one.
	MayHoldTransactions bool
}

// Read returns where the records lie, never their bytes. An offset from the visible
// end up to the log's end gives an empty result and no error.
func (p *Partition) Read(r ReadRequest) (Fetched, error) {
	p.mu.Lock()
	f := Fetched{Bounds: p.bounds(), MayHoldTransactions: p.state.everTransactional}
	p.mu.Unlock()
	if p.Deposed() {
		return f, kerr.NotLeaderForPartition
	}
	if r.Offset > f.Bounds.HighWatermark && r.Offset <= f.Bounds.End {
		f.NextOffset = r.Offset // a replicated log holds only what is committed
		return f, nil
	}
	span := seglog.Span{From: r.Offset, Before: f.Bounds.Visible(r.ReadCommitted), MaxBytes: r.MaxBytes, AtLeastOne: r.AtLeastOne}
	if r.Before > 0 {
		span.Before = min(span.Before, r.Before)
	}
	for {
		log := p.log()
		rewrites := log.Rewrites()
		var err error
		f.Slice, err = log.Read(span)
		if err != nil || !r.ReadCommitted || f.Length == 0 {
			return f, p.translate(err)
		}
		f.Aborted, err = log.AbortedIn(r.Offset, f.NextOffset)
		// Had the segments changed in between, the list might miss a transaction in the slice.
		if err == nil && rewrites == log.Rewrites() {
			return f, nil
		}
		f.Release()
		if err != nil {
			return Fetched{Bounds: f.Bounds}, p.translate(err)
		}
	}
}

// EmitFetching tells an observer of a position that a client has named, unless it is past the log's end.
func (p *Partition) EmitFetching(now time.Time, observer event.Observer, client event.Client, offset int64) {
	if bounds := p.Bounds(); offset >= 0 && offset <= bounds.End {
		observer.Emit(now, event.Fetching{Client: client, Partition: p.Name(), Offset: offset, LogStart: bounds.Start, LogEnd: bounds.End})
	}
}

// Scan visits the committed batches from the one that reaches from. A batch is
// valid only during the call; seglog.ErrStop ends the scan. A compressed one is visited
// in a turn of the node's batch.Pool, so visit may inflate it, and must not wait or scan.
func (p *Partition) Scan(t *sched.Task, from int64, visit func(batch.Batch) error) error {
	var visitErr error
	err := p.log().Scan(t, from, p.Bounds().HighWatermark, func(b batch.Batch) error {
		visitErr = visit(b)
		return visitErr
	})
	if err != nil && errors.Is(err, visitErr) {
		return err
	}
	return p.translate(err)
}

// AbortedIn lists the aborted transactions that overlap the offsets from from, below before.
func (p *Partition) AbortedIn(from, before int64) ([]seglog.Aborted, error) {
	aborted, err := p.log().AbortedIn(from, before)
	return aborted, p.translate(err)
}

// IsDense tells whether every offset that the partition ever had held a record for
// every reader: there has been no transaction and no compaction.
func (p *Partition) IsDense() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.state.everTransactional && !p.log().WasCompacted()
}

// OffsetForTime finds the first visible record whose timestamp is at least millis.
func (p *Partition) OffsetForTime(t *sched.Task, millis int64, readCommitted bool) (seglog.Timed, bool, error) {
	found, ok, err := p.log().FirstAtOrAfter(t, millis)
	return found, ok && found.Offset < p.Bounds().Visible(readCommitted), p.translate(err)
}

// Newest finds the record with the largest timestamp, if it is visible.
func (p *Partition) Newest(t *sched.Task, readCommitted bool) (seglog.Timed, bool, error) {
	found, ok, err := p.log().Newest(t)
	return found, ok && found.Offset < p.Bounds().Visible(readCommitted), p.translate(err)
}
