// Package coord is the runtime that every coordinator shares: groups, transactions,
// share state and metadata. A coordinator is a Machine whose durable state is a
// replay of keyed records; each Shard runs one over one partition.
//
// An operation locks the shard, decides, and writes records that are replayed at
// once and appended as one batch. Its answer and effects are held back until
// everything that the shard had written by then is committed. A read waits in the
// same way, so nobody acts on state that a crash could undo, and no state is ever
// rolled back: if an append fails, the machine is discarded and loaded again.
package coord

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

// MaxOperationBytes bounds the keys and values that one operation writes. They make one
// batch, which a link between nodes must be able to carry.
const MaxOperationBytes = 128 << 20

var errOperationTooLarge = errors.New("the records of one change come to more than 128 MiB; use shorter ids, or fewer partitions in a group")

// Machine is a coordinator's state. It has no lock, clock or I/O of its own.
type Machine interface {
	// Replay applies one record, whether just written or being loaded. It may keep
	// the entry's slices. An error means that the record cannot be understood.
	Replay(Entry) error
	// Loaded is the first operation after loading. It restarts timers and resumes
	// unfinished work.
	Loaded(*Op)
}

// Transactional is a Machine whose records may be written inside transactions.
type Transactional interface {
	// EndTransaction applies a marker. op is nil while the log is being loaded.
	EndTransaction(op *Op, producerID int64, commit bool)
}

// Sized is a Machine whose memory counts against the node's. It calls Op.CheckRoom before it takes on new state.
type Sized interface {
	// StateBytes estimates what it holds. It is asked after every operation.
	StateBytes() int64
}

// Busy is a Machine that also holds state only while clients are at work, such as the members of groups. That has
// a budget of its own, so that what is merely stored stops nobody's work. It calls Op.CheckLiveRoom before it takes on more.
type Busy interface {
	// LiveBytes estimates that state. It is asked after every operation.
	LiveBytes() int64
}

// Entry is one record of a coordinator's log. A nil Value is a tombstone.
type Entry struct {
	Offset     int64
	Key, Value []byte
	// ProducerID is batch.NoProducerID unless the record is part of a transaction.
	ProducerID int64
}

// Op is what an operation may do. It is valid only during the operation.
type Op struct {
	Now time.Time

	run     *run
	next    int64 // the offset of the next record
	writer  batch.Producer
	guard   partition.Guard
	records []batch.Record
	bytes   int // of their keys and values
	effects []func()
	failure error
}

// Write replays a record now, and adds it to the operation's batch, which is stored
// whole or not at all. The slices must not be changed afterwards.
func (op *Op) Write(key, value []byte) {
	entry := Entry{Offset: op.next, Key: key, Value: value, ProducerID: op.writer.ID}
	if err := op.run.machine.Replay(entry); err != nil && op.failure == nil {
		op.failure = fmt.Errorf("a record just made cannot be replayed: %w", err)
	}
	op.bytes += len(key) + len(value)
	if op.bytes > MaxOperationBytes {
		op.failure = errOperationTooLarge
		return
	}
	op.next++
	op.records = append(op.records, batch.Record{Timestamp: op.Now.UnixMilli(), Key: key, Value: value})
}

// InTransaction makes the operation's records part of a producer's transaction. It
// must come before any Write, and the operation must write nothing if it fails.
func (op *Op) InTransaction(producerID int64, epoch int16, guard partition.Guard) error {
	writer := batch.Producer{ID: producerID, Epoch: epoch, BaseSequence: -1, Transactional: true}
	if err := op.run.log.Admits(writer, guard); err != nil {
		return err
	}
	op.writer, op.guard = writer, guard
	return nil
}

// Then runs effect once the operation is committed, in the order of the log, even
// if the caller has gone. It runs under the shard's lock, so it must not wait or use
// a shard. It is dropped if the shard unloads first.
func (op *Op) Then(effect func()) { op.effects = append(op.effects, effect) }

// Go starts a task once the operation is committed. Unloading cancels it.
func (op *Op) Go(name string, task func(*sched.Task)) {
	scope := op.run.scope
	op.Then(func() { scope.Go(name, task) })
}

// Emit tells the observer of e once the operation is committed.
func (op *Op) Emit(e event.Event) {
	if observer, at := op.run.observer, op.Now; observer != nil {
		op.Then(func() { observer(at, e) })
	}
}

// Schedule runs fire as an operation at a time, in place of any timer with that key.
// Timers are not stored: Loaded sets them again.
func (op *Op) Schedule(key string, at time.Time, fire func(*Op)) { op.run.timers.set(key, at, fire) }

// Fire runs a timer within this operation, ahead of its time. It does nothing if the timer is not set.
func (op *Op) Fire(key string) {
	pending := op.run.timers.byKey[key]
	if pending != nil {
		op.Cancel(key)
		pending.fire(op)
	}
}

// Cancel removes a timer, if it is set.
func (op *Op) Cancel(key string) { op.run.timers.cancel(key) }

// NewID returns a random UUID from the host.
func (op *Op) NewID() [16]byte { return sched.NewID(op.run.scope.Host()) }

// LeaderEpoch is the epoch of the shard's partition: the coordinator epoch.
func (op *Op) LeaderEpoch() int32 { return op.run.log.LeaderEpoch() }

// CheckRoom refuses new state once the coordinator's shards on this node hold their share of its memory.
func (op *Op) CheckRoom() error { return op.run.memory.Stored.CheckRoom() }

// CheckLiveRoom is CheckRoom for the state of a [Busy] machine.
func (op *Op) CheckLiveRoom() error { return op.run.memory.Live.CheckRoom() }
