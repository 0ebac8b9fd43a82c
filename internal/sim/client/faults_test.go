package client_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/sim/client"
)

func (s *stage) inject(rule fault.Rule) {
	s.Helper()
	_, err := s.node.Faults.Add(rule)
	s.must(err)
}

// sendEach sends values in a request each, all in flight together.
func (s *stage) sendEach(p *client.Producer, values ...string) (last client.Delivery) {
	s.Helper()
	for _, value := range values {
		var err error
		last, err = p.Send(s.task, client.Message{Topic: s.name, Value: []byte(value)})
		s.must(err)
	}
	s.must(p.Flush(s.task))
	return last
}

func TestRetriesKeepOneCopyAndTheOrderOnlyWithIdempotence(t *testing.T) {
	lostAck := fault.Rule{Action: fault.DropResponse, API: "Produce", Count: 1}
	refused := fault.Rule{Action: fault.Error, Error: "NOT_ENOUGH_REPLICAS", API: "Produce", Count: 1}
	for _, test := range []struct {
		rule     fault.Rule
		settings string
		sent     []string
		want     string
	}{
		{lostAck, "enable.idempotence=true", []string{"a"}, "a"},
		{lostAck, "enable.idempotence=false", []string{"a"}, "a a"},
		{refused, "enable.idempotence=true", []string{"a", "b", "c"}, "a b c"},
		{refused, "enable.idempotence=false", []string{"a", "b", "c"}, "b c a"},
		{refused, "enable.idempotence=false max.in.flight.requests.per.connection=1", []string{"a", "b", "c"}, "a b c"},
		{refused, "retries=0", []string{"a", "b", "c"}, "b c"},
	} {
		simulate(t, func(s *stage) {
			s.topic(1)
			p := s.producer("batch.size=0 " + test.settings)
			s.sendEach(p, "first") // a partition takes any sequence from a producer that it has not seen
			s.inject(test.rule)
			s.sendEach(p, test.sent...)
			s.expect(string(test.rule.Action)+" with "+test.settings, values(s.next(s.consumer(""))), "first "+test.want)
		})
	}
}

func TestABatchExpiresWhileTheBrokerIsDownAndTheNextGetsThrough(t *testing.T) {
	simulate(t, func(s *stage) {
		s.topic(1)
		p := s.producer("linger.ms=0 request.timeout.ms=1000 delivery.timeout.ms=5000")
		s.sendEach(p, "a")
		s.inject(fault.Rule{Action: fault.Delay, Delay: time.Hour, API: "Produce"})
		_, err := s.sendEach(p, "expired").Wait(s.task)
		s.expectError(err, client.ErrTimeout)
		s.node.Faults.Clear()
		s.must(s.node.Start(s.task))
		s.sendEach(p, "b")
		s.expect("the log", values(s.next(s.consumer(""))), "a b")
	})
}
