package verify

import (
	"time"

	"github.com/weirmq/weir/internal/verify/process"
)

const (
	// maxAddedRecords bounds what one run adds to keep an application busy, as maxInputBytes does too.
	maxAddedRecords = 20_000
	// commitInterval is the longest default interval of a consumer's auto commit.
	commitInterval = 5 * time.Second
)

// keptBusy is how the wait for a timer's commit went.
type keptBusy struct {
	pausedFor time.Duration
	// dueInPause is set if the commit may have fallen due in a pause. So has the end of the
	// record in hand, and when the application resumes that usually comes first.
	dueInPause bool
	// ranOut is set if the records may have been used up before the commit.
	ranOut bool
}

// keepWorkInHand sees to it that an application that commits by a timer is not idle when the trap takes its commit.
func (r *run) keepWorkInHand(t *trap) (keptBusy, error) {
	if r.Input == nil {
		return r.topUp(t)
	}
	return r.pauseUntilDue(t)
}

// topUp adds records whenever the application is about to run out, until a trap has taken a commit.
// The portions grow until one lasts for several looks at the effects.
func (r *run) topUp(t *trap) (keptBusy, error) {
	most := r.Records + min(maxAddedRecords, maxInputBytes/fromTemplates(r.Key, r.Value, maxFirst).Bytes())
	portion, lowWater := max(r.Records/2, 1), 0
	for began := time.Now(); ; {
		left, taken := 0, false
		runningOut := func() bool {
			left, taken = r.countWithoutEffect(), t.taken != nil
			return taken || left <= lowWater
		}
		if err := r.await("get through the records", wait{doing: "waiting for a commit", until: runningOut, looking: true}); err != nil || taken {
			return keptBusy{}, err
		}
		if left < lowWater*3/4 {
			portion *= 2
		}
		lowWater = portion
		count := min(portion, most-r.inputCount)
		if count == 0 || time.Since(began) > firstCommitLimit {
			return keptBusy{ranOut: true}, nil
		}
		if left == 0 { // a commit of only what it has done so far would show nothing
			r.locked(func() { t.match = r.commitBeyond(r.inputCount) })
		}
		r.note("records were added to keep the application busy until it committed")
		if err := r.writeMore(count); err != nil {
			return keptBusy{}, err
		}
	}
}

// pauseUntilDue stands in for topUp when no records can be added. If a third of the remaining work
// has brought no commit, it suspends the application until a timer's commit is due.
func (r *run) pauseUntilDue(t *trap) (kept keptBusy, err error) {
	var all int
	r.locked(func() { all = r.countWithoutEffect() })
	began := time.Now()
	if taken, err := r.workDownTo(all*2/3, t); err != nil || taken {
		return kept, err
	}

	length, lead := commitInterval, time.Duration(0)
	if due, known := r.nextAutoCommit(); known {
		// It must be at work again by then. The seed says for how much of another
		// third, so that the commit does not keep in step with the records.
		lead = time.Duration((0.4 + 0.4*r.random.Float64()) * float64(time.Since(began)))
		length = time.Until(due) - lead
	}
	if kept.pausedFor, err = r.pause(length, t); err != nil {
		return kept, err
	}
	resumed := time.Now()
	taken, err := r.workDownTo(0, t)
	kept.ranOut = !taken
	r.locked(func() { kept.dueInPause = kept.pausedFor > 0 && (lead == 0 || t.takenAt.Sub(resumed) < lead/2) })
	return kept, err
}

// workDownTo waits until only so many records have no effect, or a trap has taken a commit.
func (r *run) workDownTo(left int, t *trap) (taken bool, err error) {
	reached := func() bool {
		taken = t.taken != nil
		return taken || r.countWithoutEffect() <= left || r.caughtUp()
	}
	err = r.await("get to work on the records", wait{doing: "waiting for a commit", until: reached, looking: true})
	return taken, err
}

// nextAutoCommit is when librdkafka's timer is due, if it has the default interval. The timer
// starts with the consumer, which at once looks for its coordinator.
func (r *run) nextAutoCommit() (due time.Time, known bool) {
	r.locked(func() {
		started := r.current[firstInstance].soughtCoordinatorAt
		known = r.client == librdkafka && !started.IsZero()
		due = started.Add(time.Since(started).Truncate(commitInterval) + commitInterval)
	})
	return due, known
}

// pause suspends the first instance if it has work in hand, and a trap has not taken its commit. It returns for how long.
func (r *run) pause(length time.Duration, t *trap) (time.Duration, error) {
	processes := r.current[firstInstance].processes
	paused := false
	r.locked(func() {
		paused = process.CanFreeze && length > 0 && t.taken == nil && r.countWithoutEffect() > 0
		if paused {
			processes.Freeze()
		}
	})
	if !paused {
		return 0, nil
	}
	r.note("the application was paused for up to %v, so that an auto commit would find it at work", commitInterval)
	began := time.Now()
	_, err := r.awaitFor(length, wait{doing: "pausing it until a commit is due", until: t.hasSprung})
	r.locked(func() {
		if t.taken == nil { // or else the trap has frozen it for the kill
			processes.Thaw()
		}
	})
	return time.Since(began), err
}
