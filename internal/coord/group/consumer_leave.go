package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord/group/assignor"
	"github.com/weirmq/weir/internal/coord/group/record"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// leave handles a heartbeat with a negative epoch.
func (g *consumerGroup) leave(s *step, client event.Client, member *consumerMember, epoch int32) {
	left := event.MemberLeft{
		GroupMember: from(client, g.who(member)), Reason: event.LeftOnRequest, PollInterval: wire.Duration(member.details.RebalanceTimeoutMillis),
	}
	if epoch != staticLeaveEpoch {
		g.dismiss(s, left)
		return
	}
	// Its partitions wait for it until its session ends. Its heir starts again from
	// epoch 0, and has held them since then.
	away := progress{
		epoch: staticLeaveEpoch, previousEpoch: member.previousEpoch, state: member.state,
		assigned: member.assigned, givenAt: map[assignor.Partition]int32{},
	}
	for _, partition := range member.assigned {
		away.givenAt[partition] = joinEpoch
	}
	g.putProgress(s, member.id, away)
	s.cancel(g, member.id, revokeTimer)
	left.Reason = event.LeftForNow
	s.Emit(left)
}

// dismiss removes members, which must be distinct, and frees their partitions.
func (g *consumerGroup) dismiss(s *step, departures ...event.MemberLeft) {
	for _, left := range departures {
		s.Emit(left)
		g.eraseMember(s, left.MemberID)
	}
	reason := "member " + departures[0].MemberID + " is gone: " + string(departures[0].Reason)
	if g.mayDowngrade(s) {
		s.downgrade(g, reason)
		return
	}
	g.resolveRegexes(s)
	g.bump(s, reason)
	if g.empty() {
		s.put(g.key(record.TypeConsumerTargetEpoch, ""), &record.TargetEpoch{Epoch: g.epoch.Epoch})
		g.checkedImage = nil
		delete(s.notedEnds, g.id)
		g.announceIfSettled(s)
	}
}

// dismissAfter sets a timer that removes the member.
func (g *consumerGroup) dismissAfter(s *step, timeout time.Duration, kind timerKind, member *consumerMember) {
	reason := event.LeftRebalanceExpired
	if kind == sessionTimer {
		reason = event.LeftSessionExpired
	}
	s.after(timeout, kind, g, member.id, func(s *step) {
		g.dismiss(s, event.MemberLeft{GroupMember: g.who(member), Reason: reason})
	})
}

func (g *consumerGroup) renewSession(s *step, member *consumerMember) {
	timeout := config.ConsumerSessionTimeout.Get(s.image.GroupValues(g.id))
	if member.classic() {
		timeout = wire.Duration(member.details.Classic.SessionTimeoutMillis)
	}
	g.dismissAfter(s, timeout, sessionTimer, member)
	s.weigh(g, member.id, member.bytes())
}

// watchRevocation gives a member its rebalance timeout to give up partitions.
// Classic members have their join and sync timers instead.
func (g *consumerGroup) watchRevocation(s *step, member *consumerMember) {
	if member.state == memberRevoking && member.epoch != staticLeaveEpoch && !member.classic() {
		g.dismissAfter(s, wire.Duration(member.details.RebalanceTimeoutMillis), revokeTimer, member)
	} else {
		s.cancel(g, member.id, revokeTimer)
	}
}

func (g *consumerGroup) leaveClassic(s *step, client event.Client, leaving []kmsg.LeaveGroupRequestMember) []error {
	outcomes := make([]error, len(leaving))
	var departures []event.MemberLeft
	departed := map[string]bool{}
	for i, named := range leaving {
		id := named.MemberID
		if id == "" && named.InstanceID != nil && g.instances[*named.InstanceID] != nil {
			id = g.instances[*named.InstanceID].id
		}
		member, err := g.identify(id, named.InstanceID)
		outcomes[i] = err
		if err != nil || departed[id] {
			continue
		}
		departed[id] = true
		left := event.MemberLeft{GroupMember: g.who(member), Reason: event.LeftEvicted}
		if member.classic() && named.MemberID != "" {
			left = leaver(client, left.GroupMember, named.Reason, member.details.RebalanceTimeoutMillis)
		}
		departures = append(departures, left)
	}
	if len(departures) > 0 {
		g.dismiss(s, departures...)
	}
	return outcomes
}
