package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type shareFetch = kmsg.ShareFetchRequest

var shareSessionScripts = []func(*session){shareFetchVersions, shareAcknowledgeVersions, shareSessionEnds, shareFetchPartitions}

func filledQueue(s *session, name string, configs ...string) *worker {
	p := newPartition(s, name)
	fill(s, p, threePairs...)
	return newQueue(s, name, p, configs...)
}

func shareFetchVersions(s *session) {
	s.EachVersion(kmsg.ShareFetch, func(version int16) {
		a := filledQueue(s, versioned("q", version))
		s.Case("no session")
		a.Expect(kerr.ShareSessionNotFound, a.fetchAt(1, glance, 2))
		a.Expect(kerr.ShareSessionNotFound, a.fetchAt(closing, glance, 2))
		a.Expect(kerr.InvalidRequest, a.fetchAt(0, glance, 2, ack(0, 1, accept)))
		for i, spoil := range []func(*shareFetch){
			func(r *shareFetch) { r.MemberID = new("") },
			func(r *shareFetch) { r.MemberID = new(strings.Repeat("m", 37)) },
			func(r *shareFetch) { r.MemberID = nil },
			func(r *shareFetch) { r.GroupID = nil },
		} {
			s.Case("bad identity %d", i)
			a.Send(edited(a.fetchAt(0, glance, 2), spoil))
		}
		s.Case("in a session")
		a.Must(a.take(2))
		a.Expect(kerr.InvalidShareSessionEpoch, a.fetchAt(5, glance, 2))
		a.Must(a.take(2, ack(0, 1, accept)))
		a.Must(edited(a.take(2), func(r *shareFetch) { r.Topics = nil }))
		a.Must(a.look())
		a.Must(a.look(ack(2, 3, accept)))
		a.Send(a.look(ack(4, 4, 9)))
		a.Send(a.look(ack(4, 4, renew)))
		s.Case("a renewal")
		if version >= 2 {
			a.Send(edited(a.fetchAt(a.sessionEpoch, glance, 2, ack(4, 5, renew)), func(r *shareFetch) { r.IsRenewAck = true }))
			a.Must(edited(a.fetchAt(a.nextEpoch(), 0, 0, ack(4, 5, renew)), func(r *shareFetch) { r.IsRenewAck, r.MinBytes, r.MaxBytes = true, 0, 0 }))
		}
		s.Case("closing")
		a.Send(a.fetchAt(closing, glance, 2, ack(4, 4, accept)))
		a.Expect(kerr.ShareSessionNotFound, a.look())
	})
}

func shareAcknowledgeVersions(s *session) {
	s.EachVersion(kmsg.ShareAcknowledge, func(version int16) {
		a := filledQueue(s, versioned("q", version))
		a.Expect(kerr.InvalidShareSessionEpoch, a.acknowledgeAt(0))
		a.Expect(kerr.ShareSessionNotFound, a.acknowledgeAt(1))
		a.Expect(kerr.ShareSessionNotFound, a.acknowledgeAt(closing))
		a.Must(a.take(6))
		a.Expect(kerr.InvalidShareSessionEpoch, a.acknowledgeAt(5, ack(0, 0, accept)))
		a.Must(a.acknowledge())
		for _, acks := range [][]acknowledgement{
			{ack(0, 2, accept), ack(1, 3, accept)}, {ack(2, 3, accept), ack(0, 1, accept)}, {ack(1, 0, accept)}, {ack(0, 2, accept, accept)},
			{ack(0, 0)}, {ack(0, 0, 5)}, {ack(0, 0, -1)}, {ack(0, 0, renew)}, {ack(4, 6, accept)}, {ack(9, 9, accept)},
			{ack(3, 3, accept)}, {ack(3, 3, accept)}, {ack(1, 1, accept), ack(3, 3, reject)}, {ack(0, 2, accept, release, reject)}, {ack(0, 0, release)},
		} {
			s.Case("%v", acks)
			a.Send(a.acknowledge(acks...))
		}
		s.Case("renewal")
		a.Send(renewing(a.acknowledge(ack(4, 5, renew))))
		a.Send(renewing(a.acknowledge(ack(1, 1, renew))))
		s.Case("only the released record comes again")
		a.Must(a.take(6))
		for i, elsewhere := range []partition{a.source.at(1), missingTopic(s).at(0)} {
			s.Case("another partition, %d", i)
			a.source = elsewhere
			a.Send(a.acknowledge(ack(0, 0, accept)))
		}
	})
}

func shareSessionEnds(s *session) {
	a := filledQueue(s, "q")
	b, c := newWorker(s, "q", "b", a.source).join(s), newWorker(s, "q", "c", a.source)
	a.Must(a.take(6))
	b.Must(b.look())
	b.Expect(kerr.InvalidRecordState, b.acknowledge(ack(0, 1, accept)))

	s.Case("a new session keeps the locks, and so does leaving the group")
	a.sessionEpoch = 0
	a.Must(a.look())
	a.Must(a.heartbeat(leaving))
	b.Must(b.look())

	s.Case("closing releases the rest")
	a.Must(a.acknowledgeAt(closing, ack(0, 3, accept)))
	b.awaitRecords()

	s.Case("so does disconnecting, and a stranger may fetch")
	b.Disconnect()
	c.awaitRecords()
	b.Expect(kerr.ShareSessionNotFound, b.look())
}

func shareFetchPartitions(s *session) {
	t := newTopic(s, "t", 2)
	a := newQueue(s, "g", t.at(0))
	s.Case("a write ends the wait")
	poll := a.Start(a.take(10))
	poll.Parked()
	fill(s, t.at(0), []string{"a"})
	poll.Await()

	s.Case("a forgotten partition")
	a.source = t.at(1)
	fill(s, t.at(1), []string{"b"})
	a.Must(a.take(10))
	fill(s, t.at(1), []string{"c"})
	a.Must(edited(a.look(), func(r *shareFetch) {
		r.Topics, r.ForgottenTopicsData = nil, []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: t.id, Partitions: []int32{1}}}
	}))

	for i, unknown := range []partition{missingTopic(s).at(0), t.at(2)} {
		s.Case("an unknown partition, %d", i)
		w := newWorker(s, "g", versioned("w", int16(i)), unknown)
		w.Send(w.look())
		w.Send(edited(w.look(), func(r *shareFetch) { r.Topics = nil }))
	}
}
