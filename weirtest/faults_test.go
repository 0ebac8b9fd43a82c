package weirtest_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/weirtest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func connect(t testing.TB, broker *weirtest.Broker, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(broker.Addr()), kgo.DefaultProduceTopic("orders"),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func member(t testing.TB, broker *weirtest.Broker, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	return connect(t, broker, append(options, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(50*time.Millisecond))...)
}

// next returns one record. It passes over errors, by which a client reports the faults that it meets.
func next(t testing.TB, client *kgo.Client) *kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		if records := client.PollRecords(ctx, 1).Records(); len(records) > 0 {
			return records[0]
		}
		must(t, ctx.Err())
	}
}

// recorder is a test whose failures are kept for the real one to look at.
type recorder struct {
	testing.TB
	failures strings.Builder
}

func (r *recorder) Errorf(format string, values ...any) { fmt.Fprintf(&r.failures, format, values...) }

func (r *recorder) Fatalf(format string, values ...any) {
	r.Errorf(format, values...)
	runtime.Goexit()
}

func (r *recorder) expectFailure(call func(), want string) {
	r.Helper()
	var done sync.WaitGroup
	done.Go(call)
	done.Wait()
	if got := r.failures.String(); !strings.Contains(got, want) {
		r.TB.Errorf("it failed with %q, want %q", got, want)
	}
	r.failures.Reset()
}

func TestEvictionRedeliversWhatWasNotCommitted(t *testing.T) {
	for protocol, options := range map[string][]kgo.Opt{
		"classic":  nil,
		"consumer": {kgo.ServerSideBalancer()},
	} {
		t.Run(protocol, func(t *testing.T) {
			r := &recorder{TB: t}
			broker := weirtest.New(r)
			broker.Seed("orders", "teapot")
			client := member(t, broker, append(options, kgo.ClientID("till"))...)
			next(t, client)
			if described, _ := kadm.NewClient(client).DescribeConsumerGroups(t.Context(), "billing"); (described.Error() == nil) != (protocol == "consumer") {
				t.Fatalf("the group does not use the %s protocol", protocol)
			}
			broker.Rebalance("billing")
			broker.WaitStable("billing", 1)
			r.expectFailure(func() { broker.EvictMember("billing", "nobody") }, `has "nobody" as its member id`)

			broker.EvictMember("billing", "till")
			next(t, client)
			must(t, client.CommitUncommittedOffsets(t.Context()))
			broker.WaitCaughtUp("billing", "orders")
			broker.AssertNoneSkipped()
			if r.failures.Len() > 0 {
				t.Fatal(r.failures.String())
			}
			r.expectFailure(broker.AssertNoneRedelivered, `Group "billing" was served offset 0 of orders-0 again`)

			broker.Crash()
			r.expectFailure(func() { broker.Findings() }, "call Restart")
			broker.Restart()
			r.expectFailure(broker.AssertNoneRedelivered, "offset 0 of orders-0")
		})
	}
}

func TestRebalanceMovesAGroupToItsNextGeneration(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
	client := member(t, broker)
	broker.WaitFetching("billing", 1)
	_, before := client.GroupMetadata()
	broker.Rebalance("billing")
	broker.WaitStable("billing", 1)
	if _, after := client.GroupMetadata(); after != before+1 {
		t.Errorf("the generation went from %d to %d", before, after)
	}
}

func TestShareGroupActions(t *testing.T) {
	broker := weirtest.New(t)
	broker.Seed("orders", "teapot")
	reset := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "packers",
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}}
	_, err := reset.RequestWith(t.Context(), connect(t, broker))
	must(t, err)
	worker := connect(t, broker, kgo.ShareGroup("packers"), kgo.ConsumeTopics("orders"))
	next(t, worker)
	broker.ExpireLocks("packers")
	record := next(t, worker)
	if record.DeliveryCount() != 2 {
		t.Errorf("after its lock expired, the record came with delivery count %d", record.DeliveryCount())
	}
	record.Ack(kgo.AckAccept)
	must(t, worker.FlushAcks(t.Context()))
	broker.WaitCaughtUp("packers", "orders")

	broker.Rebalance("packers")
	broker.WaitStable("packers", 1)
	broker.Inject(weirtest.Rule{Action: weirtest.Error, Error: "COORDINATOR_LOAD_IN_PROGRESS", API: "ShareGroupHeartbeat"})
	broker.EvictMember("packers", "")
	broker.WaitStable("packers", 0)
	broker.ClearRules()
	broker.WaitStable("packers", 1)
}

func TestTransactionActions(t *testing.T) {
	for name, act := range map[string]func(*weirtest.Broker, string){"abort": (*weirtest.Broker).AbortTransaction, "fence": (*weirtest.Broker).FenceProducer} {
		t.Run(name, func(t *testing.T) {
			broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
			producer := connect(t, broker, kgo.TransactionalID("till"))
			must(t, producer.BeginTransaction())
			must(t, producer.ProduceSync(t.Context(), kgo.StringRecord("doomed")).FirstErr())
			act(broker, "till")
			if err := producer.EndTransaction(t.Context(), kgo.TryCommit); err == nil || name == "fence" && !errors.Is(err, kerr.ProducerFenced) {
				t.Errorf("the commit ended with %v", err)
			}

			reader := member(t, broker, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			broker.WaitCaughtUp("billing", "orders") // an aborted record and its marker are no backlog
			broker.Seed("orders", "kept")
			if record := next(t, reader); string(record.Value) != "kept" {
				t.Errorf("read %q", record.Value)
			}
		})
	}
}

func TestFailuresExplain(t *testing.T) {
	r := &recorder{TB: t}
	broker := weirtest.New(r, weirtest.WithPatience(0))
	broker.Seed("orders", "teapot", "cups")
	offsets := kadm.Offsets{}
	offsets.AddOffset("orders", 0, 1, -1)
	must(t, kadm.NewClient(connect(t, broker)).CommitAllOffsets(t.Context(), "billing", offsets))
	r.expectFailure(func() { broker.WaitCaughtUp("billing", "orders") }, "orders-0 ends at 2, and the group is at 1")
	r.expectFailure(func() { broker.WaitCaughtUp("billing", "odrers") }, `no topic "odrers"`)
	r.expectFailure(func() { broker.WaitStable("billing", 2) }, "it is Empty with 0")
	r.expectFailure(func() { broker.SeedRecords("orders", weirtest.Record{Partition: 1}) }, "no partition 1")
	r.expectFailure(func() { broker.Inject(weirtest.Rule{Action: weirtest.Delay}) }, "needs a delay")
}
