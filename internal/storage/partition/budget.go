package partition

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
)

// Budget is a share of a node's memory for state that outlives requests. Owners charge what they
// hold, which never fails, and refuse to take on more while it is spent. A nil Budget has no limit.
type Budget struct {
	limitBytes int64
	refusal    error
	usedBytes  atomic.Int64
}

// NewBudget returns a budget with nothing charged. Its refusal names what it pays for, and how to free some.
func NewBudget(limitBytes int64, what, advice string) *Budget {
	refusal := errcode.New(kerr.PolicyViolation, "the node holds as many %s as its memory allows; %s, or give Weir more memory", what, advice)
	return &Budget{limitBytes: limitBytes, refusal: refusal}
}

// Charge adds to what is held, or with negative bytes takes from it.
func (b *Budget) Charge(bytes int64) {
	if b != nil && bytes != 0 {
		b.usedBytes.Add(bytes)
	}
}

// Spent tells whether new state must be refused.
func (b *Budget) Spent() bool { return b != nil && b.usedBytes.Load() >= b.limitBytes }

// CheckRoom returns the refusal for new state while the budget is spent.
func (b *Budget) CheckRoom() error {
	if b.Spent() {
		return b.refusal
	}
	return nil
}

// Usage returns what is held, and the limit.
func (b *Budget) Usage() (usedBytes, limitBytes int64) { return b.usedBytes.Load(), b.limitBytes }

// producerBytes is a producer's entry in a partition, with its two copies while a checkpoint is written.
const producerBytes = 700

func (pt *producerTable) entries() int64 { return int64(len(pt.byID) + len(pt.attempts)) }

// chargeProducers brings the node's budget up to date. It must follow, under the lock, whatever adds or removes producers.
func (s *stored) chargeProducers() {
	entries := s.state.producers.entries()
	if s.leading != nil {
		entries += s.leading.ahead.producers.entries()
	}
	if s.deleted {
		entries = 0
	}
	s.env.Producers.Charge((entries - s.chargedProducers) * producerBytes)
	s.chargedProducers = entries
}

// checkRoomForProducer refuses a client's batch whose producer the partition could not afford to remember.
func (p *Partition) checkRoomForProducer(b batch.Batch) error {
	if !b.HasProducer() || !p.env.Producers.Spent() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.admitting().producers.byID[b.ProducerID()] != nil {
		return nil
	}
	return p.env.Producers.CheckRoom()
}
