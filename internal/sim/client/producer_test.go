package client_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/batch"
	"github.com/weirmq/weir/internal/sim/client"
)

var generations = []string{"weir.transaction.version=1", "weir.transaction.version=2"}

func TestKeysGoWhereAnotherClientPutsThem(t *testing.T) {
	other := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	for length := range 40 {
		key := []byte(strings.Repeat("k\xe9y-", 10)[:length])
		if got, want := client.PartitionForKey(key, 1009), other.Partition(&kgo.Record{Key: key}, 1009); int(got) != want {
			t.Errorf("key %q goes to %d, want %d", key, got, want)
		}
	}
}

func TestBadPropertiesAreNamed(t *testing.T) {
	for settings, test := range map[string]struct {
		check func(client.Properties) error
		name  string
	}{
		"ack=1":                          {client.CheckProducer, "ack"},
		"acks=2":                         {client.CheckProducer, "acks"},
		"acks=1 enable.idempotence=true": {client.CheckProducer, "enable.idempotence"},
		"retries=0 transactional.id=x":   {client.CheckProducer, "transactional.id"},
		"delivery.timeout.ms=1":          {client.CheckProducer, "delivery.timeout.ms"},
		"max.poll.records=0":             {client.CheckConsumer, "max.poll.records"},
		"auto.offset.reset=by_duration:": {client.CheckConsumer, "auto.offset.reset"},
		"enable.auto.commit=true":        {client.CheckConsumer, "enable.auto.commit"},
		kip848 + " session.timeout.ms=9": {client.CheckConsumer, "session.timeout.ms"},
		"group.id=g isolation.level=x":   {client.CheckShareConsumer, "isolation.level"},
	} {
		if problem, ok := errors.AsType[*client.PropertyError](test.check(properties(nil, settings))); !ok || problem.Name != test.name {
			t.Errorf("%s: got %v, want a problem with %s", settings, problem, test.name)
		}
	}
}

func TestRecordsArriveWhole(t *testing.T) {
	variants(t, []string{"acks=0", "acks=1", "compression.type=gzip", "compression.type=zstd batch.size=0"}, func(s *stage, settings string) {
		s.topic(3)
		p, at := s.producer(settings+" linger.ms=1"), s.task.Now().Truncate(time.Second).UTC()
		sent := client.Message{Topic: s.name, Key: []byte("k"), Headers: []batch.Header{{Key: "h", Value: []byte("v")}}, Timestamp: at}
		delivery, err := p.Send(s.task, sent)
		s.must(err)
		offset, err := delivery.Wait(s.task)
		s.must(err)
		s.expect("offset is unknown", offset == -1, map[bool]string{true: "true", false: "false"}[settings == "acks=0"])
		r := s.next(s.consumer(""))[0]
		if r.Index != client.PartitionForKey(sent.Key, 3) || string(r.Key) != "k" || r.Value != nil || string(r.Headers[0].Value) != "v" || !r.Timestamp.Equal(at) {
			s.Errorf("read %+v", r)
		}
	})
}

func TestAnIdempotentProducerGoesOnAfterARefusedBatch(t *testing.T) {
	play(t, func(s *stage) {
		s.must(s.admin.CreateTopic(s.task, s.name, 1, client.Properties{"max.message.bytes": "200"}))
		p := s.producer("batch.size=0")
		s.write(p, "a")
		large, err := p.Send(s.task, client.Message{Topic: s.name, Value: make([]byte, 300)})
		s.must(err)
		s.write(p, "b c")
		_, err = large.Wait(s.task)
		s.expectError(err, kerr.MessageTooLarge)
		s.expect("the log", values(s.next(s.consumer(""))), "a b c")
	})
}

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
