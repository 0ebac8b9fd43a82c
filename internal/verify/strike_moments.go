package verify

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
)

func didNotStrike(format string, values ...any) error {
	return &halt{DidNotStrike, "The disturbance did not strike: " + fmt.Sprintf(format, values...) + "."}
}

// untilMidBatch writes entries, and returns while the first instance has some of them in hand.
//
// An application may get through them before the run can act. So the commit that would finish
// them is held, and the caller disposes of the trap once it has struck.
func (r *run) untilMidBatch(entries entryList) (*trap, error) {
	last := r.arm(&trap{action: holdRequest, match: func(q request) bool {
		return q.from.instance == firstInstance && q.finishes > 0 && r.finishedAfter(q) >= r.inputCount
	}})
	target := 1 + r.random.IntN(max(len(entries)/2, 1))
	began := time.Now()
	if err := r.write(entries); err != nil {
		return nil, err
	}
	underWay := func() bool {
		done := max(len(r.found.Counts), len(r.written.where(r.finished)))
		return last.sprung || r.current[firstInstance].served > 0 && done >= target
	}
	if err := r.await("get to work on the records", wait{doing: "waiting for mid-batch", until: underWay, looking: true}); err != nil {
		return nil, err
	}

	// The seed also chooses how far into the next record the blow falls.
	perRecord := time.Since(began) / time.Duration(target)
	fraction := 0.2 + 0.5*r.random.Float64()
	held, err := r.awaitFor(time.Duration(fraction*float64(perRecord)), wait{until: last.hasSprung})
	if err != nil || !held || last.taken.is(kmsg.TxnOffsetCommit) {
		return last, err
	}

	// A commit that comes ahead of the work is the start of the batch, and must be let through.
	r.sampleEffects()
	if len(entries.where(r.lacksEffect)) > 0 {
		r.release(last)
		_, err = r.awaitFor(r.Settle, wait{until: r.caughtUp})
	}
	return last, err
}

// leadIn writes the first few records of the body, as many as the seed says, and lets the
// application deal with them. It returns how many there were, and the rest.
func (r *run) leadIn() (count int, rest entryList, err error) {
	count = r.random.IntN(len(r.body)/3 + 1)
	if err := r.write(r.body[:count]); err != nil {
		return 0, nil, err
	}
	done := func() bool { return r.countWithoutEffect() == 0 || r.caughtUp() }
	_, err = r.awaitFor(r.Settle, wait{doing: "leading in", until: done, looking: true})
	return count, r.body[count:], err
}

// untilSprung writes the body, and returns when a trap has caught a request. What names that request.
func (r *run) untilSprung(what string, t *trap) error {
	_, rest, err := r.leadIn()
	if err != nil {
		return err
	}
	r.arm(t)
	if err := r.write(rest); err != nil {
		return err
	}
	return r.awaitSprung(what, t)
}

// untilCommit is untilSprung for a commit or acknowledgement of records after the lead-in.
func (r *run) untilCommit(t *trap) error {
	if _, err := r.armForCommit(t); err != nil {
		return err
	}
	// An automatic commit is also made when partitions are revoked, which may be sooner than its timer.
	idle := false
	sprungOrIdle := func() bool {
		idle = t.taken == nil && r.countWithoutEffect() == 0 && r.quietFor(duplicateLull) && r.protocol == event.ClassicProtocol
		return idle || t.taken != nil
	}
	if _, err := r.awaitFor(heartbeatLimit, wait{doing: "waiting for a commit", until: sprungOrIdle, looking: true}); err != nil {
		return err
	}
	if idle {
		r.promptRebalance()
	}
	return r.awaitCommit(t)
}

// armForCommit writes the body, with a trap for the first commit that goes beyond the lead-in, whose length it returns.
func (r *run) armForCommit(t *trap) (count int, err error) {
	count, rest, err := r.leadIn()
	if err != nil {
		return 0, err
	}
	t.match = r.commitBeyond(count)
	r.arm(t)
	return count, r.write(rest)
}

// commitBeyond matches a commit or acknowledgement after which more than so many records are finished.
func (r *run) commitBeyond(count int) func(request) bool {
	return func(q request) bool { return q.finishes > 0 && r.finishedAfter(q) > count }
}

func (r *run) awaitCommit(t *trap) error { return r.awaitSprung("a commit or acknowledgement", t) }

func (r *run) awaitSprung(what string, t *trap) error {
	sprung := false
	decided := func() bool {
		sprung = t.sprung
		return sprung || t.taken == nil && r.caughtUp() && r.quietFor(r.Settle)
	}
	if _, err := r.awaitProgress(wait{doing: "waiting for " + what, until: decided, looking: true}); err != nil {
		return err
	}
	if !sprung {
		return didNotStrike("the application did not send %s, or none that the broker accepted", what)
	}
	return nil
}

// commitName is what the application's group calls a commit.
func (r *run) commitName() (name string) {
	r.locked(func() {
		name = "a commit"
		if r.shares() {
			name = "an acknowledgement"
		}
	})
	return name
}

// require misses if the application lacks what the disturbance needs, which the calm run has not
// shown if it was not among those chosen.
func (r *run) require(needs ...need) error {
	var reason string
	r.locked(func() { reason = (&disturbance{needs: needs}).whyNot(r.usage) })
	if reason != "" {
		return didNotStrike("%s", reason)
	}
	return nil
}
