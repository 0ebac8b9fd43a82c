package partition

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
)

// Replicator carries a leader's decisions to a majority. Its methods are called under
// the partition's lock, in order, and must not wait. If it cannot commit one, it ends the term.
type Replicator interface {
	// Replicate keeps none of b's bytes. Every replica is then given b to Apply.
	Replicate(b batch.Batch)
	// ReplicateTrim has every replica ApplyTrim.
	ReplicateTrim(start int64)
	// Confirm asks whether a majority still follows. The answer is a call of Confirmed.
	Confirm(readID int64)
	// HasRoom tells whether its budget takes another batch. It alone may be called without the lock.
	HasRoom() bool
}

// maxTermWait bounds each wait for other replicas.
const maxTermWait = 30 * time.Second

// term is one spell of leading a replicated partition.
//
// Each has a Partition value of its own, over the same log. Whoever holds one therefore
// deals with one leader epoch only: once it has ended it takes nothing and commits
// nothing, even if this node leads again. What was admitted and not committed lives
// here alone, so nothing has to be undone.
type term struct {
	epoch      int32
	replicator Replicator
	ahead      logState // as it will be once all that was admitted is applied
	closed     bool     // to new writes

	outlook Outlook
	// Writers have found no room since crowdedSince, when the high watermark was committedThen.
	crowdedSince  time.Time
	committedThen int64

	ended            bool
	committedAtEnd   int64
	asked, confirmed int64
}

func (t *term) propose(_ time.Time, b batch.Batch) error {
	t.replicator.Replicate(b)
	t.ahead.follow(b)
	t.ahead.transactions.forgetEnded(b.NextOffset())
	return nil
}

// awaitEarlier refuses, once, an unknown producer that does not begin at sequence 0. Its
// state may have expired, but its first batches may also be with a former leader, and would
// then be stored after this one. A client retries its batches in order.
func (t *term) awaitEarlier(now time.Time, b batch.Batch) error {
	if t == nil || t.epoch == 0 || b.BaseSequence() <= 0 || b.Transactional() {
		return nil
	}
	table, id := &t.ahead.producers, b.ProducerID()
	if _, attempted := table.attempts[id]; attempted || table.byID[id] != nil || len(table.attempts) >= MaxProducers {
		return nil
	}
	if table.attempts == nil {
		table.attempts = map[int64]attempt{}
	}
	table.attempts[id] = attempt{b.ProducerEpoch(), b.BaseSequence(), now}
	return errcode.New(kerr.NotEnoughReplicas, "the batches of producer %d before sequence %d may still be with a former leader; send again, in order", id, b.BaseSequence())
}

// admitting is the state against which a write is judged.
func (p *Partition) admitting() *logState {
	if p.term != nil {
		return &p.term.ahead
	}
	return &p.state
}

// Lead begins a term. Everything that earlier ones may have committed must have been applied.
func (p *Partition) Lead(epoch int32, replicator Replicator) *Partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leading = &term{epoch: epoch, replicator: replicator, ahead: p.state.clone()}
	p.chargeProducers()
	return &Partition{stored: p.stored, term: p.leading}
}

// StopAdmitting refuses further writes in this term. Those under way still commit.
func (p *Partition) StopAdmitting() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term.closed = true
}

// Resign ends the term, and fails those who wait in it.
func (p *Partition) Resign() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term.closed = true
	p.term.ended = true
	p.term.committedAtEnd = p.committed
	p.leading = nil
	p.chargeProducers()
	p.watchers.Notify()
}

// Deposed tells whether this value stands for a term that has ended.
func (p *Partition) Deposed() bool {
	if p.term == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.term.ended
}

// Apply adds a batch that a majority has. One that the log already holds is skipped,
// as after a restart or a copy; a gap before it is a bug.
func (p *Partition) Apply(now time.Time, b batch.Batch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.BaseOffset() < p.state.end {
		return nil
	}
	err := p.apply(now, b)
	if err == nil {
		p.commit(b.NextOffset())
	}
	return err
}

// ApplyCopy is Apply for a batch that the journal does not hold.
func (p *Partition) ApplyCopy(now time.Time, b batch.Batch) error {
	err := p.Apply(now, b)
	if err == nil {
		p.log().Keep(b)
	}
	return err
}

// ApplyTrim raises the log's start, as a leader has decided.
func (p *Partition) ApplyTrim(t *sched.Task, start int64) error {
	_, err := p.log().Trim(t, start)
	p.notify()
	return p.translate(err)
}

// proposeTrim has every replica raise the log's start.
func (p *Partition) proposeTrim(start int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.term.closed {
		return kerr.NotLeaderForPartition
	}
	if p.term.outlook.Blockage != nil {
		return p.term.outlook.Blockage
	}
	p.term.replicator.ReplicateTrim(start)
	return nil
}

// ReadIndex asks a majority whether this node still leads, as in Raft, and returns the request's number.
// Once IsConfirmed says so, what was read before the request was not stale. On one node there is nobody to ask.
func (p *Partition) ReadIndex() int64 {
	if p.term == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term.asked++
	p.term.replicator.Confirm(p.term.asked)
	return p.term.asked
}

// IsConfirmed tells whether a ReadIndex request has been answered. Watchers hear when one is.
func (p *Partition) IsConfirmed(readID int64) bool {
	if readID == 0 {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.term.confirmed >= readID
}

// Confirmed answers a ReadIndex request and all before it.
func (p *Partition) Confirmed(readID int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.term.confirmed = max(p.term.confirmed, readID)
	p.watchers.Notify()
}

// AwaitReadIndex waits for the answer to a ReadIndex request.
func (p *Partition) AwaitReadIndex(t *sched.Task, readID int64) error {
	if p.IsConfirmed(readID) {
		return nil
	}
	return p.awaitInTerm(t, func() bool { return p.IsConfirmed(readID) })
}

func (p *Partition) awaitInTerm(t *sched.Task, done func() bool) error {
	var moved sched.Signal
	p.Watch(&moved)
	defer p.Unwatch(&moved)
	deadline := t.Now().Add(maxTermWait)
	for !done() {
		if _, failure := p.Committed(); failure != nil {
			return failure
		}
		if err := t.Wait(&moved, deadline); err != nil {
			return err
		}
	}
	return nil
}
