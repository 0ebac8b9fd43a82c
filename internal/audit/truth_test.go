package audit_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/sim/client"
)

type groupPartition struct {
	group string
	event.Partition
}

// fate is what really happened to one group in one partition.
type fate struct {
	started  bool
	owedFrom int64
	served   map[int64]int
	// done was served and then committed; passed was owed and not done when a position was set beyond it.
	done, passed, returned map[int64]bool
	passedAt               map[int64]time.Time
}

// truth knows what the broker cannot: which process, and so which group, is behind
// each connection, and where each consumer set its position.
type truth struct {
	groupAt map[string]string // by host
	ends    func(topic string) map[event.Partition]int64
	kills   []time.Time
	joined  map[[2]string]time.Time
	fates   map[groupPartition]*fate
}

func newTruth() *truth {
	return &truth{groupAt: map[string]string{}, joined: map[[2]string]time.Time{}, fates: map[groupPartition]*fate{}}
}

func (tr *truth) fate(group string, p event.Partition) *fate {
	key := groupPartition{group, p}
	if tr.fates[key] == nil {
		tr.fates[key] = &fate{served: map[int64]int{}, done: map[int64]bool{}, passed: map[int64]bool{}, returned: map[int64]bool{}, passedAt: map[int64]time.Time{}}
	}
	return tr.fates[key]
}

func (tr *truth) observe(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.JoinRequested:
		tr.groupAt[e.Host] = e.Group
		for _, topic := range e.Topics {
			if key := [2]string{e.Group, topic}; tr.joined[key].IsZero() {
				tr.joined[key] = at
				for p, end := range tr.ends(topic) {
					tr.fate(e.Group, p).owedFrom = end
				}
			}
		}
	case event.Served:
		for offset := e.FetchOffset; offset <= e.LastOffset; offset++ {
			tr.fate(tr.groupAt[e.Host], e.Partition).served[offset]++
		}
	case event.Committed:
		if e.ProducerID < 0 {
			tr.fate(e.Group, e.Partition).commit(at, e.Offset)
		}
	case event.CommitDecided:
		if !e.Aborted {
			tr.fate(e.Group, e.Partition).commit(at, e.Offset)
		}
	case event.ShareAcquired:
		for _, r := range e.Ranges {
			for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
				tr.fate(e.Group, e.Partition).served[offset]++
			}
		}
	case event.ShareChanged:
		f := tr.fate(e.Group, e.Partition)
		for offset := e.FirstOffset; offset <= e.LastOffset; offset++ {
			f.done[offset], f.passed[offset] = e.Cause == event.ShareAccepted, e.State == "archived"
		}
	case client.Positioned:
		f := tr.fate(e.Group, e.Partition)
		if !f.started {
			f.started, f.owedFrom = true, min(f.owedFrom, e.Offset.Offset)
		}
		f.pass(at, e.Offset.Offset)
	case client.Polled:
		for _, r := range e.Records {
			tr.fate(e.Group, r.Partition).returned[r.Offset] = true
		}
	}
}

func (f *fate) commit(at time.Time, position int64) {
	for offset := range f.served {
		f.done[offset] = f.done[offset] || offset < position
	}
	f.pass(at, position)
}

func (f *fate) pass(at time.Time, position int64) {
	for offset := f.owedFrom; offset < position; offset++ {
		if !f.passed[offset] && !f.done[offset] {
			f.passed[offset], f.passedAt[offset] = true, at
		}
	}
}

// score counts findings and losses over many runs.
type score struct {
	certain, inferred, falseInferred int
	losses, found                    int
}

// judgeFindings returns the offsets that are named as passed for good, and the certain findings that are false.
func (tr *truth) judgeFindings(report audit.Report, total *score) (named map[groupPartition]map[int64]bool, falseAlarms []string) {
	named = map[groupPartition]map[int64]bool{}
	for _, finding := range report.Findings {
		if finding.Kind != audit.Skipped && finding.Kind != audit.Redelivered && finding.Kind != audit.Archived {
			continue
		}
		key := groupPartition{finding.Group, event.Partition{Topic: finding.Topic, Index: finding.Partition}}
		f, holds := tr.fate(key.group, key.Partition), true
		if named[key] == nil {
			named[key] = map[int64]bool{}
		}
		for offset := finding.FirstOffset; offset <= finding.LastOffset; offset++ {
			if finding.Kind != audit.Redelivered {
				named[key][offset], holds = true, holds && f.passed[offset]
			} else {
				holds = holds && f.served[offset] > 1
			}
		}
		if finding.Certainty == audit.Inferred {
			if total.inferred++; !holds {
				total.falseInferred++
			}
		} else if total.certain++; !holds {
			falseAlarms = append(falseAlarms, fmt.Sprintf("%s in partition %d", summarize(finding), finding.Partition))
		}
	}
	return named, falseAlarms
}

// isNearAKill tells whether the broker died before the audit could store what happened then.
func (tr *truth) isNearAKill(at time.Time) bool {
	return slices.ContainsFunc(tr.kills, func(kill time.Time) bool { return kill.Sub(at).Abs() <= 2*time.Second })
}

// judge adds the losses that no finding names. A loss is an owed record that the
// group passed, and that no poll ever returned.
func (tr *truth) judge(report audit.Report, total *score) (falseAlarms, misses []string) {
	named, falseAlarms := tr.judgeFindings(report, total)
	for key, f := range tr.fates {
		for offset, passed := range f.passed {
			// One that was served and committed is lost inside the application, if at all.
			if key.group == "" || !passed || f.returned[offset] || f.done[offset] {
				continue
			}
			if total.losses++; named[key][offset] {
				total.found++
			} else if !tr.isNearAKill(f.passedAt[offset]) && !tr.isNearAKill(tr.joined[[2]string{key.group, key.Topic}]) {
				misses = append(misses, fmt.Sprintf("%s lost offset %d of partition %d", key.group, offset, key.Index))
			}
		}
	}
	return falseAlarms, misses
}
