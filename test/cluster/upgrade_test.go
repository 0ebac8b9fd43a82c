package cluster

import (
	"errors"
	"flag"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

var upgradeFrom = flag.String("upgrade-from", "", "the git revision from which TestRollingUpgrade upgrades")

// Package history upgrades under transactions and groups. This test has a stock client, and changes the metadata.
func TestRollingUpgrade(t *testing.T) {
	if *upgradeFrom == "" {
		t.Skip("run with `make upgrade`")
	}
	release := weirproc.BinaryAt(t, *upgradeFrom)
	// Node 1 founds the cluster and is its first controller, so that is upgraded first, and then last.
	for _, order := range [][]int{{1, 2, 3}, {3, 2, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			cluster := weirproc.StartClusterOf(t, release, 3)
			broker := fixture.Attach(t, cluster.Addr())
			topic := broker.CreateTopic(partitions)
			writer := startWriter(t, broker, topic)
			commit(t, broker, topic)
			for _, id := range order {
				cluster.Node(id).Stop()
				writer.awaitProgress()
				cluster.Node(id).Upgrade()
				awaitReplicas(t, broker, 1, 2, 3)
				for through := 1; through <= 3; through++ {
					createTopicThrough(t, broker, through, fmt.Sprintf("after-%d-through-%d", id, through))
				}
				awaitReplicas(t, broker, 1, 2, 3)
				expectCommit(t, broker, topic)
			}
			writer.finish()
		})
	}
}

// createTopicThrough asks one node, which passes the request on unless it is the controller.
// A second request must bring the controller's refusal back.
func createTopicThrough(t *testing.T, broker *fixture.Broker, node int, name string) {
	t.Helper()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: 1, ReplicationFactor: 3}}
	target := broker.Client().Broker(node)
	for _, want := range []error{nil, kerr.TopicAlreadyExists} {
		response, err := request.RequestWith(fixture.Context(t), target)
		fixture.Must(t, err)
		if got := kerr.ErrorForCode(response.Topics[0].ErrorCode); !errors.Is(got, want) {
			t.Fatalf("creating %s gave %v, want %v", name, got, want)
		}
	}
}
