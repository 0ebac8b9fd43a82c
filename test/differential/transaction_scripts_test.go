package differential

import (
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

var transactionScripts = []func(*session){
	initProducerVersions, addPartitionsVersions, transactionalProduceVersions, endTransactionVersions, endTransactionTable,
	transactionVisibility, fencing, lateEndTransaction, transactionTimeout,
}

// veteran has an epoch above zero, so that there is a lower one to get wrong.
func veteran(s *session, name string) producer {
	writer := newProducer(s, name)
	writer.obey(s.Must(initProducer(&writer.transactionalID, unhurriedMillis)))
	return writer
}

func initProducerVersions(s *session) {
	s.EachVersion(kmsg.InitProducerID, func(version int16) {
		s.Must(initProducer(nil, -1))
		s.Expect(kerr.InvalidRequest, initProducer(new(""), unhurriedMillis))
		for _, timeout := range []int32{0, -1, 900001} {
			s.Expect(kerr.InvalidTransactionTimeout, initProducer(new(s.Name("refused")), timeout))
		}
		writer := veteran(s, versioned("p", version))
		for _, claimed := range []producer{
			writer, writer, writer.shifted(-1), writer.shifted(2), {writer.transactionalID, unissuedProducerID, writer.epoch},
			{writer.transactionalID, writer.id, -1}, {writer.transactionalID, -1, 0}, {writer.transactionalID + "-new", writer.id, 5},
		} {
			s.Send(claimed.reinit())
		}
		writer.describe(s)
	})
}

func addPartitionsVersions(s *session) {
	t := newTopic(s, "t", 2)
	s.EachVersion(kmsg.AddPartitionsToTxn, func(version int16) {
		writer := veteran(s, versioned("p", version))
		s.Expect(kerr.OperationNotAttempted, writer.addPartitions(t.at(0), t.at(2), missingTopic(s).at(0)))
		for _, impostor := range append(writer.impostors(s), producer{"", writer.id, writer.epoch}) {
			s.Send(impostor.addPartitions(t.at(0)))
		}
		writer.describe(s)
		s.Must(writer.addPartitions(t.at(0)))
		s.Must(writer.addPartitions(t.at(0)))
		s.Send(edited(writer.addPartitions(t.at(0), t.at(1)), func(r *kmsg.AddPartitionsToTxnRequest) { r.Transactions[0].VerifyOnly = true }))
		writer.describe(s)
	})
}

func transactionalProduceVersions(s *session) {
	s.Pin(kmsg.AddPartitionsToTxn, 3)
	for _, version := range []int16{3, 10, 11, 12, 13} {
		s.Pin(kmsg.Produce, version)
		t, writer := newTopic(s, versioned("t", version), 2), veteran(s, versioned("p", version))
		p := t.at(0)
		s.Case("to a partition that is not enrolled")
		fill(s, p, []string{"plain"})
		s.Send(writer.write(s, p, 3, "late start"))
		s.Send(writer.write(s, p, 0, "a"))
		writer.describe(s)
		s.Case("enrolled")
		s.Must(writer.addPartitions(p))
		s.Send(writer.write(s, p, 0, "a"))
		for _, impostor := range writer.impostors(s) {
			s.Send(impostor.write(s, t.at(1), 0, "x"))
		}
		s.Send(writer.shifted(-1).write(s, p, 1, "x"))
		s.Send(writer.write(s, t.at(2), 0, "x"))
		s.Case("outside the open transaction")
		s.Send(producer{"", writer.id, writer.epoch}.write(s, p, 1, "x"))
		s.Send(edited(writer.write(s, p, 1, "x"), func(r *kmsg.ProduceRequest) { r.TransactionID = nil }))
		s.Must(fetch(p.from(0), t.at(1).from(0)))
	}
}

func endTransactionVersions(s *session) {
	useFirstGeneration(s)
	s.EachVersion(kmsg.EndTxn, func(version int16) {
		p, writer := newPartition(s, versioned("t", version)), veteran(s, versioned("p", version))
		s.Must(writer.addPartitions(p))
		s.Must(writer.write(s, p, 0, "a"))
		for _, impostor := range append(writer.impostors(s), producer{"", writer.id, writer.epoch}) {
			s.Send(impostor.end(commits))
		}
		writer.finish(s, commits)
		writer.describe(s)
		s.Case("the next transaction's sequences")
		s.Send(writer.write(s, p, 1, "not enrolled"))
		s.Must(writer.addPartitions(p))
		s.Send(writer.write(s, p, 1, "b"))
		s.Send(writer.write(s, p, 0, "c"))
		writer.finish(s, aborts)
		readBothWays(s, p.from(0))
	})
}

// endTransactionTable tries each outcome, at each nearby epoch, in each settled state.
func endTransactionTable(s *session) {
	p := newPartition(s, "t")
	s.Pin(kmsg.AddPartitionsToTxn, 3)
	for _, version := range []int16{4, 5} {
		s.Pin(kmsg.EndTxn, version)
		for _, state := range []string{"empty", "ongoing", "committed", "aborted"} {
			for attempt := range 4 {
				outcome, shift := attempt%2 == 0, -int16(attempt/2)
				s.Case("%s, commit %t, epoch %+d", state, outcome, shift)
				writer := veteran(s, fmt.Sprint(state, version, "-", attempt))
				if state != "empty" {
					s.Must(writer.addPartitions(p))
				}
				if state == "committed" || state == "aborted" {
					writer.finish(s, state == "committed")
				}
				s.Send(writer.shifted(shift).end(outcome))
				writer.describe(s)
			}
		}
	}
}

func transactionVisibility(s *session) {
	p, first, second := newPartition(s, "t"), newProducer(s, "first"), newProducer(s, "second")
	fill(s, p, []string{"plain"})
	s.Must(first.write(s, p, 0, "open"))
	s.Must(produce(p, newBatch(s, time.Second, "plain").bytes()))
	readBothWays(s, p.from(0))
	s.Must(fetchCommitted(p.from(2)))
	s.Must(listOffsets(p, s.Timestamp(time.Second), readCommitted))
	s.Must(listOffsets(p, largestTime, readCommitted))

	s.Case("a reader waits for the marker")
	s.Must(second.write(s, p, 0, "second"))
	poll := s.Connect("reader").Start(waiting(longWait, 1, fetchCommitted(p.from(1))))
	poll.Parked()
	first.finish(s, aborts)
	poll.Await()

	s.Case("the aborted list follows the fetch offset")
	s.Must(first.write(s, p, 0, "again"))
	second.finish(s, commits)
	first.finish(s, aborts)
	for offset := range int64(9) {
		s.Must(fetchCommitted(p.from(offset)), probe.Ignoring("RecordBatches"))
	}
	readBothWays(s, p.from(0))

	s.Case("records deleted under an open transaction")
	s.Must(first.write(s, p, 0, "a", "b"))
	s.Send(deleteRecords(p, 9))
	readBothWays(s, p.from(9))
}

func fencing(s *session) {
	for _, version := range []int16{5, 4} {
		if version == 4 {
			useFirstGeneration(s)
		}
		p, zombie := newPartition(s, versioned("t", version)), newProducer(s, versioned("p", version))
		s.At(kmsg.AddPartitionsToTxn, 3, func() { s.Must(zombie.addPartitions(p)) })
		s.Must(zombie.write(s, p, 0, "zombie"))
		s.Case("the first attempt to take over")
		s.Expect(kerr.ConcurrentTransactions, initProducer(&zombie.transactionalID, unhurriedMillis))
		s.Case("taken over")
		zombie.describe(s)
		s.Must(initProducer(&zombie.transactionalID, unhurriedMillis))
		s.Expect(kerr.InvalidProducerEpoch, zombie.write(s, p, 1, "late"))
		s.Expect(kerr.ProducerFenced, zombie.end(commits))
		s.Expect(kerr.ProducerFenced, zombie.reinit())
		readBothWays(s, p.from(0))
	}
}

func lateEndTransaction(s *session) {
	p, writer := newPartition(s, "t"), newProducer(s, "p")
	s.Must(writer.write(s, p, 0, "a"))
	before := writer
	writer.finish(s, commits)
	s.Must(before.end(commits))
	s.Send(before.write(s, p, 1, "late"))
	s.Must(writer.write(s, p, 0, "b"))
	s.Expect(kerr.ProducerFenced, before.end(commits))
	writer.describe(s)
	readBothWays(s, p.from(0))
}

func transactionTimeout(s *session) {
	p, group := newPartition(s, "t"), s.Name("g")
	writer := producer{transactionalID: s.Name("p")}
	writer.obey(s.Must(initProducer(&writer.transactionalID, 3*briefMillis)))
	s.Must(commit(group, p.from(5)))
	s.Must(writer.commitOffsets(commit(group, p.from(9))))
	s.Must(writer.write(s, p, 0, "abandoned"))
	s.Expect(kerr.UnstableOffsetCommit, stable(committed(group, p)))
	s.Must(committed(group, p))
	s.Until(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{writer.transactionalID}}, func(response kmsg.Response) bool {
		return response.(*kmsg.DescribeTransactionsResponse).TransactionStates[0].State == "CompleteAbort"
	})
	s.Must(stable(committed(group, p)))
	readBothWays(s, p.from(0))
	s.Send(writer.write(s, p, 1, "late"))
	s.Send(writer.end(commits))
	s.Send(writer.end(aborts))
	s.Send(writer.reinit())
}

// epochExhaustion takes 32,766 requests, and so runs only in a soak.
func epochExhaustion(s *session) {
	p, writer := newPartition(s, "t"), newProducer(s, "p")
	for range math.MaxInt16 - 1 {
		writer.obey(s.Ask(initProducer(&writer.transactionalID, unhurriedMillis)))
	}
	s.Must(writer.write(s, p, 0, "open"))
	s.Send(initProducer(&writer.transactionalID, unhurriedMillis))
	s.Must(initProducer(&writer.transactionalID, unhurriedMillis))
	writer.describe(s)
	readBothWays(s, p.from(0))
}
