package runner

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
)

// Budget bounds a run.
type Budget struct {
	// Steps is how often tasks may be resumed.
	Steps int
	// Bytes covers what is sent over the network, and what the diary keeps.
	Bytes int
	// Interrupt is asked now and then, and its error ends the run. It is the way to bound real time.
	Interrupt func() error
}

// OverBudgetError is a run that needs more than its Budget.
type OverBudgetError struct{ Limit string }

func (e *OverBudgetError) Error() string { return "it needs more than " + e.Limit }

// meter holds a run to its budget, between steps.
type meter struct {
	budget *Budget
	world  *simhost.World
	run    *run

	checks, weighed, keptBytes int
}

func (m *meter) check() error {
	const checksPerInterrupt = 64
	if m.budget == nil {
		return nil
	}
	for ; m.weighed < len(m.run.entries); m.weighed++ {
		m.keptBytes += weigh(m.run.entries[m.weighed].Event)
	}
	m.checks++
	switch {
	case m.world.Steps() > m.budget.Steps:
		return &OverBudgetError{fmt.Sprintf("%d steps", m.budget.Steps)}
	case m.keptBytes+m.world.SentBytes() > m.budget.Bytes:
		return &OverBudgetError{fmt.Sprintf("%d MiB of messages and events", m.budget.Bytes>>20)}
	case m.budget.Interrupt != nil && m.checks%checksPerInterrupt == 0:
		return m.budget.Interrupt()
	}
	return nil
}

// weigh is about the memory that an entry takes, in the diary and then in a trace. It
// counts records apart from the network, where they may be compressed or mere ranges.
func weigh(e event.Event) int {
	const itemBytes, patchBytes = 256, 3 << 10
	bytes := itemBytes
	switch e := e.(type) {
	case diary.Processed, client.Committed:
		bytes += patchBytes
	case client.Polled:
		for _, r := range e.Records {
			bytes += itemBytes + len(r.Key) + len(r.Value)
		}
	case diary.Logged:
		for _, s := range e.Added {
			bytes += 4*itemBytes + len(s.Key) + len(s.Value)
		}
	case client.Sent:
		bytes += itemBytes * len(e.Messages)
	case client.Fetched:
		bytes += itemBytes * int(e.LastOffset-e.FirstOffset)
	case event.ShareChanged:
		bytes += patchBytes + 2*itemBytes*int(e.LastOffset-e.FirstOffset)
	case event.ShareAcquired:
		for _, r := range e.Ranges {
			bytes += patchBytes + 2*itemBytes*int(r.LastOffset-r.FirstOffset)
		}
	}
	return bytes
}
