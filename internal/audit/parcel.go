package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// Parcel is a run of what one node has to tell another. It travels as JSON.
type Parcel struct {
	// AfterGap says that something before it may be missing. Present then has every
	// assignment of the sender's groups, as they stand after the items.
	AfterGap bool             `json:"AfterGap"`
	Items    []item           `json:"Items"`
	Present  []event.Assigned `json:"Present,omitempty"`
	// Advances holds commits that come before the items. See Packed.
	Advances []byte `json:"Advances,omitempty"`
	// Mark is the sender's.
	Mark int64 `json:"Mark,omitempty"`
}

// item has one event, finding or progress.
type item struct {
	JoinRequested      *event.JoinRequested      `json:"JoinRequested,omitempty"`
	Assigned           *event.Assigned           `json:"Assigned,omitempty"`
	MemberLeft         *event.MemberLeft         `json:"MemberLeft,omitempty"`
	OffsetFetched      *event.OffsetFetched      `json:"OffsetFetched,omitempty"`
	Committed          *event.Committed          `json:"Committed,omitempty"`
	CommitRefused      *event.CommitRefused      `json:"CommitRefused,omitempty"`
	CommitDecided      *event.CommitDecided      `json:"CommitDecided,omitempty"`
	OffsetRemoved      *event.OffsetRemoved      `json:"OffsetRemoved,omitempty"`
	TransactionDecided *event.TransactionDecided `json:"TransactionDecided,omitempty"`
	ShareStarted       *event.ShareStarted       `json:"ShareStarted,omitempty"`
	ShareReset         *event.ShareReset         `json:"ShareReset,omitempty"`
	ShareRemoved       *event.ShareRemoved       `json:"ShareRemoved,omitempty"`
	Disconnected       *event.Disconnected       `json:"Disconnected,omitempty"`

	Finding  *Finding        `json:"Finding,omitempty"`
	Progress *storedProgress `json:"Progress,omitempty"`
	// IsFinal marks the progress that a leader leaves as it resigns.
	IsFinal bool `json:"IsFinal,omitempty"`
}

// itemOf is for the events that are relayed promptly and as they are.
func itemOf(e event.Event) (it item, ok bool) {
	switch e := e.(type) {
	case event.JoinRequested:
		it.JoinRequested = &e
	case event.Assigned:
		it.Assigned = &e
	case event.MemberLeft:
		it.MemberLeft = &e
	case event.CommitRefused:
		it.CommitRefused = &e
	case event.OffsetRemoved:
		it.OffsetRemoved = &e
	case event.ShareStarted:
		it.ShareStarted = &e
	case event.ShareReset:
		it.ShareReset = &e
	case event.ShareRemoved:
		it.ShareRemoved = &e
	default:
		return it, false
	}
	return it, true
}

// event returns nil for an item that a later release added.
func (it *item) event(from int32) event.Event {
	switch {
	case it.Committed != nil:
		return foreign(it.Committed, &it.Committed.Client, from)
	case it.JoinRequested != nil:
		return foreign(it.JoinRequested, &it.JoinRequested.Client, from)
	case it.Assigned != nil:
		return foreign(it.Assigned, &it.Assigned.Client, from)
	case it.MemberLeft != nil:
		return foreign(it.MemberLeft, &it.MemberLeft.Client, from)
	case it.OffsetFetched != nil:
		return foreign(it.OffsetFetched, &it.OffsetFetched.Client, from)
	case it.CommitRefused != nil:
		return foreign(it.CommitRefused, &it.CommitRefused.Client, from)
	case it.Disconnected != nil:
		return foreign(it.Disconnected, &it.Disconnected.Client, from)
	case it.CommitDecided != nil:
		return *it.CommitDecided
	case it.OffsetRemoved != nil:
		return *it.OffsetRemoved
	case it.TransactionDecided != nil:
		return *it.TransactionDecided
	case it.ShareStarted != nil:
		return *it.ShareStarted
	case it.ShareReset != nil:
		return *it.ShareReset
	case it.ShareRemoved != nil:
		return *it.ShareRemoved
	default:
		return nil
	}
}

const connectionBits = 32

// foreign returns another node's event, having given its client's connection a number that this node's own cannot have.
func foreign[E event.Event](e *E, client *event.Client, node int32) event.Event {
	if client.Connection != 0 {
		client.Connection = firstConnectionOf(node) | client.Connection&(1<<connectionBits-1)
	}
	return *e
}

func firstConnectionOf(node int32) uint64 { return 1<<63 | uint64(node)<<connectionBits }

// Receive takes what another node's audit has sent, unpacked.
func (a *Audit) Receive(t *sched.Task, from int32, parcel Parcel) {
	seen := sighting{at: t.Now(), origin: from}
	a.lockModel()
	a.model.mark = max(a.model.mark, parcel.Mark)
	if parcel.AfterGap {
		a.model.loseTouchWith(from)
		a.model.forgetConnectionsOf(from)
	}
	a.mu.Unlock()

	var findings []Finding
	for i := range parcel.Items {
		it := &parcel.Items[i]
		e := it.event(from)
		switch {
		case it.Finding != nil:
			findings = append(findings, *it.Finding)
		case it.Progress != nil:
			a.inherit(seen.at, *it.Progress, it.IsFinal)
		case concernsAudit(e):
			a.observe(seen, e)
		}
	}
	if parcel.AfterGap {
		a.catchUp(seen, parcel.Present)
	}
	if len(findings) > 0 {
		// The other node's answers must not wait for this one's disk.
		a.env.Scope.Go("audit copies", func(t *sched.Task) { _ = a.keepCopies(t, findings) })
	}
}

// catchUp takes a coordinator's present assignments, after a gap.
func (a *Audit) catchUp(seen sighting, present []event.Assigned) {
	var groups []string
	for i := range present {
		a.observe(seen, foreign(&present[i], &present[i].Client, seen.origin))
		groups = append(groups, present[i].Group)
	}
	a.lockModel()
	defer a.mu.Unlock()
	a.model.regainTouchWith(seen.at, seen.origin, slices.Compact(groups))
	a.wakeUp()
}

// inherit keeps another leader's progress in a partition that this node may come to lead.
func (a *Audit) inherit(now time.Time, stored storedProgress, isFinal bool) {
	if a.env.Logs.Log(stored.Partition) == nil || stored.TopicID != a.env.Logs.TopicID(stored.Topic) {
		return
	}
	a.lockModel()
	defer a.mu.Unlock()
	a.model.inherit(now, stored, isFinal)
	a.wakeUp()
}
