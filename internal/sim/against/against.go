// Package against plays a scenario both in the simulator and on a real broker, and
// says where the results differ.
package against

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/rpc"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

// Comparison is one scenario in two places.
type Comparison struct {
	// Trace is the real broker's, as its clients saw it.
	*trace.Trace
	Against     string       `json:"against"`
	Compared    int          `json:"compared"`
	Differences []Difference `json:"differences"`
}

// Difference is a fact on which the two disagree.
type Difference struct {
	Fact      string `json:"fact"`
	Simulated string `json:"simulated"`
	Real      string `json:"real"`
}

// Eligible returns nil, or why the scenario cannot be played on a real broker.
func Eligible(s *scenario.Scenario) error {
	s = s.Complete()
	cannot := func(format string, values ...any) error {
		return fmt.Errorf("%s cannot be played on a real broker: %s; run it without --against", s.Name, fmt.Sprintf(format, values...))
	}
	var all []scenario.Settings
	for _, t := range s.Topics {
		all = append(all, t.Config)
	}
	for _, g := range s.Groups {
		all = append(all, g.Config)
	}
	for _, settings := range append(all, s.Broker) {
		for _, name := range settings.Names() {
			if strings.HasPrefix(name, "weir.") {
				return cannot("it needs the Weir setting %s", name)
			}
		}
	}
	if s.Cluster != nil {
		return cannot("it needs a cluster of its own")
	} else if len(s.Broker) > 0 {
		return cannot("it needs control of the broker, to set %s", s.Broker.Names()[0])
	}
	for _, a := range s.Timeline {
		if a.IsFault() || a.Actor == scenario.Broker {
			return cannot("it needs control of the broker, for its %s", a.Do)
		} else if a.Do == scenario.Pause {
			return cannot("only the simulator can pause %s", a.Actor)
		}
	}
	return nil
}

// Play takes as long as the scenario does, and some seconds for each join. It works
// under fresh names. The caller must call the cleanUp that it returns, even with an
// error, on a task that is not canceled.
func Play(t *sched.Task, env client.Env, s *scenario.Scenario, seed uint64) (_ *Comparison, cleanUp func(*sched.Task) error, err error) {
	cleanUp = func(*sched.Task) error { return nil }
	if err := Eligible(s); err != nil {
		return nil, cleanUp, err
	}
	simulated, err := runner.Run(s, runner.Options{Seed: seed})
	if err != nil {
		return nil, cleanUp, err
	} else if err := reach(t, env); err != nil {
		return nil, cleanUp, fmt.Errorf("no Kafka broker answers at %s: %w; check the address, which must be a plaintext listener's", env.Bootstrap, err)
	}
	suffix := fmt.Sprintf("-sim%012x", t.Scope().Host().Random()>>16)
	renamed := rename(s, suffix)
	cleanUp = func(t *sched.Task) error { return remove(t, env, renamed) }
	played, err := runner.RunOn(t, env, renamed)
	if err != nil {
		return nil, cleanUp, fmt.Errorf("on %s: %w", env.Bootstrap, err)
	}
	text, err := json.Marshal(played)
	c := &Comparison{Against: env.Bootstrap, Differences: []Difference{}}
	err = errors.Join(err, json.Unmarshal(bytes.ReplaceAll(text, []byte(suffix), nil), &c.Trace))
	if err != nil {
		return nil, cleanUp, err
	}
	c.compare(s, simulated)
	return c, cleanUp, nil
}

func reach(t *sched.Task, env client.Env) error {
	const patience = 20 * time.Second
	scope := t.Scope().Child()
	defer scope.Cancel()
	_, err := rpc.Open(scope, env.Dialer, env.Bootstrap, "weir-sim").Ready(t, t.Now().Add(patience))
	return err
}

// compare holds each group's losses and duplicates against the simulator's, and all
// that the scenario expects. The rest, such as which member got a record, may vary.
func (c *Comparison) compare(s *scenario.Scenario, simulated *trace.Trace) {
	var keys []string
	for _, g := range s.Complete().Groups {
		keys = append(keys, "group "+g.Name+" lost", "group "+g.Name+" duplicated", "group "+g.Name+" once")
	}
	for _, t := range s.Topics {
		keys = append(keys, "topic "+t.Name+" repeated", "topic "+t.Name+" missing")
	}
	for _, e := range s.Expect {
		kind, name := e.Subject()
		for _, fact := range scenario.Settings(e).Names() {
			// Causes need the broker's own events, and requests depend on its latency.
			if fact != kind && fact != "causes" && fact != "writes" {
				keys = append(keys, kind+" "+name+" "+fact)
			}
		}
	}
	times := regexp.MustCompile(` at [0-9][0-9.hmsµn]*`)
	startOffsets := regexp.MustCompile(`(?:-|[0-9]+) ([0-9]+ (?:-|[0-9]+))`)
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		want, got := times.ReplaceAllString(simulated.Facts[key], ""), times.ReplaceAllString(c.Facts[key], "")
		if group, described := strings.CutSuffix(strings.TrimPrefix(key, "group "), " describes"); described {
			if _, share := s.Complete().Reads(group); share { // Kafka's start offset trails by one write
				want, got = startOffsets.ReplaceAllString(want, "$1"), startOffsets.ReplaceAllString(got, "$1")
			}
		}
		c.Compared++
		if got != want {
			c.Differences = append(c.Differences, Difference{Fact: key, Simulated: want, Real: got})
		}
	}
}

// rename adds a suffix to every name that a broker would keep.
func rename(s *scenario.Scenario, suffix string) *scenario.Scenario {
	s = s.Complete()
	s.Expect = nil
	fresh := func(names ...*string) {
		for _, name := range names {
			if *name != "" {
				*name += suffix
			}
		}
	}
	freshSettings := func(settings scenario.Settings, names ...string) {
		for _, name := range names {
			if value := strings.TrimSpace(settings[name]); value != "" {
				settings[name] = value + suffix
			}
		}
	}
	for i := range s.Topics {
		fresh(&s.Topics[i].Name)
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		fresh(&g.Name)
		freshSettings(g.Config, "errors.deadletterqueue.topic.name")
		for j := range g.Committed {
			fresh(&g.Committed[j].Topic)
		}
	}
	for i := range s.Actors {
		a := &s.Actors[i]
		fresh(&a.Output)
		freshSettings(a.Config, "group.id", "transactional.id")
		for j := range a.Topics {
			fresh(&a.Topics[j])
		}
	}
	for i := range s.Timeline {
		fresh(&s.Timeline[i].Topic, &s.Timeline[i].Group)
	}
	return s
}

// remove deletes the topics and the groups. A group can go only once the sessions of
// its members, which ended without a word, have timed out.
func remove(t *sched.Task, env client.Env, s *scenario.Scenario) error {
	const patience = 2 * time.Minute
	admin := client.NewAdmin(t.Scope(), env)
	defer admin.Close()
	var left []error
	for _, topic := range s.Topics {
		if err := admin.DeleteTopic(t, topic.Name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			left = append(left, fmt.Errorf("topic %s is left on %s, to be deleted by hand: %w", topic.Name, env.Bootstrap, err))
		}
	}
	deadline := t.Now().Add(patience)
	for _, g := range s.Groups {
		err := admin.DeleteGroup(t, g.Name)
		for errors.Is(err, kerr.NonEmptyGroup) && t.Now().Before(deadline) && t.Sleep(time.Second) == nil {
			err = admin.DeleteGroup(t, g.Name)
		}
		if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			left = append(left, fmt.Errorf("group %s is left on %s, to be deleted by hand: %w", g.Name, env.Bootstrap, err))
		}
	}
	return errors.Join(left...)
}
