package weirtest_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

func TestAdvanceSkipsARetentionPeriod(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("a", 1), weirtest.WithSetting("connections.max.idle.ms", "-1"))
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()), kgo.DefaultProduceTopic("a"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("old")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		broker.Advance(24 * time.Hour)
		starts, err := kadm.NewClient(client).ListStartOffsets(t.Context(), "a")
		if err == nil && starts["a"][0].Offset == 1 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the log starts at %v, %v", starts, err)
		}
	}
}

func TestRestartKeepsTheAddressAndTheRecords(t *testing.T) {
	broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr()), kgo.DefaultProduceTopic("orders"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	if err := client.ProduceSync(t.Context(), kgo.StringRecord("one teapot")).FirstErr(); err != nil {
		t.Fatal(err)
	}
	broker.Restart()

	client.AddConsumeTopics("orders")
	records := client.PollFetches(t.Context()).Records()
	if len(records) != 1 || string(records[0].Value) != "one teapot" {
		t.Errorf("read %v", records)
	}
}
