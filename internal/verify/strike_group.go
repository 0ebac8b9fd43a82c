package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/fault"
)

const (
	// heartbeatLimit covers the 3 s for which a classic member is silent by default, with room to spare.
	heartbeatLimit = 5 * time.Second
	// reactionLimit is how long a client gets for something that it does at once, if at all.
	reactionLimit = time.Second
)

func (r *run) evict() error {
	if err := r.require(needsGroup); err != nil {
		return err
	}
	held, err := r.untilMidBatch(r.body)
	if err != nil {
		return err
	}
	rejoined := r.rejoining(r.current[firstInstance])
	r.struck("the member was evicted in the middle of a batch")
	if err := r.intervene(fault.EvictMember); err != nil {
		return err
	}
	r.release(held)
	if err := r.await("rejoin its group", wait{doing: "waiting until it rejoins", until: rejoined, looking: true}); err != nil {
		return err
	}
	return r.awaitReading()
}

// rejoining returns a test of whether a life has asked to join its group again from now on, or has ended.
func (r *run) rejoining(l *life) func() bool {
	var joins int
	r.locked(func() { joins = l.joins })
	return func() bool { return l.joins > joins || l.state == gone }
}

// standBy starts the second instance, and holds it at the door of the group. However long it
// takes to start, it can then join at an exact moment.
func (r *run) standBy() (*trap, error) {
	door := r.arm(&trap{action: holdRequest, every: true, match: func(q request) bool {
		return q.from.instance == secondInstance && takesOver(q)
	}})
	if err := r.launch(secondInstance); err != nil {
		return nil, err
	}
	arrived, err := r.awaitFor(r.Timeout, wait{doing: "starting a second instance", until: door.hasSprung})
	if err == nil && !arrived {
		return nil, missed("a second instance did not ask to join the group within %v", r.Timeout)
	}
	return door, err
}

func (r *run) freeze() error {
	if err := r.require(needsGroup, needsFreezing); err != nil {
		return err
	}
	door, err := r.standBy()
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
	r.release(door)

	// The effects are not read meanwhile, as the frozen process may hold a lock on them.
	if err := r.awaitReading(); err != nil {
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
	return r.dismissSecond()
}

func (r *run) dismissSecond() error {
	if err := r.stop(secondInstance); err != nil {
		return err
	}
	return r.awaitReading()
}

func (r *run) secondInstance() error {
	if err := r.require(needsGroup); err != nil {
		return err
	}
	door, err := r.standBy()
	if err != nil {
		return err
	}
	half := (len(r.body) + 1) / 2
	if err := r.admitSecond(door, r.body[:half]); err != nil {
		return err
	}

	second := func() *life { return r.current[secondInstance] }
	joined := func() bool { return second().assignments > 0 }
	if err := r.await("let a second instance join", wait{doing: "rebalancing", until: joined, looking: true}); err != nil {
		return err
	}
	// A cooperative rebalance takes a second round, and there may be no partition to spare.
	sharing := func() bool { return r.reading() && (r.Partitions == 1 || len(r.ownedBy(second())) > 0) }
	if _, err := r.awaitFor(2*heartbeatLimit, wait{until: sharing}); err != nil {
		return err
	}
	if err := r.writeUntilServed(r.body[half:], second()); err != nil {
		return err
	}
	return r.dismissSecond()
}

// admitSecond has the first instance hear of the rebalance with entries in hand. It hears through
// a heartbeat, so one is held until the entries are served and the rebalance has begun.
func (r *run) admitSecond(door *trap, entries wave) error {
	heartbeat := r.arm(&trap{action: holdRequest, match: func(q request) bool {
		return q.from.instance == firstInstance && q.is(kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat)
	}})
	defer r.release(heartbeat)
	if _, err := r.awaitFor(heartbeatLimit, wait{doing: "waiting for a heartbeat", until: heartbeat.hasSprung}); err != nil {
		return err
	}
	if err := r.writeUntilServed(entries, r.current[firstInstance]); err != nil {
		return err
	}
	var rebalances int
	r.locked(func() { rebalances = r.rebalances })
	r.struck("a second instance joined, and later left")
	r.release(door)
	_, err := r.awaitFor(reactionLimit, wait{until: func() bool { return r.rebalances > rebalances }})
	return err
}

// writeUntilServed writes entries, and gives a life a moment to fetch some of them.
func (r *run) writeUntilServed(entries wave, l *life) error {
	var served int
	r.locked(func() { served = l.served })
	if err := r.write(entries); err != nil {
		return err
	}
	_, err := r.awaitFor(reactionLimit, wait{until: func() bool { return l.served > served || len(r.ownedBy(l)) == 0 }})
	return err
}

func (r *run) addPartition() error {
	if err := r.require(needsGroup); err != nil {
		return err
	}
	kept := len(r.body) * 3 / 4
	if err := r.write(r.body[:kept]); err != nil {
		return err
	}
	// The application must not find the partition while it is still empty.
	barrier := r.arm(&trap{action: holdRequest, every: true, match: func(request) bool { return true }})
	if err := r.node.growTopic(r.ctx, r.Topic, r.Partitions+1); err != nil {
		if r.ctx.Err() != nil {
			return r.ctx.Err()
		}
		return missed("a partition cannot be added: %v", err)
	}
	r.locked(func() { r.partitionCount++ })
	r.struck("partition %d was added", r.Partitions)
	for _, e := range r.body[kept:] {
		e.partition = int32(r.Partitions)
	}
	if err := r.write(r.body[kept:]); err != nil {
		return err
	}
	r.release(barrier)

	const hints = 3
	for range hints {
		if err := r.hintAtPartition(); err != nil {
			return err
		}
		found, err := r.awaitFor(heartbeatLimit, wait{doing: "waiting until it finds the partition", until: r.reading, looking: true})
		if err != nil || found {
			return err
		}
	}
	return r.awaitReading()
}

// hintAtPartition spares the five minutes after which a classic member asks for metadata by itself.
// Clients ask when they lose a connection, and some then need a rebalance to act on the answer.
func (r *run) hintAtPartition() error {
	l := r.current[firstInstance]
	var asked int
	var classic bool
	r.locked(func() {
		asked = l.metadataRequests
		classic = r.protocol == event.ClassicProtocol
	})
	if !classic {
		return nil
	}
	rejoined := r.rejoining(l)
	fetch := r.arm(&trap{action: holdRequest, match: func(q request) bool { return q.is(kmsg.Fetch) }})
	_, err := r.awaitFor(heartbeatLimit, wait{until: fetch.hasSprung})
	r.drop(fetch)
	if err != nil {
		return err
	}
	if _, err := r.awaitFor(heartbeatLimit, wait{until: func() bool { return l.metadataRequests > asked || rejoined() }}); err != nil {
		return err
	}
	acted, err := r.awaitFor(reactionLimit, wait{until: rejoined})
	if err != nil || acted {
		return err
	}
	r.promptRebalance()
	return nil
}

// promptRebalance ignores the error of a group that is empty just now, as a rebalance is then coming anyway.
func (r *run) promptRebalance() {
	_, _ = r.node.server.Intervene(r.ctx, fault.Intervention{Verb: fault.Rebalance, Group: r.groupName()})
}

func (r *run) groupName() (name string) {
	r.locked(func() { name = r.group })
	return name
}
