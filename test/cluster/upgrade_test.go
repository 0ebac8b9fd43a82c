package cluster

import (
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	weircluster "github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

var upgradeFrom = flag.String("upgrade-from", "", "the git revision from which TestRollingUpgrade upgrades")

// levelPatience is long enough for a controller to be elected, and to raise a level that it should not.
const levelPatience = 5 * time.Second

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
			cluster := weirproc.StartClusterOf(t, release, 3, "--http", "127.0.0.1:0")
			broker := fixture.Attach(t, cluster.Addr())
			topic := broker.CreateTopic(partitions)
			writer := startWriter(t, broker, topic)
			commit(t, broker, topic)
			releasedLevel := featureLevelOf(t, cluster.Node(1))
			for step, id := range order {
				cluster.Node(id).Stop()
				writer.awaitProgress()
				// The node that is down might return with the old release.
				time.Sleep(levelPatience)
				for _, upgraded := range order[:step] {
					if level := featureLevelOf(t, cluster.Node(upgraded)); level != releasedLevel {
						t.Fatalf("node %d is at feature level %d before node %d is upgraded, want %d", upgraded, level, id, releasedLevel)
					}
				}
				cluster.Node(id).Upgrade()
				awaitReplicas(t, broker, 1, 2, 3)
				for through := 1; through <= 3; through++ {
					createTopicThrough(t, broker, through, fmt.Sprintf("after-%d-through-%d", id, through))
				}
				awaitReplicas(t, broker, 1, 2, 3)
				expectCommit(t, broker, topic)
			}
			awaitFeatureLevel(t, cluster, weircluster.MaxFeatureLevel)
			t.Logf("the feature level went from %d to %d after the last node", releasedLevel, weircluster.MaxFeatureLevel)
			// The new level may have a new format, from which each node must start.
			for _, id := range order {
				cluster.Node(id).Stop()
				cluster.Restart(id)
				awaitReplicas(t, broker, 1, 2, 3)
			}
			expectCommit(t, broker, topic)
			writer.finish()
		})
	}
}

var featureLevelLine = regexp.MustCompile(`(?m)^weir_cluster_feature_level (\d+)$`)

// featureLevelOf reads a node's metrics. A release that has no such metric is at level 1.
func featureLevelOf(t *testing.T, node *weirproc.Server) int {
	t.Helper()
	_, metrics, err := get(fixture.Context(t), node, "/metrics")
	fixture.Must(t, err)
	if !strings.Contains(metrics, "\nweir_cluster_controller ") {
		t.Fatalf("the node has no metrics of its cluster:\n%s", metrics)
	}
	match := featureLevelLine.FindStringSubmatch(metrics)
	if match == nil {
		return 1
	}
	level, err := strconv.Atoi(match[1])
	fixture.Must(t, err)
	return level
}

func awaitFeatureLevel(t *testing.T, cluster *weirproc.Cluster, want int) {
	t.Helper()
	fixture.Eventually(t, func() error {
		for id := 1; id <= 3; id++ {
			if level := featureLevelOf(t, cluster.Node(id)); level != want {
				return fmt.Errorf("node %d is at feature level %d, want %d", id, level, want)
			}
		}
		return nil
	})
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
