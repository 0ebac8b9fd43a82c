package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

func randomTransactions(s *session, d dice) {
	t, group := newTopic(s, "t", 2), s.Name("g")
	s.Pin(kmsg.AddPartitionsToTxn, 3)
	if d.oneIn(2) {
		useFirstGeneration(s)
	}
	writers := []*producer{new(veteran(s, "p")), new(veteran(s, "q"))}
	type stream struct {
		producer
		partition int32
	}
	next := map[stream]int32{}

	// as sends a request for one of the producers, now and then at the epoch before.
	as := func(action func(claimed producer) kmsg.Response) func() {
		return func() {
			writer := pick(d, writers...)
			claimed := *writer
			if d.oneIn(8) {
				claimed = claimed.shifted(-1)
			}
			if reply := action(claimed); succeeds(reply) {
				before := *writer
				if writer.obey(reply); writer.epoch < before.epoch {
					*writer = before
				}
			}
		}
	}
	write := as(func(claimed producer) kmsg.Response {
		to := stream{claimed, d.Int32N(2)}
		reply := s.Send(claimed.write(s, t.at(to.partition), max(0, next[to]+pick[int32](d, 0, 0, 0, 0, 0, -1, 1)), "x"))
		if succeeds(reply) {
			next[to]++
		}
		return reply
	})
	enrol := as(func(claimed producer) kmsg.Response { return s.Send(claimed.addPartitions(d.partitionOf(s, t))) })
	end := as(func(claimed producer) kmsg.Response { return s.Send(claimed.end(d.oneIn(2))) })
	d.steps(100, write, write, write, write, enrol, enrol, end, end,
		as(func(claimed producer) kmsg.Response { return s.Send(claimed.addOffsets(group)) }),
		as(func(claimed producer) kmsg.Response {
			return s.Send(claimed.commitOffsets(commit(group, t.at(d.Int32N(2)).from(d.Int64N(100)))))
		}),
		as(func(claimed producer) kmsg.Response {
			request := pick(d, claimed.reinit(), initProducer(&claimed.transactionalID, unhurriedMillis))
			if reply := s.Send(request); succeeds(reply) {
				return reply
			}
			return s.Send(initProducer(&claimed.transactionalID, unhurriedMillis))
		}),
		func() { s.Send(produce(t.at(d.Int32N(2)), plain(s, "plain"))) },
		func() { pick(d, writers...).describe(s) },
		func() {
			s.Send(pick[kmsg.Request](d, stable(committed(group)), committed(group), describeProducers(t.at(0))))
		},
		func() { s.Send(listOffsets(t.at(d.Int32N(2)), latest, readCommitted)) },
	)
	readBothWays(s, t.at(0).from(0))
	readBothWays(s, t.at(1).from(0))
}
