// Package sched is the only way in which the broker core waits, tells the time
// or draws a random number. A Host supplies those three things: goroutines and
// the wall clock in production, coroutines and a virtual clock in a simulation.
//
// A function that has no *Task parameter cannot wait.
package sched

import "time"

// Host runs tasks.
type Host interface {
	Now() time.Time
	// Spawn starts run concurrently. It never runs it before returning.
	Spawn(name string, run func(Thread))
	// Random returns 64 uniform bits.
	Random() uint64
	// LockChecker is nil on a host that does not check locking.
	LockChecker() LockChecker
}

// Thread is a host's handle on one running task.
type Thread interface {
	// Park suspends the caller until Unpark or the deadline; the zero time is no
	// deadline. It may return early, and returns at once if Unpark came first.
	Park(deadline time.Time)
	// Unpark never blocks and never runs the parked task itself. It is harmless
	// once the task has ended.
	Unpark()
}

// LockChecker is told of every Mutex that the current task takes and releases.
// It stands in for the lock, so its host must never suspend a task that holds one.
type LockChecker interface {
	// BeforeLock may let other tasks run first if the caller holds no lock.
	BeforeLock(Rank)
	AfterUnlock(Rank)
}

// NewID returns 16 random bytes laid out as a version 4 UUID.
func NewID(h Host) [16]byte {
	var id [16]byte
	for half := range 2 {
		bits := h.Random()
		for i := range 8 {
			id[half*8+i] = byte(bits >> (8 * i))
		}
	}
	id[6] = id[6]&0x0f | 0x40
	id[8] = id[8]&0x3f | 0x80
	return id
}
