package differential

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longWait is longer than any play should take, and shorter than its patience.
const longWait = 30 * time.Second

var fetchScripts = []func(*session){fetchVersions, fetchBounds, fetchByteLimits, fetchWaits, fetchSessions, fetchSessionTopics}

func atLeaderEpoch(epoch int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
	return request
}

func fetchVersions(s *session) {
	t := newTopic(s, "t", 2)
	p := t.at(0)
	fill(s, p, threePairs...)
	s.EachVersion(kmsg.Fetch, func(int16) {
		s.Must(fetch(p.from(3), t.at(1).from(0)))
		s.Must(fetchCommitted(p.from(5), t.at(1).from(0)))
		s.Send(fetch(p.from(7), t.at(2).from(0), missingTopic(s).at(0).from(0)))
		s.Send(fetchCommitted(p.from(7), t.at(2).from(0)))
		s.Must(fetch())
		for _, epoch := range []int32{-2, 0, 1} {
			s.Send(atLeaderEpoch(epoch, fetch(p.from(6))))
		}
	})
}

func fetchBounds(s *session) {
	p := newPartition(s, "t")
	fill(s, p, []string{"a", "b", "c"})
	s.Must(fetch(p.from(3)))
	s.Expect(kerr.OffsetOutOfRange, fetch(p.from(4)))
	s.Expect(kerr.OffsetOutOfRange, fetch(p.from(-1)))
	s.Must(deleteRecords(p, 2))
	s.Expect(kerr.OffsetOutOfRange, fetch(p.from(1)))
	s.Must(fetch(p.from(2)))

	s.Case("a partition listed twice")
	s.Send(fetch(p.from(2), p.from(3)))
	s.Case("an unknown isolation level")
	s.Send(edited(fetch(p.from(2)), func(r *kmsg.FetchRequest) { r.IsolationLevel = 2 }))
	s.Case("a rack")
	s.Send(edited(fetch(p.from(2)), func(r *kmsg.FetchRequest) { r.Rack = "east" }))
	for _, last := range []struct {
		epoch  int32
		offset int64
	}{{0, 3}, {0, 9}, {4, 3}} {
		s.Case("the last fetched epoch")
		s.Send(edited(fetch(p.from(last.offset)), func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].LastFetchedEpoch = last.epoch }))
	}
}

func limited(total, each int32, request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.MaxBytes = total
	for _, row := range request.Topics {
		for i := range row.Partitions {
			row.Partitions[i].PartitionMaxBytes = each
		}
	}
	return request
}

func fetchByteLimits(s *session) {
	t := newTopic(s, "t", 3)
	fill(s, t.at(1), threePairs...)
	fill(s, t.at(2), threePairs...)
	size := int32(len(plain(s, threePairs[0]...)))
	for _, limit := range [][2]int32{
		{0, 0}, {1, megabyte}, {megabyte, 1}, {size, megabyte}, {megabyte, size}, {megabyte, 2 * size}, {4 * size, megabyte}, {3 * size, 2 * size},
		{megabyte, size + 30}, {3*size + 30, megabyte}, {megabyte, -1},
	} {
		s.Case("%d bytes in all, %d for a partition", limit[0], limit[1])
		s.Send(limited(limit[0], limit[1], fetch(t.at(0).from(0), t.at(2).from(1), t.at(1).from(0))))
	}
}

func fetchWaits(s *session) {
	t, reader := newTopic(s, "t", 2), s.Connect("reader")
	p := t.at(0)

	s.Case("a write ends the wait")
	poll := reader.Start(waiting(longWait, 1, fetch(p.from(0))))
	behind := reader.Start(listOffsets(p, latest, readUncommitted))
	poll.Parked()
	s.Must(produce(p, plain(s, "a")))
	poll.Await()
	behind.Await()

	s.Case("min bytes counts all partitions")
	poll = reader.Start(waiting(longWait, int32(len(plain(s, "a")))+1, fetch(p.from(0), t.at(1).from(0))))
	poll.Parked()
	s.Must(produce(t.at(1), plain(s, "b")))
	poll.Await()

	s.Case("the deadline gives what there is")
	s.Must(waiting(50*time.Millisecond, megabyte, fetch(p.from(0))))

	s.Case("an error ends the wait")
	began := time.Now()
	s.Send(waiting(longWait, 1, fetch(p.from(1), t.at(1).from(9))))
	s.Note("answered early", time.Since(began) < longWait)

	s.Case("deleting the topic ends the wait")
	poll = reader.Start(waiting(longWait, 1, fetch(p.from(1))))
	poll.Parked()
	s.Must(deleteTopics(t.name))
	s.Note("fails", len(errorsOf(poll)) > 0)
	s.Note("answered early", time.Since(began) < longWait)
}

func fetchSessions(s *session) {
	for _, version := range []int16{7, 12, 18} {
		s.Pin(kmsg.Fetch, version)
		t := newTopic(s, versioned("t", version), 3)
		a, b, c := t.at(0), t.at(1), t.at(2)
		fill(s, a, []string{"a", "b", "c"})
		id := s.Must(inSession(0, 0, fetch(a.from(0), b.from(0)))).(*kmsg.FetchResponse).SessionID

		s.Case("only what changed is listed")
		s.Must(inSession(id, 1, fetch()))
		s.Must(inSession(id, 2, fetch(a.from(3))))
		began := time.Now()
		s.Must(inSession(id, 3, waiting(200*time.Millisecond, 1, fetch())))
		s.Note("waited", time.Since(began) > 150*time.Millisecond)
		s.Must(deleteRecords(a, 2))
		s.Must(inSession(id, 4, fetch()))
		s.Must(inSession(id, 5, fetch(c.from(0))))

		s.Case("a forgotten partition")
		fill(s, b, []string{"x"})
		s.Must(edited(inSession(id, 6, fetch()), func(r *kmsg.FetchRequest) {
			r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: t.name, TopicID: t.id, Partitions: []int32{b.index}}}
		}))

		s.Case("an error is listed every time")
		s.Send(inSession(id, 7, fetch(c.from(5))))
		s.Send(inSession(id, 8, fetch()))
		s.Send(inSession(id, 9, fetch(c.from(0))))

		s.Case("wrong epochs and ids")
		s.Expect(kerr.InvalidFetchSessionEpoch, inSession(id, 9, fetch()))
		s.Expect(kerr.InvalidFetchSessionEpoch, inSession(id, 11, fetch(a.from(3))))
		s.Expect(kerr.FetchSessionIDNotFound, inSession(0, 1, fetch(a.from(3))))
		s.Must(inSession(id, 10, fetch()))

		s.Case("replaced, then closed")
		next := s.Must(inSession(id, 0, fetch(a.from(3)))).(*kmsg.FetchResponse).SessionID
		s.Expect(kerr.FetchSessionIDNotFound, inSession(id, 11, fetch()))
		s.Must(inSession(next, -1, fetch(a.from(3))))
		s.Expect(kerr.FetchSessionIDNotFound, inSession(next, 1, fetch()))
	}
}

func fetchSessionTopics(s *session) {
	p := newPartition(s, "t")
	open := func(positions ...position) int32 {
		return s.Send(inSession(0, 0, fetch(positions...))).(*kmsg.FetchResponse).SessionID
	}
	s.Case("a session of nothing")
	open()

	s.Case("ids, then names")
	id := open(p.from(0))
	s.At(kmsg.Fetch, 12, func() { s.Expect(kerr.FetchSessionTopicIDError, inSession(id, 1, fetch())) })

	s.Case("the last partition is forgotten")
	id = open(p.from(0))
	s.Send(edited(inSession(id, 1, fetch()), func(r *kmsg.FetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{TopicID: p.id, Partitions: []int32{0}}}
	}))
	s.Send(inSession(id, 2, fetch()))

	s.Case("an unknown topic")
	s.Send(inSession(open(p.from(0), missingTopic(s).at(0).from(0)), 1, fetch()))

	s.Case("the topic is deleted, and made again")
	id = open(p.from(0))
	s.Must(deleteTopics(p.name))
	s.Send(inSession(id, 1, fetch()))
	fill(s, newPartition(s, "t"), []string{"new"})
	s.Send(inSession(id, 2, fetch()))
	s.Send(fetch(p.from(0)))
}
