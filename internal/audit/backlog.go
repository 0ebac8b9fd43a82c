package audit

import "github.com/weirmq/weir/internal/base/event"

// maxBacklog is how many routine events wait to be folded together.
//
// Between two requests of one consumer, the kernel and other consumers push its part of the model
// out of the processor's caches, and an event costs mostly those misses. Folded in a batch, it costs
// a fraction. The order of events is kept, and nobody sees the model before the backlog is in it.
const maxBacklog = 2048

// sighted is an event that the model has yet to take.
type sighted struct {
	sighting
	event event.Event
}

// isRoutine is true of the events that a working consumer causes all the time.
func isRoutine(e event.Event) bool {
	switch e.(type) {
	case event.Fetching, event.Served, event.Committed:
		return true
	default:
		return false
	}
}

// lockModel takes the audit's lock, and brings the model up to date.
func (a *Audit) lockModel() {
	a.mu.Lock()
	a.foldBacklog()
}

func (a *Audit) foldBacklog() {
	for i := range a.backlog {
		next := &a.backlog[i]
		a.model.fold(next.sighting, next.event)
		if next.origin == ownNode && a.env.Cluster != nil {
			a.relayEvent(next.at, next.event)
		}
	}
	clear(a.backlog)
	a.backlog = a.backlog[:0]
}
