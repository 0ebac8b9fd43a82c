package txn_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/coord/txn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/sim/node"
)

var (
	errConcurrent = kerr.ConcurrentTransactions
	errFenced     = kerr.ProducerFenced
	errEpoch      = kerr.InvalidProducerEpoch
	errState      = kerr.InvalidTxnState
	errMapping    = kerr.InvalidProducerIDMapping
)

func TestEndTxnInEverySettledState(t *testing.T) {
	type answers struct{ commit, abort *kerr.Error }
	table := []struct {
		state                  string
		v1, v2Current, v2Retry answers
	}{
		{"Empty", answers{errState, errState}, answers{errState, nil}, answers{errFenced, errFenced}},
		{"Ongoing", answers{nil, nil}, answers{nil, nil}, answers{errFenced, errFenced}},
		{"CompleteCommit", answers{nil, errState}, answers{errState, nil}, answers{nil, errState}},
		{"CompleteAbort", answers{errState, nil}, answers{errState, nil}, answers{errState, nil}},
	}
	play(t, func(s *stage) {
		try := func(state string, protocol txn.Protocol, shift int16, outcome bool, want *kerr.Error) {
			name := fmt.Sprintf("%s, protocol %d, epoch %+d, commit %t", state, protocol, shift, outcome)
			s.newProducer(name, protocol) // so that there is a lower epoch
			p := s.newProducer(name, protocol)
			if state != "Empty" {
				s.ok(p.write(0, "x"))
			}
			if strings.HasPrefix(state, "Complete") {
				s.ok(p.end(state == "CompleteCommit"))
				s.settle()
			}
			equal(s, name, s.describe(name).State, state)
			sender, wantEpoch := p.at(shift), p.Epoch
			s.want(name, sender.end(outcome), want)
			if want == nil && protocol == txn.V2 && shift == 0 {
				wantEpoch++
			}
			equal(s, name+": the coordinator's epoch", s.describe(name).ProducerEpoch, wantEpoch)
			if want == nil {
				equal(s, name+": the producer's epoch", sender.Epoch, wantEpoch)
			}
		}
		both := func(state string, protocol txn.Protocol, shift int16, want answers) {
			try(state, protocol, shift, commit, want.commit)
			try(state, protocol, shift, abort, want.abort)
		}
		for _, row := range table {
			both(row.state, txn.V1, 0, row.v1)
			both(row.state, txn.V1, -1, answers{errFenced, errFenced})
			both(row.state, txn.V2, 0, row.v2Current)
			both(row.state, txn.V2, -1, row.v2Retry)
			both(row.state, txn.V2, 1, answers{errFenced, errFenced})
		}
	})
}

func TestRequestsWhileMarkersCannotBeWritten(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		play(t, func(s *stage) {
			p := s.newProducer("p", protocol)
			s.ok(p.write(0, "a"))
			before := p.at(0)
			s.failWrites(topic + "-0")
			s.ok(p.end(commit)) // the decision is enough
			s.settle()
			equal(s, "the state", s.describe("p").State, "PrepareCommit")
			equal(s, "the view", s.readCommitted(0), view{"", 0, 1})

			s.want("EndTxn again", before.end(commit), errConcurrent)
			s.want("EndTxn the other way", p.end(abort), errConcurrent)
			s.want("InitProducerId", s.unborn("p", protocol).initialize(5), errConcurrent)
			s.want("AddPartitionsToTxn", p.addPartition(3, 1), errConcurrent)
			s.want("AddOffsetsToTxn", p.addOffsets(4), errConcurrent)
			s.want("TxnOffsetCommit", p.commitOffset(5, 1), errConcurrent)
			s.want("Produce v11", p.produce(11, 1, "b"), kerr.NotEnoughReplicas)
			s.want("Produce v12", p.produce(12, 1, "b"), errConcurrent)

			s.failWrites("")
			s.sleep(10 * txn.CompletionWait)
			equal(s, "the view", s.readCommitted(0), view{"a", 2, 2})
			equal(s, "the other partition", s.readCommitted(1), view{})
			s.ok(before.end(commit))
		})
	})
}

// No request is sent away, though each follows its predecessor's EndTxn at once.
func TestTransactionsBackToBack(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		for seed := range uint64(4) {
			playWith(t, seed, node.Options{NoFsync: seed%2 == 1}, func(s *stage) {
				p := s.newProducer("p", protocol)
				var want []string
				for i := range 20 {
					if i%2 == 0 {
						s.ok(p.sendOffset(int64(i)))
					}
					p.fill(fmt.Sprint(i), int64(i))
					if s.ok(p.end(i%3 != 0)); i%3 != 0 {
						want = append(want, fmt.Sprint(i))
					}
				}
				s.settle()
				equal(s, "the view", s.readCommitted(0), view{strings.Join(want, " "), 40, 40})
				equal(s, "the epoch", p.Epoch, p.version(0, 20))
				s.wantOffset(19)
			})
		}
	})
}

func TestSequencesRestartOnlyInV2(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, protocol txn.Protocol) {
		play(t, func(s *stage) {
			p := s.newProducer("p", protocol)
			p.sequences[1] = 7
			s.want("a first write in the middle", p.write(1, "x"), map[txn.Protocol]*kerr.Error{txn.V2: kerr.OutOfOrderSequenceNumber}[protocol])
			s.ok(p.write(0, "a"))
			s.ok(p.write(0, "b"))
			s.ok(p.end(commit))
			p.sequences[0] = int32(p.version(3, 2))
			s.want("the wrong sequence", p.write(0, "x"), kerr.OutOfOrderSequenceNumber)
			p.sequences[0] = int32(p.version(2, 0))
			s.ok(p.write(0, "c"))
		})
	})
}

func TestWriteToAPartitionThatIsNotEnrolled(t *testing.T) {
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V1)
		s.ok(p.addPartition(3, 1))
		s.want("Produce v10", p.produce(10, 0, "x"), errState)
		s.want("Produce v11", p.produce(11, 0, "x"), kerr.TransactionAbortable)
		s.want("TxnOffsetCommit v3", p.commitOffset(3, 1), errState)
		s.want("TxnOffsetCommit v4", p.commitOffset(4, 1), kerr.TransactionAbortable)
		equal(s, "the view", s.readCommitted(0), view{})
		s.ok(p.produce(12, 0, "a"))
		s.ok(p.commitOffset(5, 1))
		equal(s, "the partitions", fmt.Sprint(s.describe("p").Topics), fmt.Sprint([]kmsg.DescribeTransactionsResponseTransactionStateTopic{
			{Topic: meta.OffsetsTopic, Partitions: []int32{0}}, {Topic: topic, Partitions: []int32{0, 1}},
		}))
		s.ok(p.end(commit))
		s.settle()
		s.want("a write that arrives after its transaction", p.produce(11, 0, "x"), kerr.TransactionAbortable)
		equal(s, "the view", s.readCommitted(0), view{"a", 2, 2})
	})
}

func TestProduceThatDoesNotFitItsTransaction(t *testing.T) {
	play(t, func(s *stage) {
		p, other := s.newProducer("p", txn.V2), s.newProducer("other", txn.V2)
		s.ok(p.write(0, "a"))
		outside := s.produceRequest(nil, batch.Producer{ID: p.ID, BaseSequence: 1}, topic, 0, "x")
		s.want("outside the open transaction", s.produce(outside, 12), errState)

		nameless := p.produceRequest(0, "x")
		nameless.TransactionID = nil
		s.want("without a transactional id", s.produce(nameless, 12), kerr.TransactionalIDAuthorizationFailed)

		mixed := p.produceRequest(0, "x")
		mixed.Topics = append(mixed.Topics, other.produceRequest(1, "x").Topics...)
		s.want("with two producers", s.produce(mixed, 12), errMapping)
		equal(s, "the log", s.read(topic, 0, 0).values+s.read(topic, 1, 0).values, "a")
	})
}

func TestImpostorsGetTheCodeOfTheirVersion(t *testing.T) {
	play(t, func(s *stage) {
		zombie := s.newProducer("p", txn.V1)
		current := s.newProducer("p", txn.V1)
		unknownID, wrongProducer := current.at(0), current.at(0)
		unknownID.id = "unknown"
		wrongProducer.ID++
		for _, row := range []struct {
			name   string
			send   func(*producer) int16
			fenced *kerr.Error
		}{
			{"AddPartitionsToTxn v1", func(p *producer) int16 { return p.addPartition(1, 0) }, errEpoch},
			{"AddPartitionsToTxn v2", func(p *producer) int16 { return p.addPartition(2, 0) }, errFenced},
			{"AddOffsetsToTxn v1", func(p *producer) int16 { return p.addOffsets(1) }, errEpoch},
			{"AddOffsetsToTxn v2", func(p *producer) int16 { return p.addOffsets(2) }, errFenced},
			{"EndTxn v1", func(p *producer) int16 { return p.endAt(1, abort) }, errEpoch},
			{"EndTxn v2", func(p *producer) int16 { return p.endAt(2, abort) }, errFenced},
			{"EndTxn v5", func(p *producer) int16 { return p.endAt(5, abort) }, errFenced},
			{"Produce v11", func(p *producer) int16 { return p.produce(11, 0, "x") }, errEpoch},
			{"Produce v12", func(p *producer) int16 { return p.produce(12, 0, "x") }, errEpoch},
			{"TxnOffsetCommit v4", func(p *producer) int16 { return p.commitOffset(4, 1) }, errEpoch},
			{"TxnOffsetCommit v5", func(p *producer) int16 { return p.commitOffset(5, 1) }, errEpoch},
		} {
			s.want(row.name+" at an old epoch", row.send(zombie), row.fenced)
			s.want(row.name+" for an unknown id", row.send(unknownID), errMapping)
			s.want(row.name+" from another producer", row.send(wrongProducer), errMapping)
		}
		s.want("InitProducerId v3", zombie.initialize(3), errEpoch)
		s.want("InitProducerId v4", zombie.initialize(4), errFenced)
		s.want("InitProducerId from another producer", wrongProducer.initialize(5), errFenced)
		equal(s, "the state", s.describe("p").State, "Empty")
	})
}

func TestAddPartitionsTakesAllOrNone(t *testing.T) {
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V1)
		topics := send[*kmsg.AddPartitionsToTxnResponse](s, &kmsg.AddPartitionsToTxnRequest{
			TransactionalID: "p", ProducerID: p.ID,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0, 2}}, {Topic: meta.OffsetsTopic, Partitions: []int32{0}}},
		}, 3).Topics
		s.want("the good partition", topics[0].Partitions[0].ErrorCode, kerr.OperationNotAttempted)
		s.want("the missing one", topics[0].Partitions[1].ErrorCode, kerr.UnknownTopicOrPartition)
		s.want("the internal one", topics[1].Partitions[0].ErrorCode, kerr.TopicAuthorizationFailed)
		equal(s, "the state", s.describe("p").State, "Empty")

		one := func(verifyOnly bool, indexes ...int32) kmsg.AddPartitionsToTxnRequestTransaction {
			return kmsg.AddPartitionsToTxnRequestTransaction{
				TransactionalID: "p", ProducerID: p.ID, VerifyOnly: verifyOnly,
				Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: topic, Partitions: indexes}},
			}
		}
		batched := &kmsg.AddPartitionsToTxnRequest{Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{one(false, 0), one(true, 0, 1)}}
		verified := send[*kmsg.AddPartitionsToTxnResponse](s, batched, 5).Transactions[1].Topics[0].Partitions
		s.ok(verified[0].ErrorCode)
		s.want("verifying what was not added", verified[1].ErrorCode, kerr.TransactionAbortable)
	})
}

func TestLateEndTxnLeavesTheNextTransactionOpen(t *testing.T) {
	play(t, func(s *stage) {
		p := s.newProducer("p", txn.V2)
		s.ok(p.write(0, "a"))
		late := p.at(0)
		s.ok(p.end(commit))
		s.ok(late.at(0).end(commit))
		s.want("a late write", late.produce(12, 0, "x"), errEpoch)
		s.ok(p.write(0, "b"))
		s.want("a later repeat", late.end(commit), errFenced)
		s.settle()
		equal(s, "the state", s.describe("p").State, "Ongoing")
		equal(s, "the view", s.readCommitted(0), view{"a", 2, 3})
	})
}

// Whichever of the write and the abort comes first, no transaction is left open.
func TestAWriteRacingAnAbortNeverHangs(t *testing.T) {
	outcomes := map[bool]bool{}
	playWith(t, 1, node.Options{NoFsync: true}, func(s *stage) {
		for i := range 200 {
			p := s.newProducer(fmt.Sprint(i), txn.V1)
			s.ok(p.addPartition(3, 0))
			other := s.node.Connect(s.task, "other")
			_, err := other.Ready(s.task, s.task.Now().Add(timeout))
			s.check(err)
			ended := other.Send(p.endRequest(abort), 4)
			outcomes[p.produce(11, 0, "x") == 0] = true
			_, err = ended.Wait(s.task, s.task.Now().Add(timeout))
			s.check(err)
			other.Close()
		}
		s.settle()
		got := s.readCommitted(0)
		equal(s, "the view", got, view{"", got.end, got.end})
		equal(s, "the orders seen", len(outcomes), 2)
	})
}
