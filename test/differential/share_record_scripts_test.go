package differential

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var shareRecordScripts = []func(*session){
	acquireModes, acquireBatchSize, deliveryLimit, redeliveryThrottle, lockExpiry, inFlightCap, shareStartPolicies,
	shareIsolation, shareAfterDeleteRecords, renewalSwitchedOff, deadLetters,
}

var withoutRecords = probe.Ignoring(`\.Records\[`)

func acquireModes(s *session) {
	for _, mode := range []int8{batchOptimized, recordLimit} {
		s.Case("mode %d", mode)
		a := filledQueue(s, versioned("q", int16(mode)))
		a.mode = mode
		first := acquired(a.Must(a.take(3)))[0]
		a.Must(a.take(3, ack(first.FirstOffset, first.LastOffset, accept)))
		a.Must(a.look())
	}
}

func acquireBatchSize(s *session) {
	a := filledQueue(s, "q")
	a.Must(edited(a.take(6), func(r *shareFetch) { r.BatchSize = 2 }))
	a.Must(a.acknowledge(ack(0, 5, release)))
	s.Case("a released range is taken whole")
	a.Must(a.take(1))
	s.Case("one byte still gets a batch")
	a.Must(edited(a.take(6), func(r *shareFetch) { r.MaxBytes = 1 }))
}

func deliveryLimit(s *session) {
	p := newPartition(s, "t")
	fill(s, p, []string{"poison"})
	a := newQueue(s, "g", p, "share.delivery.count.limit=3")
	for range 3 {
		a.Must(a.take(10))
		a.Must(a.acknowledge(ack(0, 0, release)))
	}
	a.Must(a.look())
	s.Must(shareOffsets(a.group), probe.Ignoring("StartOffset"))
}

func redeliveryThrottle(s *session) {
	p := newPartition(s, "t")
	fill(s, p, slices.Repeat([]string{"x"}, 16))
	a := newQueue(s, "g", p)
	for range 8 {
		for _, held := range acquired(a.Must(a.take(100), withoutRecords)) {
			a.Must(a.acknowledge(ack(held.FirstOffset, held.LastOffset, release)), probe.Only("ErrorCode"))
		}
	}
}

func lockExpiry(s *session) {
	p := newPartition(s, "t")
	fill(s, p, []string{"slow"})
	a := newQueue(s, "g", p, "share.record.lock.duration.ms=1000")
	b := newWorker(s, "g", "b", p).join(s)
	a.Must(a.take(10))
	b.Must(b.take(10))
	a.Expect(kerr.InvalidRecordState, a.acknowledge(ack(0, 0, accept)))
}

func inFlightCap(s *session) {
	p := newPartition(s, "t")
	fill(s, p, slices.Repeat([][]string{slices.Repeat([]string{"x"}, 40)}, 5)...)
	a := newQueue(s, "g", p, "share.partition.max.record.locks=100")
	a.mode = recordLimit
	a.Must(a.take(500), withoutRecords)
	a.Must(a.acknowledge(ack(1, 99, accept)))
	s.Case("one stuck record holds up all but the rest of a batch")
	a.Must(a.take(500), withoutRecords)
	a.Must(a.look(), withoutRecords)
	a.Must(a.acknowledge(ack(0, 0, accept)))
	a.mode = batchOptimized
	a.Must(a.take(500), withoutRecords)
}

func shareStartPolicies(s *session) {
	p := newPartition(s, "t")
	s.Must(produce(p, newBatch(s, -3*time.Hour, "old").bytes()))
	s.Must(produce(p, plain(s, "recent")))

	s.Case("by duration")
	recent := newWorker(s, "recent", "a", p)
	s.Must(setConfigs(groupResource, recent.group, "share.auto.offset.reset=by_duration:PT2H"))
	recent.join(s).Must(recent.take(10))

	s.Case("by a duration with no record in it")
	none := newWorker(s, "none", "a", p)
	s.Must(setConfigs(groupResource, none.group, "share.auto.offset.reset=by_duration:PT1S"))
	none.join(s).Send(none.fetchAt(0, 2*time.Second, 10))

	// The start is resolved at some moment during the first fetch, so records are
	// written until one comes, and only the old ones' absence is compared.
	s.Case("latest")
	fresh := newWorker(s, "latest", "a", p).join(s)
	s.Eventually("a new record", func() bool {
		got := acquired(fresh.Ask(fresh.look()))
		s.Ask(produce(p, plain(s, "new")))
		if len(got) > 0 {
			s.Note("starts past the old records", got[0].FirstOffset >= 2)
		}
		return len(got) > 0
	})
}

func shareIsolation(s *session) {
	p, writer := newPartition(s, "t"), newProducer(s, "p")
	for _, outcome := range []bool{aborts, commits} {
		s.Must(writer.write(s, p, 0, "a", "b"))
		writer.finish(s, outcome)
	}
	s.Must(writer.write(s, p, 0, "open"))
	for _, level := range []string{"read_uncommitted", "read_committed"} {
		s.Case("%s", level)
		a := newQueue(s, level, p, "share.isolation.level="+level)
		a.Must(a.take(100))
		a.Must(a.acknowledge(ack(3, 5, accept, accept, gap)))
		s.Must(shareOffsets(a.group), probe.Ignoring("StartOffset"))
	}
}

func shareAfterDeleteRecords(s *session) {
	a := filledQueue(s, "q")
	a.Must(a.take(2))
	s.Must(deleteRecords(a.source, 5))
	a.awaitRecords()
	a.Send(a.acknowledge(ack(0, 1, accept)))
	b := newWorker(s, "later", "b", a.source)
	s.Must(alterShareOffsets(b.group, a.source.from(0)))
	b.join(s).awaitRecords()
}

func renewalSwitchedOff(s *session) {
	a := filledQueue(s, "q", "share.renew.acknowledge.enable=false")
	a.Must(a.take(2))
	a.Expect(kerr.InvalidRecordState, renewing(a.acknowledge(ack(0, 1, renew))))
}

func deadLetters(s *session) {
	for _, copied := range []string{"true", "false"} {
		s.Case("copying records: %s", copied)
		name := "dlq." + s.Name(copied)
		created := s.Must(createTopics(name, 1, "errors.deadletterqueue.group.enable=true"), withoutConfigs).(*kmsg.CreateTopicsResponse)
		dead := topic{name, created.Topics[0].TopicID}.at(0)
		a := filledQueue(s, copied, "errors.deadletterqueue.topic.name="+name, "errors.deadletterqueue.copy.record.enable="+copied, "share.delivery.count.limit=2")
		letter := func(offset int64) {
			s.Must(waiting(longWait, 1, fetch(dead.from(offset))), probe.Only(`\]\.Records$`))
		}
		a.Must(a.take(6))
		a.Must(a.acknowledge(ack(0, 0, reject)))
		letter(0)
		a.Must(a.acknowledge(ack(1, 1, release)))
		a.Must(a.take(6))
		a.Must(a.acknowledge(ack(1, 1, release)))
		letter(1)
	}
}
