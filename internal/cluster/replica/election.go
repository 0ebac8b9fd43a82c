package replica

import (
	"slices"
	"time"
)

// maxDoublings bounds how far apart the campaigns of a group without a leader get.
const maxDoublings = 3

// electionTimer says when a follower campaigns. It stands in for Raft's own, which needs ticks,
// and draws from crypto/rand, so that no seed could replay it.
type electionTimer struct {
	due       time.Time // zero while there is a leader, or no chance to win
	campaigns int       // since the timer was set
	isFirst   bool      // the group has never had a leader
}

// canLead tells whether this replica should campaign, or go on leading.
func (g *Group) canLead() bool {
	return !g.node.leaving.Load() && g.catchUp == nil && !g.hasDiskTrouble()
}

func (g *Group) hasDiskTrouble() bool {
	return g.journalBehind || g.applyFailed || g.syncStalled || g.node.env.Journal.Err() != nil
}

// campaignIfLeaderless is a follower's duty in each round.
func (g *Group) campaignIfLeaderless(now time.Time, linksChanged bool) {
	timer := &g.election
	if g.hasLiveLeader() {
		*timer = electionTimer{}
		return
	}
	// Raft denies its vote for as long as it remembers a leader, and only ticks would end that.
	_ = g.raft.ForgetLeader()
	voters := g.log.applied.voters
	alive := slices.DeleteFunc(slices.Clone(voters), func(id uint64) bool { return !g.node.isAlive(id) })
	if !slices.Contains(voters, uint64(g.id)) || !isMajority(len(alive), len(voters)) {
		timer.due = time.Time{}
		return
	}
	// A node that has come or gone may end a stalemate, so the back-off starts again.
	if timer.due.IsZero() || linksChanged && timer.campaigns > 1 {
		timer.due = now.Add(g.firstCampaignDelay(alive))
		timer.campaigns = 0
	}
	if !now.Before(timer.due) {
		if g.canLead() {
			_ = g.raft.Campaign()
		}
		backOff := (g.node.env.Timeout / 4) << min(timer.campaigns, maxDoublings)
		timer.due = now.Add(backOff + g.node.jitter(backOff))
		timer.campaigns++
	}
	g.wakeBy(timer.due)
}

func (g *Group) hasLiveLeader() bool {
	c, _ := g.node.liveClaim(g.key)
	return c.leading && c.node != g.node.env.Node && c.term >= g.raft.BasicStatus().GetTerm()
}

func isMajority(count, voters int) bool { return 2*count > voters }

// firstCampaignDelay has the live voters campaign in the placement's order, which spreads leaders
// and keeps votes from splitting.
func (g *Group) firstCampaignDelay(alive []uint64) time.Duration {
	step := g.node.env.Timeout / ticksPerTimeout
	if g.election.isFirst {
		step = g.node.env.Timeout // the preferred one may hear of the topic last
	}
	ahead := 0
	for _, id := range g.placement.Voters {
		if id == g.id {
			break
		}
		if slices.Contains(alive, uint64(id)) {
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

// postponeCampaign leaves an election that is under way the time to finish.
func (g *Group) postponeCampaign(now time.Time) {
	grace := g.node.env.Timeout / 2
	due := now.Add(grace)
	if due.After(g.election.due) {
		g.election.due = due.Add(g.node.jitter(grace))
	}
}
