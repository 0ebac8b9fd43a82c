package audit_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/runner"
	"github.com/weirmq/weir/internal/sim/verdict"
)

func compactedAway(lost verdict.Place) func(verdict.Reason) bool {
	return func(r verdict.Reason) bool {
		return strings.HasPrefix(r.Cause, "compact") && r.Topic == lost.Topic && r.FirstOffset <= lost.Offset && lost.Offset <= r.LastOffset
	}
}

// TestBundledScenariosAgainstTheTruth takes its losses from each scenario's own verdict.
func TestBundledScenariosAgainstTheTruth(t *testing.T) {
	scenarios, err := library.All()
	if err != nil {
		t.Fatal(err)
	}
	var total score
	unseen := map[string]int{}
	for _, s := range scenarios {
		if s.Cluster != nil {
			continue // the truth is that of one node
		}
		tr, ends := newTruth(), map[event.Partition]int64{}
		tr.ends = func(topic string) map[event.Partition]int64 {
			own := maps.Clone(ends)
			maps.DeleteFunc(own, func(p event.Partition, _ int64) bool { return p.Topic != topic })
			return own
		}
		var report audit.Report
		var reportErr error
		result, err := runner.Run(s, runner.Options{
			Observer: func(at time.Time, e event.Event) {
				if written, ok := e.(event.Written); ok {
					ends[written.Partition] = max(ends[written.Partition], written.LastOffset+1)
				}
				tr.observe(at, e)
			},
			Inspect: func(task *sched.Task, n *node.Node) {
				report, reportErr = n.Broker.Auditor.Report(task, audit.Filter{})
			},
		})
		if err != nil || reportErr != nil {
			t.Fatal(s.Name, err, reportErr)
		}
		named, falseAlarms := tr.judgeFindings(report, &total)
		if len(falseAlarms) > 0 {
			t.Errorf("%s: false alarms: %q", s.Name, falseAlarms)
		}
		for group, outcome := range result.Outcome {
			for _, lost := range outcome.Lost {
				total.lost.all++
				switch f := tr.fate(group, lost.In()); {
				case named[namedOffset{groupPartition{group, lost.In()}, lost.Offset, false}]:
					total.lost.named++
				case f.done[lost.Offset]: // served and committed, so lost inside the application
					unseen[s.Name]++
				case slices.ContainsFunc(outcome.Reasons, compactedAway(lost)):
					total.lost.all-- // a later record of its key took its place
				default:
					t.Errorf("%s: %s lost %+v, and the audit found %+v", s.Name, group, lost, report.Findings)
				}
			}
		}
	}
	if t.Logf("%d scenarios: %+v; lost inside the application: %v", len(scenarios), total, unseen); total.lost.named == 0 {
		t.Error("the scenarios gave the audit nothing to find")
	}
}
