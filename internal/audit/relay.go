package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// maxUnrelayed bounds what waits for one node. Past it, that node is told of a gap.
	maxUnrelayed = 50_000
	maxParcel    = 2_000
	relayRetry   = 100 * time.Millisecond
	// relayLinger is how long commits gather before they are sent.
	relayLinger = 250 * time.Millisecond
)

// Cluster is what an audit needs to work with those of other nodes.
//
// A partition is audited by its leader, which sees its fetches and holds its log. What
// coordinators see is relayed to every node, in order. Only two things must arrive before
// what a client does next, the commit that it is told of and an abort, so those answers wait
// for the relay, and no clocks are compared. Findings and progress are relayed too, so that
// they outlive the node.
type Cluster struct {
	// Serial is unique to this node's disk. Like Coordinates, it takes no lock.
	Serial      func() int32
	Coordinates func(group string) bool
	// Send has another node's audit Receive a parcel.
	Send func(t *sched.Task, node int32, parcel Parcel) error
	// CatchUp has each other node's audit Drain to this one, and returns those that did not.
	CatchUp func(t *sched.Task) (behind []int32)
	// Patience is how long an answer waits for a node.
	Patience time.Duration
}

// haste is how soon other nodes need an item. Whatever was queued before it goes with it.
type haste int

const (
	lazy haste = iota
	prompt
	// urgent must arrive before the client that caused it is answered.
	urgent
)

// outbox is what one live node has yet to be told. The audit's lock guards it.
type outbox struct {
	node   int32
	scope  *sched.Scope
	filled sched.Signal

	items []item
	// lastCommits has the place in items of each partition's last commit, if only commits follow it.
	lastCommits map[commitKey]int
	// dueAt is when the items must go, or the zero time if they must go now.
	dueAt time.Time
	// expectsCommits is set while the audit's backlog may hold commits, which are due then too.
	expectsCommits bool

	// Counts of items since the outbox began. A gap counts as one, so that it can be waited for.
	queued, lastUrgent, lastGap int64
	// tried is how many have been sent, with any result. Of the first told, each has arrived or lies in a gap that has.
	tried, told int64
}

// noteGap has the next parcel say that something before it may be missing.
func (o *outbox) noteGap() {
	o.queued++
	o.lastGap = o.queued
}

func (o *outbox) hasUntoldGap() bool { return o.lastGap > o.told }

type commitKey struct {
	group string
	event.Partition
}

// relayEvent passes on what other nodes need of an event that is not routine. It needs the audit's lock.
func (a *Audit) relayEvent(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.OffsetFetched:
		a.askers[e.Connection] = true
		a.relay(item{OffsetFetched: &e}, urgent)
	case event.TransactionDecided:
		a.relay(item{TransactionDecided: &e}, urgent)
	case event.CommitDecided:
		for _, o := range a.outboxes {
			o.add(at, item{CommitDecided: &e}, lazy)
		}
	case event.Disconnected:
		if a.askers[e.Connection] {
			delete(a.askers, e.Connection)
			a.relay(item{Disconnected: &e}, prompt)
		}
	default:
		if it, ok := itemOf(e); ok {
			a.relay(it, prompt)
		}
	}
}

// relay is for an item that is not lazy. It needs the audit's lock.
func (a *Audit) relay(it item, how haste) {
	for _, o := range a.outboxes {
		o.add(time.Time{}, it, how)
	}
}

func (o *outbox) add(at time.Time, it item, how haste) {
	if len(o.items) >= maxUnrelayed {
		o.items = nil
		o.noteGap()
		clear(o.lastCommits)
	}
	if it.Committed == nil {
		clear(o.lastCommits)
	}
	o.items = append(o.items, it)
	o.queued++
	if how == urgent {
		o.lastUrgent = o.queued
	}
	if how != lazy {
		o.hurry()
	} else if len(o.items) == 1 && !o.expectsCommits {
		o.dueAt = at.Add(relayLinger)
		o.filled.Notify()
	}
}

// expectCommits has the senders fetch a commit from the backlog in time. It needs the audit's lock.
func (a *Audit) expectCommits(at time.Time) {
	for _, o := range a.outboxes {
		if o.isIdle() {
			o.dueAt = at.Add(relayLinger)
			o.filled.Notify()
		}
		o.expectsCommits = true
	}
}

func (o *outbox) isIdle() bool { return len(o.items) == 0 && !o.expectsCommits }

// addCommit lets one item stand for a member's run of rising commits.
func (o *outbox) addCommit(at time.Time, e *event.Committed) {
	key := commitKey{e.Group, e.Partition}
	if place, found := o.lastCommits[key]; found {
		last := o.items[place].Committed
		if e.MemberID != "" && e.MemberID == last.MemberID && e.ProducerID < 0 && last.ProducerID < 0 && last.Previous <= last.Offset && last.Offset <= e.Offset {
			last.Offset = e.Offset
			return
		}
	}
	o.add(at, item{Committed: new(*e)}, lazy)
	o.lastCommits[key] = len(o.items) - 1
}

func (o *outbox) hurry() {
	o.dueAt = time.Time{}
	o.filled.Notify()
}

// NodeChanged says that another node has come up or gone down.
func (a *Audit) NodeChanged(node int32, alive bool) {
	a.lockModel()
	defer a.mu.Unlock()
	if o := a.outboxFor(node); o != nil {
		o.scope.Cancel()
		a.outboxes = without(a.outboxes, o)
	}
	a.relayed.Notify()
	a.model.loseTouchWith(node)
	if alive {
		o := &outbox{node: node, scope: a.env.Scope.Child(), lastCommits: map[commitKey]int{}}
		o.noteGap()
		a.outboxes = append(a.outboxes, o)
		o.scope.Go("audit relay", func(t *sched.Task) { a.send(t, o) })
	}
}

func (a *Audit) outboxFor(node int32) *outbox {
	for _, o := range a.outboxes {
		if o.node == node {
			return o
		}
	}
	return nil
}

func (a *Audit) send(t *sched.Task, o *outbox) {
	for t.Err() == nil {
		a.mu.Lock()
		dueAt := o.dueAt
		if o.isIdle() {
			dueAt = sched.Forever
		}
		if !o.hasUntoldGap() && (o.isIdle() || t.Now().Before(dueAt)) {
			a.mu.Unlock()
			_ = t.Wait(&o.filled, dueAt)
			continue
		}
		a.foldBacklog()
		o.expectsCommits = false
		parcel := a.takeParcel(o)
		through := o.queued - int64(len(o.items))
		a.mu.Unlock()

		err := a.env.Cluster.Send(t, o.node, parcel)
		a.mu.Lock()
		o.tried = through
		if err == nil {
			o.told = through
		} else {
			o.noteGap()
		}
		a.relayed.Notify()
		a.mu.Unlock()
		if err != nil {
			_ = t.Sleep(relayRetry)
		}
	}
}

func (a *Audit) takeParcel(o *outbox) Parcel {
	count := min(len(o.items), maxParcel)
	if o.hasUntoldGap() {
		count = len(o.items) // the present must not come before any of the past
	}
	parcel := Parcel{AfterGap: o.hasUntoldGap(), Mark: a.model.mark, Items: slices.Clone(o.items[:count])}
	o.items = slices.Delete(o.items, 0, count)
	clear(o.lastCommits)
	if !parcel.AfterGap {
		return parcel
	}
	for _, m := range a.model.sortedMembers() {
		if m.origin == ownNode && a.env.Cluster.Coordinates(m.Group) {
			assigned := m.assignment
			assigned.Restored = true
			parcel.Present = append(parcel.Present, assigned)
		}
	}
	return parcel
}

// AwaitUrgent waits until the live nodes know what they must before a consumer moves.
func (a *Audit) AwaitUrgent(t *sched.Task) {
	began := t.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range slices.Clone(a.outboxes) {
		a.awaitTried(t, o, o.lastUrgent, began)
	}
}

// Drain sends another node all that this one has seen, and tells whether it has arrived with no gap untold.
func (a *Audit) Drain(t *sched.Task, node int32) (isCaughtUp bool) {
	a.lockModel()
	defer a.mu.Unlock()
	o := a.outboxFor(node)
	if o == nil {
		return false
	}
	o.hurry()
	count := o.queued
	a.awaitTried(t, o, count, t.Now())
	return o.told >= count
}

// awaitTried needs the audit's lock, and lets go of it while it waits.
func (a *Audit) awaitTried(t *sched.Task, o *outbox, count int64, began time.Time) {
	if o.tried >= count {
		return
	}
	deadline := began.Add(a.env.Cluster.Patience)
	var moved sched.Signal
	a.relayed.Add(&moved)
	defer a.relayed.Remove(&moved)
	var err error
	for err == nil && o.tried < count && !o.scope.Canceled() {
		a.mu.Unlock()
		err = t.Wait(&moved, deadline)
		a.mu.Lock()
	}
}

// Lead says that this node has begun to lead a partition that ends at end.
func (a *Audit) Lead(now time.Time, name event.Partition, end int64) {
	a.lockModel()
	defer a.mu.Unlock()
	a.model.lead(now, name, end)
	if a.model.hasWorkDue() {
		a.wakeUp()
	}
}

// Resign says that this node no longer leads a partition, and relays where its audit stands.
func (a *Audit) Resign(now time.Time, name event.Partition) {
	a.lockModel()
	defer a.mu.Unlock()
	for _, final := range a.model.resign(now, name) {
		a.relay(item{Progress: final, IsFinal: true}, prompt)
	}
	a.wakeUp()
}
