package verify

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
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

// rejoining returns a test of whether an incarnation has asked to join its group again from now on, or has ended.
func (r *run) rejoining(inc *incarnation) func() bool {
	var joins int
	r.locked(func() { joins = inc.joins })
	return func() bool { return inc.joins > joins || inc.state == gone }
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
		return didNotStrike("a partition cannot be added: %v", err)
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
	inc := r.current[firstInstance]
	var asked int
	var classic bool
	r.locked(func() {
		asked = inc.metadataRequests
		classic = r.protocol == event.ClassicProtocol
	})
	if !classic {
		return nil
	}
	rejoined := r.rejoining(inc)
	fetch := r.arm(&trap{action: holdRequest, match: func(q request) bool { return q.is(kmsg.Fetch) }})
	_, err := r.awaitFor(heartbeatLimit, wait{until: fetch.hasSprung})
	r.drop(fetch)
	if err != nil {
		return err
	}
	if _, err := r.awaitFor(heartbeatLimit, wait{until: func() bool { return inc.metadataRequests > asked || rejoined() }}); err != nil {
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
