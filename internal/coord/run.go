package coord

import (
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

// run is one life of a machine, from its load to its unload. The shard's lock guards it.
type run struct {
	machine  Machine
	log      *partition.Partition
	scope    *sched.Scope
	observer event.Observer

	memory Memory
	// What is charged to it.
	storedBytes, liveBytes int64

	written int64 // the log's end; the shard is its only writer
	held    []heldEffects
	timers  timerSet
	wake    sched.Signal // of the task that fires timers and releases effects
	wakeAt  time.Time
	failure error // why the machine no longer matches the log
}

// heldEffects wait for the log to be committed up to an offset, and for the answer to a
// ReadIndex request, if one was made.
type heldEffects struct {
	until   int64
	readID  int64
	effects []func()
}

func (r *run) execute(now time.Time, operation func(*Op)) {
	op := &Op{Now: now, run: r, next: r.written, writer: batch.Anonymous}
	// The machine may be half changed, and loading it again mends that.
	if bug := sched.Contain(r.scope.Host(), func() { operation(op) }); bug != nil {
		op.failure = bug
	}
	if op.failure == nil && len(op.records) > 0 {
		_, op.failure = r.log.Append(now, batch.Build(op.writer, batch.None, op.records...), op.guard)
		r.written = op.next
	}
	if op.failure != nil {
		r.fail(op.failure)
		return
	}
	r.charge(weigh(r.machine))
	if len(op.effects) > 0 {
		r.held = append(r.held, heldEffects{until: r.written, effects: op.effects})
	}
	if next := r.timers.next(); !next.IsZero() && (r.wakeAt.IsZero() || next.Before(r.wakeAt)) {
		r.wake.Notify()
	}
}

func weigh(machine Machine) (storedBytes, liveBytes int64) {
	if sized, ok := machine.(Sized); ok {
		storedBytes = sized.StateBytes()
	}
	if busy, ok := machine.(Busy); ok {
		liveBytes = busy.LiveBytes()
	}
	return storedBytes, liveBytes
}

// charge says what the machine holds now.
func (r *run) charge(storedBytes, liveBytes int64) {
	r.memory.Stored.Charge(storedBytes - r.storedBytes)
	r.memory.Live.Charge(liveBytes - r.liveBytes)
	r.storedBytes, r.liveBytes = storedBytes, liveBytes
}

// release runs the effects that are committed, and tells whether all writes are.
func (r *run) release() (settled bool) {
	if r.failure != nil {
		return false
	}
	committed, failure := r.log.Committed()
	for len(r.held) > 0 && r.held[0].until <= committed && r.log.IsConfirmed(r.held[0].readID) {
		for _, effect := range r.held[0].effects {
			effect()
		}
		r.held[0] = heldEffects{}
		r.held = r.held[1:]
	}
	if failure != nil {
		r.fail(failure)
	}
	return failure == nil && committed >= r.written && len(r.held) == 0
}

func (r *run) fail(err error) {
	if r.failure == nil {
		r.failure = err
		r.scope.Cancel()
	}
}
