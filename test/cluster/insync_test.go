package cluster

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

func TestTwoReplicasAcknowledgeNoWriteThatNeedsThree(t *testing.T) {
	t.Parallel()
	// Until the frozen node's silence has lasted this long, it counts as in sync.
	cluster := weirproc.StartCluster(t, 3, "--set", "weir.cluster.failure.timeout.ms=3000")
	broker, ctx := fixture.Attach(t, cluster.Node(1).Addr()), fixture.Context(t)
	topic := createOn(t, broker, []int32{1, 2, 3}, "min.insync.replicas=3")
	toAll, toLeader := oneShotProducer(broker), oneShotProducer(broker, kgo.RequiredAcks(kgo.LeaderAck()))
	write := func(producer *kgo.Client) error {
		return producer.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()
	}
	fixture.Must(t, write(toAll))
	fixture.Must(t, write(toLeader))

	cluster.Node(3).Pause()
	if write(toAll) == nil {
		t.Error("a write with acks=all was acknowledged while one of three replicas was frozen")
	}
	fixture.Must(t, write(toLeader))

	cluster.Node(3).Resume()
	awaitReplicas(t, broker, 1, 2, 3)
	fixture.Must(t, write(toAll))
}
