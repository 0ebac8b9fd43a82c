package audit_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
)

func (s *stage) inject(rule fault.Rule) {
	_, err := s.node.Faults.Add(rule)
	s.ok(err)
}

// commitDirectly has a member of "g" read and commit where the proxy does not see it.
func (s *stage) commitDirectly(offset int64) {
	s.directly(func() {
		stranger := s.start("b", "g", earliest, "client.id=b")
		stranger.commit(offset)
		stranger.leave()
	})
}

func TestAProxyIsNotBlindedByACommitUnderWayForAnotherPartition(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.write(3)
		other := event.Partition{Topic: "other"}
		s.ok(s.admin.CreateTopic(s.task, other.Topic, 1, nil))
		process, env := s.node.Spawn("manual")
		committer, err := client.NewConsumer(process.Scope(), env, properties("group.id=g", "enable.auto.commit=false"))
		s.ok(err)
		s.ok(committer.Assign(other))
		s.inject(fault.Rule{Action: fault.DelayResponse, Delay: 20 * time.Second, API: "OffsetCommit", Count: 1})
		process.Go("commit", func(t *sched.Task) { _ = committer.CommitSync(t, client.Offset{Partition: other}) }) // only its wait matters
		s.wait(time.Second)

		s.commitDirectly(5)
		s.start("c", "g", earliest)
		s.wait(25 * time.Second)
		s.want()
		s.wantBlindSpots(audit.Bypassed)
	})
}

func TestAProxyNoticesAfterARestartThatACommitHasMovedPastIt(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.write(3)
		s.ok(s.proxy.Stop(s.task))
		s.commitDirectly(5)
		s.ok(s.proxy.Start(s.task))
		s.wait(15 * time.Second)
		s.want()
		s.wantBlindSpots(audit.Interrupted)
	})
}

func TestATransactionalProducerThatBypassesAProxyIsABlindSpot(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.write(2)
		a := s.start("a", "g", earliest)
		var p *client.Producer
		s.directly(func() { p = s.producer("transactional.id=tx") })
		s.ok(p.InitTransactions(s.task))
		s.ok(p.BeginTransaction())
		s.ok(p.SendOffsetsToTransaction(s.task, a.GroupMetadata(), client.Offset{Partition: orders, Offset: 2}))
		s.ok(p.CommitTransaction(s.task))
		s.wait(15 * time.Second)
		s.wantBlindSpots(audit.Bypassed)
	})
}

func TestWhatAProxyServedBeforeItsAuditOpenedIsABlindSpot(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.write(2)
		s.stopAt(2)
		s.ok(s.proxy.Stop(s.task))
		s.inject(fault.Rule{Action: fault.DropRequest, ClientID: "weir-proxy"})
		s.ok(s.proxy.Start(s.task))
		s.start("h1", "h", "client.id=h").leave()
		s.write(3)
		s.start("h2", "h", "client.id=h").leave()
		s.node.Faults.Clear()
		s.wait(15 * time.Second)
		s.wantBlindSpots(audit.CannotAsk)
	})
}

func TestAProxyHoldsAConsumerOnlyBrieflyForASlowBroker(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		s.write(2)
		s.directly(func() { s.stopAt(2) })
		s.write(3)
		s.inject(fault.Rule{Action: fault.Delay, Delay: 2500 * time.Millisecond, API: "ListOffsets"})
		s.join("b", "g", autoCommit)
		s.wait(15 * time.Second)
		if served := s.brokersReport().Covered.Served; served != 5 {
			s.Fatalf("%d records were served, want 5", served)
		}
	})
}
