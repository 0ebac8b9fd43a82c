package audit

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/sched"
)

const (
	// maxUnrelayed bounds what waits for one node. Past it, that node is told of a gap.
	maxUnrelayed = 50_000
	maxParcel    = 2_000
	relayRetry   = 100 * time.Millisecond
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
	// Patience is how long an answer waits for a node.
	Patience time.Duration
}

// Parcel is a run of what one node has to tell another.
type Parcel struct {
	// AfterGap says that something before it may be missing. Every present assignment then comes first.
	AfterGap bool
	Items    []item
}

// item has one field set.
type item struct {
	JoinRequested      *event.JoinRequested      `json:",omitempty"`
	Assigned           *event.Assigned           `json:",omitempty"`
	MemberLeft         *event.MemberLeft         `json:",omitempty"`
	OffsetFetched      *event.OffsetFetched      `json:",omitempty"`
	Committed          *event.Committed          `json:",omitempty"`
	CommitDecided      *event.CommitDecided      `json:",omitempty"`
	OffsetRemoved      *event.OffsetRemoved      `json:",omitempty"`
	TransactionDecided *event.TransactionDecided `json:",omitempty"`
	ShareStarted       *event.ShareStarted       `json:",omitempty"`
	ShareReset         *event.ShareReset         `json:",omitempty"`
	ShareRemoved       *event.ShareRemoved       `json:",omitempty"`
	Disconnected       *event.Disconnected       `json:",omitempty"`

	Finding  *Finding        `json:",omitempty"`
	Progress json.RawMessage `json:",omitempty"`
}

// itemOf returns what other nodes need of an event, and whether they need it before its client goes on.
func (a *Audit) itemOf(e event.Event) (it *item, urgent bool) {
	switch e := e.(type) {
	case event.JoinRequested:
		return &item{JoinRequested: &e}, false
	case event.Assigned:
		return &item{Assigned: &e}, false
	case event.MemberLeft:
		return &item{MemberLeft: &e}, false
	case event.OffsetFetched:
		a.askers[e.Connection] = true
		return &item{OffsetFetched: &e}, !e.All
	case event.Committed:
		return &item{Committed: &e}, false
	case event.CommitDecided:
		return &item{CommitDecided: &e}, false
	case event.OffsetRemoved:
		return &item{OffsetRemoved: &e}, false
	case event.TransactionDecided:
		if !e.Commit {
			return &item{TransactionDecided: &e}, true
		}
	case event.ShareStarted:
		return &item{ShareStarted: &e}, false
	case event.ShareReset:
		return &item{ShareReset: &e}, false
	case event.ShareRemoved:
		return &item{ShareRemoved: &e}, false
	case event.Disconnected:
		if a.askers[e.Connection] {
			delete(a.askers, e.Connection)
			return &item{Disconnected: &e}, false
		}
	}
	return nil, false
}

func eventAt[E event.Event](e *E) event.Event {
	if e == nil {
		return nil
	}
	return *e
}

// event gives connections numbers that this node's own cannot have.
func (it *item) event(from int32) event.Event {
	if it.OffsetFetched != nil {
		it.OffsetFetched.Connection = foreignConnection(from, it.OffsetFetched.Connection)
	} else if it.Disconnected != nil {
		it.Disconnected.Connection = foreignConnection(from, it.Disconnected.Connection)
	}
	for _, e := range []event.Event{
		eventAt(it.JoinRequested), eventAt(it.Assigned), eventAt(it.MemberLeft), eventAt(it.OffsetFetched), eventAt(it.Committed),
		eventAt(it.CommitDecided), eventAt(it.OffsetRemoved), eventAt(it.TransactionDecided), eventAt(it.ShareStarted),
		eventAt(it.ShareReset), eventAt(it.ShareRemoved), eventAt(it.Disconnected),
	} {
		if e != nil {
			return e
		}
	}
	return nil
}

const connectionBits = 32

func foreignConnection(node int32, id uint64) uint64 {
	return 1<<63 | uint64(node)<<connectionBits | id&(1<<connectionBits-1)
}

// outbox is what one live node has yet to be told. The audit's lock guards it.
type outbox struct {
	node   int32
	scope  *sched.Scope
	filled sched.Signal

	items []item
	isGap bool
	// Counts of items, since the outbox began.
	queued, lastUrgent, delivered int64
}

// relay needs the audit's lock.
func (a *Audit) relay(it item, urgent bool) {
	for _, o := range a.outboxes {
		if len(o.items) >= maxUnrelayed {
			o.items, o.isGap = nil, true
		}
		if o.items, o.queued = append(o.items, it), o.queued+1; urgent {
			o.lastUrgent = o.queued
		}
		o.filled.Notify()
	}
}

// NodeChanged says that another node has come up or gone down.
func (a *Audit) NodeChanged(node int32, alive bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outboxes = slices.DeleteFunc(a.outboxes, func(o *outbox) bool {
		if o.node == node {
			o.scope.Cancel()
		}
		return o.node == node
	})
	a.relayed.Notify()
	a.model.loseTrackOf(node)
	if alive {
		o := &outbox{node: node, scope: a.env.Scope.Child(), isGap: true}
		a.outboxes = append(a.outboxes, o)
		o.scope.Go("audit relay", func(t *sched.Task) { a.deliver(t, o) })
	}
}

func (a *Audit) deliver(t *sched.Task, o *outbox) {
	for t.Err() == nil {
		a.mu.Lock()
		parcel := Parcel{AfterGap: o.isGap}
		if o.isGap {
			parcel.Items = a.presentAssignments()
		}
		count := min(len(o.items), maxParcel)
		parcel.Items, o.items, o.isGap = append(parcel.Items, o.items[:count]...), o.items[count:], false
		through := o.queued - int64(len(o.items))
		a.mu.Unlock()
		if len(parcel.Items) == 0 && !parcel.AfterGap {
			_ = t.Wait(&o.filled, sched.Forever)
			continue
		}

		err := a.env.Cluster.Send(t, o.node, parcel)
		a.mu.Lock()
		o.delivered, o.isGap = through, o.isGap || err != nil
		a.relayed.Notify()
		a.mu.Unlock()
		if err != nil {
			_ = t.Sleep(relayRetry)
		}
	}
}

func (a *Audit) presentAssignments() (items []item) {
	members := a.model.members
	for _, key := range slices.SortedFunc(maps.Keys(members), compareMembers) {
		if m := members[key]; m.origin == ownNode && a.env.Cluster.Coordinates(key.group) {
			assigned := m.assignment
			assigned.Restored = true
			items = append(items, item{Assigned: &assigned})
		}
	}
	return items
}

func compareMembers(a, b memberKey) int {
	return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.id, b.id))
}

// AwaitRelayed waits until the live nodes have all that this one has seen, or only what is urgent.
func (a *Audit) AwaitRelayed(t *sched.Task, everything bool) {
	var moved sched.Signal
	deadline := t.Now().Add(a.env.Cluster.Patience)
	a.mu.Lock()
	a.relayed.Add(&moved)
	outboxes, wanted := slices.Clone(a.outboxes), make([]int64, len(a.outboxes))
	for i, o := range outboxes {
		if wanted[i] = o.lastUrgent; everything {
			wanted[i] = o.queued
		}
	}
	var err error
	for i, o := range outboxes {
		for err == nil && o.delivered < wanted[i] && !o.scope.Canceled() {
			a.mu.Unlock()
			err = t.Wait(&moved, deadline)
			a.mu.Lock()
		}
	}
	a.relayed.Remove(&moved)
	a.mu.Unlock()
}

// Receive takes what another node's audit has sent.
func (a *Audit) Receive(t *sched.Task, from int32, parcel Parcel) {
	if parcel.AfterGap {
		a.mu.Lock()
		a.model.loseTrackOf(from)
		a.mu.Unlock()
	}
	var findings []Finding
	for i := range parcel.Items {
		switch it := &parcel.Items[i]; {
		case it.Finding != nil:
			findings = append(findings, *it.Finding)
		case it.Progress != nil:
			a.inherit(it.Progress)
		default:
			a.observe(t.Now(), it.event(from), from)
		}
	}
	if len(findings) > 0 {
		// The other node's answers must not wait for this one's disk.
		a.env.Scope.Go("audit copies", func(t *sched.Task) { _ = a.keepCopies(t, findings) })
	}
}
