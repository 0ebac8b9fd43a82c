package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/verify/process"
)

// librdkafka's background commit is ahead by only the record in hand. A kill after that commit
// races with the work on that record, and shows nothing if the work ends first. Each further
// kill costs one commit interval, so it is made only if that is short, or a miss is still likely.
const (
	maxKills = 5
	// shortInterval is a wait for a commit that is cheap enough to repeat in any case.
	shortInterval = 2 * time.Second
	// acceptableMiss is the chance, that every kill came too late, at which the run stops trying.
	acceptableMiss = 0.05
	// signalDelay is how long a commit takes to arrive and its sender to be stopped, on an idle machine.
	signalDelay = 500 * time.Microsecond
)

// maxTopUps bounds the records that are added to keep an application busy, in halves of --records.
const maxTopUps = 50

const (
	// commitInterval is the longest default interval of a consumer's auto commit.
	commitInterval = 5 * time.Second
	// missAfterPause is the chance of a miss when the commit and the end of the record in hand fall due together.
	missAfterPause = 0.5
)

func (r *run) killAfterCommit() error {
	held := &trap{action: holdResponse, freeze: true}
	leadIn, err := r.armForCommit(held)
	if err != nil {
		return err
	}
	began := time.Now()
	allMissed := 1.0
	for kills := 1; ; kills++ {
		paused, err := r.keepWorkInHand(held)
		if err != nil {
			return err
		}
		if err := r.awaitCommit(held); err != nil {
			return err
		}
		elapsed := time.Since(began)
		if err := r.killAndRelaunch(held, "just after "+r.commitName()+" was applied"); err != nil {
			return err
		}
		if r.Input != nil && kills == 1 { // with no records for probeCommits, work that came before its commit must tell
			r.worksWhileCommitting = len(r.found.Counts) > leadIn
		}
		perRecord := elapsed / time.Duration(max(len(r.found.Counts), 1))
		miss := missChance(perRecord, r.lag.mean())
		if paused {
			miss = max(miss, missAfterPause)
		}
		allMissed *= miss
		if !r.mayHaveLostRace(held) || allMissed <= acceptableMiss && elapsed > shortInterval {
			return nil
		}
		if kills == maxKills {
			if allMissed > acceptableMiss {
				r.note("all %d kills may have come after the record in hand was done; a slower handler or a calmer machine gives a surer result", kills)
			}
			return nil
		}
		held = r.arm(&trap{action: holdResponse, freeze: true, match: r.commitBeyond(0)})
	}
}

// missChance estimates how likely a record's work is to end between a commit and the kill.
// Two threads must be woken in between: the client's that sends, and the broker's that reads.
func missChance(perRecord, wakeUpLag time.Duration) float64 {
	return min(float64(signalDelay+2*wakeUpLag)/float64(perRecord), 1)
}

// mayHaveLostRace reports whether a kill followed a background commit of librdkafka's, and lost nothing.
func (r *run) mayHaveLostRace(held *trap) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	inBackground := r.client == librdkafka && held.taken.is(kmsg.OffsetCommit) && held.taken.finishes > 1
	lost := r.written.where(r.finished).where(r.lacksEffect)
	unfinished := r.inputCount - len(r.written.where(r.finished))
	return inBackground && len(lost) == 0 && unfinished > 1
}

// keepWorkInHand sees to it that an application that commits by a timer is not idle when the trap takes its commit.
func (r *run) keepWorkInHand(t *trap) (paused bool, err error) {
	if r.Input == nil {
		return false, r.keepBusy(t)
	}
	return r.pauseUntilDue(t)
}

// pauseUntilDue stands in for keepBusy when no records can be added. If a third of the remaining work
// has brought no commit, it suspends the application until a timer's commit is due.
func (r *run) pauseUntilDue(t *trap) (paused bool, err error) {
	var left int
	r.locked(func() { left = r.countWithoutEffect() })
	underWay := func() bool { return t.taken != nil || r.countWithoutEffect() <= left*2/3 || r.caughtUp() }
	if err := r.await("get to work on the records", wait{doing: "waiting for a commit", until: underWay, looking: true}); err != nil {
		return false, err
	}
	processes := r.current[firstInstance].processes
	r.locked(func() {
		if t.taken != nil {
			return
		}
		paused = process.CanFreeze && r.countWithoutEffect() > 0
		if !paused {
			r.note("the application may have been idle when it committed, which would hide a commit that runs ahead of the work; give --input more records")
			return
		}
		processes.Freeze()
	})
	if !paused {
		return false, nil
	}
	r.note("the application was paused for %v, so that an auto commit would find it at work", commitInterval)
	_, err = r.awaitFor(commitInterval, wait{doing: "pausing it until a commit is due", until: t.hasSprung})
	r.locked(func() {
		if t.taken == nil { // or else the trap has frozen it for the kill
			processes.Thaw()
		}
	})
	return true, err
}

// keepBusy adds records whenever the application is about to run out, until a trap has taken a commit.
func (r *run) keepBusy(t *trap) error {
	lowWater := 0
	for range maxTopUps {
		runningOut := func() bool { return t.taken != nil || r.countWithoutEffect() <= lowWater }
		if err := r.await("get through the records", wait{doing: "waiting for a commit", until: runningOut, looking: true}); err != nil {
			return err
		}
		taken := false
		r.locked(func() {
			taken = t.taken != nil
			if r.countWithoutEffect() == 0 { // a commit of only what it has done so far would show nothing
				t.match = r.commitBeyond(r.inputCount)
			}
		})
		if taken {
			return nil
		}
		r.note("records were added to keep the application busy until it committed")
		lowWater = max(r.Records/2, 1)
		if err := r.writeMore(lowWater); err != nil {
			return err
		}
	}
	return nil
}
