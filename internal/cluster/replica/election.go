package replica

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/weirmq/weir/internal/cluster/peer"
)

// maxDoublings bounds how far apart the campaigns of a group without a leader get.
const maxDoublings = 3

// electionTimer says when a follower campaigns. It stands in for Raft's own, which needs ticks,
// and draws from crypto/rand, so that no seed could replay it.
type electionTimer struct {
	due        time.Time // zero while there is a leader, or no chance to win
	campaigns  int       // since the timer was set
	isUnderWay bool      // the last campaign may yet be won
	isFirst    bool      // the group has never had a leader
}

// canLead tells whether this replica should campaign, or go on leading.
func (g *Group) canLead() bool {
	return !g.node.leaving.Load() && !g.awaitsCopy() && !g.hasPointers() && !g.hasDiskTrouble() && g.fitnessOf(g.node.env.Node) != unfit
}

func (g *Group) hasDiskTrouble() bool {
	return g.applyFailed || g.hasJournalTrouble()
}

func (g *Group) hasJournalTrouble() bool {
	return g.journalBehind || g.node.env.Journal.Err() != nil || g.conditionOf(g.node.env.Node).Has(peer.DiskFailing)
}

// campaignIfLeaderless is a follower's duty in each round.
func (g *Group) campaignIfLeaderless(now time.Time, hasNodeArrived bool) {
	timer := &g.election
	if g.followsLiveLeader() {
		*timer = electionTimer{}
		return
	}
	// Raft denies its vote for as long as it remembers a leader, and only ticks would end that.
	_ = g.raft.ForgetLeader()
	isHopeless := g.fitnessOf(g.node.env.Node) == unfit || !g.hasMajorityWithout(peer.DiskFailing)
	if isHopeless || !slices.Contains(g.log.applied.voters, uint64(g.id)) {
		timer.due = time.Time{}
		return
	}
	// A node that has come may end a stalemate, so the back-off starts again.
	if timer.due.IsZero() || hasNodeArrived && timer.campaigns > 1 {
		timer.due = now.Add(g.firstCampaignDelay())
		timer.campaigns = 0
		timer.isUnderWay = false
	}
	if now.Before(timer.due) {
		timer.isUnderWay = timer.isUnderWay && g.raft.BasicStatus().RaftState != raft.StateFollower
		if timer.isUnderWay {
			g.takeTurn(true) // which keeps it
		}
		g.wakeBy(timer.due)
		return
	}
	if timer.isUnderWay {
		timer.isUnderWay = false
		g.endTurn() // a campaign that has had its time goes to the back of the queue
	}
	if g.canLead() {
		if !g.takeTurn(g.candidatesAhead() == 0) {
			return
		}
		_ = g.raft.Campaign()
		timer.isUnderWay = true
	}
	backOff := (g.node.env.Timeout / 4) << min(timer.campaigns, maxDoublings)
	timer.due = now.Add(backOff + g.node.jitter(backOff))
	timer.campaigns++
	g.wakeBy(timer.due)
}

// followsLiveLeader is false of a leader that is unfit, if the others can elect a better one. It cannot be
// relied on to hand over, as its rounds may hang with its disk.
func (g *Group) followsLiveLeader() bool {
	c, _ := g.node.liveClaim(g.key)
	if !c.leading || c.node == g.node.env.Node || c.term < g.raft.BasicStatus().GetTerm() {
		return false
	}
	members := g.watched.Load()
	if g.mend == nil { // which waits for any member
		g.watched.Store(setOf(c.node))
	}
	if g.fitnessOf(c.node) != unfit {
		return true
	}
	g.watched.Store(members | setOf(c.node))
	return g.node.env.Network.Alive(c.node) && g.conditionOf(c.node).Has(peer.DiskFailing) && !g.hasMajorityWithout(peer.DiskFailing)
}

func isMajority(count, voters int) bool { return 2*count > voters }

// candidatesAhead counts the voters that should campaign before this one: those with better disks, and among equals
// those before it in the placement, which spreads leaders and keeps votes from splitting.
func (g *Group) candidatesAhead() int {
	own := g.fitnessOf(g.node.env.Node)
	ahead := 0
	isBefore := true
	for _, id := range g.placement.Voters {
		isBefore = isBefore && id != g.id
		isLiveVoter := slices.Contains(g.log.applied.voters, uint64(id)) && g.node.isAlive(uint64(id))
		theirs := fitnessIn(g.conditionOf(id.Node()) &^ peer.NotServing) // the nodes of a new cluster begin to serve one by one
		theirs = min(theirs, g.soundnessOf(id.Node()).bestFitness())
		if isLiveVoter && (theirs > own || theirs == own && isBefore) {
			ahead++
		}
	}
	return ahead
}

func (g *Group) firstCampaignDelay() time.Duration {
	step := g.node.env.Timeout / ticksPerTimeout
	if g.election.isFirst {
		step = g.node.env.Timeout // the preferred one may hear of the topic last
	}
	ahead := g.candidatesAhead()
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
