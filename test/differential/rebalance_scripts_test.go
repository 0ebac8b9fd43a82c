package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var rebalanceScripts = []func(*session){
	rebalancePhases, rejoining, protocolVote, abandonedGroup, rebalanceTimeouts, staticMembers, staticRestartBeforeSync,
}

func rebalancePhases(s *session) {
	p := newPartition(s, "t")
	a, b := newMember(s, "g", "a"), newMember(s, "g", "b")
	formGroup(s, a)

	s.Case("preparing")
	joining := b.startJoin(s)
	awaitGroup(s, a.group, "PreparingRebalance", 2)
	joining.Parked()
	a.Expect(kerr.RebalanceInProgress, a.heartbeat())
	a.Expect(kerr.RebalanceInProgress, a.sync(a))
	a.Must(a.commit(p.from(1)))
	stale := new(*a)

	s.Case("completing")
	a.join(s)
	b.joined(joining)
	s.Must(describeGroups(a.group))
	a.Must(a.heartbeat())
	a.Expect(kerr.IllegalGeneration, stale.heartbeat())
	a.Expect(kerr.RebalanceInProgress, a.commit(p.from(2)))
	b.join(s)
	syncing := b.Start(b.sync(b))
	syncing.Parked()

	s.Case("stable")
	a.Must(a.sync(a, b))
	syncing.Await()
	s.Must(describeGroups(a.group))
	b.Must(b.commit(p.from(3)))
	a.Expect(kerr.IllegalGeneration, stale.commit(p.from(4)))

	s.Case("the leader leaves while a follower waits for its assignment")
	joining = a.startJoin(s)
	awaitGroup(s, a.group, "PreparingRebalance", 2)
	b.join(s)
	a.joined(joining)
	syncing = b.Start(b.sync())
	syncing.Parked()
	a.Must(a.leave())
	syncing.Await()
	b.join(s)
}

func rejoining(s *session) {
	a, b := newMember(s, "g", "a"), newMember(s, "g", "b")
	formGroup(s, a, b)

	s.Case("a follower, unchanged")
	b.join(s)
	a.Must(a.heartbeat())

	s.Case("a follower, changed")
	joining := b.speaking(subscription("other"), "range").startJoin(s)
	awaitGroup(s, a.group, "PreparingRebalance", 2)

	s.Case("removed while it waits")
	s.Must(b.leave())
	b.joined(joining)
	a.join(s)

	s.Case("a member that has an id and has not used it")
	c := newMember(s, "g", "c")
	c.id = c.Expect(kerr.MemberIDRequired, c.joinRequest()).(*kmsg.JoinGroupResponse).MemberID
	s.Must(describeGroups(a.group))
	c.Send(c.heartbeat())
	c.Must(c.leave())
	c.Send(c.joinRequest())
}

func protocolVote(s *session) {
	a := newMember(s, "g", "a").speaking([]byte("a"), "x", "y", "z")
	b := newMember(s, "g", "b").speaking([]byte("b"), "z", "y")
	c := newMember(s, "g", "c").speaking([]byte("c"), "w", "z", "y")
	for _, m := range []*member{a, b, c} {
		m.protocolType = "connect"
	}
	formGroup(s, a)
	second := b.startJoin(s)
	awaitGroup(s, a.group, "PreparingRebalance", 2)
	third := c.startJoin(s)
	awaitGroup(s, a.group, "PreparingRebalance", 3)
	a.join(s)
	b.joined(second)
	c.joined(third)
}

// briefMillis is the shortest session that the brokers allow. A member has it only
// once the script has nothing more to do before the session ends.
const briefMillis = 1000

func abandonedGroup(s *session) {
	a, b, c := newMember(s, "g", "a"), newMember(s, "g", "b"), newMember(s, "g", "c")
	a.timeouts.rebalanceMillis, b.timeouts.rebalanceMillis, b.timeouts.sessionMillis = 2*briefMillis, 2*briefMillis, briefMillis
	formGroup(s, a)
	b.startJoin(s)
	s.Eventually("the second member to join", func() bool { return !succeeds(a.Ask(a.heartbeat())) })
	a.Disconnect()
	b.Disconnect()
	awaitGroup(s, a.group, "Empty", 0)
	a.Expect(kerr.UnknownMemberID, a.heartbeat())
	formGroup(s, c)
}

func rebalanceTimeouts(s *session) {
	s.Case("a member that never syncs")
	silent := newMember(s, "unsynced", "a")
	silent.timeouts.rebalanceMillis = briefMillis
	silent.join(s)

	s.Case("a static member that misses the join phase")
	b, c := newMember(s, "missed", "b").static("b"), newMember(s, "missed", "c")
	b.timeouts.rebalanceMillis, c.timeouts.rebalanceMillis = 2*briefMillis, 2*briefMillis
	formGroup(s, b)
	c.join(s)

	awaitGroup(s, silent.group, "Empty", 0)
}

func staticMembers(s *session) {
	p := newPartition(s, "t")
	for _, version := range []int16{5, 8, 9} {
		s.Pin(kmsg.JoinGroup, version)
		group := versioned("g", version)
		a, b := newMember(s, group, "a").static("a"), newMember(s, group, "b").static("b")
		formGroup(s, a, b)
		for _, m := range []*member{b, a} {
			s.Case("%s restarts", m.name)
			old := new(*m)
			m.id = ""
			m.join(s)
			m.Must(m.sync())
			s.Expect(kerr.FencedInstanceID, old.heartbeat())
			s.Expect(kerr.FencedInstanceID, old.sync())
			s.Expect(kerr.FencedInstanceID, old.commit(p.from(1)))
			s.Expect(kerr.FencedInstanceID, old.joinRequest())
			s.Send(old.but(func(m *member) { m.instance = nil }).heartbeat())
			s.Must(describeGroups(a.group))
		}
		s.Case("a restart with another subscription")
		b.id = ""
		b.speaking(subscription("other"), "range").join(s)
		s.Must(describeGroups(a.group))
	}
}

func staticRestartBeforeSync(s *session) {
	a, b := newMember(s, "g", "a"), newMember(s, "g", "b").static("b")
	formGroup(s, a)
	joining := b.startJoin(s)
	awaitGroup(s, a.group, "PreparingRebalance", 2)
	a.join(s)
	b.joined(joining)
	syncing := b.Start(b.sync())
	syncing.Parked()

	restarted := newMember(s, "g", "restarted").static("b")
	joining = restarted.startJoin(s)
	syncing.Await()
	awaitGroup(s, a.group, "PreparingRebalance", 2)
	b.Expect(kerr.FencedInstanceID, b.heartbeat())
	a.Expect(kerr.RebalanceInProgress, a.sync(a, b))
	a.join(s)
	restarted.joined(joining)
	syncAll(a, restarted)
}
