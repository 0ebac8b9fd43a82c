package verify

import "github.com/twmb/franz-go/pkg/kmsg"

// startSecondHeld starts the second instance, and holds its request to join the group. However long it
// takes to start, it can then join at an exact moment.
func (r *run) startSecondHeld() (*trap, error) {
	join := r.arm(&trap{action: holdRequest, every: true, match: func(q request) bool {
		return q.from.instance == secondInstance && takesOver(q)
	}})
	if err := r.launch(secondInstance); err != nil {
		return nil, err
	}
	arrived, err := r.awaitFor(r.Timeout, wait{doing: "starting a second instance", until: join.hasSprung})
	if err == nil && !arrived {
		return nil, didNotStrike("a second instance did not ask to join the group within %v", r.Timeout)
	}
	return join, err
}

func (r *run) freeze() error {
	if err := r.require(needsGroup, needsFreezing); err != nil {
		return err
	}
	join, err := r.startSecondHeld()
	if err != nil {
		return err
	}
	held, err := r.untilMidBatch(r.body)
	if err != nil {
		return err
	}
	zombie := r.current[firstInstance]
	zombie.processes.Freeze()
	r.struck("the process was frozen in the middle of a batch")
	r.setState(zombie, frozen)
	if err := r.fireTimeouts(); err != nil {
		return err
	}
	r.release(join)

	// The frozen process may hold a lock on the effects. So they are not read meanwhile, and the
	// second instance may be stuck on its first record before it has fetched from every partition.
	if err := r.awaitReadingUntil(r.readingAny); err != nil {
		return err
	}
	if _, err := r.awaitFor(reactionLimit, wait{doing: "letting the second instance work", until: r.caughtUp}); err != nil {
		return err
	}
	rejoined := r.rejoining(zombie)
	r.setState(zombie, running)
	zombie.processes.Thaw()
	r.release(held)
	if err := r.await("rejoin its group after it was thawed", wait{doing: "waiting until it rejoins", until: rejoined, looking: true}); err != nil {
		return err
	}
	if err := r.stop(secondInstance); err != nil {
		return err
	}
	return r.awaitReading()
}

func (r *run) secondInstance() error {
	if err := r.require(needsGroup); err != nil {
		return err
	}
	join, err := r.startSecondHeld()
	if err != nil {
		return err
	}
	half := (len(r.body) + 1) / 2
	if err := r.admitSecond(join, r.body[:half]); err != nil {
		return err
	}

	second := func() *incarnation { return r.current[secondInstance] }
	assigned := func() bool { return second().assignments > 0 }
	if err := r.await("let a second instance join", wait{doing: "rebalancing", until: assigned, looking: true}); err != nil {
		return err
	}
	// A cooperative rebalance takes a second round, and there may be no partition to spare.
	sharing := func() bool { return r.reading() && (r.Partitions == 1 || len(r.ownedBy(second())) > 0) }
	if _, err := r.awaitFor(2*heartbeatLimit, wait{until: sharing}); err != nil {
		return err
	}
	if err := r.terminateSecond(r.body[half:]); err != nil {
		return err
	}
	if err := r.awaitGone(second()); err != nil {
		return err
	}
	return r.awaitReading()
}

// admitSecond lets the second instance join while the first has entries in hand. The first one's
// commit is held until then, so that it cannot finish them.
//
// A member hears of a rebalance through a heartbeat. So that it hears at once, one is held too,
// unless the client then fetches nothing, as those with a single connection do not.
func (r *run) admitSecond(join *trap, entries entryList) error {
	heartbeat := r.arm(&trap{action: holdRequest, match: func(q request) bool {
		return q.from.instance == firstInstance && q.is(kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat)
	}})
	defer r.release(heartbeat)
	if _, err := r.awaitFor(heartbeatLimit, wait{doing: "waiting for a heartbeat", until: heartbeat.hasSprung}); err != nil {
		return err
	}
	defer r.release(r.holdCommits(firstInstance))
	if err := r.write(entries); err != nil {
		return err
	}
	inHand := func() bool { return r.hasInHand(firstInstance, entries) }
	served, err := r.awaitFor(reactionLimit, wait{until: inHand})
	if err != nil {
		return err
	}
	if !served {
		r.release(heartbeat)
	}
	if err := r.await("fetch the records", wait{doing: "waiting until it has records", until: inHand}); err != nil {
		return err
	}

	r.struck("a second instance joined, and later left")
	r.release(join)
	joined := func() bool { return r.hasJoined(r.current[secondInstance]) }
	return r.await("let a second instance join", wait{doing: "rebalancing", until: joined})
}

// terminateSecond writes entries, and sends the second instance SIGTERM when it has some in hand.
// They may all go to the first instance, as they do if there is only one partition.
func (r *run) terminateSecond(entries entryList) error {
	commit := r.holdCommits(secondInstance)
	defer r.release(commit)
	if err := r.write(entries); err != nil {
		return err
	}
	inHand := false
	decided := func() bool {
		// A commit that is held may be of earlier records, and keep it from fetching these.
		inHand = commit.sprung || r.hasInHand(secondInstance, entries)
		unserved := entries.where(func(e *entry) bool { return len(r.historyOf(e).deliveries) == 0 && !r.passed(e) })
		return inHand || len(unserved) == 0
	}
	if err := r.await("fetch the records", wait{doing: "waiting until it has records", until: decided, looking: true}); err != nil {
		return err
	}
	if !inHand {
		r.note("the second instance left with no records in hand, as the first was given them all")
	}
	r.terminate(r.current[secondInstance])
	return nil
}

// holdCommits holds each commit or acknowledgement of an instance, until the trap is released.
func (r *run) holdCommits(instance int) *trap {
	return r.arm(&trap{action: holdRequest, every: true, match: func(q request) bool {
		return q.from.instance == instance && q.finishes > 0
	}})
}

// hasInHand reports whether an instance has been served one of the entries, and has not finished it.
func (w *watch) hasInHand(instance int, entries entryList) bool {
	inHand := entries.where(func(e *entry) bool { return w.historyOf(e).servedTo(w.current[instance]) && !w.finished(e) })
	return len(inHand) > 0
}

// hasJoined reports whether the group has taken in one of an incarnation's members.
func (w *watch) hasJoined(inc *incarnation) bool {
	for key, m := range w.members {
		if key.group == w.group && m.owner == inc && m.admitted {
			return true
		}
	}
	return false
}
