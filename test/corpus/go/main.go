// These are the corpus's services on franz-go. Each has one bug under --faulty, and its cure otherwise.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
)

const workTime = 50 * time.Millisecond

var (
	logPath  = pflag.String("log", "orders.log", "the file that gets a line for each order")
	instance = pflag.String("instance", "0", "which copy of the service this is")
	faulty   = pflag.Bool("faulty", false, "run with the bug, in place of its cure")
)

func main() {
	pflag.Parse()
	services := map[string]func(context.Context) error{"workers": workers, "offsets-outside": offsetsOutside}
	service, ok := services[pflag.Arg(0)]
	if !ok {
		log.Fatalf("there is no service %q", pflag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	if err := service(ctx); err != nil {
		log.Fatal(err)
	}
}

func options(more ...kgo.Opt) []kgo.Opt {
	return append(more,
		kgo.SeedBrokers(os.Getenv("KAFKA_BOOTSTRAP_SERVERS")), kgo.ConsumerGroup("shop"), kgo.ConsumeTopics("orders"))
}

func records(fetches kgo.Fetches) []*kgo.Record {
	fetches.EachError(func(_ string, _ int32, err error) { log.Print("poll: ", err) })
	return fetches.Records()
}

// workers hands orders to two goroutines. Each poll lets auto commit cover the one before it,
// so the cure is to wait for the workers before polling again.
func workers(ctx context.Context) error {
	file, err := os.OpenFile(*logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	handled := log.New(file, "handled ", 0)
	client, err := kgo.NewClient(options()...)
	if err != nil {
		return err
	}
	defer client.Close()

	var unfinished sync.WaitGroup
	queue := make(chan *kgo.Record, 1000)
	for range 2 {
		go func() {
			for order := range queue {
				time.Sleep(workTime)
				handled.Printf("%s", order.Key)
				unfinished.Done()
			}
		}()
	}
	for ctx.Err() == nil {
		for _, order := range records(client.PollFetches(ctx)) {
			unfinished.Add(1)
			queue <- order
		}
		if !*faulty {
			unfinished.Wait()
		}
	}
	unfinished.Wait()
	return client.CommitUncommittedOffsets(context.Background())
}

// offsetsOutside writes invoices in a transaction. The bug commits the offsets afterwards, by
// themselves, so a crash in between writes the invoices again. Any error ends the process.
func offsetsOutside(ctx context.Context) error {
	session, err := kgo.NewGroupTransactSession(options(kgo.TransactionalID("shop-" + *instance))...)
	if err != nil {
		return err
	}
	defer session.Close()
	finish := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		orders := records(session.PollRecords(ctx, 5))
		if len(orders) == 0 {
			continue
		}
		if err := session.Begin(); err != nil {
			return err
		}
		for _, order := range orders {
			time.Sleep(workTime)
			invoice := &kgo.Record{Topic: "invoices", Key: order.Key, Value: []byte("invoice")}
			if err := session.ProduceSync(finish, invoice).FirstErr(); err != nil {
				return fmt.Errorf("writing an invoice: %w", err)
			}
		}
		if *faulty {
			err = commitApart(finish, session.Client(), orders)
		} else {
			_, err = session.End(finish, kgo.TryCommit)
		}
		if err != nil {
			return fmt.Errorf("committing: %w", err)
		}
	}
	return nil
}

func commitApart(ctx context.Context, client *kgo.Client, orders []*kgo.Record) error {
	if err := client.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return err
	}
	return client.CommitRecords(ctx, orders...)
}
