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

func ExampleBroker_Inject() {
	t := new(exampleTest)
	broker := weirtest.New(t, weirtest.WithTopic("orders", 1))
	defer broker.Close()
	producer := connect(t, broker, kgo.DisableIdempotentWrite())
	defer producer.Close()

	// The first write is stored, and its producer never hears of it.
	fired := broker.Inject(weirtest.Rule{Action: weirtest.DropResponse, API: "Produce", Count: 1})
	record, err := producer.ProduceSync(t.Context(), kgo.StringRecord("one teapot")).First()
	fmt.Printf("%d fault, and the retry is at offset %d, with error %v\n", fired(), record.Offset, err)
	// Output: 1 fault, and the retry is at offset 1, with error <nil>
}

func ExampleBroker_Crash() {
	t := new(exampleTest)
	broker := weirtest.New(t)
	defer broker.Close()
	broker.Seed("orders", "one teapot")

	broker.Crash()
	broker.Restart()

	consumer := connect(t, broker, kgo.ConsumeTopics("orders"))
	defer consumer.Close()
	fmt.Printf("%s\n", next(t, consumer).Value)
	// Output: one teapot
}

func ExampleBroker_Findings() {
	t := new(exampleTest)
	broker := weirtest.New(t)
	defer broker.Close()
	broker.Seed("orders", "one teapot")
	consumer := member(t, broker) // of the group "billing", and it never commits
	defer consumer.Close()

	next(t, consumer)
	broker.EvictMember("billing", "")
	next(t, consumer)

	for _, finding := range broker.Findings() {
		fmt.Println(finding.Kind, finding.Cause, finding.FirstOffset)
	}
	// Output:
	// redelivered eviction 0
}

// exampleTest is as much of a test as the example needs in order to run.
type exampleTest struct{ testing.TB }

func (*exampleTest) Cleanup(func())                      {}
func (*exampleTest) Context() context.Context            { return context.Background() }
func (*exampleTest) Helper()                             {}
func (*exampleTest) Output() io.Writer                   { return os.Stderr }
func (*exampleTest) Errorf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }
func (*exampleTest) Fatalf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }
