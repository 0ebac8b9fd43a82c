package auditscore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// finding is what the score uses of a finding in the HTTP API.
type finding struct {
	Kind      string `json:"kind"`
	Cause     string `json:"cause"`
	Group     string `json:"group"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	First     int64  `json:"first_offset"`
	Last      int64  `json:"last_offset"`
	Records   int64  `json:"records"`
	Certainty string `json:"certainty"`
	Expected  bool   `json:"expected"`
}

func (f finding) String() string {
	return fmt.Sprintf("%s/%s of %q at %d:%d-%d (%s, expected=%t)", f.Kind, f.Cause, f.Group, f.Partition, f.First, f.Last, f.Certainty, f.Expected)
}

func (f finding) covers(r record) bool {
	return f.Partition == r.Partition && f.First <= r.Offset && r.Offset <= f.Last
}

// tripsGate reports whether `weir audit --fail-on skipped,redelivered` fails on the finding.
func (f finding) tripsGate() bool {
	return !f.Expected && (f.Kind == "skipped" || f.Kind == "redelivered")
}

// holdsFor reports whether as many of its records as the finding claims pass the check.
func (f finding) holdsFor(check func(record) bool) bool {
	var passed int64
	for offset := f.First; offset <= f.Last; offset++ {
		if check(record{Partition: f.Partition, Offset: offset}) {
			passed++
		}
	}
	return passed >= max(f.Records, 1)
}

// demands are what a situation adds to the rules that hold in all.
type demands struct {
	disturbed bool // a member dies or is thrown out, so a repeat must trip the gate
	retries   bool // the service asks for a record again, which must not trip the gate
	// Without the repeat or the loss that it is there for, a situation would test nothing.
	mustRepeat, mustLose bool
}

// truth is what happened to one group, by the word of its services and of the witness.
type truth struct {
	demands
	group     string
	sharedID  bool
	owed      []record
	handed    map[record]int
	served    map[record]int
	wentBack  map[int32]bool // a commit for the partition was lower than the one before
	lossCause func(record) string
}

// tally counts a score.
type tally struct {
	repeated, repeatedNamed int // records
	lost, lostNamed         int // records
	clean, cleanTripped     int // groups that must pass the gate
	certain, certainFalse   int // findings
	runs, runsBlind         int // cells, and those whose report has a blind spot
}

func (t *tally) add(other tally) {
	t.repeated += other.repeated
	t.repeatedNamed += other.repeatedNamed
	t.lost += other.lost
	t.lostNamed += other.lostNamed
	t.clean += other.clean
	t.cleanTripped += other.cleanTripped
	t.certain += other.certain
	t.certainFalse += other.certainFalse
	t.runs += other.runs
	t.runsBlind += other.runsBlind
}

// verdict is the score of the audit for one group.
type verdict struct {
	tally
	faults []string
}

func (v *verdict) fault(format string, arguments ...any) {
	v.faults = append(v.faults, fmt.Sprintf(format, arguments...))
}

func (v *verdict) faultIfAny(records []record, what string) {
	if len(records) > 0 {
		v.fault("%s: %s", what, runs(records))
	}
}

// judge scores the findings that were laid at a group's door.
func judge(truth truth, findings []finding) verdict {
	var v verdict
	v.checkWitness(truth)
	v.judgeRepeats(truth, findings)
	v.judgeLosses(truth, findings)
	v.judgeGate(truth, findings)
	v.judgeCertainty(truth, findings)
	return v
}

// checkWitness makes sure that the witness saw at least what the services got.
func (v *verdict) checkWitness(truth truth) {
	var unseen []record
	for r, times := range truth.handed {
		if times > truth.served[r] {
			unseen = append(unseen, r)
		}
	}
	v.faultIfAny(unseen, "handed more often than the witness saw it served")
}

// naming returns the findings of a kind that name the record and the group.
func (t truth) naming(findings []finding, kind string, r record) []finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f finding) bool {
		return f.Kind != kind || f.Group != t.group || !f.covers(r)
	})
}

func (v *verdict) judgeRepeats(truth truth, findings []finding) {
	var unnamed, excused []record
	for r, times := range truth.handed {
		if times < 2 {
			continue
		}
		v.repeated++
		named := truth.naming(findings, "redelivered", r)
		switch {
		case len(named) == 0:
			unnamed = append(unnamed, r)
		case truth.disturbed && !slices.ContainsFunc(named, finding.tripsGate):
			excused = append(excused, r)
		default:
			v.repeatedNamed++
		}
	}
	v.faultIfAny(unnamed, "handed twice and not named")
	v.faultIfAny(excused, "handed twice after a disturbance, and named only as expected")
	if truth.mustRepeat && v.repeated == 0 {
		v.fault("the situation did not play out: no record was handed twice")
	}
}

func (v *verdict) judgeLosses(truth truth, findings []finding) {
	var unnamed, misnamed []record
	for _, r := range truth.owed {
		if truth.handed[r] > 0 {
			continue
		}
		v.lost++
		named := truth.naming(findings, "skipped", r)
		if len(named) == 0 {
			unnamed = append(unnamed, r)
			continue
		}
		v.lostNamed++
		if truth.lossCause != nil && !slices.ContainsFunc(named, func(f finding) bool { return f.Cause == truth.lossCause(r) }) {
			misnamed = append(misnamed, r)
		}
	}
	if !truth.sharedID {
		v.faultIfAny(unnamed, "never handed and not skipped")
	}
	if len(misnamed) > 0 {
		v.faultIfAny(misnamed, "skipped with another cause than "+truth.lossCause(misnamed[0]))
	}
	if truth.mustLose && v.lost == 0 {
		v.fault("the situation did not play out: no record was lost")
	}
	if truth.lossCause == nil && v.lost > 0 {
		v.fault("the situation did not play out: it should lose nothing, and lost %d records", v.lost)
	}
}

func (v *verdict) judgeGate(truth truth, findings []finding) {
	if truth.disturbed || v.lost > 0 || (v.repeated > 0 && !truth.retries) {
		return
	}
	v.clean = 1
	for _, f := range findings {
		if f.tripsGate() {
			v.cleanTripped = 1
			v.fault("a correct service trips the gate: %v", f)
		}
	}
}

func (v *verdict) judgeCertainty(truth truth, findings []finding) {
	for _, f := range findings {
		if f.Certainty != "certain" {
			continue
		}
		v.certain++
		if !truth.bearsOut(f) {
			v.certainFalse++
			v.fault("certain and false: %v", f)
		}
	}
}

// bearsOut reports whether a finding is true. A kind that no situation here causes is false.
func (t truth) bearsOut(f finding) bool {
	switch {
	case f.Kind == "redelivered":
		return f.holdsFor(func(r record) bool { return t.served[r] > 1 })
	case f.Kind == "skipped":
		return f.holdsFor(func(r record) bool { return t.handed[r] == 0 && slices.Contains(t.owed, r) })
	case f.Cause == "backward-commit":
		return t.wentBack[f.Partition]
	default:
		return false
	}
}

// runs writes records as "0:3-7 1:4-4".
func runs(records []record) string {
	slices.SortFunc(records, func(a, b record) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	var words []string
	first := records[0]
	for index, r := range records {
		isLast := index == len(records)-1
		if !isLast && records[index+1] == (record{Partition: r.Partition, Offset: r.Offset + 1}) {
			continue
		}
		words = append(words, fmt.Sprintf("%v-%d", first, r.Offset))
		if !isLast {
			first = records[index+1]
		}
	}
	return strings.Join(words, " ")
}
