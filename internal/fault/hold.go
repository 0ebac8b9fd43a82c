package fault

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
)

// Hold stops one request, or one response, until its owner lets it go on or drops it. The
// owner may decide before the request arrives at the hold, and only its first decision counts.
type Hold struct {
	arrived  func(kmsg.Response)
	decision atomic.Int32
	decided  sched.Signal
}

const (
	undecided = iota
	released
	dropped
)

// NewHold returns a hold that calls arrived when the request stops at it, with the response if
// there is one yet. That call must not wait, or keep the response.
func NewHold(arrived func(kmsg.Response)) *Hold { return &Hold{arrived: arrived} }

// Release lets the request or response go on.
func (h *Hold) Release() { h.decide(released) }

// Drop closes the connection in its place.
func (h *Hold) Drop() { h.decide(dropped) }

func (h *Hold) decide(decision int32) {
	h.decision.CompareAndSwap(undecided, decision)
	h.decided.Notify()
}

// Wait is called by the connection, and reports whether to go on. A nil Hold does not wait.
func (h *Hold) Wait(t *sched.Task, response kmsg.Response) bool {
	if h == nil {
		return true
	}
	h.arrived(response)
	for h.decision.Load() == undecided {
		if t.Wait(&h.decided, sched.Forever) != nil {
			return false
		}
	}
	return h.decision.Load() == released
}
