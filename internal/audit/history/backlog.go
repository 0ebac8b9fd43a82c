package history

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

// maxBacklog is how many commits wait to be made runs together.
const maxBacklog = 1024

// commitBacklog holds commits as they came. Each needs a run of its own, and finding its series
// costs a fraction in a batch, when the series are in the processor's caches.
type commitBacklog struct {
	mu      sched.Mutex
	commits []deferredCommit
}

type deferredCommit struct {
	at time.Time
	// event is an event.Committed, which is cheaper to keep than to copy.
	event event.Event
}

func (h *History) deferCommit(at time.Time, e event.Event) {
	b := &h.commits
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commits = append(b.commits, deferredCommit{at, e})
	switch len(b.commits) {
	case 1:
		h.pending.begun.Notify()
	case maxBacklog:
		h.noteBacklog()
	}
}

// noteBacklog needs the backlog's lock, which keeps the commits in order.
func (h *History) noteBacklog() {
	b := &h.commits
	for _, commit := range b.commits {
		h.observeCommit(commit.at, commit.event.(event.Committed))
	}
	clear(b.commits)
	b.commits = b.commits[:0]
}

// takePending is pending.take, with the backlog in it.
func (h *History) takePending() (taken []*series, dropped Gap) {
	h.commits.mu.Lock()
	h.noteBacklog()
	h.commits.mu.Unlock()
	return h.pending.take()
}

func (b *commitBacklog) isEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.commits) == 0
}

// forgetTopic keeps a deleted topic's commits from being taken for those of the next of its name.
func (b *commitBacklog) forgetTopic(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.commits = slices.DeleteFunc(b.commits, func(commit deferredCommit) bool {
		return commit.event.(event.Committed).Topic == name
	})
}
