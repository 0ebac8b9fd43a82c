package audit

import (
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// maxBacklog is how many routine events wait to be folded together.
//
// Between two requests of one consumer, the kernel and other consumers push its part of the model
// out of the processor's caches, and an event costs mostly those misses. Folded in a batch, it costs
// a fraction. The order of events is kept, and nobody sees the model before the backlog is in it.
const maxBacklog = 2048

// backlog is the routine events of this node that the model has yet to take.
type backlog struct {
	events     []timedEvent
	hasCommits bool
}

type timedEvent struct {
	at    time.Time
	event event.Event
}

// outsideCommit is a commit from outside its group, with the log's offsets at that time.
type outsideCommit struct {
	event.Committed
	offsets Span
}

// IsRoutine is true of the events that a working consumer causes all the time. The audit takes
// them in batches, and passes the commits on to Env.Committed.
func IsRoutine(e event.Event) bool {
	switch e.(type) {
	case event.Fetching, event.Served, event.Committed:
		return true
	default:
		return false
	}
}

func (a *Audit) enqueue(at time.Time, e event.Event) {
	commit, isCommit := e.(event.Committed)
	if isCommit && commit.MemberID == "" {
		e = outsideCommit{commit, a.offsetsOf(commit.Partition)}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.backlog.events = append(a.backlog.events, timedEvent{at, e})
	if isCommit && !a.backlog.hasCommits {
		a.backlog.hasCommits = true
		a.expectCommits(at)
	}
	if len(a.backlog.events) == maxBacklog {
		a.foldBacklog()
	}
	a.wakeUp()
}

// lockModel takes the audit's lock, and brings the model up to date.
func (a *Audit) lockModel() {
	a.mu.Lock()
	a.foldBacklog()
}

// PassOnCommits tells Env.Committed of every commit that has been observed.
func (a *Audit) PassOnCommits() {
	a.lockModel()
	a.mu.Unlock()
}

func (a *Audit) foldBacklog() {
	for _, next := range a.backlog.events {
		switch e := next.event.(type) {
		case event.Fetching:
			a.model.fetching(next.at, e)
		case event.Served:
			a.model.served(next.at, e)
		case event.Committed:
			a.foldCommit(sighting{at: next.at, origin: ownNode}, &e)
		case outsideCommit:
			a.foldCommit(sighting{at: next.at, origin: ownNode, offsets: e.offsets}, &e.Committed)
		}
	}
	clear(a.backlog.events)
	a.backlog = backlog{events: a.backlog.events[:0]}
}

func (a *Audit) foldCommit(seen sighting, e *event.Committed) {
	a.model.committed(seen, *e)
	a.env.Committed(seen.at, *e)
	for _, o := range a.outboxes {
		o.addCommit(seen.at, e)
	}
}
