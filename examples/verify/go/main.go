// The mailer sends a confirmation for each order, and writes a line about it to a log.
//
// With -faulty it commits each batch before it sends the mail, so a crash in between loses orders.
// docs/verify-guide.md shows how `weir verify` finds that.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// sendTime stands for the call to a mail server.
const sendTime = 20 * time.Millisecond

func main() {
	logPath := flag.String("log", "mail.log", "the file that lists the mail that was sent")
	faulty := flag.Bool("faulty", false, "commit each batch before it is processed")
	flag.Parse()
	if err := run(os.Getenv("KAFKA_BOOTSTRAP_SERVERS"), *logPath, *faulty); err != nil {
		log.Fatal(err)
	}
}

func run(broker, logPath string, commitFirst bool) error {
	logFile, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer logFile.Close()
	sent := log.New(logFile, "", log.LstdFlags)

	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker),
		kgo.ConsumerGroup("mailer"),
		kgo.ConsumeTopics("orders"),
		kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(func(_ string, _ int32, err error) { log.Print("poll: ", err) })
		orders := fetches.Records()
		if commitFirst {
			commit(client, orders)
			mail(sent, orders)
		} else {
			mail(sent, orders)
			commit(client, orders)
		}
	}
	return nil
}

func mail(sent *log.Logger, orders []*kgo.Record) {
	for _, order := range orders {
		time.Sleep(sendTime)
		sent.Printf("confirmed %s", order.Key)
	}
}

// commit only logs a failure: the next commit covers these orders, or they are served again.
func commit(client *kgo.Client, orders []*kgo.Record) {
	if err := client.CommitRecords(context.Background(), orders...); err != nil {
		log.Print("commit: ", err)
	}
}
