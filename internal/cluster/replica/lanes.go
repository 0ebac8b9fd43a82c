package replica

import (
	"slices"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// maxCopies is how many catch-ups a node starts in each lane. The others wait, and have no task meanwhile.
	maxCopies = 64
	// windowBytes bounds what a lane's copies have asked for and not yet stored. That is all the memory
	// that they hold, and all of theirs that a client's write can queue behind on a link.
	windowBytes = 4 * chunkBytes
)

// lane is a class of copies. Each has its own turns and its own window, so none waits for another.
type lane int

const (
	internalLane  lane = iota // the metadata, and the coordinators' logs
	urgentLane                // the replica is in sync, or its partition has no majority without it
	ordinaryLane              // the rest, unless it is throttled
	throttledLane             // at either end
	laneCount
)

// copyLanes has a node's catch-ups take turns, first come first served.
type copyLanes struct {
	windows [laneCount]*sched.Semaphore

	mu       sched.Mutex // guards all below, and every copyTurn
	underWay [laneCount]int
	waiting  [laneCount]fifo[*Group]
}

// copyTurn is a group's place in the lanes.
type copyTurn struct {
	lane             lane
	isWanted, isHeld bool
	isListed         [laneCount]bool // it stays so for a while after it has left a lane
}

func newCopyLanes(host sched.Host) *copyLanes {
	lanes := &copyLanes{}
	lanes.mu.Init(host, sched.RankLeaf)
	for i := range lanes.windows {
		lanes.windows[i] = sched.NewSemaphore(windowBytes)
	}
	return lanes
}

// laneFor says where a copy from source belongs at present. Any task may ask.
func (g *Group) laneFor(source int32) lane {
	n := g.node
	c, _ := n.liveClaim(g.key)
	isUrgent := g.isNeededForMajority.Load() || c.leading && slices.Contains(c.inSync, n.env.Node)
	switch {
	case !isUrgent && (n.receiving.covers(g, n.env.Node) || n.sending.covers(g, source)):
		return throttledLane
	case g.isInternal:
		return internalLane
	case isUrgent:
		return urgentLane
	}
	return ordinaryLane
}

// advanceCatchUp is a duty of every round. It keeps a catch-up in the right lane, and starts it when its turn has come.
func (g *Group) advanceCatchUp() {
	c := g.catchUp
	if c == nil {
		return
	}
	g.isNeededForMajority.Store(g.leaderLacksMajority())
	if c.needsTurn && !g.takeCopyTurn(g.laneFor(c.source)) {
		return
	}
	if c.run != nil {
		g.scope.Go("catch up", c.run)
		c.run = nil
	}
}

// takeCopyTurn tells whether the group may copy. If not, it is woken when it may. A copy under way
// takes its turn along to another lane, even a full one.
func (g *Group) takeCopyTurn(wanted lane) bool {
	lanes, turn := g.node.lanes, &g.copyTurn
	lanes.mu.Lock()
	defer lanes.mu.Unlock()
	former := turn.lane
	turn.lane = wanted
	turn.isWanted = true
	switch {
	case turn.isHeld && former == wanted:
	case turn.isHeld:
		lanes.underWay[wanted]++
		lanes.release(former)
	case lanes.underWay[wanted] < maxCopies:
		lanes.underWay[wanted]++
		turn.isHeld = true
	case !turn.isListed[wanted]:
		lanes.waiting[wanted].push(g)
		turn.isListed[wanted] = true
	}
	return turn.isHeld
}

// endCopyTurn gives up the group's turn or its place.
func (g *Group) endCopyTurn() {
	lanes, turn := g.node.lanes, &g.copyTurn
	lanes.mu.Lock()
	defer lanes.mu.Unlock()
	turn.isWanted = false
	if turn.isHeld {
		turn.isHeld = false
		lanes.release(turn.lane)
	}
}

// release passes a turn to the next in line. It needs the lock.
func (lanes *copyLanes) release(in lane) {
	lanes.underWay[in]--
	for lanes.underWay[in] < maxCopies && lanes.waiting[in].len() > 0 {
		next := lanes.waiting[in].pop()
		turn := &next.copyTurn
		turn.isListed[in] = false
		if turn.isWanted && !turn.isHeld && turn.lane == in {
			lanes.underWay[in]++
			turn.isHeld = true
			next.wake.Notify()
		}
	}
}
