package coord

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

const (
	// CommitTimeout bounds an operation's wait for its commit.
	CommitTimeout = 30 * time.Second
	reloadDelay   = time.Second
)

// Env is what the shards of a node share.
type Env struct {
	Scope    *sched.Scope
	Logger   *slog.Logger
	Observer event.Observer
	// CatchUp, if it is set, runs between the start of a term and the load of its shard. It
	// brings what machines read outside their log up to what earlier leaders saw.
	CatchUp func(*sched.Task) error
	Memory  Memory
}

// Memory pays for what one coordinator's machines hold. No other coordinator shares it.
type Memory struct {
	// Stored is for a [Sized] machine, and Live for a [Busy] one.
	Stored, Live *partition.Budget
}

// Shard runs one machine over one partition, of which it must be the only writer.
type Shard[M Machine] struct {
	env        Env
	scope      *sched.Scope
	log        *partition.Partition
	newMachine func() M

	mu      sched.Mutex
	current *run  // nil unless active
	refusal error // the answer while it is not
}

// NewShard returns a shard that refuses operations until it is loaded. Call it when
// this node becomes the partition's leader.
func NewShard[M Machine](env Env, log *partition.Partition, newMachine func() M) *Shard[M] {
	s := &Shard[M]{env: env, scope: env.Scope.Child(), log: log, newMachine: newMachine, refusal: kerr.CoordinatorLoadInProgress}
	s.mu.Init(env.Scope.Host(), sched.RankShard)
	return s
}

// Log is the shard's partition, for reading and for guards.
func (s *Shard[M]) Log() *partition.Partition { return s.log }

// Load replays the log into a fresh machine, off the lock, and makes the shard active.
func (s *Shard[M]) Load(t *sched.Task) error {
	end := s.log.Bounds().End
	if err := s.log.AwaitCommit(t, partition.Receipt{LastOffset: end - 1, LeaderEpoch: s.log.LeaderEpoch()}, sched.Forever); err != nil {
		return err
	}
	machine := s.newMachine()
	if err := s.log.Scan(t, 0, func(b batch.Batch) error { return replayBatch(machine, b) }); err != nil {
		name := s.log.Name()
		return fmt.Errorf("loading %s-%d: %w", name.Topic, name.Index, err)
	}
	r := &run{machine: machine, log: s.log, scope: s.scope.Child(), observer: s.env.Observer, written: end, memory: s.env.Memory}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = r
	r.execute(t.Now(), machine.Loaded)
	r.release()
	r.scope.Go("shard", func(t *sched.Task) { s.serve(t, r) })
	return nil
}

func replayBatch(machine Machine, b batch.Batch) error {
	if b.Control() {
		marker, err := b.Marker()
		if transactional, ok := machine.(Transactional); ok && err == nil {
			transactional.EndTransaction(nil, marker.ProducerID, marker.Commit)
		}
		return err
	}
	var replayErr error
	err := b.Each(func(r *batch.Record) bool {
		entry := Entry{Offset: r.Offset, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), ProducerID: b.ProducerID()}
		if err := machine.Replay(entry); err != nil {
			replayErr = fmt.Errorf("the record at offset %d: %w", r.Offset, err)
		}
		return replayErr == nil
	})
	return cmp.Or(err, replayErr)
}

// Unload ends the shard for good, failing its waiters with NOT_COORDINATOR. Call it
// when this node stops leading the partition.
func (s *Shard[M]) Unload() { s.scope.Cancel() }

// serve fires timers and releases effects for as long as r lives, then replaces it.
func (s *Shard[M]) serve(t *sched.Task, r *run) {
	s.log.Watch(&r.wake)
	defer s.log.Unwatch(&r.wake)
	for t.Err() == nil {
		s.mu.Lock()
		now := t.Now()
		fire, due := r.timers.popDue(now)
		if due && t.Err() == nil {
			r.execute(now, fire)
		}
		r.release()
		deadline := r.timers.next()
		r.wakeAt = deadline
		s.mu.Unlock()
		if !due {
			_ = t.Wait(&r.wake, deadline)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.refusal = nil, kerr.NotCoordinator
	r.charge(0, 0)
	if r.failure != nil {
		if bug, ok := errors.AsType[*sched.PanicError](r.failure); ok {
			s.env.Logger.Error("reloading a coordinator; please report this", "error", bug, "stack", bug.Stack)
		} else if errors.Is(r.failure, errOperationTooLarge) {
			s.env.Logger.Error("reloading a coordinator", "error", r.failure)
		}
		s.refusal = unavailable(r.failure)
		s.scope.Go("reload", s.reload)
	}
}

func unavailable(cause error) error {
	if errors.Is(cause, kerr.NotLeaderForPartition) {
		return kerr.NotCoordinator
	}
	return errcode.New(kerr.CoordinatorNotAvailable, "the coordinator cannot write its log: %s", cause.Error())
}

func (s *Shard[M]) reload(t *sched.Task) {
	for t.Sleep(reloadDelay) == nil {
		if _, failure := s.log.Committed(); failure != nil {
			return // the partition has said why, and only a restart mends it
		}
		err := s.Load(t)
		if err == nil || errors.Is(err, sched.ErrCanceled) {
			return
		}
		s.env.Logger.Error("cannot reload a coordinator", "error", err)
	}
}

// Do runs an operation and waits until what it wrote or read is committed. The
// operation leaves its answer in variables of the caller, which may use them only if
// Do returns nil. An error carries a code that makes clients retry; after one, the
// operation may or may not have taken effect.
func (s *Shard[M]) Do(t *sched.Task, operation func(M, *Op)) error {
	pending, err := s.Start(t.Now(), operation)
	if err != nil {
		return err
	}
	return pending.Wait(t)
}

// Start is the first half of Do, for a caller that has several operations share a commit.
func (s *Shard[M]) Start(now time.Time, operation func(M, *Op)) (Pending, error) {
	return s.start(func(r *run) error {
		r.execute(now, func(op *Op) { operation(r.machine.(M), op) })
		return nil
	})
}

// StartMarker ends a transaction through the shard, so that the log and the machine
// see it in the same order. The machine must be Transactional.
func (s *Shard[M]) StartMarker(now time.Time, m batch.Marker, guard partition.Guard) (Pending, error) {
	return s.start(func(r *run) error {
		receipt, err := r.log.Append(now, m.Batch(now.UnixMilli()), guard)
		if err != nil {
			return err
		}
		r.written = receipt.LastOffset + 1
		r.execute(now, func(op *Op) { r.machine.(Transactional).EndTransaction(op, m.ProducerID, m.Commit) })
		return nil
	})
}

func (s *Shard[M]) start(step func(*run) error) (Pending, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.current
	if r == nil && s.log.Deposed() {
		// Its load may wait for other nodes, and a client that is told of a load does not look for another coordinator.
		return Pending{}, kerr.NotCoordinator
	}
	if r == nil {
		return Pending{}, s.refusal
	}
	if s.scope.Canceled() {
		return Pending{}, kerr.NotCoordinator
	}
	var readID int64
	if before, waiting := r.written, len(r.held); r.failure == nil {
		if err := step(r); err != nil {
			return Pending{}, err
		}
		// Only a commit shows that no other node has taken over, so a read has to ask.
		if r.written == before {
			readID = r.log.ReadIndex()
			if len(r.held) > waiting {
				r.held[waiting].readID = readID
			}
		}
	}
	if r.release() && readID == 0 {
		return Pending{}, nil
	}
	if r.failure != nil {
		return Pending{}, unavailable(r.failure)
	}
	ticket := &Ticket[struct{}]{loaded: r.scope}
	r.held = append(r.held, heldEffects{until: r.written, readID: readID, effects: []func(){func() { ticket.settle(struct{}{}) }}})
	return Pending{ticket, r.log, readID}, nil
}

// Pending is an operation that has run and may not be committed yet.
type Pending struct {
	ticket *Ticket[struct{}]
	log    *partition.Partition
	readID int64
}

// WaitForRecord is Wait for an answer that rests on no record after the one at offset, and
// so need not wait for what others have written since.
func (p Pending) WaitForRecord(t *sched.Task, offset int64) error {
	if p.ticket == nil {
		return nil
	}
	if committed, _ := p.log.Committed(); committed <= offset {
		return p.Wait(t)
	}
	if err := p.log.AwaitReadIndex(t, p.readID); err != nil {
		return unavailable(err)
	}
	return nil
}

// Wait returns nil once the operation is committed and its effects have run.
func (p Pending) Wait(t *sched.Task) error {
	if p.ticket == nil {
		return nil
	}
	_, err := p.ticket.Wait(t, t.Now().Add(CommitTimeout))
	if errors.Is(err, sched.ErrDeadline) || errors.Is(err, sched.ErrCanceled) {
		return unconfirmed(err)
	}
	return err
}

func unconfirmed(cause error) error {
	return errcode.New(kerr.CoordinatorNotAvailable, "the coordinator's write was not confirmed: %w", cause)
}
