// Package explore asks whether a configuration can lose or duplicate a record. It
// plays a scenario again and again, each time with one more crash or lost message.
package explore

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
	"github.com/weirmq/weir/internal/sim/verdict"
)

// DefaultMaxRuns is enough for every point of a scenario of ordinary size.
const DefaultMaxRuns = 2000

// Options bound an exploration.
type Options struct {
	Seed uint64
	// MaxRuns is how many points are tried, evenly spread. 0 means DefaultMaxRuns.
	MaxRuns int
	// Each calls play for 0 to count-1, in any order or at once, and stops at an error.
	// Nil plays them one by one.
	Each func(count int, play func(i int) error) error
}

// Report is what an exploration found.
type Report struct {
	Name string `json:"name"`
	// Points is how many faults there were to try, and Runs how many were.
	Points int            `json:"points"`
	Runs   int            `json:"runs"`
	Tried  map[string]int `json:"tried"`
	// SettleMillis is how long each run went on past the scenario's end.
	SettleMillis int64 `json:"settle_ms"`
	// Unsettled counts the runs that ended with more records waiting than the plain one.
	Unsettled int `json:"unsettled"`

	Losing      int `json:"losing_runs"`
	Duplicating int `json:"duplicating_runs"`
	// Plain is the scenario without an added fault.
	Plain            Finding  `json:"plain"`
	WorstLoss        *Finding `json:"worst_loss"`
	WorstDuplication *Finding `json:"worst_duplication"`
	// Shortest is the failing run that is over soonest; a loss goes before a duplicate.
	Shortest *Finding `json:"shortest"`
	// Failing is that run, or nil.
	Failing *scenario.Scenario `json:"-"`
}

// Finding is one run. Its counts are over all groups, and those of the topics if
// no group was harmed.
type Finding struct {
	Fault      string                    `json:"fault"`
	AtMillis   int64                     `json:"at_ms"`
	Lost       int                       `json:"lost"`
	Duplicated int                       `json:"duplicated"`
	Outcome    map[string]*verdict.Group `json:"outcome"`
	Writes     map[string]*verdict.Topic `json:"writes"`

	waiting int
	point   *point
}

// Explore tries every point of s.
func Explore(s *scenario.Scenario, options Options) (*Report, error) {
	base := s.Complete()
	base.Expect = nil
	base.Steps = nil
	base.Takeaway = ""
	base.Duration = min(s.Duration+settleTime(base), scenario.MaxDuration)
	entries, err := runner.Record(base, runner.Options{Seed: options.Seed})
	if err != nil {
		return nil, err
	} else if len(base.Timeline) >= scenario.MaxActions {
		return nil, fmt.Errorf("the timeline has %d actions, which leaves no room for a fault; remove one", len(base.Timeline))
	}
	points := findPoints(base, entries, s.Duration)
	report := &Report{
		Name: s.Name, Points: len(points), Tried: map[string]int{}, SettleMillis: (base.Duration - s.Duration).Milliseconds(),
		Plain: weigh(base, entries, nil),
	}
	points = spread(points, cmp.Or(options.MaxRuns, DefaultMaxRuns))
	findings := make([]Finding, len(points))
	each := options.Each
	if each == nil {
		each = oneByOne
	}
	if err := each(len(points), func(i int) (err error) {
		findings[i], err = try(base, &points[i], options.Seed)
		return err
	}); err != nil {
		return nil, err
	}
	report.consider(&report.Plain)
	for i := range findings {
		report.count(&findings[i])
		report.consider(&findings[i])
	}
	if report.Shortest != nil {
		report.Failing, err = shorten(base, report.Shortest, options.Seed)
	}
	return report, err
}

func oneByOne(count int, play func(int) error) error {
	for i := range count {
		if err := play(i); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) count(f *Finding) {
	r.Runs++
	r.Tried[f.point.kind]++
	r.Losing += min(f.Lost, 1)
	r.Duplicating += min(f.Duplicated, 1)
	if f.waiting > r.Plain.waiting {
		r.Unsettled++
	}
}

// consider takes the findings in order of time, so that the first of equals stays.
func (r *Report) consider(f *Finding) {
	if f.Lost > 0 && (r.WorstLoss == nil || f.Lost > r.WorstLoss.Lost) {
		r.WorstLoss = f
	}
	if f.Duplicated > 0 && (r.WorstDuplication == nil || f.Duplicated > r.WorstDuplication.Duplicated) {
		r.WorstDuplication = f
	}
	if r.Shortest == nil && f.Duplicated > 0 || f.Lost > 0 && (r.Shortest == nil || r.Shortest.Lost == 0) {
		r.Shortest = f
	}
}

// settleTime is long enough for a group to notice a death and redo the work.
func settleTime(s *scenario.Scenario) time.Duration {
	const margin = 5 * time.Second
	return s.LongestSession() + s.Duration + margin
}

func with(base *scenario.Scenario, p *point) *scenario.Scenario {
	s := base.Complete()
	if p != nil {
		s.Timeline = append(s.Timeline, p.action)
	}
	return s
}

func try(base *scenario.Scenario, p *point, seed uint64) (Finding, error) {
	s := with(base, p)
	entries, err := runner.Record(s, runner.Options{Seed: seed})
	if err != nil {
		return Finding{}, fmt.Errorf("with %s: %w", p.describe(), err)
	}
	return weigh(s, entries, p), nil
}

func weigh(s *scenario.Scenario, entries []diary.Entry, p *point) Finding {
	judged := verdict.Judge(s, entries)
	f := Finding{Fault: p.describe(), Outcome: judged.Groups, Writes: judged.Topics, point: p}
	if p != nil {
		f.AtMillis = p.at.Milliseconds()
	}
	missing, repeated := 0, 0
	for _, g := range s.Groups {
		outcome := judged.Groups[g.Name]
		f.Lost = f.Lost + len(outcome.Lost)
		f.Duplicated = f.Duplicated + len(outcome.Duplicated)
		f.waiting = f.waiting + len(outcome.Waiting)
	}
	for _, t := range s.Topics {
		missing, repeated = missing+len(judged.Topics[t.Name].Missing), repeated+len(judged.Topics[t.Name].Repeated)
	}
	f.Lost, f.Duplicated = cmp.Or(f.Lost, missing), cmp.Or(f.Duplicated, repeated)
	return f
}

// cut ends a scenario early.
func cut(s *scenario.Scenario, end time.Duration) *scenario.Scenario {
	c := s.Complete()
	c.Duration = end
	c.Timeline = slices.DeleteFunc(c.Timeline, func(a scenario.Action) bool { return a.At > end })
	return c
}
