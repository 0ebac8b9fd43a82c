package witness

import (
	"maps"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// This file keeps track of the requests that move a group's offsets. An inspection that overlaps one cannot tell
// whether an offset is the old or the new, so it leaves that partition alone. All of it needs the lock.

// wholeGroup stands for every partition, in a request that does not list them one by one.
var wholeGroup = []event.Partition{{}}

// movement is the requests that move one offset.
type movement struct {
	inFlight int
	// endedAt counts the inspections that had begun when the last one ended.
	endedAt uint64
	// isInDoubt is set if one may have been applied, though no answer has said so.
	isInDoubt bool
	// acceptedAt is when the last plain commit was seen to be accepted, and acceptedOver is its connection.
	acceptedAt   time.Time
	acceptedOver uint64
}

func (g *group) beginMove(partitions []event.Partition) {
	g.moves++
	for _, p := range partitions {
		m := g.movements[p]
		m.inFlight++
		g.movements[p] = m
	}
}

func (g *group) endMove(partitions []event.Partition, isInDoubt bool) {
	g.moves--
	for _, p := range partitions {
		m := g.movements[p]
		m.inFlight--
		m.endedAt = g.begun
		m.isInDoubt = m.isInDoubt || isInDoubt
		g.movements[p] = m
	}
}

// doubt is for an offset that the next inspection may find moved.
func (g *group) doubt(p event.Partition) {
	m := g.movements[p]
	m.endedAt = g.begun
	m.isInDoubt = true
	g.movements[p] = m
}

// takeInOrder tells whether an accepted commit can count as the latest. Two that overlap on different connections
// may have been applied in either order. The higher then counts, until an inspection finds which is in force.
func (g *group) takeInOrder(c *commits, accepted commit, now time.Time) bool {
	p := accepted.log.Name
	if last := g.movements[p]; last.acceptedOver != c.who.Connection && last.acceptedAt.After(c.sentAt) {
		g.doubt(p)
		if accepted.offset < g.commitIn(p) {
			return false
		}
	}
	m := g.movements[p]
	m.acceptedAt = now
	m.acceptedOver = c.who.Connection
	g.movements[p] = m
	return true
}

// isMoving tells whether a request that may move an offset is in flight.
func (g *group) isMoving(p event.Partition) bool {
	return g.movements[p].inFlight > 0 || g.movements[wholeGroup[0]].inFlight > 0
}

// wasStill tells whether no request that passed the proxy can have moved an offset during an inspection.
func (g *group) wasStill(p event.Partition, found *findings) bool {
	return !g.isMoving(p) && max(g.movements[p].endedAt, g.movements[wholeGroup[0]].endedAt) < found.number
}

// mayHaveMoved tells whether a request without an answer could explain an offset that is not as it was seen to be.
func (g *group) mayHaveMoved(p event.Partition) bool {
	return g.movements[p].isInDoubt || g.movements[wholeGroup[0]].isInDoubt
}

// forgetMoves is for those that an inspection has seen the outcome of.
func (g *group) forgetMoves(found *findings) {
	if g.wasStill(wholeGroup[0], found) {
		maps.DeleteFunc(g.movements, func(p event.Partition, _ movement) bool { return g.wasStill(p, found) })
	}
}
