package explore_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/sim/explore"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/scenario"
)

const consumer = `
duration: 1s
topics: [{name: orders, count: 4}]
actors:
  - name: c1
    type: consumer
    config: {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false, session.timeout.ms: 6000, max.poll.records: 3}
    process: 100ms
    commit: after
`

const pipeline = `
duration: 1s
topics: [{name: in, count: 2}, {name: out}]
actors:
  - name: p1
    type: pipeline
    output: out
    config: {group.id: g, auto.offset.reset: earliest, enable.auto.commit: false, session.timeout.ms: 6000, transactional.id: p1}
    process: 100ms
`

const producer = `
duration: 1s
topics: [{name: orders}]
actors: [{name: p1, type: producer, config: {acks: all}}]
timeline: [{do: write, actor: p1, records: [a, b]}]
`

func TestItFindsTheWorstThatEachConfigurationAllows(t *testing.T) {
	for name, test := range map[string]struct {
		text             string
		lost, duplicated int
	}{
		"commit after":        {consumer, 0, 3},
		"commit each":         {strings.Replace(consumer, "after", "each", 1), 0, 1},
		"commit before":       {strings.Replace(consumer, "after", "before", 1), 3, 0},
		"transactions":        {pipeline, 0, 0},
		"no transactions":     {strings.Replace(pipeline, ", transactional.id: p1}", "}\n    commit: after", 1), 0, 2},
		"idempotent producer": {producer, 0, 0},
		"acks=1":              {strings.Replace(producer, "all", "1", 1), 0, 2},
		"acks=0":              {strings.Replace(producer, "all", "0", 1), 2, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); testing.Short() && name != "commit before" {
				t.Skip("each takes some fifty runs")
			}
			s, err := scenario.Parse("s.yaml", []byte(test.text))
			if err != nil {
				t.Fatal(err)
			}
			report, err := explore.Explore(s, explore.Options{Seed: 1})
			if err != nil {
				t.Fatal(err)
			}
			lost, duplicated := cmp.Or(report.WorstLoss, &report.Plain), cmp.Or(report.WorstDuplication, &report.Plain)
			if lost.Lost != test.lost || duplicated.Duplicated != test.duplicated || report.Runs != report.Points || report.Unsettled > 0 {
				t.Errorf("%d lost with %s, and %d duplicated with %s, in %+v", lost.Lost, lost.Fault, duplicated.Duplicated, duplicated.Fault, report)
			}
			if failing := test.lost+test.duplicated > 0; failing != (report.Failing != nil) {
				t.Errorf("the failing run is %+v", report.Failing)
			} else if failing {
				replay(t, report.Failing)
			}
		})
	}
}

func replay(t *testing.T, failing *scenario.Scenario) {
	t.Helper()
	text, err := failing.YAML()
	if err != nil {
		t.Fatal(err)
	}
	s, err := scenario.Parse("failing.yaml", text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	played, err := runner.Run(s, runner.Options{Seed: 1})
	if err != nil || len(s.Expect) == 0 || len(played.Unmet) > 0 {
		t.Errorf("this does not fail as it did (%v):\n%s", err, text)
	}
}
