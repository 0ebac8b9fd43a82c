package verify

import (
	"slices"
	"time"
)

const (
	probeRecords = 3
	// probeLimit is how long a commit is held to see whether the work goes on without its answer.
	probeLimit = 2 * time.Second
)

// diagnosis is why one record failed.
type diagnosis struct {
	cause Cause
	story string
}

// explainLoss goes from what the broker saw for certain to what is only likely.
func (r *run) explainLoss(e *entry, lostInAll int) diagnosis {
	history := r.historyOf(e)
	story := r.newStory(e)
	jump := r.resetPast(e)
	abort := r.abortBeforeFinish(history)
	switch {
	case jump != nil:
		story.add(jump.at, "was passed over at %s, when the group had no offset there and started at the end, offset %d", r.clock(jump.at), jump.offset)
		return diagnosis{ResetToLatest, story.tell("")}
	case history.finish == nil || history.finish.by == nil && history.archived == "" || !history.servedTo(history.finish.by) && !r.shares():
		story.addFinish()
		return diagnosis{Skipped, story.tell("had no effect, as the application moved past it unread")}
	case history.archived != "":
		story.add(history.finish.at, "was archived at %s (%s)", r.clock(history.finish.at), history.archived)
		return diagnosis{Archived, story.tell("had no effect")}
	case !abort.IsZero():
		story.add(abort, "was in hand when a transaction was aborted at %s", r.clock(abort))
		story.addFinish()
		return diagnosis{AbortWithoutRewind, story.tell("was never served again")}
	}

	story.addFinish()
	// If output and offsets are stored together, no interruption can part them. librdkafka tells
	// the broker nothing of a transaction that it aborts before its first write has been sent.
	atomic := r.transacts && !r.commitsOutsideTransactions && len(r.EffectsCommands)+len(r.EffectsFiles) == 0
	if atomic && r.client == librdkafka {
		return diagnosis{AbortWithoutRewind, story.tell("had no effect in the transaction that committed it")}
	}
	if atomic {
		return diagnosis{SwallowedError, story.tell("had no effect in the transaction that committed it")}
	}
	interruption := r.interruptionAfter(*history.finish)
	if interruption == "" {
		return diagnosis{SwallowedError, story.tell("had no effect, although the process ran on")}
	}
	cause := CommitBeforeProcessing
	switch {
	case r.shares():
		cause = AcknowledgeBeforeProcessing
	case r.transacts && r.commitsOutsideTransactions:
		cause = OffsetsOutsideTransaction
	case r.worksWhileCommitting && r.client == librdkafka && lostInAll == 1:
		cause = StoredOffsets
	case r.worksWhileCommitting:
		cause = CommitAheadOfWorkers
	}
	return diagnosis{cause, story.tell("had no effect when " + interruption)}
}

func (history *offsetHistory) servedTo(inc *incarnation) bool {
	return slices.ContainsFunc(history.deliveries, func(d occurrence) bool { return d.by == inc })
}

// abortBeforeFinish returns when the incarnation that committed a record aborted a transaction
// between the record's last delivery and that commit, or the zero time.
func (r *run) abortBeforeFinish(history *offsetHistory) time.Time {
	if history.finish == nil || history.finish.by == nil || len(history.deliveries) == 0 {
		return time.Time{}
	}
	served := history.deliveries[len(history.deliveries)-1].at
	for _, at := range history.finish.by.abortedAt {
		if at.After(served) && at.Before(history.finish.at) {
			return at
		}
	}
	return time.Time{}
}

// interruptionAfter says what kept an incarnation from finishing work that it had committed, or "" if nothing did.
func (r *run) interruptionAfter(commit occurrence) string {
	inc := commit.by
	switch {
	case inc == nil || r.lostWhileCalm:
		return ""
	case !inc.ranToTheEnd && inc.state == gone:
		return "the process " + string(inc.ending) + " at " + r.clock(inc.endedAt)
	case inc.interruptedAt.After(commit.at):
		return "the process lost its partitions at " + r.clock(inc.interruptedAt)
	}
	return ""
}

func (r *run) explainDuplicate(e *entry) diagnosis {
	history := r.historyOf(e)
	story := r.newStory(e)
	story.addFinish()
	cause := NotIdempotent
	switch {
	case len(history.deliveries) == 1 && r.unsequenced && r.disturbance.closesConnections():
		cause = ProducerWithoutIdempotence
	case len(history.deliveries) == 1:
		cause = RepeatedEffect
	case r.transacts && r.commitsOutsideTransactions:
		cause = OffsetsOutsideTransaction
	}
	return diagnosis{cause, story.tell("had " + countOf(r.found.Counts[e.ID], "effect"))}
}

func (r *run) explainDisorder(e *entry) diagnosis {
	return diagnosis{OutOfOrder, r.newStory(e).tell("had its first effect after that of a later record of its partition")}
}

// probeCommits tells two causes of a loss apart that look alike on the wire. It writes a few more
// records and holds their commit. An application that commits before processing then does nothing,
// while one that commits in the background works on.
func (r *run) probeCommits() error {
	needed := false
	r.locked(func() {
		needed = !r.shares() && !r.transacts && r.caughtUp() && slices.ContainsFunc(r.written, func(e *entry) bool {
			finish := r.historyOf(e).finish
			return r.lacksEffect(e) && finish != nil && r.resetPast(e) == nil && r.interruptionAfter(*finish) != ""
		})
	})
	if !needed || r.Input != nil || !r.Expect.forbidsLoss() {
		return nil
	}
	held := r.arm(&trap{action: holdRequest, every: true, match: func(q request) bool { return q.finishes > 0 }})
	before := len(r.found.Counts)
	r.note("%d records were added after the loss, to find its cause", probeRecords)
	if err := r.writeMore(probeRecords); err != nil {
		return err
	}
	worked := func() bool { return len(r.found.Counts) > before }
	decided := func() bool { return worked() || held.sprung && r.quietFor(probeLimit) }
	_, err := r.awaitProgress(wait{doing: "finding the cause", until: decided, looking: true})
	r.worksWhileCommitting = worked()
	r.release(held)
	if err != nil {
		return err
	}
	// The records of the probe count as any others, so they must be seen through.
	done := func() bool { return len(r.found.Counts) == before+probeRecords || r.caughtUp() && r.quietFor(r.Settle) }
	_, err = r.awaitProgress(wait{until: done, looking: true})
	return err
}
