package audit

import (
	"maps"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// settleTime is how long the audit waits for every reader that might be a new
	// owner's to show itself, and for an aborted transaction's markers.
	settleTime = 500 * time.Millisecond
	// saveInterval is how stale a group's stored progress may be. Findings are stored at once.
	saveInterval = 10 * time.Second
)

// Audit is safe for concurrent use.
//
// Every request that it observes takes mu, so nothing slow happens under it: no I/O and no
// encoding. One flush at a time takes what the model has yielded, and does the rest.
type Audit struct {
	env  Env
	wake sched.Signal
	made metrics.Tally[string] // by countKey
	// offAtMark is the mark that was in force when the node last ran without an audit, if it ever did.
	offAtMark *int64

	mu       sched.Mutex // guards this group
	awake    bool        // a flush is coming
	backlog  backlog
	model    model // use lockModel to reach it
	outboxes []*outbox
	relayed  sched.Watchers
	askers   map[uint64]bool // connections that other nodes know of

	flushing *sched.Semaphore // guards this group
	ledger   ledger
	copies   ledger // of other nodes
	// mark is the model's, as of the present flush.
	mark      int64
	savedAt   time.Time
	saved     bookkeeping
	unsaved   map[string][]byte
	openReads []uncommittedRead
}

// Open loads what earlier runs found and knew, and starts the audit's task.
func Open(t *sched.Task, env Env) (*Audit, error) {
	a := &Audit{env: env, model: newModel(env.Logs.TopicID), flushing: sched.NewSemaphore(1), unsaved: map[string][]byte{}}
	a.mu.Init(env.Scope.Host(), sched.RankBacklog)
	if env.MemoryBytes > 0 {
		a.model.maxTracked = int(min(env.MemoryBytes/trackedBytes, MaxTracked))
	}
	a.model.inProxy = env.IsInProxy
	if env.Cluster != nil {
		a.askers = map[uint64]bool{}
		a.model.inCluster = true
	}
	if err := a.load(t); err != nil {
		return nil, err
	}
	env.Scope.Go("audit", a.run)
	return a, nil
}

// Observe is the audit's event.Observer.
func (a *Audit) Observe(at time.Time, e event.Event) {
	if IsRoutine(e) {
		a.enqueue(at, e)
	} else if concernsAudit(e) {
		a.observe(sighting{at: at, origin: ownNode}, e)
	}
}

// concernsAudit spares the lock for the frequent events that change nothing.
func concernsAudit(e event.Event) bool {
	switch e := e.(type) {
	case event.Written:
		return len(e.Digests) > 0
	case event.OffsetFetched:
		// A consumer asks for its own partitions, over a connection. Tools and the console do not.
		return !e.All && e.Connection != 0
	case event.TransactionDecided:
		return !e.Commit
	case event.Delivered, event.ReplicaMoved, event.TransactionEnrolled, event.TransactionCompleted:
		return false
	default:
		return true
	}
}

// observe folds an event at once.
func (a *Audit) observe(seen sighting, e event.Event) {
	switch e := e.(type) {
	case event.JoinRequested:
		seen.ends = e.Ends
		if e.Ends == nil {
			seen.ends = a.endsOf(e.Topics)
		}
	case event.Assigned:
		var topics []string
		for _, p := range e.Partitions {
			topics = append(topics, p.Topic)
		}
		seen.ends = a.endsOf(topics)
	case event.OffsetFetched:
		seen.offsets = a.offsetsOf(e.Partition)
	case event.CommitFound:
		seen.offsets = a.offsetsOf(e.Partition)
	case event.Committed:
		if e.MemberID == "" {
			seen.offsets = a.offsetsOf(e.Partition)
		}
	}
	a.lockModel()
	defer a.mu.Unlock()
	a.model.fold(seen, e)
	if seen.origin == ownNode && a.env.Cluster != nil {
		a.relayEvent(seen.at, e)
	}
	a.wakeUp()
}

// wakeUp needs the audit's lock.
func (a *Audit) wakeUp() {
	if !a.awake {
		a.awake = true
		a.wake.Notify()
	}
}

func (a *Audit) offsetsOf(name event.Partition) Span {
	log := a.env.Logs.Log(name)
	if log == nil {
		return Span{0, unknownEnd}
	}
	bounds := log.Bounds()
	return Span{bounds.Start, bounds.End}
}

func (a *Audit) endsOf(topics []string) map[string][]int64 {
	ends := map[string][]int64{}
	for _, topic := range topics {
		if _, done := ends[topic]; done {
			continue
		}
		ends[topic] = nil
		for index := range a.env.Logs.Partitions(topic) {
			ends[topic] = append(ends[topic], a.offsetsOf(event.Partition{Topic: topic, Index: index}).To)
		}
	}
	return ends
}

func (a *Audit) run(t *sched.Task) {
	retryAt := t.Now()
	for {
		_ = t.Wait(&a.wake, retryAt)
		if t.Sleep(settleTime) != nil {
			return
		}
		// The store reports its own faults, and what is unsaved stays so until it mends.
		more, _ := a.flush(t, false)
		retryAt = sched.Forever
		if more {
			retryAt = t.Now().Add(settleTime)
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

	a.lockModel()
	m := &a.model
	a.awake = false
	a.mark = m.mark
	m.review(now)
	yielded := m.yield
	m.yield = yield{}
	// Progress is stored with the findings that it led to, so that a crash repeats none.
	var changes map[string]any
	if everything || len(yielded.suspicions) > 0 || m.urgent || now.Sub(a.savedAt) >= saveInterval {
		changes = a.takeChanges()
		a.savedAt = now
	}
	more = m.hasWorkDue()
	a.mu.Unlock()

	maps.Copy(a.unsaved, encodeAll(changes))
	a.digest(t, yielded)
	err = a.store(t)
	return more || err != nil, err
}

// digest makes findings of what the model has yielded.
func (a *Audit) digest(t *sched.Task, yielded yield) {
	for _, delivery := range yielded.deliveries {
		a.env.Delivered(delivery)
	}
	for class, count := range yielded.dropped { // unordered: they are added up
		a.ledger.dropped.note(class, a.mark, count)
	}
	a.discountIfCutOff(t, yielded.suspicions)
	a.confirmRewinds(t, yielded.suspicions)
	for _, s := range yielded.suspicions {
		a.checkAgainstLog(t, s, a.record)
	}
	for _, r := range yielded.revisions {
		a.revise(r)
	}
	a.checkUncommittedReads(t, yielded.reads)
}

// Close stores all that is known. The node must have stopped serving.
func (a *Audit) Close(t *sched.Task) error {
	now := t.Now()
	a.lockModel()
	var all []*progress
	a.model.eachProgress(func(p *progress) { all = append(all, p) })
	for _, p := range all {
		a.model.concludeAll(now, p)
	}
	a.mu.Unlock()
	if _, err := a.flush(t, true); err != nil {
		return err
	}
	return a.env.Store.Save(t, map[string][]byte{closedKey: encode(true)})
}
