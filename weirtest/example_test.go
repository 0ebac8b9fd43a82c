package weirtest_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/weirtest"
)

func ExampleNew() {
	t := new(exampleTest) // in a test, its *testing.T
	broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
	defer broker.Close() // a real test does this by itself

	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker.Addr()),
		kgo.DefaultProduceTopic("orders"),
		kgo.ConsumerGroup("billing"),
		kgo.ConsumeTopics("orders"),
	)
	if err != nil {
		t.Fatalf("creating a client: %v", err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), kgo.StringRecord("one teapot")).FirstErr(); err != nil {
		t.Fatalf("writing: %v", err)
	}
	for _, record := range client.PollFetches(t.Context()).Records() {
		fmt.Printf("offset %d: %s\n", record.Offset, record.Value)
	}
	// Output: offset 0: one teapot
}

// exampleTest is as much of a test as the example needs in order to run.
type exampleTest struct{ testing.TB }

func (*exampleTest) Cleanup(func())                      {}
func (*exampleTest) Context() context.Context            { return context.Background() }
func (*exampleTest) Helper()                             {}
func (*exampleTest) Output() io.Writer                   { return os.Stderr }
func (*exampleTest) Errorf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }
func (*exampleTest) Fatalf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }
