package broker_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

// groupMemberKinds are the ways in which franz-go can be a member.
var groupMemberKinds = map[string][]kgo.Opt{
	"eager":       {kgo.Balancers(kgo.RangeBalancer())},
	"cooperative": {kgo.Balancers(kgo.CooperativeStickyBalancer())},
	"kip848":      {kgo.ServerSideBalancer()},
}

const groupTestPartitions = 4

// groupReaders are franz-go members of one group, which commit all that they read.
type groupReaders struct {
	t        *testing.T
	broker   *weirtest.Broker
	producer *kgo.Client

	mu      sync.Mutex
	written int
	reads   map[string]int
	owners  map[int32]string
}

// join starts a member, and returns the function that makes it leave.
func (g *groupReaders) join(name, kind string) (leave func()) {
	record := func(owner string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
			g.mu.Lock()
			defer g.mu.Unlock()
			for _, index := range changed["orders"] {
				if owner != "" && g.owners[index] != "" && g.owners[index] != owner {
					g.t.Errorf("%s was given partition %d while %s held it", owner, index, g.owners[index])
				}
				g.owners[index] = owner
			}
		}
	}
	client := connect(g.t, g.broker, append([]kgo.Opt{
		kgo.ConsumerGroup("g"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.HeartbeatInterval(100 * time.Millisecond), kgo.FetchMaxWait(100 * time.Millisecond),
		kgo.OnPartitionsAssigned(record(name)), kgo.OnPartitionsRevoked(record("")), kgo.OnPartitionsLost(record("")),
	}, groupMemberKinds[kind]...)...)
	ctx, stop := context.WithCancel(g.t.Context())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			records := client.PollFetches(ctx).Records()
			if err := client.CommitRecords(context.WithoutCancel(ctx), records...); err != nil {
				g.t.Errorf("%s could not commit: %v", name, err)
			}
			g.mu.Lock()
			for _, r := range records {
				g.reads[string(r.Value)]++
			}
			g.mu.Unlock()
			client.AllowRebalance()
		}
	})
	leave = func() {
		stop()
		polling.Wait()
		client.Close()
	}
	g.t.Cleanup(leave)
	return leave
}

func (g *groupReaders) await(what string, condition func() bool) {
	g.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		g.mu.Lock()
		done, state := condition(), fmt.Sprint(g.owners, g.reads)
		g.mu.Unlock()
		if done {
			return
		}
		if time.Now().After(deadline) {
			g.t.Fatalf("gave up waiting for %s: %s", what, state)
		}
	}
}

// share waits until the members own the partitions between them, then writes a
// record to each partition and waits until all have been read, once each.
func (g *groupReaders) share(groupType string, names ...string) {
	g.t.Helper()
	g.await(fmt.Sprint("an even split between ", names), func() bool {
		counts := map[string]int{}
		for _, owner := range g.owners {
			counts[owner]++
		}
		return !slices.ContainsFunc(names, func(name string) bool { return counts[name] != groupTestPartitions/len(names) })
	})
	for index := range int32(groupTestPartitions) {
		g.written++
		record := &kgo.Record{Topic: "orders", Partition: index, Value: fmt.Append(nil, g.written)}
		must(g.producer.ProduceSync(g.t.Context(), record).First())(g.t)
	}
	g.await("every record", func() bool { return len(g.reads) == g.written })
	g.mu.Lock()
	defer g.mu.Unlock()
	for value, count := range g.reads {
		if count != 1 {
			g.t.Errorf("record %s was read %d times", value, count)
		}
	}
	if listed := must(kmsg.NewPtrListGroupsRequest().RequestWith(g.t.Context(), g.producer))(g.t); listed.Groups[0].GroupType != groupType {
		g.t.Errorf("with %v the group's type is %s, want %s", names, listed.Groups[0].GroupType, groupType)
	}
}

func TestGroupsShareAndResumeWithFranzGo(t *testing.T) {
	for _, kinds := range [][2]string{
		{"eager", "eager"}, {"cooperative", "cooperative"}, {"kip848", "kip848"},
		{"eager", "kip848"}, {"kip848", "cooperative"},
	} {
		t.Run(kinds[0]+" then "+kinds[1], func(t *testing.T) {
			t.Parallel()
			broker := weirtest.New(t, weirtest.WithTopic("orders", groupTestPartitions), weirtest.WithSetting("group.consumer.heartbeat.interval.ms", "100"))
			g := &groupReaders{
				t: t, broker: broker, reads: map[string]int{}, owners: map[int32]string{},
				producer: connect(t, broker, kgo.RecordPartitioner(kgo.ManualPartitioner())),
			}
			typeWith := func(kinds ...string) string {
				if slices.Contains(kinds, "kip848") {
					return "consumer"
				}
				return "classic"
			}
			leaveA := g.join("a", kinds[0])
			g.share(typeWith(kinds[0]), "a")
			leaveB := g.join("b", kinds[1])
			g.share(typeWith(kinds[:]...), "a", "b")
			leaveA()
			g.share(typeWith(kinds[1]), "b")
			leaveB()
			broker.Restart()
			g.join("c", kinds[0])
			g.share(typeWith(kinds[0]), "c")
		})
	}
}

func TestOffsetsTopicIsCompactedAndReadableAsKafkas(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
	admin := kadm.NewClient(connect(t, broker))
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 42, -1)
	if err := admin.CommitAllOffsets(t.Context(), "g", offsets); err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	records := connect(t, broker, kgo.ConsumeTopics("__consumer_offsets")).PollFetches(ctx).Records()
	var key kmsg.OffsetCommitKey
	var value kmsg.OffsetCommitValue
	if len(records) != 1 || key.ReadFrom(records[0].Key) != nil || value.ReadFrom(records[0].Value) != nil {
		t.Fatalf("read %v, want one offset", records)
	}
	// Java's hash of "g" is 103.
	if records[0].Partition != 103%50 || key.Group != "g" || key.Topic != "orders" || value.Offset != 42 {
		t.Errorf("read %+v and %+v from partition %d", key, value, records[0].Partition)
	}
	settings := must(admin.DescribeTopicConfigs(ctx, "__consumer_offsets"))(t)[0].Configs
	if !slices.ContainsFunc(settings, func(c kadm.Config) bool { return c.Key == "cleanup.policy" && c.MaybeValue() == "compact" }) {
		t.Error("the topic is not compacted")
	}
}
