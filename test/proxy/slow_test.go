package proxy

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
)

// librdkafka gives up a heartbeat's answer after one interval, and with it the assignment, which Kafka does not repeat.
// A second proxy makes Kafka slow: it answers each question in time, but not all of them within an interval.
func TestAnAssignmentDoesNotWaitForASlowCluster(t *testing.T) {
	t.Parallel()
	slow := fixture.NewProxy(t, warmKafka(t))
	s := sceneOf(t, fixture.NewProxy(t, slow.Addr()), slow.Broker)
	s.direct.Write(s.topic, "foo")
	first := s.member(kgo.ServerSideBalancer())
	fixture.Must(t, first.CommitRecords(fixture.Context(t), s.poll(first, 0)...))
	s.expectVerdicts()

	slow.Weir("fault", "add", "delay", "--api", "ListOffsets", "--delay", "2s")
	s.member(kgo.ServerSideBalancer())
	fixture.Eventually(t, func() error {
		if !strings.Contains(s.Server.Log(), "the cluster answers the proxy more slowly") {
			return errors.New("the proxy has not stopped waiting")
		}
		return nil
	})
	slow.Weir("fault", "clear")
	s.AwaitMembers(s.group, 0, 1)
	s.expectVerdicts("blind cannot-ask")
}
