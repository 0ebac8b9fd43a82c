package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/node"
)

const explicit = "share.acknowledgement.mode=explicit"

func (s *stage) shareConsumer(settings string) *client.ShareConsumer {
	s.Helper()
	s.must(s.admin.SetGroupConfigs(s.task, s.name, client.Properties{"share.auto.offset.reset": "earliest", "share.record.lock.duration.ms": "15000"}))
	c, err := client.NewShareConsumer(s.task.Scope(), s.env, properties(client.Properties{"group.id": s.name}, settings))
	s.must(err)
	c.Subscribe(s.name)
	return c
}

func (s *stage) untilNoLag() {
	s.Helper()
	s.until("the share group has no lag", func() bool {
		progress, err := s.admin.ShareOffsets(s.task, s.name)
		s.must(err)
		return len(progress) == 1 && progress[0].Lag == 0
	})
}

func TestAcquireModes(t *testing.T) {
	variants(t, []string{"batch_optimized", "record_limit"}, func(s *stage, mode string) {
		s.topic(1, "0 1", "2 3", "4 5")
		c := s.shareConsumer("max.poll.records=3 share.acquire.mode=" + mode)
		want := map[string]string{"batch_optimized": "0 1 2 3, 4 5", "record_limit": "0 1 2, 3 4 5"}[mode]
		s.expect("polls", values(s.next(c))+", "+values(s.next(c)), want)
		s.must(c.CommitSync(s.task))
		s.untilNoLag()
	})
}

func TestOnlyAReleasedRecordComesAgain(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "accept release reject")
		c := s.shareConsumer(explicit)
		records := s.next(c)
		s.must(c.Acknowledge(records[0], client.Accept), c.Acknowledge(records[1], client.Release))
		_, err := c.Poll(s.task, 0)
		s.expectError(err, client.ErrIllegalState)
		s.must(c.Acknowledge(records[2], client.Reject))
		s.expect("second poll", values(s.next(c)), "release'")
	})
}

func TestCloseAcceptsNothingImplicitly(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "a b")
		first := s.shareConsumer("")
		s.next(first)
		s.must(first.Close(s.task))
		s.expect("the next member's poll", values(s.next(s.shareConsumer(""))), "a' b'")
	})
}

func TestARenewedRecordOutlivesItsLock(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "slow")
		c := s.shareConsumer(explicit)
		record := s.next(c)[0]
		for range 3 {
			s.sleep(6 * time.Second)
			s.must(c.Acknowledge(record, client.Renew))
			s.expect("poll after a renewal", values(s.next(c)), "slow")
		}
		s.must(c.Acknowledge(record, client.Accept), c.CommitSync(s.task))
		s.expect("acquisitions", len(seen[client.Acquired](s)), "1")
	})
}

func TestMarkersAreAcknowledgedAsGaps(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1)
		p := s.producer("transactional.id=" + s.name)
		s.must(p.InitTransactions(s.task))
		for _, value := range []string{"a", "b"} {
			s.must(p.BeginTransaction())
			s.write(p, value)
			s.must(p.CommitTransaction(s.task))
		}
		s.until("the last marker is written", func() bool {
			end, err := s.admin.ListOffset(s.task, s.partition(0), client.Latest, true)
			return err == nil && end == 4
		})
		c := s.shareConsumer("")
		s.expect("poll", values(s.next(c)), "a b")
		s.must(c.CommitSync(s.task))
		s.untilNoLag()
	})
}

func TestDeadLettersFitTheSegmentsOfTheirTopic(t *testing.T) {
	err := node.Play(simhost.Jittery(1), node.Options{SegmentBytes: 1000}, func(task *sched.Task, n *node.Node) {
		s := newStage(t, task, n.Env(task))
		s.topic(1, strings.Repeat("job ", 30))
		s.must(s.admin.CreateTopic(task, "dlq.jobs", 1, client.Properties{"errors.deadletterqueue.group.enable": "true"}))
		s.must(s.admin.SetGroupConfigs(task, s.name, client.Properties{"errors.deadletterqueue.topic.name": "dlq.jobs"}))
		c := s.shareConsumer(explicit)
		for _, record := range s.next(c) {
			s.must(c.Acknowledge(record, client.Reject))
		}
		s.must(c.CommitSync(task))
		s.untilNoLag()
		letters, err := s.admin.ListOffset(task, client.Partition{Topic: "dlq.jobs"}, client.Latest, false)
		s.must(err)
		s.expect("dead letters", letters, "30")
	})
	if err != nil {
		t.Fatal(err)
	}
}
