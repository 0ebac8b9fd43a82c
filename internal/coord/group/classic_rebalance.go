package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// rebalance starts the join phase, unless it is under way, and ends it if nobody is awaited.
func (g *classicGroup) rebalance(s *step, reason string) {
	if g.state != statePreparing {
		g.startJoinPhase(s, reason)
	}
	g.completeJoinIfReady(s)
}

func (g *classicGroup) startJoinPhase(s *step, reason string) {
	s.Emit(event.RebalanceStarted{Group: g.id, Generation: g.generation + 1, Reason: reason})
	for _, member := range g.members.Values() {
		if g.state == stateCompleting {
			member.assignment = nil
		}
		g.answerSync(s, member, RefuseSync(kerr.RebalanceInProgress))
		g.excuseSync(s, member)
	}
	wasEmpty := g.empty()
	g.enter(s, statePreparing)
	switch delay := config.GroupInitialRebalanceDelay.Get(s.settings()); {
	case !wasEmpty:
		s.after(g.rebalanceTimeout(), joinTimer, g, wholeGroup, g.completeJoin)
	case delay > 0:
		g.gather(s, delay, g.rebalanceTimeout()-delay)
	default:
		g.completeJoin(s)
	}
}

// gather waits out the initial delay, and again for as long as members keep
// arriving and the rebalance timeout has time to spare.
func (g *classicGroup) gather(s *step, delay, spare time.Duration) {
	g.gathering, g.newcomer = true, false
	s.after(delay, joinTimer, g, wholeGroup, func(s *step) {
		if g.newcomer && spare > 0 {
			g.gather(s, min(delay, spare), spare-delay)
		} else {
			g.completeJoin(s)
		}
	})
}

func (g *classicGroup) rebalanceTimeout() time.Duration {
	var longest int32
	for _, member := range g.members.Values() {
		longest = max(longest, member.rebalanceTimeoutMillis)
	}
	return wire.Duration(longest)
}

func (g *classicGroup) completeJoinIfReady(s *step) {
	if g.state == statePreparing && !g.gathering && g.joined == g.members.Len() && len(g.invited) == 0 {
		g.completeJoin(s)
	}
}

// completeJoin ends the join phase and starts the next generation. Static members
// that did not rejoin stay until their sessions end.
func (g *classicGroup) completeJoin(s *step) {
	s.cancel(g, wholeGroup, joinTimer)
	g.gathering = false
	for _, member := range g.members.Values() {
		if member.join == nil && member.instanceID == nil {
			g.remove(s, member, g.who(member), event.LeftRebalanceExpired)
		}
	}
	members := g.members.Values()
	if len(members) == 0 {
		g.generation, g.protocol = g.generation+1, ""
		g.readSubscriptions()
		g.enter(s, stateEmpty)
		delete(s.notedEnds, g.id)
		g.store(s)
		s.Emit(event.RebalanceCompleted{Group: g.id, Generation: g.generation})
		return
	}
	if g.joined == 0 {
		// Nobody could lead. The floor keeps a timeout of 0 from spinning.
		s.after(max(g.rebalanceTimeout(), time.Second), joinTimer, g, wholeGroup, g.completeJoin)
		return
	}
	if g.member(g.leader).join == nil {
		g.leader = members[slices.IndexFunc(members, func(member *classicMember) bool { return member.join != nil })].id
	}
	g.generation, g.protocol = g.generation+1, g.electProtocol()
	g.readSubscriptions()
	g.enter(s, stateCompleting)
	for _, member := range members {
		g.answerJoin(s, member, g.joinResponse(member))
		member.isNew, member.owesSync = false, true
		g.renewSession(s, member)
	}
	g.unsynced = len(members)
	s.after(g.rebalanceTimeout(), syncTimer, g, wholeGroup, g.dropUnsynced)
}

func (g *classicGroup) dropUnsynced(s *step) {
	for _, member := range g.members.Values() {
		if member.owesSync {
			g.remove(s, member, g.who(member), event.LeftRebalanceExpired)
		}
	}
	g.rebalance(s, "members did not sync within the rebalance timeout")
}

func (g *classicGroup) excuseSync(s *step, member *classicMember) {
	if !member.owesSync {
		return
	}
	member.owesSync = false
	g.unsynced--
	if g.unsynced == 0 {
		s.cancel(g, wholeGroup, syncTimer)
	}
}

func (g *classicGroup) renewSession(s *step, member *classicMember) {
	g.expireAfter(s, member, wire.Duration(member.sessionTimeoutMillis))
}

func (g *classicGroup) expireAfter(s *step, member *classicMember, timeout time.Duration) {
	s.after(timeout, sessionTimer, g, member.id, func(s *step) {
		// A member cannot send heartbeats while its request is parked. The answer renews its session.
		if member.isNew || member.join == nil && member.sync == nil {
			g.remove(s, member, g.who(member), event.LeftSessionExpired)
			g.rebalance(s, "the session of member "+member.id+" expired")
		} else {
			g.renewSession(s, member) // which keeps it in the ledger
		}
	})
	s.weigh(g, member.id, member.bytes())
}

// remove takes a member out and fails its parked requests. The caller sees to the rebalance.
func (g *classicGroup) remove(s *step, member *classicMember, who event.GroupMember, reason event.LeaveReason) {
	g.dismiss(s, member, event.MemberLeft{GroupMember: who, Reason: reason})
}

// dismiss is remove for a departure of which more is known than its reason.
func (g *classicGroup) dismiss(s *step, member *classicMember, left event.MemberLeft) {
	refusal, knownAs := kerr.UnknownMemberID, ""
	if left.Reason == event.LeftReplaced {
		refusal, knownAs = kerr.FencedInstanceID, member.id
	}
	g.answerJoin(s, member, RefuseJoin(knownAs, refusal))
	g.answerSync(s, member, RefuseSync(refusal))
	g.excuseSync(s, member)
	s.cancel(g, member.id, sessionTimer)
	g.members.Delete(member.id)
	g.countProtocols(member.protocols, -1)
	if member.instanceID != nil {
		delete(g.instances, *member.instanceID)
	}
	if g.leader == member.id {
		g.leader, _, _ = g.members.Min()
	}
	s.Emit(left)
}
