package replica

import (
	"slices"
	"time"
)

// maxDoublings bounds how far apart the campaigns of a group without a leader get.
const maxDoublings = 3

// election is a follower's timer. Raft's own draws from crypto/rand, so no seed could replay it.
type election struct {
	due       time.Time // zero while there is a leader
	campaigns int
	isFirst   bool // the group has never had a leader
}

// isFit tells whether this replica should lead.
func (g *Group) isFit() bool {
	return !g.node.leaving.Load() && g.copying == nil && !g.isAiling()
}

func (g *Group) isAiling() bool {
	return g.unrecorded || g.applyFault || g.isStalled || g.node.env.Journal.Err() != nil
}

func (g *Group) watchLeader(now time.Time, linksChanged bool) {
	e, timeout := &g.election, g.node.env.Timeout
	status := g.raft.BasicStatus()
	if c, _ := g.node.liveClaim(g.key); c.leading && c.node != g.node.env.Node && c.term >= status.GetTerm() {
		*e = election{}
		return
	}
	// Raft denies its vote for as long as it remembers a leader, and only ticks would end that.
	_ = g.raft.ForgetLeader()
	voters := g.log.applied.voters
	alive := slices.DeleteFunc(slices.Clone(voters), func(id uint64) bool { return !g.node.isAlive(id) })
	if !slices.Contains(voters, uint64(g.id)) || 2*len(alive) <= len(voters) {
		e.due = time.Time{}
		return
	}
	if e.due.IsZero() || linksChanged && e.campaigns > 1 {
		e.due, e.campaigns = now.Add(g.turn(alive)), 0
	}
	if !now.Before(e.due) {
		if g.isFit() {
			_ = g.raft.Campaign()
		}
		pause := timeout / 4 << min(e.campaigns, maxDoublings)
		e.due, e.campaigns = now.Add(pause+g.node.jitter(pause)), e.campaigns+1
	}
	g.wakeBy(e.due)
}

// turn has the live voters campaign in the placement's order, which spreads leaders and
// keeps votes from splitting.
func (g *Group) turn(alive []uint64) time.Duration {
	step := g.node.env.Timeout / ticksPerTimeout
	if g.election.isFirst {
		step = g.node.env.Timeout // the preferred one may hear of the topic last
	}
	ahead := 0
	for _, id := range g.placement.Voters {
		if id == g.id {
			break
		} else if slices.Contains(alive, uint64(id)) {
			ahead++
		}
	}
	switch {
	case ahead == 0 && g.election.isFirst:
		return 0
	case ahead == 0:
		return step / 4 // a voter that has yet to see the leader go would ignore it, and then win in its own turn
	}
	return time.Duration(ahead)*step + g.node.jitter(step/2)
}

func (g *Group) giveCandidateTime(now time.Time) {
	if due := now.Add(g.node.env.Timeout / 2); due.After(g.election.due) {
		g.election.due = due.Add(g.node.jitter(g.node.env.Timeout / 2))
	}
}
