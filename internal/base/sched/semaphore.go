package sched

import (
	"slices"
	"sync"
)

// Semaphore hands out units of a bounded resource, first come first served.
// With one unit it is a lock that may be held across waits.
type Semaphore struct {
	mu       sync.Mutex
	capacity int64
	used     int64
	waiting  []*claim
}

type claim struct {
	units   int64
	granted bool
	signal  Signal
}

// NewSemaphore returns a semaphore with capacity units free.
func NewSemaphore(capacity int64) *Semaphore { return &Semaphore{capacity: capacity} }

// Acquire takes units, or returns ErrCanceled. A claim above the capacity is
// granted when nothing else is held, so that it cannot wait for ever.
func (s *Semaphore) Acquire(t *Task, units int64) error {
	s.mu.Lock()
	if len(s.waiting) == 0 && s.fits(units) {
		s.used += units
		s.mu.Unlock()
		return nil
	}
	c := &claim{units: units}
	s.waiting = append(s.waiting, c)
	s.mu.Unlock()

	err := t.Wait(&c.signal, Forever)
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.granted {
		return nil
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(other *claim) bool { return other == c })
	s.grant()
	return err
}

// Release gives back units that Acquire took.
func (s *Semaphore) Release(units int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used -= units
	s.grant()
}

func (s *Semaphore) fits(units int64) bool { return s.used == 0 || s.used+units <= s.capacity }

func (s *Semaphore) grant() {
	for len(s.waiting) > 0 && s.fits(s.waiting[0].units) {
		c := s.waiting[0]
		s.waiting = s.waiting[1:]
		s.used += c.units
		c.granted = true
		c.signal.Notify()
	}
}
