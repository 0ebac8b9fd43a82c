package differential

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var transactionAdminScripts = []func(*session){describingTransactions, listTransactionsVersions, writeMarkersVersions, transactionOnDeletedTopic}

func describingTransactions(s *session) {
	t, open, done, idempotent := newTopic(s, "t", 2), newProducer(s, "open"), newProducer(s, "done"), newIdempotentProducer(s)
	p := t.at(0)
	s.Must(idempotent.write(s, p, 0, "a", "b"))
	s.Must(done.write(s, p, 0, "c"))
	done.finish(s, commits)
	s.Must(open.write(s, p, 0, "d", "e"))
	s.Must(open.commitOffsets(commit(s.Name("g"), p.from(1))))
	s.EachVersion(kmsg.DescribeProducers, func(int16) {
		for _, described := range []partition{p, t.at(1), t.at(2), missingTopic(s).at(0), {topic: topic{name: "bad name"}}} {
			s.Send(describeProducers(described))
		}
	})
	s.EachVersion(kmsg.DescribeTransactions, func(int16) {
		s.Send(&kmsg.DescribeTransactionsRequest{
			TransactionalIDs: []string{open.transactionalID, done.transactionalID, s.Name("unknown"), ""},
		}, whichOffsetsPartition)
	})
}

func listTransactionsVersions(s *session) {
	p, idle, open, done := newPartition(s, "t"), newProducer(s, "idle"), newProducer(s, "open"), newProducer(s, "done")
	s.Must(open.write(s, p, 0, "a"))
	s.Must(done.write(s, p, 0, "b"))
	done.finish(s, aborts)
	type list = kmsg.ListTransactionsRequest
	s.EachVersion(kmsg.ListTransactions, func(int16) {
		for i, filter := range []func(*list){
			func(*list) {},
			func(r *list) { r.StateFilters = []string{"Ongoing", "Empty"} },
			func(r *list) { r.StateFilters = []string{"CompleteAbort", "ongoing", "Sleepy"} },
			func(r *list) { r.StateFilters = []string{"Sleepy"} },
			func(r *list) { r.ProducerIDFilters = []int64{idle.id, unissuedProducerID} },
			func(r *list) { r.DurationFilterMillis = unhurriedMillis },
			func(r *list) { r.TransactionalIDPattern = new(s.Name(".*e")) },
			func(r *list) { r.TransactionalIDPattern = new("") },
			func(r *list) { r.TransactionalIDPattern = new("(open") },
		} {
			s.Case("filter %d", i)
			s.Send(edited(&list{DurationFilterMillis: -1}, filter), probe.OwnRows)
		}
	})
}

// writeMarkersVersions aborts a transaction as an operator does one that hangs.
func writeMarkersVersions(s *session) {
	useFirstGeneration(s)
	s.EachVersion(kmsg.WriteTxnMarkers, func(version int16) {
		p, writer := newPartition(s, versioned("t", version)), veteran(s, versioned("p", version))
		s.Must(writer.addPartitions(p))
		s.Must(writer.write(s, p, 0, "hanging"))
		abort := func(by producer, coordinatorEpoch int32, on partition) {
			s.Send(&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: by.id, ProducerEpoch: by.epoch, CoordinatorEpoch: coordinatorEpoch,
				Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: on.name, Partitions: []int32{on.index}}},
			}}})
		}
		abort(writer.shifted(-1), 5, p)
		abort(writer, 5, p.at(1))
		abort(writer, 5, missingTopic(s).at(0))
		abort(writer, 5, p)
		abort(writer, 4, p)
		s.Must(describeProducers(p))
		readBothWays(s, p.from(0))
	})
}

func transactionOnDeletedTopic(s *session) {
	gone, kept, writer := newPartition(s, "gone"), newPartition(s, "kept"), newProducer(s, "p")
	s.Must(writer.write(s, gone, 0, "a"))
	s.Must(writer.write(s, kept, 0, "b"))
	s.Must(deleteTopics(gone.name))
	writer.finish(s, commits)
	writer.describe(s)
	readBothWays(s, kept.from(0))
	s.Must(describeProducers(newPartition(s, "gone")))
}
