package clients

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/fixture"
)

func TestAuditIsQuietForHealthyReaders(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]client{
		"franz-go":                franzGo{},
		"confluent-kafka":         confluentKafka{consumerSettings: []string{"heartbeat.interval.ms=500", "auto.commit.interval.ms=500"}},
		"confluent-kafka-kip-848": confluentKafka{consumerSettings: []string{"group.protocol=consumer", "auto.commit.interval.ms=500"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			weir := fixture.NewAudited(t)
			topic := weir.CreateTopic(partitionCount)
			reader := func(group string) *member { return join(t, client, read{weir.Addr(), topic, group}) }
			group := fixture.Name("billing")
			plain, billing, shipping := reader(""), reader(group), reader(fixture.Name("shipping"))
			wave := func(name string, billers ...*member) {
				written := writeWave(t, franzGo{}, weir.Broker, topic, name)
				expectShared(t, written, plain)
				expectShared(t, written, shipping)
				expectShared(t, written, billers...)
				weir.AwaitCommitted(group, weir.Ends(topic))
			}
			wave("before", billing)
			second := reader(group)
			weir.AwaitMembers(group, partitionCount/2, partitionCount/2)
			wave("shared", billing, second)
			billing.stop()
			weir.AwaitMembers(group, partitionCount)
			wave("inherited", second)
			weir.ExpectAlarms("--topic=" + topic)
		})
	}
}

// The owner is killed with offset 2 in hand, and the group has no commit.
func TestAuditOfATakeoverUnderLibrdkafka(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]struct{ first, alarm string }{
		"client": {"0 3 :next", fixture.LostOffsetTwo},
		"latest": {"0 2 :lost", fixture.RepeatedOffsetTwo},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			// With Kafka's delay both join at once, so no fetch of a short-lived first owner is in flight under the same client id.
			weir := fixture.NewAudited(t, "weir.initial.offset="+policy, "group.initial.rebalance.delay.ms=3000")
			topic, group := weir.CreateTopic(1), fixture.Name("billing")
			weir.Write(topic, "foo", "bar")
			members := []*member{joinMortal(t, weir, topic, group), joinMortal(t, weir, topic, group)}
			weir.AwaitMembers(group, 0, 1)
			weir.AwaitFetch()

			weir.Write(topic, "lost")
			owner := slices.IndexFunc(take(t, 1, members...), func(lines []string) bool { return len(lines) > 0 })
			members[owner].stop()
			weir.AwaitMembers(group, 1)
			weir.AwaitFetch()

			weir.Write(topic, "next")
			if diff := cmp.Diff(want.first, take(t, 1, members[1-owner])[0][0]); diff != "" {
				t.Errorf("the new owner's first record (-want +got):\n%s", diff)
			}
			weir.ExpectAlarms("--group="+group, want.alarm)
		})
	}
}

// joinMortal starts a member that resets to latest and never commits, and whose stop is kill -9.
func joinMortal(t *testing.T, weir *fixture.Audited, topic, group string) *member {
	t.Helper()
	command := confluentKafka{}.command(t, "consume", topic, []string{
		"bootstrap.servers=" + weir.Addr(), "group.id=" + group, "enable.auto.commit=false", "session.timeout.ms=10000", "heartbeat.interval.ms=500",
	})
	m := &member{}
	process := startConsumer(t, command, m.deliver)
	m.stop = process.Kill
	t.Cleanup(m.stop)
	return m
}

func TestPythonExample(t *testing.T) {
	t.Parallel()
	for name, wantFailure := range map[string]string{
		"test_default_settings": `Group "billing-default" had no usable commit and restarted at the end of the log, past offset 0 of orders-default-0`,
		"test_fixed_settings":   "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			weir := fixture.NewAudited(t)
			command := program(python(t), "-B", "-m", "unittest", "test_billing.RestartTest."+name)
			command.Dir = "../../examples/billing-python"
			command.Env = append(os.Environ(), "WEIR_BOOTSTRAP_SERVER="+weir.Addr(), "WEIR_URL="+weir.URL())
			process, err := child.Start(command)
			fixture.Must(t, err)
			err = process.Wait() // each of its waits has a deadline
			if wantFailure == "" && err != nil || wantFailure != "" && (err == nil || !strings.Contains(process.Log(), wantFailure)) {
				t.Errorf("%v\n%s", errors.Join(errors.New("it did not end as it should"), err), process.Log())
			}
		})
	}
}
