package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/audit"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
)

// openTransaction writes two records in one, past the proxy.
func (s *stage) openTransaction() (p *client.Producer) {
	s.directly(func() { p = s.producer("transactional.id=tx") })
	s.ok(p.InitTransactions(s.task))
	s.ok(p.BeginTransaction())
	s.send(p, orders, 2)
	return p
}

func TestAProxyChecksTheReadsOfAReaderThatLeftBeforeTheAbort(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		p := s.openTransaction()
		s.start("a", "", earliest).leave()
		s.wantBlindSpots(audit.Interrupted)
		s.ok(p.AbortTransaction(s.task))
		s.want("aborted-read read-uncommitted 0-1")
		s.wantBlindSpots()
	})
}

func TestAReadThatAProxyCannotCheckKeepsTheGateFromPassing(t *testing.T) {
	playProxied(t, 1, nil, func(s *stage) {
		p := s.openTransaction()
		s.start("a", "g", earliest).leave()
		s.ok(p.AbortTransaction(s.task))
		s.inject(fault.Rule{Action: fault.Error, Error: "NOT_LEADER_OR_FOLLOWER", ClientID: "weir-proxy", API: "ListOffsets"})
		gate := audit.Gate{FailOn: []audit.Pattern{{Kind: audit.AbortedRead}}}
		if outcome := gate.Judge(s.report()); len(outcome.Blind) != 1 || !strings.Contains(outcome.Blind[0], "Offsets 0 to 1 of orders-0") {
			s.Errorf("the gate says %+v", outcome)
		}
	})
}

// readAndDelete leaves the audit no time to check the read.
func (s *stage) readAndDelete() {
	consumer, err := client.NewConsumer(s.task.Scope(), s.node.Env(s.task), properties(earliest))
	s.ok(err)
	s.ok(consumer.Assign(orders))
	records, err := consumer.Poll(s.task, 5*time.Second)
	if s.ok(err); len(records) != 2 {
		s.Fatalf("polled %v", records)
	}
	s.ok(s.admin.DeleteTopic(s.task, orders.Topic))
}

func TestADeletionHidesAbortedReadsOnlyInATopicWithTransactions(t *testing.T) {
	playBoth(t, nil, func(s *stage) {
		s.ok(s.openTransaction().AbortTransaction(s.task))
		s.wait(2 * time.Second)
		s.readAndDelete()
		s.wantBlindSpots(audit.Interrupted)
	})
	playBoth(t, nil, func(s *stage) {
		other := orders
		other.Topic = "other"
		s.ok(s.admin.CreateTopic(s.task, other.Topic, 1, nil))
		p := s.producer("transactional.id=tx")
		s.ok(p.InitTransactions(s.task))
		s.ok(p.BeginTransaction())
		s.send(p, other, 1)
		s.ok(p.AbortTransaction(s.task))
		s.write(2)
		s.wait(2 * time.Second)
		s.readAndDelete()
		s.wantBlindSpots()
	})
}

func TestAProxysLoginIsToldOfEveryBlindSpotThatItMayNotSee(t *testing.T) {
	for isForProxysLogin, want := range map[bool][]audit.Cause{true: {audit.UnknownProtocol, audit.CannotAsk}, false: nil} {
		report := audit.Report{IsForProxysLogin: isForProxysLogin, BlindSpots: []audit.BlindSpot{
			audit.BlindSpotOfGroup("secret-1", audit.UnknownProtocol),
			audit.BlindSpotOfGroup("secret-2", audit.UnknownProtocol),
			audit.BlindSpotOfGroup("secret-3", audit.CannotAsk),
		}}
		report.Restrict(func(group, _ string) bool { return group == "" })
		var got []audit.Cause
		for _, spot := range report.BlindSpots {
			got = append(got, spot.Cause)
		}
		if !slices.Equal(got, want) || strings.Contains(fmt.Sprint(report.BlindSpots), "secret") {
			t.Errorf("the blind spots are %+v, want %v without names", report.BlindSpots, want)
		}
	}
}
