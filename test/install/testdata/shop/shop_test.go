package shop

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

func TestAnOrderIsBilled(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
	broker.Seed("orders", "one teapot")
	dropped := broker.Inject(weirtest.Rule{Action: weirtest.DropResponse, API: "Fetch", Count: 1})

	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()), kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var orders []*kgo.Record
	for len(orders) == 0 && ctx.Err() == nil {
		orders = client.PollFetches(ctx).Records()
	}
	if len(orders) != 1 || string(orders[0].Value) != "one teapot" || dropped() != 1 {
		t.Fatalf("read %v after %d dropped responses", orders, dropped())
	}
	if err := client.CommitRecords(ctx, orders...); err != nil {
		t.Fatal(err)
	}
	broker.WaitCaughtUp("billing", "orders")
	broker.AssertNoneSkipped()
}
