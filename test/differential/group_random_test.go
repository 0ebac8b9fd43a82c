package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

func randomOffsets(s *session, d dice) {
	first, second := newTopic(s, "first", 2), newTopic(s, "second", 2)
	group := func() string { return s.Name(pick(d, "g", "h")) }
	store := func() {
		d.anyVersion(s, kmsg.OffsetCommit, 0)
		request := commit(group(), d.partitionOf(s, first).from(d.Int64N(20)-1), second.at(d.Int32N(3)).from(d.Int64N(20)))
		request.Generation = pick[int32](d, -1, -1, -1, -1, 0)
		s.Send(annotated(d.Int32N(3)-1, pick(d, nil, new(""), new("note")), request))
	}
	d.steps(80, store, store, store,
		func() {
			d.anyVersion(s, kmsg.OffsetFetch, 0)
			s.Send(committed(group(), d.partitionOf(s, first), second.at(0)))
		},
		func() { d.anyVersion(s, kmsg.OffsetFetch, 2); s.Send(committed(group())) },
		func() { s.Send(deleteOffsets(group(), d.partitionOf(s, pick(d, first, second)))) },
		func() { s.Send(pick[kmsg.Request](d, deleteGroups(group()), describeGroups(group()))) },
	)
}

// randomClassicGroup goes through whole rebalances, and sends stray requests in each phase.
// The first member stays, as Kafka picks a new leader in hash order.
func randomClassicGroup(s *session, d dice) {
	p := newPartition(s, "t")
	members := []*member{newMember(s, "g", "leader", p.name)}
	formGroup(s, members...)
	group := members[0].group
	stray := func(syncAnswers bool) {
		sender := func() *member {
			m := pick(d, members...)
			return pick(d, m, m, pick(d, impostors(s, m)[:5]...))
		}
		actions := []func(){
			func() { d.anyVersion(s, kmsg.Heartbeat, 0); s.Send(sender().heartbeat()) },
			func() { d.anyVersion(s, kmsg.OffsetCommit, 0); s.Send(sender().commit(p.from(d.Int64N(100)))) },
			func() {
				s.Send(pick[kmsg.Request](d, committed(group), deleteOffsets(group, p), deleteGroups(group), describeGroups(group)))
			},
		}
		if syncAnswers {
			actions = append(actions, func() { d.anyVersion(s, kmsg.SyncGroup, 0); s.Send(sender().sync()) })
		}
		d.steps(4, actions...)
	}
	for round := range 8 {
		d.anyVersion(s, kmsg.JoinGroup, 5)
		var newcomer *member
		var joining *probe.Pending
		if len(members) > 1 && d.oneIn(3) {
			leaver := 1 + d.IntN(len(members)-1)
			s.Must(members[leaver].leave())
			members = slices.Delete(members, leaver, leaver+1)
		} else {
			if newcomer = newMember(s, "g", fmt.Sprint("m", round), p.name); d.oneIn(2) {
				newcomer.static(newcomer.name)
			}
			joining = newcomer.startJoin(s)
			awaitGroup(s, group, "PreparingRebalance", len(members)+1)
		}
		stray(true)
		rejoin(s, members...)
		if newcomer != nil {
			newcomer.joined(joining)
			members = append(members, newcomer)
		}
		stray(false)
		syncAll(members...)
		stray(true)
	}
}

func randomConsumerGroup(s *session, d dice) {
	first, second := newTopic(s, "first", 3), newTopic(s, "second", 2)
	var consumers []*consumer
	for _, name := range []string{"a", "b", "c"} {
		consumers = append(consumers, newConsumer(s, "g", name, first))
	}
	as := func(action func(*consumer)) func() { return func() { action(pick(d, consumers...)) } }
	join := as(func(c *consumer) { c.send(c.joinRequest()) })
	report := as(func(c *consumer) {
		if c.epoch > 0 {
			c.send(c.owning())
		} else {
			c.send(c.joinRequest())
		}
	})
	nearEpoch := func(c *consumer) int32 { return max(1, c.epoch+pick[int32](d, 0, 0, -1, 1)) }
	d.steps(100, report, report, report, report, report, report, join,
		as(func(c *consumer) { c.send(c.quiet(nearEpoch(c))) }),
		as(func(c *consumer) { c.send(c.quiet(leaving)) }),
		as(func(c *consumer) {
			c.send(edited(c.quiet(max(1, c.epoch)), func(r *consumerHeartbeat) {
				r.SubscribedTopicNames = pick(d, []string{first.name}, []string{second.name}, []string{first.name, second.name})
			}))
		}),
		as(func(c *consumer) { c.Send(c.commit(nearEpoch(c), first.at(d.Int32N(3)).from(d.Int64N(100)))) }),
		as(func(c *consumer) { c.Send(c.committed(nearEpoch(c))) }),
		as(func(c *consumer) { s.Send(describeConsumerGroups(c.group)) }),
	)
}
