package explore

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/trace"
)

// downtime is how long a crashed process takes to be started again.
const downtime = time.Second

// The kinds of point, as Report.Tried names them.
const (
	ActorCrashes  = "actor crashes"
	BrokerCrashes = "broker crashes"
	LostRequests  = "lost requests"
	LostResponses = "lost responses"
)

// point is one fault to try, and when it will strike.
type point struct {
	kind   string
	at     time.Duration
	action scenario.Action
}

func (p *point) describe() string {
	if p == nil {
		return "no added fault"
	}
	switch a := p.action; {
	case a.IsFault():
		return fmt.Sprintf("the loss of %s's %s %s number %d", a.Actor, a.API, map[string]string{LostRequests: "request", LostResponses: "response"}[p.kind], a.Skip+1)
	case a.Node == scenario.AllNodes:
		return fmt.Sprintf("a crash of all nodes at %v", a.At)
	case a.Node != "":
		return fmt.Sprintf("a crash of node %s at %v", a.Node, a.At)
	case a.After == nil:
		return fmt.Sprintf("a crash of %s at %v", a.Actor, a.At)
	case a.After.Processed > 0:
		return fmt.Sprintf("a crash of %s after processing %s", a.Actor, trace.Count(a.After.Processed, "record"))
	case a.After.Polls > 0:
		return fmt.Sprintf("a crash of %s after its poll number %d", a.Actor, a.After.Polls)
	case a.After.Commits > 0:
		return fmt.Sprintf("a crash of %s after its commit number %d", a.Actor, a.After.Commits)
	case a.After.Sends > 0:
		return fmt.Sprintf("a crash of %s after sending %s", a.Actor, trace.Count(a.After.Sends, "record"))
	default:
		return fmt.Sprintf("a crash of %s after its flush number %d", a.Actor, a.After.Flushes)
	}
}

// findPoints lists, in order of time, what could go wrong in a run up to end.
func findPoints(s *scenario.Scenario, entries []diary.Entry, end time.Duration) (points []point) {
	requests, crashes := map[client.Requested]int{}, map[string]bool{}
	// Without a milestone to name the moment, the crash comes just after it.
	crashAfter := func(kind, actor string, at time.Duration) {
		action := scenario.Action{At: at.Truncate(time.Millisecond) + time.Millisecond, Do: scenario.Crash, Actor: actor, For: downtime}
		key := fmt.Sprint(actor, " ", action.At)
		if crashes[key] || action.At > s.Duration {
			return
		}
		crashes[key] = true
		if actor != scenario.Broker || s.Cluster == nil {
			points = append(points, point{kind, action.At, action})
			return
		}
		for _, node := range append(s.Cluster.Numbers(), scenario.AllNodes) {
			action.Actor, action.Node = "", node
			points = append(points, point{kind, action.At, action})
		}
	}
	for _, entry := range entries {
		if entry.At > end {
			break
		}
		switch e := entry.Event.(type) {
		case diary.Reached:
			action := scenario.Action{After: &e.Milestone, Do: scenario.Crash, Actor: e.Actor, For: downtime}
			points = append(points, point{ActorCrashes, entry.At, action})
		case client.Requested:
			if e.Actor == "" {
				continue // the set-up's
			}
			action := scenario.Action{Do: string(fault.DropRequest), Actor: e.Actor, API: e.API, Skip: requests[e]}
			points = append(points, point{LostRequests, entry.At, action})
			action.Do = string(fault.DropResponse)
			points = append(points, point{LostResponses, entry.At, action})
			requests[e]++
		case client.Positioned:
			crashAfter(ActorCrashes, e.Actor, entry.At)
		case client.Committed:
			crashAfter(ActorCrashes, e.Actor, entry.At)
		case event.Written, event.Served, event.Committed, event.Assigned, event.ShareAcquired, event.ShareChanged, event.TransactionDecided:
			crashAfter(BrokerCrashes, scenario.Broker, entry.At)
		}
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	return points
}

// spread picks up to most points, evenly. It leaves out crashes of actors last, as
// they are the likeliest to do harm.
func spread(points []point, most int) []point {
	if len(points) <= most {
		return points
	}
	evenly := func(crashes bool, most int) (picked []point) {
		some := slices.DeleteFunc(slices.Clone(points), func(p point) bool { return (p.kind == ActorCrashes) != crashes })
		for i, count := 0, min(most, len(some)); i < count; i++ {
			picked = append(picked, some[i*len(some)/count])
		}
		return picked
	}
	others := len(evenly(false, most/2))
	picked := evenly(true, most-others)
	picked = append(picked, evenly(false, most-len(picked))...)
	slices.SortStableFunc(picked, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	return picked
}

// shorten makes a scenario of a failing run, ending at the first whole second by
// which all the harm is done.
func shorten(base *scenario.Scenario, f *Finding, seed uint64) (*scenario.Scenario, error) {
	s := with(base, f.point)
	s.Name = base.Name + "-failing"
	s.Title = fmt.Sprintf("%s, with %s", base.Name, f.Fault)
	s.Subject = ""
	s.Steps = []scenario.Step{{At: time.Duration(f.AtMillis) * time.Millisecond, Title: "The fault", Text: "This run has " + f.Fault + "."}}
	low, high := s.Steps[0].At, s.Duration
	for _, a := range s.Actors {
		low = max(low, a.Start)
	}
	for low = low.Truncate(time.Second); high-low > time.Second; {
		middle := max((low + (high-low)/2).Truncate(time.Second), low+time.Second)
		shorter, err := try(cut(s, middle), nil, seed)
		if err != nil {
			return nil, err
		} else if shorter.Lost == f.Lost && shorter.Duplicated == f.Duplicated {
			high = middle
		} else {
			low = middle
		}
	}
	s = cut(s, high)
	return s, expectHarm(s, seed)
}

// expectHarm makes the scenario expect what it lost and duplicated, as far as other
// seeds give the same.
func expectHarm(s *scenario.Scenario, seed uint64) error {
	const seeds = 8
	var traces []*trace.Trace
	for i := range uint64(seeds) {
		t, err := runner.Run(s, runner.Options{Seed: seed + i})
		if err != nil {
			return err
		}
		traces = append(traces, t)
	}
	expect := func(kind, name string, facts ...string) {
		e := scenario.Expectation{kind: name}
		for _, fact := range facts {
			key := kind + " " + name + " " + fact
			if value := traces[0].Facts[key]; value != "none" && !slices.ContainsFunc(traces, func(t *trace.Trace) bool { return t.Facts[key] != value }) {
				e[fact] = value
			}
		}
		if len(e) > 1 {
			s.Expect = append(s.Expect, e)
		}
	}
	for _, g := range s.Groups {
		expect("group", g.Name, "lost", "duplicated")
	}
	for _, t := range s.Topics {
		expect("topic", t.Name, "missing", "repeated")
	}
	return nil
}
