package replica

import "github.com/weirmq/weir/internal/base/sched"

// maxTurns is how many campaigns and handovers a node has under way. With all at once, each would take
// longer than its timer allows and begin again, and none would end.
const maxTurns = 256

// turnQueue has groups take turns at changing their leader.
//
// Those that this node is the first choice to lead go in order. The others belong to a node that is
// working through its own queue in the same order, so they wait, and are then taken from the far end.
type turnQueue struct {
	mu          sched.Mutex // guards all below, and every turn
	underWay    int
	firstChoice fifo[*Group]
	others      []*Group
}

// turn is a group's place in the queue.
type turn struct {
	isWanted, isHeld bool
	isListed         bool // it stays so for a while after it has ceased to want one
}

// takeTurn tells whether the group may campaign or hand over now. If not, it is woken when it may.
// It keeps its turn, or its place, only for as long as it asks in every round.
func (g *Group) takeTurn(isFirstChoice bool) bool {
	if g.isInternal {
		return true // they are few, and whole groups and transactions wait for each
	}
	g.askedForTurn = true
	q := &g.node.turns
	q.mu.Lock()
	defer q.mu.Unlock()
	g.turn.isWanted = true
	switch {
	case g.turn.isHeld:
	case q.underWay < maxTurns:
		q.underWay++
		g.turn.isHeld = true
	case g.turn.isListed:
	case isFirstChoice:
		q.firstChoice.push(g)
		g.turn.isListed = true
	default:
		q.others = append(q.others, g)
		g.turn.isListed = true
	}
	return g.turn.isHeld
}

// endTurn gives up the group's turn or its place, and wakes the next in line.
func (g *Group) endTurn() {
	q := &g.node.turns
	q.mu.Lock()
	defer q.mu.Unlock()
	g.turn.isWanted = false
	if !g.turn.isHeld {
		return
	}
	g.turn.isHeld = false
	q.underWay--
	for q.underWay < maxTurns && q.firstChoice.len()+len(q.others) > 0 {
		var next *Group
		if q.firstChoice.len() > 0 {
			next = q.firstChoice.pop()
		} else {
			next = popLast(&q.others)
		}
		next.turn.isListed = false
		if next.turn.isWanted && !next.turn.isHeld {
			q.underWay++
			next.turn.isHeld = true
			next.wake.Notify()
		}
	}
}
