package auditscore

import (
	"slices"
	"time"
)

// situation is what a service is put through.
type situation struct {
	name       string
	partitions int32
	play       func(*cell)
	demands
}

// slowStartDelay is longer than a client that is not held up ever takes to start reading.
const slowStartDelay = 6500 * time.Millisecond

func situationsOf(client client) []situation {
	overruns := demands{disturbed: true, mustRepeat: true}
	if client.stall == staysMember {
		overruns = demands{}
	}
	situations := []situation{
		{name: "calm", play: calm},
		{name: "pause", play: pauseAndResume},
		{name: "stop-while-paused", play: stopWhilePaused},
		{name: "retry", play: seekToRetry, demands: demands{retries: true, mustRepeat: true}},
		{name: "sigterm", play: sigterm},
		{name: "kill", play: kill, demands: demands{disturbed: true, mustRepeat: true}},
		{name: "eviction", play: eviction, demands: demands{disturbed: true, mustRepeat: !client.rejoinsAtOnce}},
		{name: "overrun-with-peer", play: overrunWithPeer, demands: overruns},
		{name: "slow-start", play: slowStart, demands: demands{mustLose: true}},
		{name: "latest-gap", play: latestWithGap, demands: demands{mustLose: !client.commitsItsStart}},
		{name: "out-of-range", play: commitOutOfRange, demands: demands{mustLose: true}},
		{name: "new-partition", play: newPartition, demands: demands{mustLose: true}},
	}
	if client.stall == leavesGroup {
		alone := demands{disturbed: true, mustRepeat: !client.commitsAfterLeaving}
		situations = append(situations, situation{name: "overrun", play: overrun, demands: alone})
	}
	if client.runtime == jvm {
		situations = append(situations, situation{name: "static-restart", play: staticRestart})
	}
	for _, assignor := range client.assignors {
		play := func(c *cell) { rollingRestart(c, assignor) }
		situations = append(situations, situation{name: "rolling-" + assignor, partitions: 4, play: play})
	}
	return situations
}

// startAndCommit starts an instance on a few records, and returns when it has committed them.
func (c *cell) startAndCommit(o options) *instance {
	c.write(3)
	i := c.start(o)
	c.catchUp(subjectGroup)
	return i
}

func always(cause string) func(record) string {
	return func(record) string { return cause }
}

func calm(c *cell) {
	c.startAndCommit(options{})
	c.write(20)
}

func pauseAndResume(c *cell) {
	c.startAndCommit(options{pause: time.Second})
	c.catchMidBatch().answer <- "pause"
	c.write(5)
}

// stopWhilePaused is the innocent twin of an overrun: a member has records, commits nothing for
// longer than its poll interval, and leaves. But it kept polling, and it stops in order.
func stopWhilePaused(c *cell) {
	const interval = 10 * time.Second // a busy machine must not make it an overrun
	first := c.startAndCommit(options{session: interval, poll: interval})
	c.catchMidBatch().answer <- "pause"
	time.Sleep(interval + 2*time.Second)
	first.stop()
	c.start(options{})
}

// staticRestart stops a static member in order while it has records that it was not handed. It sends no LeaveGroup.
func staticRestart(c *cell) {
	first := c.startAndCommit(options{static: true})
	c.catchMidBatch().answer <- "pause"
	first.stop()
	c.start(options{static: true})
}

func seekToRetry(c *cell) {
	c.startAndCommit(options{})
	c.catchMidBatch().answer <- "retry"
}

func sigterm(c *cell) {
	first := c.startAndCommit(options{ownProcess: true})
	held := c.catchMidBatch()
	first.terminate()
	held.answer <- "ok"
	first.awaitEnd()
	c.start(options{})
}

func kill(c *cell) {
	c.shortenSession()
	first := c.startAndCommit(options{ownProcess: true, session: shortSession})
	c.catchMidBatch()
	first.kill()
	c.start(options{})
}

// eviction throws the member out while it handles a record. It finds out afterwards, and joins again.
func eviction(c *cell) {
	c.startAndCommit(options{})
	held := c.catchMidBatch()
	c.evict()
	held.answer <- "ok"
}

var impatient = options{session: shortSession, poll: shortPollInterval}

// overrun holds a lone member's handler until it has lost its place. It then joins again.
func overrun(c *cell) {
	c.shortenSession()
	c.startAndCommit(impatient)
	held := c.catchMidBatch()
	c.await("the member is gone", func() bool { return len(c.members()) == 0 })
	held.answer <- "ok"
}

// overrunWithPeer holds a member's handler until a second member has taken its partition.
func overrunWithPeer(c *cell) {
	c.shortenSession()
	c.startAndCommit(impatient)
	held := c.catchMidBatch()
	peer := c.start(impatient)
	if c.client.stall == staysMember {
		c.awaitUnderTraffic("the peer is handed records", peer.wasHandedAny)
	} else {
		c.await("the peer is handed the held record", func() bool { return peer.wasHanded(held.record) })
	}
	held.answer <- "ok"
}

// rollingRestart replaces both members of a group, one by one, while they have a backlog.
func rollingRestart(c *cell, assignor string) {
	join := func() *instance {
		i := c.start(options{assignor: assignor})
		c.awaitUnderBacklog(i.name+" is handed records", i.wasHandedAny)
		return i
	}
	for _, old := range []*instance{join(), join()} {
		c.write(6)
		old.stop()
		join()
	}
}

// slowStart has a new group take its time between asking for its commit and reading.
func slowStart(c *cell) {
	c.lossCause = always("first-join")
	c.writeHistory()
	i := c.prepare(options{latest: true})
	reached, release := i.relay.HoldReading()
	i.launch()
	c.await(i.name+" is about to read", func() bool { return isClosed(reached) })
	c.write(5)
	time.Sleep(slowStartDelay)
	release()
}

// latestWithGap stops a service that has had nothing to commit, and writes before it is back.
func latestWithGap(c *cell) {
	c.lossCause = always("reset-to-latest")
	c.writeHistory()
	first := c.start(options{latest: true})
	first.awaitPositions()
	first.stop()
	c.write(5)
	c.start(options{latest: true})
}

// commitOutOfRange deletes records above the commit of a stopped service, which resets to the end.
func commitOutOfRange(c *cell) {
	c.writeHistory()
	first := c.start(options{latest: true})
	first.awaitPositions()
	c.catchUp(subjectGroup)
	first.stop()
	c.write(5)
	starts := slices.Clone(c.ends)
	c.write(5)
	if c.instancesOf(neighbourGroup) != nil {
		c.catchUp(neighbourGroup)
	}
	c.deleteRecordsBelow(starts)
	c.lossCause = func(r record) string {
		if r.Offset < starts[r.Partition] {
			return "retention"
		}
		return "reset-to-latest"
	}
	c.start(options{latest: true})
}

// newPartition writes to a partition before the service has learned of it.
func newPartition(c *cell) {
	c.lossCause = always("partition-added")
	c.writeHistory()
	i := c.start(options{latest: true, metadataAge: time.Second})
	i.awaitPositions()
	c.catchUp(subjectGroup)
	_, release := i.relay.HoldReading()
	c.addPartition()
	c.write(5)
	release()
}
