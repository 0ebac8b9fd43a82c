package weirtest_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

// This whole file is a test that runs as it stands.
func TestOrdersOutliveARestart(t *testing.T) {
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
