package console

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/audit/history"
)

// Step is one thing that happened to a record. A field that does not apply to its kind is left out.
type Step struct {
	Kind history.Kind `json:"kind"`
	// Text says all of it but the time, in words.
	Text string `json:"text"`
	// It happened between At and Until. Both are null if only the log tells of it.
	At    *time.Time `json:"at"`
	Until *time.Time `json:"until"`

	ClientID        string `json:"client_id,omitempty"`
	Host            string `json:"host,omitempty"`
	MemberID        string `json:"member_id,omitempty"`
	ProducerID      *int64 `json:"producer_id,omitempty"`
	TransactionalID string `json:"transactional_id,omitempty"`
	// Position is the offset that a group committed, or was moved to.
	Position *int64 `json:"position,omitempty"`
	Cause    string `json:"cause,omitempty"`
	// State and Attempt are a share record's new state and its delivery count.
	State           string `json:"state,omitempty"`
	Attempt         int16  `json:"attempt,omitempty"`
	LetterTopic     string `json:"dead_letter_topic,omitempty"`
	LetterPartition *int32 `json:"dead_letter_partition,omitempty"`
	// Inferred marks what the broker deduced and did not see.
	Inferred bool `json:"inferred,omitempty"`
	// OmittedBefore counts the group's steps that were left out just before this one.
	OmittedBefore int `json:"omitted_before,omitempty"`
}

// decisionKinds has the outcomes that say how a transaction ended.
var decisionKinds = map[Outcome]history.Kind{Committed: history.TransactionCommitted, Aborted: history.TransactionAborted}

// showStep leaves Text for later, as it must not name what the user may not see.
func showStep(s history.Step) Step {
	shown := Step{
		Kind: s.Kind, At: &s.At, Until: &s.Until, ClientID: s.ClientID, Host: s.Host, MemberID: s.MemberID,
		ProducerID: nullIfNegative(s.ProducerID), TransactionalID: s.TransactionalID, Cause: s.Cause, State: s.State, Attempt: s.Attempt,
		Inferred: s.Inferred, OmittedBefore: s.OmittedBefore,
	}
	switch s.Kind {
	case history.Committed, history.CommitPending, history.CommitAborted, history.CommitRemoved, history.StartedAfter:
		shown.Position = new(s.LastOffset + 1)
	case history.MovedBack:
		shown.Position = &s.FirstOffset
	case history.DeadLettered:
		shown.LetterTopic, shown.LetterPartition = s.LetterTopic, &s.LetterPartition
	}
	return shown
}

func firstOfKind(steps []history.Step, kind history.Kind) *history.Step {
	if i := slices.IndexFunc(steps, func(s history.Step) bool { return s.Kind == kind }); i >= 0 {
		return &steps[i]
	}
	return nil
}

// isMarker tells of an offset that has no steps or findings, although their ranges pass over it.
func (r *RecordTrace) isMarker() bool { return r.Record != nil && r.Record.Marker != "" }

// addSteps fills in the steps.
func (r *RecordTrace) addSteps(past history.Record, decision *history.Step) {
	r.Steps, r.Groups = []Step{}, []GroupTrace{}
	if r.isMarker() {
		return
	}
	write := firstOfKind(past.Steps, history.Written)
	if write == nil && r.Record != nil {
		r.Steps = append(r.Steps, Step{Kind: history.Written, ProducerID: r.Record.Batch.ProducerID})
	}
	for _, step := range past.Steps {
		if step.Kind != history.Removed {
			r.Steps = append(r.Steps, showStep(step))
		}
	}
	r.addTransactionStep(decision)
	r.addRemovalStep(past.Steps)
	for _, group := range past.Groups {
		traced := GroupTrace{Group: string(group.Name)}
		for _, step := range group.Steps {
			if write != nil && step.Kind == history.Served && step.At.Before(write.At) && !step.Until.Before(write.At) {
				step.At = write.At // the range began with earlier records
			}
			traced.Steps = append(traced.Steps, showStep(step))
		}
		r.Groups = append(r.Groups, traced)
	}
}

// addFindings picks the findings and blind spots that cover the record.
func (r *RecordTrace) addFindings(list FindingList) {
	r.Findings, r.BlindSpots = []Finding{}, []audit.BlindSpot{}
	if r.isMarker() {
		return
	}
	covers := func(partition int32, first, last int64) bool {
		return partition == r.Partition && first <= r.Offset && r.Offset <= last
	}
	for _, finding := range list.Findings {
		if !finding.TopicDeleted && finding.Records > 0 && covers(finding.Partition, finding.FirstOffset, finding.LastOffset) {
			r.Findings = append(r.Findings, finding)
		}
	}
	for _, spot := range list.BlindSpots {
		if spot.Cause == audit.Dropped || spot.Offsets != nil && covers(spot.Offsets.Partition, spot.Offsets.FirstOffset, spot.Offsets.LastOffset) {
			r.BlindSpots = append(r.BlindSpots, spot)
		}
	}
}

// addTransactionStep trusts the log for the outcome. Without the record, the decision is matched by its time alone.
func (r *RecordTrace) addTransactionStep(decision *history.Step) {
	switch {
	case decision != nil:
		step := showStep(*decision)
		step.Inferred = r.Record == nil
		r.Steps = append(r.Steps, step)
	case r.Record != nil && decisionKinds[r.Record.Transaction] != "":
		r.Steps = append(r.Steps, Step{Kind: decisionKinds[r.Record.Transaction], ProducerID: r.Record.Batch.ProducerID})
	}
}

// addRemovalStep trusts the log for whether the record is gone, and the history for why and when.
func (r *RecordTrace) addRemovalStep(steps []history.Step) {
	var trim, compaction *history.Step
	for _, step := range steps {
		switch {
		case step.Kind != history.Removed:
		case step.Cause != history.ByCompaction && trim == nil:
			trim = &step
		case step.Cause == history.ByCompaction && compaction == nil:
			compaction = &step
		case step.Cause == history.ByCompaction && step.Until.After(compaction.Until): // each replica compacts for itself
			compaction.Until = step.Until
		}
	}
	switch {
	case r.Presence == Compacted && compaction != nil:
		r.Steps = append(r.Steps, showStep(*compaction))
	case r.Presence == Compacted:
		r.Steps = append(r.Steps, Step{Kind: history.Removed, Cause: history.ByCompaction, Inferred: true})
	case r.Presence != Present && trim != nil:
		r.Steps = append(r.Steps, showStep(*trim))
	case r.Presence == Trimmed:
		r.Steps = append(r.Steps, Step{Kind: history.Removed})
	}
}

// eachStep visits the record's own steps and those of its groups.
func (r *RecordTrace) eachStep(visit func(*Step)) {
	for i := range r.Steps {
		visit(&r.Steps[i])
	}
	for _, group := range r.Groups {
		for i := range group.Steps {
			visit(&group.Steps[i])
		}
	}
}
