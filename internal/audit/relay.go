package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

const relayRetry = 100 * time.Millisecond

// Cluster is what an audit needs to work with those of other nodes.
//
// A partition is audited by its leader, which sees its fetches and holds its log. What
// coordinators see is relayed to every node, in order, except that a node is in no hurry for the
// commits of partitions that it does not lead. Only two things must arrive before
// what a client does next, the commit that it is told of and an abort, so those answers wait
// for the relay, and no clocks are compared. Findings and progress are relayed too, so that
// they outlive the node.
type Cluster struct {
	// Serial is unique to this node's disk. Like Coordinates, it takes no lock.
	Serial      func() int32
	Coordinates func(group string) bool
	// LeaderOf returns the node that leads a partition, or -1 if none is known to.
	LeaderOf func(event.Partition) int32
	// Send has another node's audit Receive a parcel.
	Send func(t *sched.Task, node int32, parcel Parcel) error
	// CatchUp has each other node's audit Drain to this one, and returns those that did not.
	CatchUp func(t *sched.Task) (behind []int32)
	// Patience is how long an answer waits for a node.
	Patience time.Duration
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
	for a.awaitDue(t, o) {
		needless := a.ledElsewhere(o)
		a.mu.Lock()
		parcel := a.takeParcel(t.Now(), o, needless)
		through := o.queued - int64(len(o.items))
		a.mu.Unlock()
		if len(parcel.Items) == 0 && !parcel.AfterGap {
			continue
		}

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

// awaitDue returns false once the task is canceled.
func (a *Audit) awaitDue(t *sched.Task, o *outbox) bool {
	for t.Err() == nil {
		a.mu.Lock()
		isDue := o.isDue(t.Now())
		dueAt := o.dueAt
		if o.isIdle() {
			dueAt = sched.Forever
		}
		a.mu.Unlock()
		if isDue {
			return true
		}
		_ = t.Wait(&o.filled, dueAt)
	}
	return false
}

// ledElsewhere tells, for each partition with a commit in an outbox, whether another node than the outbox's leads it.
func (a *Audit) ledElsewhere(o *outbox) map[event.Partition]bool {
	elsewhere := map[event.Partition]bool{}
	a.lockModel()
	o.expectsCommits = false
	for key := range o.lastCommits { // unordered: they go into a map
		elsewhere[key.Partition] = false
	}
	a.mu.Unlock()
	for name := range elsewhere { // unordered: each is looked up alike
		leader := a.env.Cluster.LeaderOf(name)
		elsewhere[name] = leader >= 0 && leader != o.node
	}
	return elsewhere
}

func (a *Audit) takeParcel(now time.Time, o *outbox, needless map[event.Partition]bool) Parcel {
	parcel := Parcel{AfterGap: o.hasUntoldGap(), Mark: a.model.mark, Items: o.take(now, needless)}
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
