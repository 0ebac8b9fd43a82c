package differential

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var shareGroupScripts = []func(*session){shareMembership, groupTypesShareOneNamespace, shareOffsetsVersions, alteringShareOffsets, deletingShareOffsets}

func shareMembership(s *session) {
	p := newPartition(s, "t")
	s.EachVersion(kmsg.ShareGroupHeartbeat, func(version int16) {
		a, b := newWorker(s, versioned("g", version), "a", p), newWorker(s, versioned("g", version), "b", p)
		type heartbeat = kmsg.ShareGroupHeartbeatRequest
		for i, spoil := range []func(*heartbeat){
			func(r *heartbeat) { r.GroupID = "" },
			func(r *heartbeat) { r.MemberID = "" },
			func(r *heartbeat) { r.RackID = new("") },
			func(r *heartbeat) { r.SubscribedTopicNames = nil },
			func(r *heartbeat) { r.SubscribedTopicNames = []string{} },
			func(r *heartbeat) { r.MemberEpoch = 1 },
			func(r *heartbeat) { r.MemberEpoch = leaving },
			func(r *heartbeat) { r.MemberEpoch = leavingTemporarily },
		} {
			s.Case("bad join %d", i)
			a.Send(edited(a.heartbeat(0, p.name), spoil))
		}
		s.Case("more members than partitions")
		a.join(s)
		b.memberEpoch = b.Must(edited(b.heartbeat(0, p.name), func(r *heartbeat) { r.RackID = new("east") }), shareEpochs).(*kmsg.ShareGroupHeartbeatResponse).MemberEpoch
		a.Must(a.heartbeat(a.memberEpoch), shareEpochs)
		b.Must(b.heartbeat(b.memberEpoch), shareEpochs)
		b.Expect(kerr.FencedMemberEpoch, b.heartbeat(b.memberEpoch+5))
		s.Expect(kerr.UnknownMemberID, newWorker(s, versioned("g", version), "stranger", p).heartbeat(1))
		s.EachVersion(kmsg.ShareGroupDescribe, func(int16) {
			s.Send(&kmsg.ShareGroupDescribeRequest{GroupIDs: []string{a.group, s.Name("missing"), ""}, IncludeAuthorizedOperations: true}, shareEpochs)
		})
		s.Must(&kmsg.ListGroupsRequest{TypesFilter: []string{"share"}}, probe.OwnRows)
		s.Expect(kerr.NonEmptyGroup, deleteGroups(a.group))

		s.Case("leaving")
		a.Must(a.heartbeat(leaving))
		a.Expect(kerr.UnknownMemberID, a.heartbeat(leaving))
		b.Must(b.heartbeat(leaving))
		s.Must(describeShareGroups(a.group), shareEpochs)
		s.Must(deleteGroups(a.group))
		s.Expect(kerr.GroupIDNotFound, describeShareGroups(a.group))
	})
}

func groupTypesShareOneNamespace(s *session) {
	p := newPartition(s, "t")
	formGroup(s, newMember(s, "classic", "m"))
	s.Must(commit(s.Name("offsets-only"), p.from(1)))
	s.Must(newConsumer(s, "consumer", "c", p.topic).joinRequest())
	for _, group := range []string{"classic", "offsets-only", "consumer"} {
		s.Case("share requests for the %s group", group)
		s.Expect(kerr.GroupIDNotFound, newWorker(s, group, "w", p).heartbeat(0, p.name))
		s.Send(describeShareGroups(s.Name(group)))
		s.Send(shareOffsets(s.Name(group)))
		s.Send(alterShareOffsets(s.Name(group), p.from(0)))
		s.Send(deleteShareOffsets(s.Name(group), p.topic))
	}

	s.Case("other requests for a share group")
	w, m := newWorker(s, "share", "w", p).join(s), newMember(s, "share", "m")
	for _, request := range []kmsg.Request{
		m.joinRequest(), m.heartbeat(), m.sync(), m.leave(), describeGroups(w.group), commit(w.group, p.from(1)), committed(w.group, p),
		deleteOffsets(w.group, p), newConsumer(s, "share", "c", p.topic).joinRequest(), describeConsumerGroups(w.group),
	} {
		s.Send(request)
	}
}

func shareOffsetsVersions(s *session) {
	t, other := newTopic(s, "t", 2), newPartition(s, "other")
	fill(s, t.at(0), threePairs...)
	a := newQueue(s, "g", t.at(0))
	s.Case("before any fetch")
	s.Must(shareOffsets(a.group))
	a.Must(a.take(6))
	s.Case("after the first fetch")
	s.Must(shareOffsets(a.group))
	for _, done := range []acknowledgement{ack(2, 3, accept), ack(0, 0, reject), ack(1, 1, accept), ack(4, 4, release), ack(5, 5, accept)} {
		s.Case("after an acknowledgement")
		a.Must(a.acknowledge(done))
		s.Must(shareOffsets(a.group, t.at(0)))
	}
	s.EachVersion(kmsg.DescribeShareGroupOffsets, func(int16) {
		s.Case("each version")
		s.Send(shareOffsets(a.group, t.at(0), other, missingTopic(s).at(0)))
		s.Send(shareOffsets(s.Name("missing"), t.at(0)))
		s.Send(shareOffsets(s.Name("missing")))
		s.Send(shareOffsets(""))
	})
}

func alteringShareOffsets(s *session) {
	p := newPartition(s, "t")
	fill(s, p, threePairs...)
	s.EachVersion(kmsg.AlterShareGroupOffsets, func(version int16) {
		a := newWorker(s, versioned("g", version), "a", p)
		s.Send(alterShareOffsets("", p.from(0)))
		s.Send(alterShareOffsets(a.group, p.from(3), missingTopic(s).at(0).from(0)))
		s.Send(alterShareOffsets(a.group, p.at(1).from(0)))
		s.Send(alterShareOffsets(a.group))
		s.Must(describeShareGroups(a.group), shareEpochs)
		s.Must(shareOffsets(a.group))
		a.join(s).Must(a.take(10))
		s.Expect(kerr.NonEmptyGroup, alterShareOffsets(a.group, p.from(0)))
		a.Must(a.acknowledgeAt(closing, ack(3, 5, accept)))
		a.Must(a.heartbeat(leaving))
		s.Must(alterShareOffsets(a.group, p.from(1)))
		s.Must(shareOffsets(a.group))
	})
}

func deletingShareOffsets(s *session) {
	p, other := newPartition(s, "t"), newPartition(s, "other")
	s.EachVersion(kmsg.DeleteShareGroupOffsets, func(version int16) {
		a := newWorker(s, versioned("g", version), "a", p)
		s.Expect(kerr.GroupIDNotFound, deleteShareOffsets(a.group, p.topic))
		s.Send(deleteShareOffsets("", p.topic))
		s.Must(alterShareOffsets(a.group, p.from(0)))
		a.join(s)
		s.Expect(kerr.NonEmptyGroup, deleteShareOffsets(a.group, p.topic))
		a.Must(a.heartbeat(leaving))
		s.Send(deleteShareOffsets(a.group))
		s.Send(deleteShareOffsets(a.group, p.topic, other.topic, missingTopic(s)))
		s.Must(shareOffsets(a.group))
		s.Send(shareOffsets(a.group, p))
	})
}
