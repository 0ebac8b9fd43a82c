package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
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

func (r *run) killAfterCommit() error {
	held := &trap{action: holdResponse, freeze: true}
	leadIn, err := r.armForCommit(held)
	if err != nil {
		return err
	}
	began := time.Now()
	allMissed := 1.0
	inBackground := false
	for kills := 1; ; kills++ {
		roundBegan, doneBefore := time.Now(), len(r.found.Counts)
		kept, err := r.keepWorkInHand(held)
		if err != nil {
			return err
		}
		if err := r.awaitCommit(held); err != nil {
			return err
		}
		cheap := time.Since(began) <= shortInterval
		worked := time.Since(roundBegan) - kept.pausedFor
		if err := r.killAndRelaunch(held, "just after "+r.commitName()+" was applied"); err != nil {
			return err
		}
		if r.Input != nil && kills == 1 { // with no records for probeCommits, work that came before its commit must tell
			r.worksWhileCommitting = len(r.found.Counts) > leadIn
		}
		if !kept.dueInPause {
			perRecord := worked / time.Duration(max(len(r.found.Counts)-doneBefore, 1))
			allMissed *= missChance(perRecord, r.lag.mean())
		}

		var lost, unfinished int
		r.locked(func() {
			inBackground = inBackground || r.client == librdkafka && held.taken.is(kmsg.OffsetCommit) && held.taken.finishes > 1
			finished := r.written.where(r.finished)
			lost, unfinished = len(finished.where(r.lacksEffect)), r.inputCount-len(finished)
		})
		if kept.ranOut && lost == 0 {
			r.noteIdleCommit()
			return nil
		}
		if !inBackground || lost > 0 || allMissed <= acceptableMiss && !cheap {
			return nil
		}
		if kills == maxKills || unfinished <= 1 {
			if allMissed > acceptableMiss {
				r.note("each kill (%d in all) may have come after the record in hand was done; more records, a slower handler or a calmer machine gives a surer result", kills)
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

func (r *run) noteIdleCommit() {
	advice := "a slower handler gives a surer result"
	if r.Input != nil {
		advice = "give --input more records"
	}
	r.note("the application may have been idle when it committed, which would hide a commit that runs ahead of the work; %s", advice)
}
