package batch

import (
	"errors"

	"github.com/weirmq/weir/internal/base/sched"
)

// OrdinaryBytes covers the inflated records of nearly every real batch.
const OrdinaryBytes = 8 << 20

// Pool bounds the memory that a node spends on inflating and rewriting batches.
//
// A batch's size shows only once it is inflated. So several tasks at a time try within
// OrdinaryBytes, and those that fail try again one at a time, where they hold up only each
// other. Work that holds a turn must not ask for another, nor wait for a client or another node.
type Pool struct {
	ordinary, large *sched.Semaphore
}

// NewPool returns a pool with so many ordinary turns, and one large one.
func NewPool(ordinaryTurns int64) *Pool {
	return &Pool{ordinary: sched.NewSemaphore(ordinaryTurns), large: sched.NewSemaphore(1)}
}

// Ordinary runs work that inflates nothing past OrdinaryBytes.
func (p *Pool) Ordinary(t *sched.Task, work func() error) error { return inTurn(t, p.ordinary, work) }

// Large runs work that may inflate a batch of any size.
func (p *Pool) Large(t *sched.Task, work func() error) error { return inTurn(t, p.large, work) }

func inTurn(t *sched.Task, turns *sched.Semaphore, work func() error) error {
	if err := turns.Acquire(t, 1); err != nil {
		return err
	}
	defer turns.Release(1)
	return work()
}

// Do runs work in an ordinary turn and, if it fails with ErrInflatesTooFar, again in the large one.
func (p *Pool) Do(t *sched.Task, work func(maxInflatedBytes int) error) error {
	err := p.Ordinary(t, func() error { return work(OrdinaryBytes) })
	if !errors.Is(err, ErrInflatesTooFar) {
		return err
	}
	return p.Large(t, func() error { return work(MaxDecompressedBytes) })
}

// Afford runs work, which may inflate b without a bound, in the smallest turn that b fits. To learn
// which that is, it inflates b once itself.
func (p *Pool) Afford(t *sched.Task, b Batch, work func() error) error {
	if b.Codec() == None {
		return work()
	}
	var tooLarge bool
	err := p.Ordinary(t, func() error {
		tooLarge = errors.Is(b.EachWithin(OrdinaryBytes, func(*Record) bool { return false }), ErrInflatesTooFar)
		if tooLarge {
			return nil
		}
		return work()
	})
	if tooLarge {
		return p.Large(t, work)
	}
	return err
}

// Each is b.Each within the pool.
func (p *Pool) Each(t *sched.Task, b Batch, visit func(*Record) bool) error {
	if b.Codec() == None {
		return b.Each(visit)
	}
	return p.Do(t, func(maxInflatedBytes int) error { return b.EachWithin(maxInflatedBytes, visit) })
}

// EachWithin is b.EachWithin in the turn that its bound calls for.
func (p *Pool) EachWithin(t *sched.Task, b Batch, maxInflatedBytes int, visit func(*Record) bool) error {
	work := func() error { return b.EachWithin(maxInflatedBytes, visit) }
	switch {
	case b.Codec() == None:
		return work()
	case maxInflatedBytes <= OrdinaryBytes:
		return p.Ordinary(t, work)
	default:
		return p.Large(t, work)
	}
}
