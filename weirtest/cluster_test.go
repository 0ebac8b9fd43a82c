package weirtest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weirmq/weir/weirtest"
)

func clientOf(t *testing.T, cluster *weirtest.Cluster, options ...kgo.Opt) (*kgo.Client, context.Context) {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(cluster.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond), kgo.AlwaysRetryEOF())...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return client, ctx
}

func take(ctx context.Context, t *testing.T, client *kgo.Client, count int) (values []string) {
	t.Helper()
	for len(values) < count {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
		if ctx.Err() != nil {
			t.Fatalf("read only %q of %d records", values, count)
		}
	}
	return values
}

func TestAClusterKeepsItsRecordsThroughTheLossOfEachLeader(t *testing.T) {
	t.Parallel()
	cluster := weirtest.NewCluster(t, 3, weirtest.WithTopic("orders", 1), weirtest.WithUser("ann", "secret"))
	var want []string
	for round, lose := range []func(int){cluster.CrashNode, cluster.StopNode, cluster.CrashNode} {
		want = append(want, fmt.Sprint("before ", round), fmt.Sprint("during ", round))
		cluster.Seed("orders", want[2*round])
		leader := cluster.Leader("orders", 0)
		lose(leader)
		cluster.Seed("orders", want[2*round+1])
		cluster.StartNodes(leader)
	}
	cluster.Crash()
	cluster.Restart()
	reader, ctx := clientOf(t, cluster, kgo.ConsumeTopics("orders"), kgo.SASL(plain.Auth{User: "ann", Pass: "secret"}.AsMechanism()))
	if got := take(ctx, t, reader, len(want)); !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func TestWaitsAndFaultsReachEveryNode(t *testing.T) {
	t.Parallel()
	cluster := weirtest.NewCluster(t, 3, weirtest.WithTopic("orders", 3))
	fired := cluster.Inject(weirtest.Rule{Action: weirtest.DropResponse, API: "Produce", Count: 2})
	producer, ctx := clientOf(t, cluster, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for partition := range int32(3) {
		if err := producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Partition: partition}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	if fired() != 2 {
		t.Errorf("the rule acted %d times in the cluster, want 2", fired())
	}
	// Their coordinators are not all on one node.
	for _, group := range []string{"a", "b", "c"} {
		member, ctx := clientOf(t, cluster, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.ClientID(group), kgo.DisableAutoCommit())
		cluster.WaitFetching(group, 1)
		take(ctx, t, member, 3)
		if err := member.CommitUncommittedOffsets(ctx); err != nil {
			t.Fatal(err)
		}
		cluster.WaitCaughtUp(group, "orders")
		cluster.Rebalance(group)
	}
	cluster.AssertNoneSkipped()
	cluster.AssertNoneRedelivered()
}
