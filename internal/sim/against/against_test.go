package against_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/sim/against"
	"github.com/weirmq/weir/internal/sim/library"
	"github.com/weirmq/weir/internal/sim/node"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// compare plays a scenario on a broker that it knows only by its address. That one is
// simulated too, with delays and with Kafka's slow first rebalance.
func compare(t *testing.T, name string, settings map[string]string) (c *against.Comparison) {
	t.Helper()
	s, err := library.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	settings["group.initial.rebalance.delay.ms"] = "3000"
	if err := node.Play(simhost.Jittery(1), node.Options{Settings: settings}, func(task *sched.Task, n *node.Node) {
		compared, cleanUp, err := against.Play(task, n.Env(task), s, 1)
		if err != nil {
			t.Fatal(err)
		}
		topics, _ := s.Complete().Reads(s.Complete().Groups[0].Name)
		if c = compared; len(n.Broker.Partitions(topics[0])) > 0 {
			t.Errorf("it used the name %s as it is", topics[0])
		}
		if err := cleanUp(task); err != nil {
			t.Error(err)
		}
		metadata, err := rpc.Do[*kmsg.MetadataResponse](task, n.Connect(task, "test"), kmsg.NewPtrMetadataRequest())
		if err != nil || slices.ContainsFunc(metadata.Topics, func(topic kmsg.MetadataResponseTopic) bool { return !topic.IsInternal }) {
			t.Errorf("topics are left: %+v, %v", metadata, err)
		}
		groups, err := rpc.Do[*kmsg.ListGroupsResponse](task, n.Connect(task, "test"), kmsg.NewPtrListGroupsRequest())
		if err != nil || len(groups.Groups) > 0 {
			t.Errorf("groups are left: %+v, %v", groups, err)
		}
	}); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASlowerBrokerAgreesAndIsLeftClean(t *testing.T) {
	for _, name := range []string{"auto-commit", "offset-reset-data-loss", "share-batch-optimized-kafka", "txn-read-process-write"} {
		if c := compare(t, name, map[string]string{}); len(c.Differences) > 0 || c.Compared < 5 {
			t.Errorf("%s: of %d results, these differ: %+v", name, c.Compared, c.Differences)
		}
	}
}

func TestABrokerWithAnotherRuleIsShownToDiffer(t *testing.T) {
	c := compare(t, "share-batch-optimized-kafka", map[string]string{"weir.share.batch.boundary": "stop"})
	want := against.Difference{Fact: "actor bo-1 polls", Simulated: "0-3 | 4-5", Real: "0-1 | 2-3 | 4-5"}
	if len(c.Differences) != 1 || c.Differences[0] != want {
		t.Errorf("got %+v, want %+v", c.Differences, want)
	}
}

func TestAScenarioSaysWhyItCannotBePlayed(t *testing.T) {
	for name, want := range map[string]string{
		"share-batch-optimized": "the Weir setting weir.share.batch.boundary",
		"idempotent-retry":      "control of the broker, for its drop-response",
		"offsets-expired":       "control of the broker, to set offsets.retention",
		"paused-consumer":       "only the simulator can pause c1",
	} {
		s, err := library.Load(name)
		if err == nil {
			err = against.Eligible(s)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}
