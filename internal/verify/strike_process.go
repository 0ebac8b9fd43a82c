package verify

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
	return r.relaunch()
}

// kill ends the first instance with SIGKILL, which also drops whatever it has in a trap.
func (r *run) kill(when string) error {
	r.struck("the process was killed %s", when)
	return r.reap(r.current[firstInstance], killed)
}

// relaunch starts the first instance again, and waits until it reads.
func (r *run) relaunch() error {
	r.sampleEffects() // so that the history shows which process had which effects
	if err := r.launch(firstInstance); err != nil {
		return err
	}
	return r.awaitReading()
}

func (r *run) killAndRelaunch(held *trap, when string) error {
	if err := r.kill(when); err != nil {
		return err
	}
	r.drop(held)
	return r.relaunch()
}

func (r *run) killBeforeFirstCommit() error {
	if err := r.kill("before it had committed any record"); err != nil {
		return err
	}
	if err := r.write(r.body); err != nil {
		return err
	}
	return r.relaunch()
}

func (r *run) killMidBatch() error {
	held, err := r.untilMidBatch(r.body)
	if err != nil {
		return err
	}
	return r.killAndRelaunch(held, "in the middle of a batch")
}

func (r *run) killBeforeCommit() error {
	held := &trap{action: holdRequest, freeze: true}
	if err := r.untilCommit(held); err != nil {
		return err
	}
	return r.killAndRelaunch(held, "just before "+r.commitName()+" was applied")
}

func (r *run) killInTransaction() error {
	held := &trap{action: holdResponse, freeze: true, match: isTransactionalProduce}
	if err := r.untilSprung("a write in a transaction", held); err != nil {
		return err
	}
	return r.killAndRelaunch(held, "inside a transaction")
}

func (r *run) killAfterTransaction() error {
	held := &trap{action: holdResponse, freeze: true, match: isTransactionCommit}
	if err := r.untilSprung("the commit of a transaction", held); err != nil {
		return err
	}
	return r.killAndRelaunch(held, "between a transaction's commit and its answer")
}
