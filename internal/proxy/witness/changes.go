package witness

import (
	"maps"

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
		g.movements[p] = movement{inFlight: m.inFlight - 1, endedAt: g.begun, isInDoubt: m.isInDoubt || isInDoubt}
	}
}

// doubt is for an offset that the next inspection may find moved.
func (g *group) doubt(p event.Partition) {
	g.movements[p] = movement{inFlight: g.movements[p].inFlight, endedAt: g.begun, isInDoubt: true}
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
