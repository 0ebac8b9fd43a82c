package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/sim/client"
)

const (
	eager       = "heartbeat.interval.ms=200 session.timeout.ms=10000"
	cooperative = eager + " partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
	kip848      = "group.protocol=consumer"
)

var protocols = []string{eager, cooperative, kip848}

func TestAutoCommitStoresWhatEarlierPollsReturned(t *testing.T) {
	variants(t, protocols, func(s *stage, protocol string) {
		s.topic(1, "0 1 2 3 4 5 6 7 8 9 a b c d e f")
		c := s.consumer(protocol + " max.poll.records=4")
		s.expect("first poll", values(s.next(c)), "0 1 2 3")
		for _, step := range []struct {
			after          time.Duration
			values, commit string
		}{{9 * time.Second, "4 5 6 7", "4"}, {time.Second, "8 9 a b", "4"}, {6 * time.Second, "c d e f", "12"}} {
			s.sleep(step.after)
			s.expect("poll", values(s.next(c)), step.values)
			s.until("the commit is answered", func() bool { return s.commit() > 0 && (step.commit == "4" || s.commit() > 4) })
			s.expect("commit", s.commit(), step.commit)
		}
		s.must(c.Close(s.task))
		s.expect("commit at close", s.commit(), "16")
	})
}

func TestUnsubscribeDoesNotCommitAndManualCommitsDo(t *testing.T) {
	variants(t, protocols, func(s *stage, protocol string) {
		s.topic(1, "a b c")
		c := s.consumer(protocol + " max.poll.records=1 auto.commit.interval.ms=600000")
		s.next(c)
		c.CommitAsync()
		s.next(c)
		s.must(c.CommitSync(s.task))
		s.next(c)
		c.Unsubscribe(s.task)
		s.expect("commit", s.commit(), "2")
		s.expect("the next owner's poll", values(s.next(s.consumer(protocol+" auto.offset.reset=latest"))), "c")
	})
}

func TestResetPolicies(t *testing.T) {
	variants(t, []string{"earliest", "latest", "by_duration:PT1H", "none"}, func(s *stage, policy string) {
		s.topic(1)
		p := s.producer("")
		_, err := p.Send(s.task, client.Message{Topic: s.name, Value: []byte("old"), Timestamp: s.task.Now().Add(-2 * time.Hour)})
		s.must(err)
		s.write(p, "recent")
		c := s.consumer("enable.auto.commit=false auto.offset.reset=" + policy)
		if policy == "none" {
			_, err := c.Poll(s.task, time.Minute)
			s.expectError(err, client.ErrNoOffset)
			return
		}
		s.pollUntil("it has a position", func() bool { return len(c.Positions()) > 0 }, c)
		want := map[string]string{"earliest": "0", "by_duration:PT1H": "1", "latest": "2"}[policy]
		s.expect("first position", seen[client.Positioned](s)[0].Offset.Offset, want)
	})
}

func TestACommitOutOfRangeFallsBackOnThePolicy(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "a b", "c")
		s.must(s.admin.Commit(s.task, s.name, client.Offset{Partition: s.partition(0), Offset: 1}))
		s.must(s.admin.DeleteRecords(s.task, client.Offset{Partition: s.partition(0), Offset: 2}))
		strict := s.consumer("auto.offset.reset=none")
		_, err := strict.Poll(s.task, time.Minute)
		s.expectError(err, kerr.OffsetOutOfRange)
		s.must(strict.Close(s.task))
		s.expect("poll", values(s.next(s.consumer(""))), "c")
	})
}

func TestSeekPauseAndRewindWithoutMembership(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "a b c d")
		c, err := client.NewConsumer(s.task.Scope(), s.env, properties(nil, "max.poll.records=1 enable.auto.commit=false group.id="+s.name))
		s.must(err, c.Assign(s.partition(0)), c.Seek(client.Offset{Partition: s.partition(0), Offset: client.Earliest}))
		s.expect("from the start", values(s.next(c)), "a")
		s.must(c.CommitSync(s.task), c.Seek(client.Offset{Partition: s.partition(0), Offset: 2}))
		s.expect("inside a batch", values(s.next(c)), "c")
		s.must(c.SetPaused(s.partition(0), true))
		records, err := c.Poll(s.task, 100*time.Millisecond)
		s.must(err, c.SetPaused(s.partition(0), false))
		s.expect("while paused", values(records), "")
		c.Rewind()
		s.expect("after a rewind", values(s.next(c)), "b")
		s.expectError(c.Seek(client.Offset{Partition: s.partition(1)}), client.ErrIllegalState)
	})
}

func TestOnlyAnEagerRebalanceRevokesEverything(t *testing.T) {
	variants(t, append([]string{eager + " partition.assignment.strategy=roundrobin"}, protocols...), func(s *stage, protocol string) {
		s.topic(4, "a")
		first := s.consumer(protocol + " auto.commit.interval.ms=600000")
		s.next(first)
		second := s.consumer(protocol)
		s.pollUntil("they share", func() bool { return len(first.Assignment()) == 2 && len(second.Assignment()) == 2 }, first, second)
		want := "4"
		if protocol == cooperative || protocol == kip848 {
			want = "2"
		}
		s.expect("partitions revoked", s.moved(client.Revoked), want)
		s.expect("commit at the rebalance", s.commit(), "1")
		s.must(first.Close(s.task))
		s.pollUntil("the second has all", func() bool { return len(second.Assignment()) == 4 }, second)
	})
}

func TestASlowConsumerLeavesAndCannotCommit(t *testing.T) {
	variants(t, protocols, func(s *stage, protocol string) {
		s.topic(1, "a b")
		slow := s.consumer(protocol + " max.poll.interval.ms=3000 enable.auto.commit=false")
		s.next(slow)
		s.until("it leaves", func() bool { return len(seen[client.Left](s)) > 0 })
		s.expectError(slow.CommitSync(s.task), client.ErrCommitFailed)
		s.expect("the poll after", values(s.next(slow)), "a b")
		s.expect("partitions lost", s.moved(client.Lost), "1")
	})
}

func TestAStaticMemberReturnsWithoutARebalance(t *testing.T) {
	variants(t, []string{eager, kip848}, func(s *stage, protocol string) {
		s.topic(2)
		stayer, leaver := s.consumer(protocol+" group.instance.id=a"), s.consumer(protocol+" group.instance.id=b")
		s.pollUntil("they share", func() bool { return len(stayer.Assignment()) == 1 && len(leaver.Assignment()) == 1 }, stayer, leaver)
		s.must(leaver.Close(s.task))
		revoked, back := s.moved(client.Revoked), s.consumer(protocol+" group.instance.id=b")
		s.pollUntil("it is back", func() bool { return len(back.Assignment()) == 1 }, stayer, back)
		s.expect("partitions revoked since", s.moved(client.Revoked)-revoked, "0")
	})
}

func TestACrashedMembersRecordsComeAgain(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "a b")
		process := s.task.Scope().Child()
		s.next(s.consumerIn(process, eager))
		process.Cancel()
		s.expect("the heir's poll", values(s.next(s.consumer(eager))), "a b")
	})
}

func TestTheLeaderRebalancesWhenItLearnsOfANewPartition(t *testing.T) {
	play(t, func(s *stage) {
		s.topic(1, "a")
		c := s.consumer("metadata.max.age.ms=1000")
		s.next(c)
		s.must(s.admin.GrowTopic(s.task, s.name, 2))
		s.pollUntil("it has both", func() bool { return len(c.Assignment()) == 2 }, c)
		if joins := seen[client.Joining](s); !strings.Contains(joins[len(joins)-1].Reason, "partitions") {
			s.Errorf("it joined for these reasons: %v", joins)
		}
	})
}
