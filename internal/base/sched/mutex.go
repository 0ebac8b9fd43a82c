package sched

import "sync"

// Rank orders locks: a task may take only a lock of higher rank than all that
// it holds.
type Rank int

// The lock order of the broker, outermost first.
const (
	RankShard     Rank = 10 // a coordinator shard
	RankShare     Rank = 20 // acquisition state, which looks at its partition
	RankRegistry  Rank = 30 // a table of partitions, sessions or connections
	RankPartition Rank = 40
	RankLog       Rank = 50
	RankReplicas  Rank = 52 // the table of Raft groups and their leaders
	RankPeer      Rank = 54 // a link to another node
	RankBacklog   Rank = 56 // events that an observer has yet to take in
	RankLeaf      Rank = 60 // nothing is locked under it but a scheduler
	RankScheduler Rank = 70 // a queue of work, which is told of work under any lock
)

// Mutex guards short sections. Nothing may wait while it holds one; a simulated
// host panics if a task does, or if it breaks the order of ranks.
type Mutex struct {
	mu      sync.Mutex
	checker LockChecker
	rank    Rank
}

// Init must be called before the first Lock.
func (m *Mutex) Init(h Host, rank Rank) { m.checker, m.rank = h.LockChecker(), rank }

// Lock takes the mutex.
func (m *Mutex) Lock() {
	if m.checker != nil {
		m.checker.BeforeLock(m.rank)
		return
	}
	m.mu.Lock()
}

// Unlock releases the mutex.
func (m *Mutex) Unlock() {
	if m.checker != nil {
		m.checker.AfterUnlock(m.rank)
		return
	}
	m.mu.Unlock()
}
