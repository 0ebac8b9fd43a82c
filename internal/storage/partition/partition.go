// Package partition is one partition as its leader sees it: it admits writes,
// applies them to the log, keeps producers' state and the commit point, and tells
// waiters when that point moves. It never calls upward; it only notifies signals.
package partition

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// Env is what the partitions of a node share.
type Env struct {
	// Scope runs flushers.
	Scope    *sched.Scope
	Store    *seglog.Store
	Observer event.Observer
	// Journal may be nil, and each partition then syncs for itself.
	Journal *Journal
	// Producers pays for the producer ids that partitions remember.
	Producers *Budget
}

// Spec identifies a partition and says where it is kept.
type Spec struct {
	Name event.Partition
	// TopicID is zero for a log whose batches the journal does not take: a replica, or one of the node's own.
	TopicID     [16]byte
	Dir         string
	LeaderEpoch int32
}

// Partition is safe for concurrent use. Its errors carry Kafka's codes.
type Partition struct {
	*stored
	// term is nil on one node, and in the value that stands for a replica whatever its role.
	term *term
}

// stored is this node's copy of a partition.
type stored struct {
	env        Env
	spec       Spec
	config     atomic.Pointer[Config]
	current    atomic.Pointer[seglog.Log] // an import replaces it, under the lock
	importing  *sched.Semaphore
	mending    atomic.Bool
	resupplier atomic.Pointer[Resupplier]

	mu        sched.Mutex
	state     logState
	committed int64 // the high watermark
	failure   error // why nothing more will be committed
	watchers  sched.Watchers
	flusher   groupCommit
	leading   *term // nil unless one is under way
	deleted   bool

	chargedProducers int64
}

// New returns a partition that has never been written to. It touches no file.
func New(env Env, spec Spec, config *Config) *Partition {
	p := newPartition(env, spec, config)
	p.current.Store(seglog.New(env.Store, spec.Dir, (*recoverable)(p)))
	return p
}

// Open recovers a partition from its directory, if it has one.
func Open(t *sched.Task, env Env, spec Spec, config *Config) (*Partition, error) {
	p := newPartition(env, spec, config)
	log, err := seglog.Open(t, env.Store, spec.Dir, (*recoverable)(p), config.layout())
	if err != nil {
		return nil, err
	}
	return p.resume(t, log)
}

// resume completes the opening of a partition whose log has been recovered.
func (p *Partition) resume(t *sched.Task, log *seglog.Log) (*Partition, error) {
	config := p.Config()
	p.current.Store(log)
	_, p.state.end = log.Range()
	journaled, err := p.replayJournal(t.Now())
	if err != nil {
		return nil, err
	}
	// A killed process leaves writes that are only in the page cache.
	if config.Sync || journaled > 0 {
		log.Distrust()
	}
	if !config.Sync {
		p.flusher.unjournaled = p.state.end
		if p.state.end > 0 && !log.IsInventoried() {
			_ = p.Sync(t) // it reports for itself, and a disk that fails must still be read
		}
	} else if journaled < p.state.end {
		if _, err := log.Sync(t); err != nil {
			return nil, err
		}
	}
	p.flusher.flushPoint = p.state.end
	p.commit(p.state.end)
	p.chargeProducers()
	return p, nil
}

func newPartition(env Env, spec Spec, config *Config) *Partition {
	p := &Partition{stored: &stored{env: env, spec: spec, importing: sched.NewSemaphore(1)}}
	p.mu.Init(env.Scope.Host(), sched.RankPartition)
	p.config.Store(config)
	p.flusher.partition = p
	return p
}

func (s *stored) log() *seglog.Log { return s.current.Load() }

func (p *Partition) Name() event.Partition { return p.spec.Name }
func (p *Partition) Config() *Config       { return p.config.Load() }
func (p *Partition) Configure(c *Config)   { p.config.Store(c) }

// LeaderEpoch never changes: a new one comes with a new Partition.
func (p *Partition) LeaderEpoch() int32 {
	if p.term != nil {
		return p.term.epoch
	}
	return p.spec.LeaderEpoch
}

// Bytes is the size of the partition's data on disk.
func (p *Partition) Bytes() int64 { return p.log().Bytes() }

// CheckLeaderEpoch judges the epoch that a request names; -1 names none.
func (p *Partition) CheckLeaderEpoch(epoch int32) error {
	switch {
	case epoch == -1 || epoch == p.LeaderEpoch():
		return nil
	case epoch < p.LeaderEpoch():
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// Bounds are a partition's offsets at one moment: Start ≤ Stable ≤ HighWatermark ≤ End.
type Bounds struct {
	Start int64 `json:"Start"`
	// Stable is the last stable offset: every transaction below it is decided.
	Stable        int64 `json:"Stable"`
	HighWatermark int64 `json:"HighWatermark"`
	End           int64 `json:"End"`
}

// Visible is the offset below which a reader may see records.
func (b Bounds) Visible(readCommitted bool) int64 {
	if readCommitted {
		return b.Stable
	}
	return b.HighWatermark
}

// Bounds returns the partition's offsets.
func (p *Partition) Bounds() Bounds {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bounds()
}

// bounds needs the lock.
func (p *Partition) bounds() Bounds {
	start, _ := p.log().Range()
	start = min(start, p.committed)
	stable := max(start, p.state.transactions.stable(p.committed))
	return Bounds{Start: start, Stable: stable, HighWatermark: p.committed, End: max(p.admitting().end, p.committed)}
}

// Watch has s notified whenever the bounds move or the partition fails or is
// deleted. Register first and look afterwards, or a change can fall between.
func (p *Partition) Watch(s *sched.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers.Add(s)
}

// Unwatch undoes Watch.
func (p *Partition) Unwatch(s *sched.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers.Remove(s)
}

// Delete fails every waiter and removes the partition's files.
func (p *Partition) Delete(t *sched.Task) error {
	p.mu.Lock()
	p.failure, p.deleted = kerr.UnknownTopicOrPartition, true
	p.chargeProducers()
	p.mu.Unlock()
	err := p.log().Delete(t)
	p.notify()
	return err
}

func (p *Partition) notify() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers.Notify()
}

// translate gives a log's error its code. It reports a fault of the disk, since
// many responses have no room for a message.
func (p *Partition) translate(err error) error {
	switch {
	case err == nil || errors.Is(err, sched.ErrCanceled):
		return err
	case errors.Is(err, seglog.ErrOutOfRange):
		return kerr.OffsetOutOfRange
	case errors.Is(err, seglog.ErrReplaced):
		return kerr.NotLeaderForPartition
	case errors.Is(err, seglog.ErrClosed):
		return kerr.UnknownTopicOrPartition
	}
	p.log().Report(err)
	p.mendIfNeeded()
	return errcode.New(kerr.KafkaStorageError, "%w", err)
}
