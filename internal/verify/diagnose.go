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

// account is why one record failed.
type account struct {
	cause Cause
	story string
}

// explainLoss goes from what the broker saw for certain to what is only likely.
func (r *run) explainLoss(e *entry, lostInAll int) account {
	f := r.fateOf(e)
	story := r.newStory(e)
	jump := r.resetPast(e)
	abort := r.abortBeforeFinish(f)
	switch {
	case jump != nil:
		story.add(jump.at, "was passed over at %s, when the group had no offset there and started at the end, offset %d", r.clock(jump.at), jump.offset)
		return account{ResetToLatest, story.tell("")}
	case f.finish == nil || f.finish.by == nil && f.archived == "" || !f.servedTo(f.finish.by) && !r.shares():
		story.addFinish()
		return account{Skipped, story.tell("had no effect, as the application moved past it unread")}
	case f.archived != "":
		story.add(f.finish.at, "was archived at %s (%s)", r.clock(f.finish.at), f.archived)
		return account{Archived, story.tell("had no effect")}
	case !abort.IsZero():
		story.add(abort, "was in hand when a transaction was aborted at %s", r.clock(abort))
		story.addFinish()
		return account{AbortWithoutRewind, story.tell("was never served again")}
	}

	story.addFinish()
	// If output and offsets are stored together, no interruption can part them. librdkafka tells
	// the broker nothing of a transaction that it aborts before its first write has been sent.
	atomic := r.transacts && !r.commitsOutsideTransactions && len(r.EffectsCommands)+len(r.EffectsFiles) == 0
	if atomic && r.client == librdkafka {
		return account{AbortWithoutRewind, story.tell("had no effect in the transaction that committed it")}
	}
	if atomic {
		return account{SwallowedError, story.tell("had no effect in the transaction that committed it")}
	}
	interruption := r.interruptionAfter(*f.finish)
	if interruption == "" {
		return account{SwallowedError, story.tell("had no effect, although the process ran on")}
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
	return account{cause, story.tell("had no effect when " + interruption)}
}

func (f *fate) servedTo(l *life) bool {
	return slices.ContainsFunc(f.deliveries, func(d deed) bool { return d.by == l })
}

// abortBeforeFinish returns when the life that committed a record aborted a transaction
// between the record's last delivery and that commit, or the zero time.
func (r *run) abortBeforeFinish(f *fate) time.Time {
	if f.finish == nil || f.finish.by == nil || len(f.deliveries) == 0 {
		return time.Time{}
	}
	served := f.deliveries[len(f.deliveries)-1].at
	for _, at := range f.finish.by.abortedAt {
		if at.After(served) && at.Before(f.finish.at) {
			return at
		}
	}
	return time.Time{}
}

// interruptionAfter says what kept a life from finishing work that it had committed, or "" if nothing did.
func (r *run) interruptionAfter(commit deed) string {
	l := commit.by
	switch {
	case l == nil || r.lostWhileCalm:
		return ""
	case !l.sawTheEnd && l.state == gone:
		return "the process " + string(l.ending) + " at " + r.clock(l.endedAt)
	case l.interruptedAt.After(commit.at):
		return "the process lost its partitions at " + r.clock(l.interruptedAt)
	}
	return ""
}

func (r *run) explainDuplicate(e *entry) account {
	f := r.fateOf(e)
	story := r.newStory(e)
	story.addFinish()
	cause := NotIdempotent
	switch {
	case len(f.deliveries) == 1 && r.unsequenced && r.disturbance.closesConnections():
		cause = ProducerWithoutIdempotence
	case len(f.deliveries) == 1:
		cause = RepeatedEffect
	case r.transacts && r.commitsOutsideTransactions:
		cause = OffsetsOutsideTransaction
	}
	return account{cause, story.tell("had " + countOf(r.found.Counts[e.ID], "effect"))}
}

func (r *run) explainDisorder(e *entry) account {
	return account{OutOfOrder, r.newStory(e).tell("had its first effect after that of a later record of its partition")}
}

// probeCommits tells two causes of a loss apart that look alike on the wire. It writes a few more
// records and holds their commit. An application that commits before processing then does nothing,
// while one that commits in the background works on.
func (r *run) probeCommits() error {
	needed := false
	r.locked(func() {
		needed = !r.shares() && !r.transacts && r.caughtUp() && slices.ContainsFunc(r.written, func(e *entry) bool {
			finish := r.fateOf(e).finish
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
