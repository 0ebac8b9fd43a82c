// Package trace turns the diary of a run into what people and pages read: events
// in words, the state at each of them, and the verdict.
package trace

import (
	"sort"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/verdict"
)

// Trace is one run. Its JSON is described in docs/simulator.md.
type Trace struct {
	Name           string    `json:"name"`
	Title          string    `json:"title"`
	Subject        string    `json:"subject,omitempty"`
	Seed           uint64    `json:"seed"`
	DurationMillis int64     `json:"duration_ms"`
	Actors         []Actor   `json:"actors"`
	Settings       []Setting `json:"settings"`
	Steps          []Step    `json:"steps"`
	// State is that of time 0. Each event's Patch leads on from it.
	State    State                     `json:"state"`
	Events   []Event                   `json:"events"`
	Outcome  map[string]*verdict.Group `json:"outcome"`
	Writes   map[string]*verdict.Topic `json:"writes"`
	Takeaway string                    `json:"takeaway,omitempty"`

	// Exchanges are the requests that events refer to, if the diary has any.
	Exchanges []Exchange `json:"exchanges,omitempty"`

	// Facts are the results in the words of expectations, under names such as "group g lost".
	Facts map[string]string `json:"facts"`
	// Unmet is the scenario's expectations that do not hold.
	Unmet []string `json:"unmet"`
}

// Actor is what a page needs to draw an actor.
type Actor struct {
	Name   string            `json:"name"`
	Type   string            `json:"type"`
	Group  string            `json:"group,omitempty"`
	Topics []string          `json:"topics,omitempty"`
	Output string            `json:"output,omitempty"`
	Config scenario.Settings `json:"config"`
}

// Setting is one that matters to the story.
type Setting struct {
	Name    string   `json:"name"`
	Choices []string `json:"choices,omitempty"`
	// Values has its value on each actor, topic or group that it applies to.
	Values map[string]string `json:"values"`
}

// Step is a piece of narration.
type Step struct {
	AtMillis int64  `json:"at_ms"`
	Title    string `json:"title"`
	Text     string `json:"text"`
	// Events counts those up to and at its time.
	Events int `json:"events"`
}

// Event is one thing that happened. An event without Text only changes the state.
type Event struct {
	AtMillis  int64   `json:"at_ms"`
	Kind      string  `json:"kind"`
	Actor     string  `json:"actor,omitempty"`
	Group     string  `json:"group,omitempty"`
	Topic     string  `json:"topic,omitempty"`
	Partition *int32  `json:"partition,omitempty"`
	Offset    *int64  `json:"offset,omitempty"`
	Offsets   []int64 `json:"offsets,omitempty"`
	// DeliveryCounts go with the Offsets of a share consumer's poll.
	DeliveryCounts []int  `json:"delivery_counts,omitempty"`
	Cause          string `json:"cause,omitempty"`
	Error          string `json:"error,omitempty"`
	Text           string `json:"text,omitempty"`
	// Patch is what changed, as a JSON Merge Patch (RFC 7386).
	Patch State `json:"patch,omitempty"`
	// Exchange is the index of the request behind it.
	Exchange *int `json:"exchange,omitempty"`

	// These find its request: its place in the diary, a fault's API, and the SendHeader that a batch starts with.
	entry     int
	api       kmsg.Key
	firstSend string
}

// Build reads the diary of a run of s, which must be complete.
func Build(s *scenario.Scenario, seed uint64, entries []diary.Entry) *Trace {
	judged := verdict.Judge(s, entries)
	t := &Trace{
		Name: s.Name, Title: s.Title, Subject: s.Subject, Seed: seed, DurationMillis: s.Duration.Milliseconds(), Takeaway: s.Takeaway,
		Actors: []Actor{}, Settings: []Setting{}, Steps: []Step{}, Outcome: judged.Groups, Writes: judged.Topics,
	}
	t.State, t.Events = tell(s, entries)
	t.Exchanges = linkExchanges(t.Events, entries)
	for _, a := range s.Actors {
		t.Actors = append(t.Actors, Actor{a.Name, a.Type, a.Group(), a.Topics, a.Output, a.Config})
	}
	for _, name := range s.Matters {
		values, choices := s.ValuesOf(name)
		t.Settings = append(t.Settings, Setting{name, choices, values})
	}
	for _, step := range s.Steps {
		at := step.At.Milliseconds()
		t.Steps = append(t.Steps, Step{at, step.Title, step.Text, sort.Search(len(t.Events), func(i int) bool { return t.Events[i].AtMillis > at })})
	}
	t.Facts = gatherFacts(s, entries, judged)
	t.Unmet = unmet(s.Expect, t.Facts)
	return t
}

// StateAfter is the state once so many events have happened.
func (t *Trace) StateAfter(events int) State {
	state := State{}
	state.merge(t.State)
	for _, e := range t.Events[:events] {
		state.merge(e.Patch)
	}
	return state
}
