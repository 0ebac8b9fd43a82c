package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var groupScripts = []func(*session){
	findCoordinatorVersions, joinGroupVersions, syncGroupVersions, heartbeatVersions, leaveGroupVersions,
	describeGroupsVersions, listGroupsVersions, deleteGroupsVersions,
}

// impostors are the member with one part of its identity wrong.
func impostors(s *session, m *member) []*member {
	return []*member{
		m.but(func(m *member) { m.id = "stranger" }),
		m.but(func(m *member) { m.id = "" }),
		m.but(func(m *member) { m.generation++ }),
		m.but(func(m *member) { m.generation = -1 }),
		m.but(func(m *member) { m.static("unknown") }),
		m.but(func(m *member) { m.group = s.Name("no-such-group") }),
		m.but(func(m *member) { m.group = "" }),
	}
}

func findCoordinatorVersions(s *session) {
	find := func(kind int8, keys ...string) *kmsg.FindCoordinatorRequest {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
	}
	s.EachVersion(kmsg.FindCoordinator, func(int16) {
		s.Case("groups and transactions")
		s.Must(find(0, s.Name("a"), s.Name("b"), s.Name("a")))
		s.Must(find(1, s.Name("a")))
		s.Send(find(0, ""))
		s.Send(find(1, ""))
		s.Case("share state")
		s.Send(find(2, s.Name("g:AAAAAAAAAAAAAAAAAAAAAQ:0")))
		s.Send(find(2, s.Name("g")))
		s.Case("an unknown kind")
		s.Send(find(9, s.Name("a")))
	})
	s.Case("no keys")
	s.Must(&kmsg.FindCoordinatorRequest{})
}

func joinGroupVersions(s *session) {
	s.EachVersion(kmsg.JoinGroup, func(version int16) {
		group := versioned("g", version)
		a, b := newMember(s, group, "a"), newMember(s, group, "b")
		refusals := func() {
			for _, spoil := range []func(*member){
				func(m *member) { m.group = "" },
				func(m *member) { m.id = "stranger" },
				func(m *member) { m.timeouts.sessionMillis = 999 },
				func(m *member) { m.timeouts.sessionMillis = 1800001 },
				func(m *member) { m.protocolType = "" },
				func(m *member) { m.protocols = nil },
			} {
				b.Send(b.but(spoil).joinRequest())
			}
		}
		s.Case("no group yet")
		refusals()
		s.Send(describeGroups(a.group))
		s.Case("a stable group")
		formGroup(s, a)
		refusals()
		b.Expect(kerr.InconsistentGroupProtocol, b.but(func(m *member) { m.protocolType = "connect" }).joinRequest())
		b.Expect(kerr.InconsistentGroupProtocol, b.but(func(m *member) { m.speaking(nil, "sticky") }).joinRequest())
		s.Case("a second member")
		pending := b.startJoin(s)
		awaitGroup(s, a.group, "PreparingRebalance", 2)
		a.join(s)
		b.joined(pending)
	})
}

func syncGroupVersions(s *session) {
	s.EachVersion(kmsg.SyncGroup, func(version int16) {
		a := newMember(s, versioned("g", version), "a")
		a.join(s)
		a.Must(a.sync(a, &member{id: "stranger"}))
		a.Must(a.sync())
		for _, impostor := range impostors(s, a) {
			a.Send(impostor.sync())
		}
		a.Send(edited(a.sync(), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
		a.Send(edited(a.sync(), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("connect") }))
		a.Send(edited(a.sync(), func(r *kmsg.SyncGroupRequest) { r.Protocol, r.ProtocolType = nil, nil }))
		s.Case("the leader assigns itself nothing")
		a.join(s)
		a.Must(a.sync())
	})
}

func heartbeatVersions(s *session) {
	a := newMember(s, "g", "a")
	formGroup(s, a)
	s.EachVersion(kmsg.Heartbeat, func(int16) {
		a.Must(a.heartbeat())
		for _, impostor := range impostors(s, a) {
			a.Send(impostor.heartbeat())
		}
	})
}

func leaveGroupVersions(s *session) {
	s.EachVersion(kmsg.LeaveGroup, func(version int16) {
		group := versioned("g", version)
		a, b := newMember(s, group, "a"), newMember(s, group, "b").static("b")
		formGroup(s, a, b)
		s.Send(a.but(func(m *member) { m.id = "stranger" }).leave())
		s.Send(a.but(func(m *member) { m.group = s.Name("no-such-group") }).leave())
		s.Send(a.but(func(m *member) { m.group = "" }).leave())
		s.Send(b.but(func(m *member) { m.id = "stranger" }).leave())
		s.Send(edited(a.leave(), func(r *kmsg.LeaveGroupRequest) { r.MemberID, r.Members = "", nil }))
		s.Send(a.leave(&member{id: "stranger"}, &member{instance: b.instance}))
		s.Send(a.leave())
		s.Must(describeGroups(a.group))
	})
}

// groupsInEveryState returns the names of a group in each state.
func groupsInEveryState(s *session) []string {
	settled, completing, emptied := newMember(s, "stable", "a", "t").static("a"), newMember(s, "completing", "b"), newMember(s, "empty", "c")
	formGroup(s, settled)
	completing.join(s)
	formGroup(s, emptied)
	emptied.Must(emptied.leave())
	preparing := newMember(s, "preparing", "d")
	formGroup(s, preparing)
	newMember(s, "preparing", "e").startJoin(s)
	awaitGroup(s, preparing.group, "PreparingRebalance", 2)
	s.Must(commit(s.Name("offsets-only"), newPartition(s, "t").from(1)))
	return []string{settled.group, completing.group, emptied.group, preparing.group, s.Name("offsets-only")}
}

func describeGroupsVersions(s *session) {
	groups := groupsInEveryState(s)
	s.EachVersion(kmsg.DescribeGroups, func(int16) {
		s.Must(describeGroups(groups...))
		s.Send(&kmsg.DescribeGroupsRequest{Groups: []string{groups[0], groups[0], s.Name("missing"), ""}, IncludeAuthorizedOperations: true})
		s.Must(describeGroups())
	})
}

func listGroupsVersions(s *session) {
	groupsInEveryState(s)
	s.EachVersion(kmsg.ListGroups, func(int16) { s.Must(&kmsg.ListGroupsRequest{}, probe.OwnRows) })
	for _, states := range [][]string{{"Stable"}, {"empty", " PREPARINGREBALANCE "}, {"Sleepy"}} {
		s.Must(&kmsg.ListGroupsRequest{StatesFilter: states}, probe.OwnRows)
	}
	for _, types := range [][]string{{"classic"}, {"Classic"}, {"consumer"}, {"odd"}} {
		s.Must(&kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}, TypesFilter: types}, probe.OwnRows)
	}
}

func deleteGroupsVersions(s *session) {
	p := newPartition(s, "t")
	s.EachVersion(kmsg.DeleteGroups, func(version int16) {
		a := newMember(s, versioned("g", version), "a")
		formGroup(s, a)
		a.Must(a.commit(p.from(3)))
		s.Send(deleteGroups(a.group, s.Name("missing"), ""))
		a.Must(a.leave())
		s.Must(deleteGroups(a.group, a.group))
		s.Expect(kerr.GroupIDNotFound, deleteGroups(a.group))
		s.Must(committed(a.group, p))
		s.Case("made again, it starts anew")
		formGroup(s, newMember(s, versioned("g", version), fmt.Sprint("b", version)))
		s.Must(committed(a.group))
	})
}
