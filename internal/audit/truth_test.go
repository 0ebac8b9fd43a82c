package audit_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/sim/client"
)

type groupPartition struct {
	group string
	event.Partition
}

// fate is what really happened to one group in one partition.
type fate struct {
	started bool
	// unheardBelow is where the records end that were written while the group's first join was being relayed.
	unheardBelow     int64
	owedFrom         int64
	served, returned map[int64]int
	returnedAt       map[int64]time.Time
	// done was served and then committed; passed was owed and not done when a position was set beyond it.
	done, passed map[int64]bool
	passedAt     map[int64]time.Time
}

// truth knows what the broker cannot: which process, and so which group, is behind
// each connection, and where each consumer set its position.
type truth struct {
	groupAt map[string]string // by host
	ends    func(topic string) map[event.Partition]int64
	kills   []time.Time
	// relayTime is how long the news of a first join may take to reach a partition's leader.
	relayTime time.Duration
	// readableEnds is set behind a proxy. That has a join before the coordinator does, and sees no record before its sync.
	readableEnds func(topic string) map[event.Partition]int64
	groupOf      map[string]string                    // by actor
	endsWhenSent map[string]map[event.Partition]int64 // by group
	joined       map[[2]string]time.Time
	fates        map[groupPartition]*fate
	logStarts    map[event.Partition]int64
}

func newTruth() *truth {
	return &truth{
		groupOf: map[string]string{}, endsWhenSent: map[string]map[event.Partition]int64{},
		groupAt: map[string]string{}, joined: map[[2]string]time.Time{}, fates: map[groupPartition]*fate{}, logStarts: map[event.Partition]int64{},
	}
}

func (tr *truth) fate(group string, p event.Partition) *fate {
	key := groupPartition{group, p}
	if tr.fates[key] == nil {
		tr.fates[key] = &fate{served: map[int64]int{}, done: map[int64]bool{}, passed: map[int64]bool{}, returned: map[int64]int{}, returnedAt: map[int64]time.Time{}, passedAt: map[int64]time.Time{}}
	}
	return tr.fates[key]
}

func (tr *truth) join(at time.Time, group, topic string) {
	if key := [2]string{group, topic}; tr.joined[key].IsZero() {
		tr.joined[key] = at
		for p, end := range tr.ends(topic) {
			f := tr.fate(group, p)
			f.owedFrom = end
			if sent := tr.endsWhenSent[group]; sent != nil {
				f.owedFrom, f.unheardBelow = sent[p], end
			}
		}
	}
}

func (tr *truth) observe(at time.Time, e event.Event) {
	switch e := e.(type) {
	case client.Requested:
		isJoin := e.API == "JoinGroup" || e.API == "ConsumerGroupHeartbeat"
		if group := tr.groupOf[e.Actor]; tr.readableEnds != nil && isJoin && tr.endsWhenSent[group] == nil {
			tr.endsWhenSent[group] = tr.readableEnds(orders.Topic)
		}
	case event.JoinRequested:
		tr.groupAt[e.Host] = e.Group
		for _, topic := range e.Topics {
			tr.join(at, e.Group, topic)
		}
	case event.Assigned: // a coordinator may have died before it could tell of the join
		for _, p := range e.Partitions {
			tr.join(at, e.Group, p.Topic)
		}
	case event.Written:
		for key, f := range tr.fates {
			joined := tr.joined[[2]string{key.group, key.Topic}]
			if key.Partition == e.Partition && at.Sub(joined) < tr.relayTime {
				f.unheardBelow = e.LastOffset + 1
			}
		}
	case event.Trimmed:
		tr.logStarts[e.Partition] = max(tr.logStarts[e.Partition], e.NewStart)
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
			from := e.Offset.Offset
			if e.Cause == client.FromSeek { // to records that are already gone, which does not make them owed
				from = max(from, tr.logStarts[e.Partition])
			}
			f.started, f.owedFrom = true, min(f.owedFrom, from)
		}
		f.pass(at, e.Offset.Offset)
	case client.Polled:
		for _, r := range e.Records {
			f := tr.fate(e.Group, r.Partition)
			f.returned[r.Offset]++
			f.returnedAt[r.Offset] = at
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

// score counts findings and records over many runs.
type score struct {
	servedByFollowers                int
	certain, inferred, falseInferred int
	// falseFailing counts, by kind and cause, the false inferred findings that would fail a gate.
	falseFailing map[string]int
	// lost is the owed records that a group passed and no poll returned, and repeated those that polls returned twice.
	lost, repeated  recall
	runs, blindRuns int
	// alike counts the verdicts on a record that a proxy and its broker share, and unlike the rest.
	alike, unlike int
}

func (s *score) noteFalse(inferred audit.Finding) {
	s.falseInferred++
	if inferred.Expected {
		return
	}
	if s.falseFailing == nil {
		s.falseFailing = map[string]int{}
	}
	s.falseFailing[audit.Pattern{Kind: inferred.Kind, Cause: inferred.Cause}.String()]++
}

// recall splits records into those that a finding names, those in a partition with a blind spot, and the rest.
type recall struct{ all, named, blind int }

// namedOffset is a record that a finding names as lost, or as redelivered.
type namedOffset struct {
	groupPartition
	offset      int64
	redelivered bool
}

// judgeFindings returns the records that findings name, and the certain findings that are false.
func (tr *truth) judgeFindings(report audit.Report, total *score) (named map[namedOffset]bool, falseAlarms []string) {
	named = map[namedOffset]bool{}
	for _, finding := range report.Findings {
		if finding.Kind != audit.Skipped && finding.Kind != audit.Redelivered && finding.Kind != audit.Archived {
			continue
		}
		key := groupPartition{finding.Group, event.Partition{Topic: finding.Topic, Index: finding.Partition}}
		f, holds := tr.fate(key.group, key.Partition), true
		for offset := finding.FirstOffset; offset <= finding.LastOffset; offset++ {
			named[namedOffset{key, offset, finding.Kind == audit.Redelivered}] = true
			if finding.Kind == audit.Redelivered {
				holds = holds && f.served[offset] > 1
			} else {
				holds = holds && f.passed[offset]
			}
		}
		if finding.Certainty == audit.Inferred {
			total.inferred++
			if !holds {
				total.noteFalse(finding)
			}
			continue
		}
		total.certain++
		if !holds {
			falseAlarms = append(falseAlarms, fmt.Sprintf("%s in partition %d", summarize(finding), finding.Partition))
		}
	}
	return named, falseAlarms
}

// isNearAKill tells whether the broker died before the audit could store what happened then.
func (tr *truth) isNearAKill(at time.Time) bool {
	return slices.ContainsFunc(tr.kills, func(kill time.Time) bool { return kill.Sub(at).Abs() <= 2*time.Second })
}

// judge also returns the misses: lost and repeated records of which the report says nothing at all.
func (tr *truth) judge(report audit.Report, total *score) (falseAlarms, misses []string) {
	named, falseAlarms := tr.judgeFindings(report, total)
	total.runs++
	if len(report.BlindSpots) > 0 {
		total.blindRuns++
	}
	for key, f := range tr.fates {
		if key.group == "" {
			continue
		}
		isBlind := slices.ContainsFunc(report.BlindSpots, func(s audit.BlindSpot) bool {
			return s.Group == key.group && (s.Topic == "" || s.Offsets != nil && s.Offsets.Partition == key.Index)
		})
		count := func(r *recall, record namedOffset, at time.Time, what string) {
			r.all++
			switch {
			case named[record]:
				r.named++
			case isBlind:
				r.blind++
			case record.offset < f.unheardBelow && !record.redelivered:
			case !tr.isNearAKill(at) && !tr.isNearAKill(tr.joined[[2]string{key.group, key.Topic}]):
				misses = append(misses, fmt.Sprintf("%s %s offset %d of partition %d", key.group, what, record.offset, key.Index))
			}
		}
		for offset, passed := range f.passed {
			// One that was served and committed is lost inside the application, if at all.
			if passed && f.returned[offset] == 0 && !f.done[offset] {
				count(&total.lost, namedOffset{key, offset, false}, f.passedAt[offset], "lost")
			}
		}
		for offset, times := range f.returned {
			if times > 1 {
				count(&total.repeated, namedOffset{key, offset, true}, f.returnedAt[offset], "repeated")
			}
		}
	}
	slices.Sort(misses)
	return falseAlarms, misses
}
