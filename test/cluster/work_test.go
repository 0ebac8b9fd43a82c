package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// These tests are about how much work a cluster does: for a lost node, for one request, and for nobody.

// patient keeps a busy machine from being taken for a failure.
var patient = []string{"--set", "weir.cluster.failure.timeout.ms=10000", "--set", "auto.leader.rebalance.enable=false"}

// awaitLeaders returns a topic's partitions once each has a leader other than a node, and so many replicas in sync.
func awaitLeaders(t *testing.T, client *kgo.Client, topic string, besides int32, inSync int) map[int32]kmsg.MetadataResponseTopicPartition {
	t.Helper()
	ctx, found := fixture.Context(t), map[int32]kmsg.MetadataResponseTopicPartition{}
	fixture.Eventually(t, func() error {
		metadata, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(metadata.Topics[0].ErrorCode); err != nil {
			return err // the node that was asked has yet to hear of the topic
		}
		for _, p := range metadata.Topics[0].Partitions {
			if p.Leader < 0 || p.Leader == besides || len(p.ISR) != inSync {
				return fmt.Errorf("partition %d is led by %d, and in sync on %v", p.Partition, p.Leader, p.ISR)
			}
			found[p.Partition] = p
		}
		return nil
	})
	return found
}

func TestLosingANodeAmongManyPartitionsMovesOnlyWhatItLed(t *testing.T) {
	t.Parallel()
	const many, victim = 3000, 3
	cluster := weirproc.StartCluster(t, 3, patient...)
	broker := fixture.Attach(t, cluster.Node(1).Addr())
	client, topic := broker.Client(), broker.CreateTopic(many)
	before := awaitLeaders(t, client, topic, -1, 3)
	writer := startWriter(t, broker, broker.CreateTopic(partitions))

	cluster.Node(victim).Kill()
	after := awaitLeaders(t, client, topic, victim, 2)
	if len(before) != many || len(after) != many {
		t.Fatalf("%d partitions had a leader before, and %d have one now; want %d", len(before), len(after), many)
	}
	for index, was := range before {
		if now := after[index]; was.Leader != victim && now.LeaderEpoch != was.LeaderEpoch {
			t.Fatalf("partition %d had an election, though node %d led it", index, was.Leader)
		}
	}
	writer.awaitProgress()
	cluster.Restart(victim)
	awaitLeaders(t, client, topic, -1, 3)
	writer.finish()
}

// With a round for each partition, each node's share would take 400 s, which is past the client's deadline.
// The simulator's TestManyItemsOfARequestShareOneRound shows that it is one round.
func TestListingManyOffsetsTakesNoRoundForEach(t *testing.T) {
	t.Parallel()
	const many, delay = 1200, 500 * time.Millisecond
	cluster := weirproc.StartCluster(t, 3, patient...)
	broker := fixture.Attach(t, cluster.Addr())
	client, topic := broker.Client(), broker.CreateTopic(many)
	awaitLeaders(t, client, topic, -1, 3)
	cluster.Tap(func([]byte) { time.Sleep(delay) })
	defer cluster.Tap(func([]byte) {})

	listed, err := kadm.NewClient(client).ListEndOffsets(fixture.Context(t), topic)
	fixture.Must(t, errors.Join(err, listed.Error()))
	if len(listed[topic]) != many {
		t.Errorf("%d offsets were listed, want %d", len(listed[topic]), many)
	}
}

func TestNoGroupIsSampledUntilAConsoleIsOpened(t *testing.T) {
	t.Parallel()
	const group, longerThanASample = "an-idle-group", 12 * time.Second
	cluster := weirproc.NewCluster(t, 3, "--set", "weir.audit.enable=false", "--set", "offsets.topic.num.partitions=1")
	for id := 1; id <= 3; id++ {
		cluster.Node(id).ServeHTTP()
	}
	cluster.RestartAll()
	broker := fixture.Attach(t, cluster.Addr())
	var offsets kadm.Offsets
	offsets.AddOffset(broker.CreateTopic(1), 0, 0, -1)
	fixture.Must(t, kadm.NewClient(broker.Client()).CommitAllOffsets(fixture.Context(t), group, offsets))

	// A sample asks the other nodes through the call that the console uses for all its questions.
	var questions atomic.Int64
	cluster.Tap(func(sent []byte) { questions.Add(int64(bytes.Count(sent, []byte("\x00\x03ask")))) })
	time.Sleep(longerThanASample)
	if asked := questions.Load(); asked > 0 {
		t.Errorf("with no console open, the nodes asked each other %d questions", asked)
	}
	awaitStatus(t, cluster.Node(1), "/api/v1/groups", http.StatusOK)
	if questions.Load() == 0 {
		t.Error("the tap does not see the console's questions")
	}
}
