package client_test

import (
	"testing"

	"github.com/weirmq/weir/internal/sim/client"
)

var generations = []string{"weir.transaction.version=1", "weir.transaction.version=2"}

func TestOnlyReadUncommittedSeesAnAbortedRecord(t *testing.T) {
	variants(t, generations, func(s *stage, generation string) {
		s.topic(1)
		p := s.producer(generation + " transactional.id=" + s.name)
		s.must(p.InitTransactions(s.task), p.BeginTransaction())
		s.write(p, "aborted")
		s.must(p.AbortTransaction(s.task), p.BeginTransaction(), p.CommitTransaction(s.task), p.BeginTransaction())
		s.write(p, "kept")
		s.must(p.CommitTransaction(s.task))
		s.expect("read_committed", values(s.next(s.consumer("isolation.level=read_committed"))), "kept")
		s.expect("read_uncommitted", values(s.next(s.consumer("group.id=other-"+s.name))), "aborted kept")
	})
}

func TestOffsetsSentToATransactionFollowItsFate(t *testing.T) {
	variants(t, generations, func(s *stage, generation string) {
		s.topic(1, "a")
		c, p := s.consumer("enable.auto.commit=false"), s.producer(generation+" transactional.id="+s.name)
		s.must(p.InitTransactions(s.task))
		for _, end := range []client.TransactionStep{client.StepAbort, client.StepCommit} {
			s.expect("poll", values(s.next(c)), "a")
			s.must(p.BeginTransaction(), p.SendOffsetsToTransaction(s.task, c.GroupMetadata(), c.Positions()...))
			if end == client.StepAbort {
				s.must(p.AbortTransaction(s.task))
				c.Rewind()
			} else {
				s.must(p.CommitTransaction(s.task))
			}
		}
		commits, err := c.Commits(s.task)
		s.must(err)
		s.expect("commit", commits[0].Offset, "1")
	})
}

func TestASecondProducerFencesTheFirst(t *testing.T) {
	variants(t, generations, func(s *stage, generation string) {
		s.topic(1)
		zombie, heir := s.producer(generation+" transactional.id="+s.name), s.producer(generation+" transactional.id="+s.name)
		s.must(zombie.InitTransactions(s.task), zombie.BeginTransaction())
		s.write(zombie, "zombie")
		s.must(heir.InitTransactions(s.task), heir.BeginTransaction())
		s.write(heir, "heir")
		s.must(heir.CommitTransaction(s.task))
		s.expectError(zombie.CommitTransaction(s.task), client.ErrMustClose)
		s.expect("read_committed", values(s.next(s.consumer("isolation.level=read_committed"))), "heir")
	})
}

func TestAFailedBatchForcesAnAbortAndTheProducerRecovers(t *testing.T) {
	variants(t, generations, func(s *stage, generation string) {
		s.must(s.admin.CreateTopic(s.task, s.name, 1, client.Properties{"max.message.bytes": "200"}))
		p := s.producer(generation + " transactional.id=" + s.name)
		s.must(p.InitTransactions(s.task), p.BeginTransaction())
		s.write(p, "aborted")
		_, err := p.Send(s.task, client.Message{Topic: s.name, Value: make([]byte, 300)})
		s.must(err)
		s.expectError(p.CommitTransaction(s.task), client.ErrMustAbort)
		s.must(p.AbortTransaction(s.task), p.BeginTransaction())
		s.write(p, "kept")
		s.must(p.CommitTransaction(s.task))
		s.expect("read_committed", values(s.next(s.consumer("isolation.level=read_committed"))), "kept")
	})
}
