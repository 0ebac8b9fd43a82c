package peer

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/sched"
)

// pingsPerTimeout is how many pings in a row must be missed for a node to count as down.
const pingsPerTimeout = 5

// Condition is a set of troubles that a live node reports of itself. It is 0 for a node that is well.
type Condition uint8

// The troubles.
const (
	// NotServing is a node that takes no clients: it has yet to join, or cannot follow the metadata.
	NotServing Condition = 1 << iota
	// DiskFull has room only for what keeps the cluster going, and none for users' records.
	DiskFull
	// DiskFailing stores nothing.
	DiskFailing
	// DiskSlow has lately taken a whole timeout over a sync.
	DiskSlow
	// DiskExhausted is full, and has room left only for the metadata, elections and deletions.
	DiskExhausted
)

// Has tells whether c has any of the troubles.
func (c Condition) Has(troubles Condition) bool { return c&troubles != 0 }

// ping is what a node tells each other one, several times in each timeout.
type ping struct {
	hearsReceiver bool
	generation    int64 // of the sender's disk
	condition     Condition
	// relays is false from a node of feature level 1, whose pings end before the condition.
	relays bool
	// unreachable has the nodes that the sender cannot reach directly, and so cannot relay to.
	unreachable []int32
}

func (p ping) encode() []byte {
	body := kbin.AppendBool(nil, p.hearsReceiver)
	body = binary.AppendVarint(body, p.generation)
	body = append(body, byte(p.condition))
	body = kbin.AppendArrayLen(body, len(p.unreachable))
	for _, node := range p.unreachable {
		body = kbin.AppendInt32(body, node)
	}
	return body
}

// decodePing leaves at zero the fields that an earlier release does not send, and ignores those of a later one.
func decodePing(body []byte) ping {
	in := kbin.Reader{Src: body}
	p := ping{hearsReceiver: in.Bool(), generation: in.Varlong(), condition: Condition(in.Int8())}
	for range in.ArrayLen() {
		p.unreachable = append(p.unreachable, in.Int32())
	}
	p.relays = in.Ok()
	return p
}

// keepPinging also notices the nodes that have gone silent.
func (n *Network) keepPinging(t *sched.Task) {
	interval := n.env.Timeout / pingsPerTimeout
	for {
		due := t.Now().Add(interval)
		if t.Sleep(interval) != nil {
			return
		}
		// A node that was held up itself has unread pings, and must not blame the others for its silence.
		if t.Now().Sub(due) > interval {
			_ = t.Sleep(interval / 4) // the next sleep sees a cancellation too
		}
		for _, l := range *n.links.Load() {
			l.tick(t.Now())
		}
	}
}

func (n *Network) pingAll() {
	for _, l := range *n.links.Load() {
		l.ping(n.env.Scope.Host().Now())
	}
}

// ping composes and queues under one lock, so that the last ping to arrive has the latest condition.
func (l *link) ping(now time.Time) {
	n := l.network
	p := ping{generation: n.ownGeneration(), unreachable: n.unreachableDirectly()}
	l.mu.Lock()
	p.hearsReceiver = l.hears(now)
	p.condition = Condition(n.condition.Load())
	overflowed := l.enqueue(pingFrame, [][]byte{p.encode()})
	l.mu.Unlock()
	if overflowed != nil {
		overflowed.Cancel()
	}
}

func (l *link) handlePing(now time.Time, disk int64, p ping) {
	former := Condition(l.condition.Swap(uint32(p.condition)))
	wasAlive := l.alive.Load()
	l.update(now, func() { l.lastPing = p })
	l.network.NoteGeneration(disk, p.generation)
	if wasAlive && former != p.condition {
		l.network.env.Handler.ConditionChanged(l.node)
	}
}

// Report says whether this node has a trouble, and tells the others at once if that is news.
func (n *Network) Report(trouble Condition, isPresent bool) {
	var former uint32
	if isPresent {
		former = n.condition.Or(uint32(trouble))
	} else {
		former = n.condition.And(^uint32(trouble))
	}
	if Condition(former).Has(trouble) != isPresent {
		n.pingAll()
		n.env.Handler.ConditionChanged(n.self.Load().Node)
	}
}

// Condition is what a node last reported. It means nothing unless the node is alive.
func (n *Network) Condition(node int32) Condition {
	l := n.link(node)
	switch {
	case l != nil:
		return Condition(l.condition.Load())
	case node == n.self.Load().Node:
		return Condition(n.condition.Load())
	}
	return 0
}
