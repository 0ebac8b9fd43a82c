// Package playground makes what the playground's pages show: a run of a scenario
// under a reader's changes, and the library around it.
package playground

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

// Request is a scenario and a reader's changes to it.
type Request struct {
	// Scenario names a bundled one, or else the file that YAML is.
	Scenario string `json:"scenario"`
	// YAML, if it is not empty, is played in its place.
	YAML string `json:"yaml"`
	// Seed is a string in JSON, whose numbers lose digits.
	Seed uint64 `json:"seed,string"`
	// Set has overrides, as --set takes them.
	Set   []string `json:"set"`
	Moves []Move   `json:"moves"`
}

// Run is all that a page shows of one run.
type Run struct {
	Trace *trace.Trace `json:"trace"`
	Seed  uint64       `json:"seed,string"`
	// YAML is the scenario with the changes in it.
	YAML string `json:"yaml"`
	// Replay is set in place of YAML for a real application's run. It is the command that repeats it.
	Replay string `json:"replay,omitempty"`
	// Configs are the settings that the scenario gives to the broker, its topics and its groups.
	Configs  []Config               `json:"configs"`
	Settings map[string]Explanation `json:"settings"`
	Reading  []Link                 `json:"reading"`
}

// Config is the settings of something that is not an actor.
type Config struct {
	Kind     string            `json:"kind"`
	Name     string            `json:"name"`
	Settings scenario.Settings `json:"settings"`
}

// Play runs a request. One from a stranger needs a budget, and must then also keep
// to what a budget can bound.
func Play(request Request, budget *runner.Budget) (*Run, error) {
	s, text, err := request.load()
	if err != nil {
		return nil, err
	} else if budget != nil {
		if err := admit(s); err != nil {
			return nil, err
		}
	}
	if len(request.Set)+len(request.Moves) > 0 {
		text, err = s.YAML()
		if err != nil {
			return nil, err
		}
	}
	played, err := runner.Run(s, runner.Options{Seed: request.Seed, Exchanges: true, Budget: budget})
	if err != nil {
		return nil, err
	}
	run := &Run{Trace: played, Seed: request.Seed, YAML: string(text), Configs: configs(s), Settings: map[string]Explanation{}, Reading: reading(s.Subject)}
	for _, setting := range played.Settings {
		run.Settings[setting.Name] = explain(setting)
	}
	return run, nil
}

func (r Request) load() (s *scenario.Scenario, text []byte, err error) {
	filename := r.Scenario
	text = []byte(r.YAML)
	if r.YAML == "" {
		text, err = library.Text(r.Scenario)
		if err != nil {
			return nil, nil, err
		}
	}
	if r.YAML == "" || slices.Contains(library.Names(), filename) {
		filename += ".yaml"
	}
	if len(r.Set) > maxChanges || len(r.Moves) > maxChanges {
		return nil, nil, fmt.Errorf("a run may have %d changed settings and %d moves; put more in its YAML", maxChanges, maxChanges)
	} else if s, err = scenario.Parse(filename, text); err != nil {
		return nil, nil, err
	}
	// Settings come first, so that a consumer that is added has those of its group's members.
	s, err = s.Override(r.Set...)
	if err != nil {
		return nil, nil, err
	}
	for _, move := range r.Moves {
		if err := move.apply(s); err != nil {
			return nil, nil, err
		}
	}
	return s, text, s.Check()
}

func configs(s *scenario.Scenario) []Config {
	all := []Config{{"broker", scenario.Broker, s.Broker}}
	for _, t := range s.Topics {
		all = append(all, Config{"topic", t.Name, t.Config})
	}
	for _, g := range s.Groups {
		all = append(all, Config{"group", g.Name, g.Config})
	}
	return all
}

// Entry is a scenario in a list.
type Entry struct {
	Name     string   `json:"name"`
	Title    string   `json:"title"`
	Subject  string   `json:"subject"`
	Takeaway string   `json:"takeaway"`
	Settings []string `json:"settings"`
	Steps    int      `json:"steps"`
	// Loses and Duplicates say what the scenario expects of some group or topic.
	Loses      bool `json:"loses"`
	Duplicates bool `json:"duplicates"`
}

// Catalog lists the bundled scenarios in the order of teaching.
func Catalog() ([]Entry, error) {
	all, err := library.All()
	entries := make([]Entry, len(all))
	for i, s := range all {
		expects := func(facts ...string) bool {
			return slices.ContainsFunc(s.Expect, func(e scenario.Expectation) bool {
				return slices.ContainsFunc(facts, func(fact string) bool { return cmp.Or(e[fact], "none") != "none" })
			})
		}
		entries[i] = Entry{s.Name, s.Title, s.Subject, s.Takeaway, append([]string{}, s.Matters...), len(s.Steps), expects("lost", "missing"), expects("duplicated", "repeated")}
	}
	return entries, err
}

// Related picks the scenarios nearest to one: those that a takeaway names, and then
// by subject and by the settings that matter.
func Related(catalog []Entry, to *trace.Trace) []Entry {
	const most = 4
	nearness := func(e Entry) (score int) {
		if mentions(to.Takeaway, e.Name) || mentions(e.Takeaway, to.Name) {
			score += 10
		}
		if e.Subject == to.Subject {
			score += 2
		}
		for _, setting := range to.Settings {
			if slices.Contains(e.Settings, setting.Name) {
				score++
			}
		}
		return score
	}
	near := slices.DeleteFunc(slices.Clone(catalog), func(e Entry) bool { return e.Name == to.Name || nearness(e) == 0 })
	slices.SortStableFunc(near, func(a, b Entry) int { return nearness(b) - nearness(a) })
	return near[:min(len(near), most)]
}

// mentions leaves out names of one word, which are also plain words.
func mentions(text, name string) bool {
	return strings.Contains(name, "-") && slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" ,.;", r) }), name)
}
