package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

type consumerHeartbeat = kmsg.ConsumerGroupHeartbeatRequest

var consumerScripts = []func(*session){
	consumerHeartbeatVersions, consumerReconciliation, consumerDescribeVersions, consumerOffsets, consumerFollowsTopics,
	consumerRegex, uniformAssignor, staticConsumers, consumerRebalanceTimeout, emptyGroupChangesProtocol, liveMigration,
}

func consumerHeartbeatVersions(s *session) {
	t := newTopic(s, "t", 2)
	s.EachVersion(kmsg.ConsumerGroupHeartbeat, func(version int16) {
		a := newConsumer(s, versioned("g", version), "a", t)
		for i, spoil := range []func(*consumerHeartbeat){
			func(r *consumerHeartbeat) { r.Group = "" },
			func(r *consumerHeartbeat) { r.Group = " " },
			func(r *consumerHeartbeat) { r.InstanceID = new("") },
			func(r *consumerHeartbeat) { r.RackID = new("") },
			func(r *consumerHeartbeat) { r.RebalanceTimeoutMillis = -1 },
			func(r *consumerHeartbeat) { r.SubscribedTopicNames = nil },
			func(r *consumerHeartbeat) { r.Topics = nil },
			func(r *consumerHeartbeat) { r.Topics = ownedPartitions{{TopicID: t.id, Partitions: []int32{0}}} },
			func(r *consumerHeartbeat) { r.ServerAssignor = new("sticky") },
			func(r *consumerHeartbeat) { r.MemberEpoch = 1 },
			func(r *consumerHeartbeat) { r.MemberEpoch = leaving },
			func(r *consumerHeartbeat) { r.MemberEpoch = leavingTemporarily },
			func(r *consumerHeartbeat) { r.MemberEpoch = -3 },
		} {
			s.Case("bad join %d", i)
			a.Send(edited(a.joinRequest(), spoil))
		}
		s.Case("no member id")
		s.Send(edited(a.joinRequest(), func(r *consumerHeartbeat) { r.Group, r.MemberID = a.group+"-unnamed", "" }))
		s.Case("one member's life")
		a.send(a.joinRequest())
		a.Must(a.quiet(a.epoch))
		a.Must(a.owning())
		a.Must(edited(a.joinRequest(), func(r *consumerHeartbeat) { r.MemberEpoch, r.Topics = a.epoch, a.assigned }))
		a.Expect(kerr.FencedMemberEpoch, a.quiet(a.epoch+1))
		a.Expect(kerr.UnknownMemberID, edited(a.quiet(a.epoch), func(r *consumerHeartbeat) { r.MemberID = "stranger" }))
		a.send(a.joinRequest())
		a.Must(a.quiet(leaving))
		a.Expect(kerr.UnknownMemberID, a.quiet(leaving))
		s.Must(describeConsumerGroups(a.group))
	})
}

func consumerReconciliation(s *session) {
	t := newTopic(s, "t", 3)
	a, b := newConsumer(s, "g", "a", t), newConsumer(s, "g", "b", t)
	a.send(a.joinRequest())
	before := new(*a)
	b.send(b.joinRequest())
	s.Must(describeConsumerGroups(a.group))

	s.Case("a keeps its epoch until it lets go")
	a.send(a.owning())
	a.Must(before.owning())
	a.Must(a.quiet(a.epoch))
	b.send(b.owning())
	s.Must(describeConsumerGroups(a.group))
	a.send(a.owning())
	b.send(b.owning())
	s.Must(describeConsumerGroups(a.group))

	s.Case("the previous epoch")
	a.Must(edited(a.owning(), func(r *consumerHeartbeat) { r.MemberEpoch = before.epoch }))
	a.Expect(kerr.FencedMemberEpoch, before.owning())
	a.Expect(kerr.FencedMemberEpoch, a.quiet(before.epoch))

	s.Case("b drops its subscription, then leaves")
	b.send(edited(b.owning(), func(r *consumerHeartbeat) { r.SubscribedTopicNames = []string{} }))
	reconcile([]*consumer{a, b})
	b.Must(b.quiet(leaving))
	s.Must(describeConsumerGroups(a.group))
	s.Must(&kmsg.ListGroupsRequest{}, probe.OwnRows)

	s.Case("the group's own heartbeat interval")
	s.Must(setConfigs(groupResource, a.group, "consumer.heartbeat.interval.ms=7000"))
	a.send(a.owning())
}

func consumerDescribeVersions(s *session) {
	t := newTopic(s, "t", 2)
	a, classic := newConsumer(s, "g", "a", t, missingTopic(s)), newMember(s, "classic", "m")
	a.instance = new("instance")
	a.send(edited(a.joinRequest(), func(r *consumerHeartbeat) { r.RackID = new("east") }))
	formGroup(s, classic)
	s.EachVersion(kmsg.ConsumerGroupDescribe, func(int16) {
		s.Send(describeConsumerGroups(a.group, classic.group, s.Name("missing"), ""))
		s.Send(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{a.group, s.Name("missing")}, IncludeAuthorizedOperations: true})
	})
	s.Case("through the classic APIs")
	s.At(kmsg.DescribeGroups, 5, func() { s.Send(describeGroups(a.group)) })
	s.Send(describeGroups(a.group))
	s.Must(&kmsg.ListGroupsRequest{TypesFilter: []string{"consumer"}}, probe.OwnRows)
	s.Expect(kerr.NonEmptyGroup, deleteGroups(a.group))
	a.Must(a.quiet(leaving))
	s.Must(deleteGroups(a.group))
	s.Send(describeConsumerGroups(a.group))
}

func consumerOffsets(s *session) {
	t, idle := newTopic(s, "t", 2), newPartition(s, "idle")
	a, b := newConsumer(s, "g", "a", t), newConsumer(s, "g", "b", t)
	a.send(a.joinRequest())
	b.send(b.joinRequest())
	reconcile([]*consumer{a, b})
	for _, epoch := range []int32{-1, 0, a.epoch - 1, a.epoch, a.epoch + 1} {
		s.Case("at epoch %d", epoch)
		for _, p := range []partition{t.at(0), t.at(1), idle} {
			a.Send(a.commit(epoch, p.from(int64(epoch)+10)))
		}
		a.Send(a.committed(epoch, t.at(0), t.at(1)))
	}
	s.Case("others")
	stranger := newConsumer(s, "g", "stranger")
	s.Send(stranger.commit(a.epoch, t.at(0).from(1)))
	s.Send(stranger.committed(a.epoch, t.at(0)))
	s.Send(commit(a.group, t.at(0).from(1)))
	s.At(kmsg.OffsetCommit, 8, func() { s.Expect(kerr.UnsupportedVersion, a.commit(a.epoch, t.at(0).from(1))) })
	s.Send(deleteOffsets(a.group, t.at(0), idle))
	s.Must(committed(a.group))
}

func consumerFollowsTopics(s *session) {
	t := newTopic(s, "t", 1)
	a := newConsumer(s, "g", "a", t, topic{name: s.Name("later")})
	a.send(a.joinRequest())
	follow := func(partitions int) {
		s.Eventually("the assignment to follow", func() bool {
			a.obey(a.Ask(a.owning()))
			return a.partitionCount() == partitions
		})
		a.obey(a.Ask(a.owning()))
		s.Must(describeConsumerGroups(a.group))
	}
	s.Must(createPartitions(t.name, 2))
	follow(2)
	newTopic(s, "later", 1)
	follow(3)
	s.Must(deleteTopics(t.name))
	follow(1)
}

func consumerRegex(s *session) {
	newTopic(s, "match-1", 2)
	newTopic(s, "match-10", 1)
	a := newConsumer(s, "g", "a")
	byRegex := func(regex string) *consumerHeartbeat {
		return edited(a.joinRequest(), func(r *consumerHeartbeat) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, &regex })
	}
	a.Expect(kerr.InvalidRegularExpression, byRegex("(open"))
	a.Expect(kerr.InvalidRegularExpression, byRegex("look(?=ahead)"))
	// Kafka resolves the expression in the background, at a cost of one more epoch.
	a.obey(a.Ask(byRegex(s.Name(`match-\d`))))
	s.Eventually("the expression to be resolved", func() bool {
		a.obey(a.Ask(a.owning()))
		return a.partitionCount() > 0
	})
	s.Must(describeConsumerGroups(a.group), probe.Ignoring("Epoch$"))
}

// uniformAssignor compares the sizes of shares, as Kafka picks partitions in hash order.
func uniformAssignor(s *session) {
	first, second := newTopic(s, "first", 4), newTopic(s, "second", 3)
	var consumers []*consumer
	for _, name := range []string{"a", "b", "c"} {
		c := newConsumer(s, "g", name, first, second)
		c.obey(c.Ask(edited(c.joinRequest(), func(r *consumerHeartbeat) { r.ServerAssignor = nil })))
		consumers = append(consumers, c)
		reconcile(consumers, probe.Only("ErrorCode"))
		var shares []int
		for _, c := range consumers {
			shares = append(shares, c.partitionCount())
		}
		s.Note("shares", slices.Sorted(slices.Values(shares)))
		s.Must(describeConsumerGroups(c.group), probe.Ignoring(`Assignment\.`))
	}
}

func staticConsumers(s *session) {
	t := newTopic(s, "t", 2)
	old, successor := newConsumer(s, "g", "old", t), newConsumer(s, "g", "successor", t)
	old.instance, successor.instance = new("instance"), new("instance")
	old.send(old.joinRequest())
	successor.Expect(kerr.UnreleasedInstanceID, successor.joinRequest())
	successor.Expect(kerr.FencedInstanceID, successor.quiet(old.epoch))
	successor.Send(successor.quiet(leavingTemporarily))
	old.Send(edited(old.quiet(old.epoch), func(r *consumerHeartbeat) { r.InstanceID = new("unknown") }))
	old.Must(old.quiet(leavingTemporarily))
	s.Must(describeConsumerGroups(old.group))
	old.Send(old.quiet(old.epoch))
	successor.send(successor.joinRequest())
	old.Send(old.quiet(old.epoch))
	old.Send(old.commit(old.epoch, t.at(0).from(1)))
	s.Must(describeConsumerGroups(old.group))
	successor.Must(successor.quiet(leaving))
	s.Must(describeConsumerGroups(old.group))
}

func consumerRebalanceTimeout(s *session) {
	t := newTopic(s, "t", 2)
	slow, b := newConsumer(s, "g", "a", t), newConsumer(s, "g", "b", t)
	slow.send(edited(slow.joinRequest(), func(r *consumerHeartbeat) { r.RebalanceTimeoutMillis = 200 }))
	b.send(b.joinRequest())
	slow.send(slow.owning())
	s.Until(describeConsumerGroups(b.group), func(response kmsg.Response) bool {
		return len(response.(*kmsg.ConsumerGroupDescribeResponse).Groups[0].Members) == 1
	})
	slow.Expect(kerr.UnknownMemberID, slow.owning())
	b.send(b.owning())
}

func emptyGroupChangesProtocol(s *session) {
	p := newPartition(s, "t")
	classic, modern := newMember(s, "g", "classic", p.name), newConsumer(s, "g", "modern", p.topic)
	formGroup(s, classic)
	classic.Must(classic.commit(p.from(4)))
	classic.Must(classic.leave())
	modern.send(modern.joinRequest())
	s.Must(&kmsg.ListGroupsRequest{}, probe.OwnRows)
	modern.Must(modern.quiet(leaving))
	formGroup(s, newMember(s, "g", "again", p.name))
	s.Must(&kmsg.ListGroupsRequest{}, probe.OwnRows)
	s.Must(committed(modern.group))

	s.Case("a live group that is not of consumers")
	worker := newMember(s, "workers", "worker")
	worker.protocolType = "connect"
	formGroup(s, worker)
	s.Expect(kerr.GroupIDNotFound, newConsumer(s, "workers", "intruder", p.topic).joinRequest())
}

func liveMigration(s *session) {
	t := newTopic(s, "t", 2)
	classic, modern := newMember(s, "g", "classic", t.name), newConsumer(s, "g", "modern", t)
	classic.join(s)
	everything := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: t.name, Partitions: []int32{0, 1}}}}
	classic.Must(edited(classic.sync(classic), func(r *kmsg.SyncGroupRequest) { r.GroupAssignment[0].MemberAssignment = everything.AppendTo(nil) }))

	s.Case("a consumer converts the group")
	modern.send(modern.joinRequest())
	s.Must(describeConsumerGroups(modern.group))
	classic.Expect(kerr.RebalanceInProgress, classic.heartbeat())
	classic.Send(classic.commit(t.at(0).from(1)))
	classic.join(s)
	classic.Must(classic.sync())
	classic.Must(classic.heartbeat())
	reconcile([]*consumer{modern})
	s.Must(describeConsumerGroups(modern.group))
	for _, impostor := range impostors(s, classic)[:5] {
		s.Send(impostor.heartbeat())
		s.Send(impostor.sync())
	}
	s.Send(classic.but(func(m *member) { m.id, m.protocolType = "", "connect" }).joinRequest())

	s.Case("it reverts when the consumer leaves")
	modern.Must(modern.quiet(leaving))
	s.Must(describeGroups(classic.group))
	classic.Send(classic.heartbeat())
	classic.join(s)
}
