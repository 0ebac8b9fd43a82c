package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kill-after-commit may strike up to maxKills times. It tries again if that is cheap, which is
// within retryWindow, or if the race is easily lost: when a record takes less than quickRecord,
// or the machine is so busy that the run has been woken more than busyLag late.
const (
	maxKills    = 5
	busyLag     = 10 * time.Millisecond
	retryWindow = 4 * time.Second
	quickRecord = 25 * time.Millisecond
)

func (r *run) leaveAlone() error { return r.write(r.body) }

func (r *run) sigterm() error {
	held, err := r.untilMidBatch(r.body)
	if err != nil {
		return err
	}
	victim := r.current[firstInstance]
	r.struck("the process was sent SIGTERM with work in hand")
	r.terminate(victim)
	r.release(held)
	if err := r.awaitGone(victim); err != nil {
		return err
	}
	return r.revive()
}

// kill ends the first instance with SIGKILL, which also drops whatever it has in a trap.
func (r *run) kill(when string) error {
	r.struck("the process was killed %s", when)
	return r.bury(r.current[firstInstance], killed)
}

// revive starts the first instance again, and waits until it reads.
func (r *run) revive() error {
	r.glance() // so that the history shows which process had which effects
	if err := r.launch(firstInstance); err != nil {
		return err
	}
	return r.awaitReading()
}

func (r *run) killAndRevive(held *trap, when string) error {
	if err := r.kill(when); err != nil {
		return err
	}
	r.drop(held)
	return r.revive()
}

func (r *run) killBeforeFirstCommit() error {
	if err := r.kill("before it had committed any record"); err != nil {
		return err
	}
	if err := r.write(r.body); err != nil {
		return err
	}
	return r.revive()
}

func (r *run) killMidBatch() error {
	held, err := r.untilMidBatch(r.body)
	if err != nil {
		return err
	}
	return r.killAndRevive(held, "in the middle of a batch")
}

func (r *run) killBeforeCommit() error {
	held := &trap{action: holdRequest, freeze: true}
	if err := r.untilCommit(held); err != nil {
		return err
	}
	return r.killAndRevive(held, "just before "+r.commitName()+" was applied")
}

func (r *run) killAfterCommit() error {
	held := &trap{action: holdResponse, freeze: true}
	if err := r.armForCommit(held); err != nil {
		return err
	}
	began := time.Now()
	for kills := 1; ; kills++ {
		if err := r.keepBusy(held); err != nil {
			return err
		}
		if err := r.awaitCommit(held); err != nil {
			return err
		}
		elapsed := time.Since(began)
		quick := elapsed < quickRecord*time.Duration(len(r.found.Counts))
		worthRetrying := elapsed < retryWindow || quick || r.worstLag > busyLag
		if err := r.killAndRevive(held, "just after "+r.commitName()+" was applied"); err != nil {
			return err
		}
		if kills == maxKills || !worthRetrying || !r.mayHaveLostRace(held) {
			return nil
		}
		held = r.arm(&trap{action: holdResponse, freeze: true, match: r.commitBeyond(0)})
	}
}

// mayHaveLostRace reports whether a kill that lost nothing is worth another try. librdkafka's
// background commit is ahead by only the record in hand, which may be done before the kill lands.
func (r *run) mayHaveLostRace(held *trap) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	inBackground := r.client == librdkafka && held.taken.is(kmsg.OffsetCommit) && held.taken.finishes > 1
	lost := r.written.where(r.finished).where(r.lacksEffect)
	unfinished := r.announced - len(r.written.where(r.finished))
	return inBackground && len(lost) == 0 && unfinished > 1 && r.Input == nil
}

func (r *run) killInTransaction() error {
	held := &trap{action: holdResponse, freeze: true, match: isTransactionalProduce}
	if err := r.untilSprung("a write in a transaction", held); err != nil {
		return err
	}
	return r.killAndRevive(held, "inside a transaction")
}

func (r *run) killAfterTransaction() error {
	held := &trap{action: holdResponse, freeze: true, match: isTransactionCommit}
	if err := r.untilSprung("the commit of a transaction", held); err != nil {
		return err
	}
	return r.killAndRevive(held, "between a transaction's commit and its answer")
}
