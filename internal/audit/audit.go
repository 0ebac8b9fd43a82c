// Package audit folds the broker's events into findings: the offsets that a group
// skipped or was served twice, and those that are at risk of either.
//
// Observing only updates a small model under one lock, and notes suspicions. A task
// then checks each suspicion against the log, to leave out markers, aborted records
// and compacted offsets, and stores what is left. docs/audit.md has the rules.
package audit

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/metrics"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

const (
	// settleTime is how long the audit waits for every reader that might be a new
	// owner's to show itself, and for an aborted transaction's markers.
	settleTime = 500 * time.Millisecond
	// saveInterval is how stale a group's stored progress may be. Findings are stored at once.
	saveInterval = 10 * time.Second
)

// Env is what an audit needs of its node.
type Env struct {
	Scope  *sched.Scope
	Logger *slog.Logger
	// Store is a compacted log of the audit's own.
	Store *partition.Partition
	// Partitions returns a topic's partitions by index, or none. One is nil if the node has no replica.
	Partitions func(topic string) []*partition.Partition
	// TopicID tells a topic from an earlier one of its name. It takes no lock.
	TopicID func(topic string) string
	// Cluster is nil on one node.
	Cluster *Cluster
}

// Audit is safe for concurrent use.
type Audit struct {
	env  Env
	wake sched.Signal
	made metrics.Tally[string] // by countKey

	mu    sched.Mutex
	model model
	awake bool // a flush is coming

	outboxes []*outbox
	relayed  sched.Watchers
	askers   map[uint64]bool // connections that other nodes know of

	flushing  *sched.Semaphore // guards what follows
	ledger    ledger
	copies    ledger // of other nodes
	savedAt   time.Time
	unsaved   map[string][]byte
	openReads []uncommittedRead
}

// Open loads what earlier runs found and knew, and starts the audit's task.
func Open(t *sched.Task, env Env) (*Audit, error) {
	a := &Audit{env: env, model: newModel(env.TopicID), flushing: sched.NewSemaphore(1), unsaved: map[string][]byte{}}
	a.mu.Init(env.Scope.Host(), sched.RankLeaf)
	if env.Cluster != nil {
		a.askers, a.model.inCluster, a.model.coordinates = map[uint64]bool{}, true, env.Cluster.Coordinates
	}
	if err := a.load(t); err != nil {
		return nil, err
	}
	env.Scope.Go("audit", a.run)
	return a, nil
}

// Observe is the audit's event.Observer.
func (a *Audit) Observe(at time.Time, e event.Event) { a.observe(at, e, ownNode) }

func (a *Audit) observe(at time.Time, e event.Event, origin int32) {
	var ends map[string][]int64
	switch e := e.(type) {
	case event.Written:
		if e.Digest == 0 {
			return
		}
	case event.JoinRequested:
		ends = a.endsOf(e.Topics, nil)
	case event.Assigned:
		ends = a.endsOf(nil, e.Partitions)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.model.fold(at, e, ends, origin)
	if origin == ownNode && a.env.Cluster != nil {
		if it, urgent := a.itemOf(e); it != nil {
			a.relay(*it, urgent)
		}
	}
	a.wakeUp()
}

func (a *Audit) wakeUp() {
	if !a.awake {
		a.awake = true
		a.wake.Notify()
	}
}

// endsOf reads the logs before the audit is locked.
func (a *Audit) endsOf(topics []string, partitions []event.Partition) map[string][]int64 {
	ends := map[string][]int64{}
	add := func(topic string) {
		if _, done := ends[topic]; done {
			return
		}
		ends[topic] = nil
		for _, p := range a.env.Partitions(topic) {
			end := int64(unknownEnd)
			if p != nil {
				end = p.Bounds().End
			}
			ends[topic] = append(ends[topic], end)
		}
	}
	for _, topic := range topics {
		add(topic)
	}
	for _, p := range partitions {
		add(p.Topic)
	}
	return ends
}

func (a *Audit) run(t *sched.Task) {
	var retryAt time.Time
	for {
		if _ = t.Wait(&a.wake, retryAt); t.Sleep(settleTime) != nil {
			return
		}
		// The store reports its own faults, and what is unsaved stays so until it mends.
		if more, _ := a.flush(t, false); more {
			retryAt = t.Now().Add(settleTime)
		} else {
			retryAt = sched.Forever
		}
	}
}

// flush turns suspicions into stored findings. more tells whether something is left
// that needs no further event to fall due.
func (a *Audit) flush(t *sched.Task, everything bool) (more bool, err error) {
	if err := a.flushing.Acquire(t, 1); err != nil {
		return false, err
	}
	defer a.flushing.Release(1)
	now := t.Now()

	a.mu.Lock()
	a.awake = false
	a.model.review(now)
	suspicions, reads := a.model.takeSuspicions(), a.model.takeUncommittedReads()
	a.ledger.dropped, a.model.dropped = a.ledger.dropped+a.model.dropped, 0
	// Progress is stored with the findings that it led to, so that a crash repeats none.
	if everything || len(suspicions) > 0 || a.model.urgent || now.Sub(a.savedAt) >= saveInterval {
		a.saveChanges()
		a.savedAt = now
	}
	more = len(a.model.changed) > 0 || len(a.model.undecided) > 0
	a.mu.Unlock()

	for _, s := range suspicions {
		a.confirm(t, s)
	}
	a.checkUncommittedReads(t, reads)
	err = a.store(t)
	return more || err != nil, err
}

// Report covers every request that was answered before the call, for which it may
// wait half a second. What it returns has been stored.
func (a *Audit) Report(t *sched.Task, filter Filter) (Report, error) {
	a.mu.Lock()
	settled := a.model.settledAt()
	a.mu.Unlock()
	if wait := settled.Sub(t.Now()); !settled.IsZero() && wait > 0 {
		if err := t.Sleep(wait); err != nil {
			return Report{}, err
		}
	}
	if _, err := a.flush(t, true); err != nil {
		return Report{}, err
	}

	if err := a.flushing.Acquire(t, 1); err != nil {
		return Report{}, err
	}
	defer a.flushing.Release(1)
	if err := a.store(t); err != nil { // another flush may have come between, and failed
		return Report{}, err
	}
	report := Report{Findings: append(a.ledger.list(filter), a.copies.list(filter)...), Dropped: a.ledger.dropped}
	a.mu.Lock()
	uncommitted := a.model.uncommittedOwners(filter)
	a.mu.Unlock()
	for _, f := range uncommitted {
		if p := a.partition(event.Partition{Topic: f.Topic, Index: f.Partition}); p != nil {
			bounds := p.Bounds()
			f.FirstOffset = max(f.FirstOffset, bounds.Start)
			f.Records = max(bounds.HighWatermark-f.FirstOffset, 0)
			f.LastOffset = f.FirstOffset + cmp.Or(f.Records, 1) - 1
			f.explain()
			report.Findings = append(report.Findings, f)
		}
	}
	return report, nil
}

// Close stores all that is known. The node must have stopped serving.
func (a *Audit) Close(t *sched.Task) error {
	a.mu.Lock()
	a.model.decideAll()
	a.mu.Unlock()
	_, err := a.flush(t, true)
	return err
}

func (a *Audit) partition(name event.Partition) *partition.Partition {
	if partitions := a.env.Partitions(name.Topic); int(name.Index) < len(partitions) {
		return partitions[name.Index]
	}
	return nil
}
