package weir_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir"
)

func Example() {
	ctx := context.Background()
	broker, err := weir.Start(ctx, weir.Config{
		Memory: true,
		Listen: "127.0.0.1:0",
		Topics: []weir.Topic{{Name: "orders", Partitions: 3}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(writeAndRead(ctx, broker.Addr()), broker.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: offset 0: one teapot
}

// writeAndRead is any Kafka client's code.
func writeAndRead(ctx context.Context, address string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumeTopics("orders"))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("one teapot")}).FirstErr(); err != nil {
		return err
	}
	fetches := client.PollFetches(ctx)
	for _, record := range fetches.Records() {
		fmt.Printf("offset %d: %s\n", record.Offset, record.Value)
	}
	return fetches.Err()
}

func ExampleStart_badSetting() {
	_, err := weir.Start(context.Background(), weir.Config{
		Memory:   true,
		Settings: map[string]string{"auto.create.topics.enable": "yes"},
	})
	fmt.Println(err)
	// Output: auto.create.topics.enable must be true or false, not "yes"
}
