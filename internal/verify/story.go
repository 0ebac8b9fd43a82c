package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// maxStories is how many records' stories a result tells, and maxNamed how many a sentence names.
	maxStories = 3
	maxNamed   = 5
)

// story is one record's history, as a sentence whose subject is the record.
type story struct {
	run     *run
	entry   *entry
	clauses []clause
}

type clause struct {
	at   time.Time
	text string
}

// newStory begins with the record's deliveries.
func (r *run) newStory(e *entry) *story {
	const mostDeliveries = 3
	s := &story{run: r, entry: e}
	deliveries := r.historyOf(e).deliveries
	if len(deliveries) == 0 {
		s.add(r.began, "was never served")
	}
	for i, d := range deliveries[:min(len(deliveries), mostDeliveries)] {
		text := "was served"
		if i > 0 {
			text += " again"
		}
		if r.current[secondInstance] != nil {
			text += " to " + d.by.name()
		}
		s.add(d.at, "%s at %s", text, r.clock(d.at))
	}
	return s
}

func (s *story) add(at time.Time, format string, values ...any) {
	s.clauses = append(s.clauses, clause{at, fmt.Sprintf(format, values...)})
}

func (s *story) addFinish() {
	finish := s.run.historyOf(s.entry).finish
	switch {
	case finish == nil:
	case s.run.shares():
		s.add(finish.at, "was acknowledged at %s", s.run.clock(finish.at))
	default:
		s.add(finish.at, "was committed at %s", s.run.clock(finish.at))
	}
}

// tell puts the clauses in order of time, and ends with the outcome unless that is empty.
func (s *story) tell(outcome string) string {
	slices.SortStableFunc(s.clauses, func(a, b clause) int { return a.at.Compare(b.at) })
	var parts []string
	for _, c := range s.clauses {
		parts = append(parts, c.text)
	}
	if outcome != "" {
		parts = append(parts, outcome)
	}
	last := len(parts) - 1
	if last > 0 {
		parts[last] = "and " + parts[last]
	}
	return fmt.Sprintf("%s (partition %d, offset %d) %s.", s.entry.ID, s.entry.partition, s.entry.offset, strings.Join(parts, ", "))
}

// explainFailure takes the cause that most of the failed records have, and tells of those.
func (r *run) explainFailure(result *Result, failed entryList, explain func(*entry) diagnosis) {
	stories := map[Cause][]string{}
	for _, e := range failed {
		told := explain(e)
		stories[told.cause] = append(stories[told.cause], told.story)
		if len(stories[told.cause]) > len(stories[result.Cause]) {
			result.Cause = told.cause
		}
	}
	result.Story = stories[result.Cause][:min(len(stories[result.Cause]), maxStories)]

	outcome := "out of order"
	switch failed[0].ID {
	case firstOf(result.Lost):
		outcome = "lost"
	case firstOf(result.Duplicated):
		outcome = "duplicated"
	}
	circumstance := "With no disturbance"
	if r.strike != nil {
		circumstance = fmt.Sprintf("After %s, at %s", r.strike.what, r.clock(r.strike.at))
	}
	lesson := lessons[result.Cause]
	result.Explanation = fmt.Sprintf("%s, %d of %s %s %s: %s. %s %s", circumstance, len(failed), countOf(r.inputCount, "record"),
		plural(len(failed), "was", "were"), outcome, listIDs(failed), lesson.reason, result.Story[0])
	result.Fix = cureFor(result.Cause, r.client)
	result.Scenario = lesson.scenario
	if result.Cause == ResetToLatest && r.shares() {
		result.Fix = shareResetCure
	}
	if result.Cause == ResetToLatest && r.partitionCount > r.Partitions {
		result.Scenario = "offset-reset-new-partition"
	}
}

// explainDoubt blames the disturbance for an application that worked until it struck.
func (r *run) explainDoubt(result *Result, doubt *halt) {
	result.Cause = doubt.cause
	result.Explanation = doubt.explanation
	result.Fix = cureFor(doubt.cause, r.client)
	stuck := doubt.cause == NeverCaughtUp || doubt.cause == KeepsExiting
	if !stuck || r.strike == nil || len(r.found.Counts) == 0 {
		return
	}
	result.Explanation = fmt.Sprintf("At %s %s. %s", r.clock(r.strike.at), r.strike.what, doubt.explanation)
	result.Fix = recoveryCure
	if r.client == librdkafka && r.transacts && r.disturbance.closesConnections() {
		result.Fix += " " + rebootstrapCure
	}
}

func firstOf(ids []string) string { return cmp.Or(ids...) }

func listIDs(entries entryList) string {
	text := strings.Join(entries[:min(len(entries), maxNamed)].ids(), ", ")
	if len(entries) > maxNamed {
		text += fmt.Sprintf(" and %d more", len(entries)-maxNamed)
	}
	return text
}

func plural(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}

func countOf(count int, noun string) string {
	return fmt.Sprintf("%d %s", count, plural(count, noun, noun+"s"))
}
