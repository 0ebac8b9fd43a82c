package verify_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// service is the application under test. It reads "orders", and is correct unless it is given a bug.
type service struct {
	kind, bug, path string
	work, interval  time.Duration
	refused         bool
	instance        int
	options         []kgo.Opt
}

func runService(arguments []string) {
	var s service
	flags := flag.NewFlagSet("service", flag.ExitOnError)
	flags.StringVar(&s.kind, "kind", "classic", "classic, 848, locking, assigned, timed, forward, transactional or share")
	flags.StringVar(&s.bug, "bug", "", "")
	flags.StringVar(&s.path, "out", filepath.Join(os.Getenv("WEIR_RUN_DIR"), "done"), "")
	flags.DurationVar(&s.work, "work", 5*time.Millisecond, "")
	flags.DurationVar(&s.interval, "interval", 1500*time.Millisecond, "between the commits of the kind timed")
	flags.BoolVar(&s.refused, "refused", false, "begin each batch with a Produce and a commit that the broker refuses")
	flags.IntVar(&s.instance, "instance", 0, "")
	firstFetch := flags.Duration("first-fetch", 0, "pause after the first Fetch")
	_ = flags.Parse(arguments)

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	// The session timeout stays at 45 s, so a run that waited for it would pass the tests' --timeout.
	s.options = []kgo.Opt{
		kgo.SeedBrokers(os.Getenv("WEIR_BOOTSTRAP_SERVER")), kgo.ConsumeTopics("orders"), kgo.DefaultProduceTopic("invoices"),
		kgo.HeartbeatInterval(200 * time.Millisecond), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
	}
	s.options = append(s.options, kgo.WithHooks(&fetchPause{length: *firstFetch}))
	if s.bug == "latest" {
		s.options = append(s.options, kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()))
	}
	switch s.kind {
	case "share":
		s.share(ctx)
	case "transactional":
		s.transact(ctx)
	case "timed":
		s.commitByTimer(ctx)
	default:
		s.consume(ctx)
	}
}

type fetchPause struct {
	length time.Duration
	once   sync.Once
}

func (p *fetchPause) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		p.once.Do(func() { time.Sleep(p.length) })
	}
}

func sendRefusedRequests(client *kgo.Client, records []*kgo.Record) {
	garbage := kmsg.ProduceRequestTopic{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("no batch")}}}
	_, _ = client.Request(context.Background(), &kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{garbage}})
	asStranger := kgo.PreCommitFnContext(context.Background(), func(request *kmsg.OffsetCommitRequest) error {
		request.MemberID = "stranger"
		return nil
	})
	if client.CommitRecords(asStranger, records...) == nil {
		log.Fatal("a stranger's commit was accepted")
	}
}

func (s *service) connect(more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(s.options, more...)...)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

// handle appends the record's key to the file, unless it is there.
func (s *service) handle(record *kgo.Record) {
	if s.kind == "locking" {
		defer s.lockWork()()
	}
	time.Sleep(s.work)
	key := string(record.Key)
	if s.bug == "swallow" && strings.HasSuffix(key, "3") {
		log.Print("cannot charge an order; carrying on")
		return
	}
	if s.bug == "crash-once" && record.Offset == 2 && os.Mkdir(s.path+".crashed", 0o755) == nil {
		log.Fatal("crashing")
	}
	lock := flock.New(s.path + ".lock")
	if err := lock.Lock(); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = lock.Unlock() }()
	done, _ := os.ReadFile(s.path)
	if s.bug != "not-idempotent" && slices.Contains(strings.Fields(string(done)), key) {
		return
	}
	file, err := os.OpenFile(s.path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	line := fmt.Sprintf("charged %s value=%s", key, record.Value)
	for _, header := range record.Headers {
		line += fmt.Sprintf(" %s=%s", header.Key, header.Value)
	}
	_, _ = fmt.Fprintln(file, line)
}

// lockWork stands for a row that one instance has locked.
func (s *service) lockWork() (unlock func()) {
	lock := flock.New(s.path + ".work")
	if err := lock.Lock(); err != nil {
		log.Fatal(err)
	}
	return func() { _ = lock.Unlock() }
}

// fetchInTurn leaves a partition alone until the lock is free.
func (s *service) fetchInTurn(_ context.Context, client *kgo.Client, _ map[string][]int32) {
	late := client.PauseFetchPartitions(map[string][]int32{"orders": {0}})
	go func() {
		s.lockWork()()
		client.ResumeFetchPartitions(late)
	}()
}

func (s *service) consume(ctx context.Context) {
	options := []kgo.Opt{kgo.ConsumerGroup("billing"), kgo.DisableAutoCommit()}
	switch {
	case s.kind == "assigned":
		options = nil
	case s.kind == "848":
		options = append(options, kgo.ServerSideBalancer())
	case s.kind == "locking" && s.instance == 1:
		options = append(options, kgo.OnPartitionsAssigned(s.fetchInTurn))
	case s.bug == "put-off":
		options = append(options, kgo.ConsumeTopics("orders", "invoices"))
	case s.bug == "flood":
		options = append(options, kgo.ProducerBatchCompression(kgo.NoCompression()))
	case s.bug == "no-idempotence":
		options = append(options, kgo.DisableIdempotentWrite())
	}
	client := s.connect(options...)
	defer client.Close()
	commit := func(records []*kgo.Record) {
		if s.kind == "assigned" || len(records) == 0 {
			return
		}
		err := client.CommitRecords(context.Background(), records...)
		if err != nil && s.bug == "hang-on-error" {
			<-ctx.Done()
		}
	}
	for ctx.Err() == nil {
		records := client.PollRecords(ctx, 4).Records()
		// What the bug put-off has written is never taken up again.
		records = slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Topic != "orders" })
		if s.refused && len(records) > 0 {
			sendRefusedRequests(client, records)
		}
		for s.bug == "flood" && len(records) > 0 && ctx.Err() == nil {
			client.ProduceSync(ctx, &kgo.Record{Value: make([]byte, 900<<10)})
		}
		if s.bug == "commit-first" {
			commit(records)
		}
		if s.bug == "disorder" {
			slices.Reverse(records)
		}
		for _, record := range records {
			if s.bug == "stuck" && record.Offset == 2 {
				log.Print("waiting for a lock")
				<-ctx.Done()
				return
			}
			switch {
			case s.bug == "put-off" && string(record.Key) == "order-3":
				client.ProduceSync(context.Background(), &kgo.Record{Value: []byte("try again later")})
			case s.kind == "forward":
				client.ProduceSync(context.Background(), &kgo.Record{Key: record.Key})
			default:
				s.handle(record)
			}
		}
		commit(records)
	}
}

// commitByTimer hands the records to a worker. Its first commit comes long after --records are done.
func (s *service) commitByTimer(ctx context.Context) {
	client := s.connect(kgo.ConsumerGroup("billing"), kgo.AutoCommitMarks(), kgo.AutoCommitInterval(s.interval))
	defer client.Close()
	queue := make(chan *kgo.Record, 10_000)
	var worker sync.WaitGroup
	worker.Go(func() {
		for record := range queue {
			s.handle(record)
			client.MarkCommitRecords(record)
		}
	})
	for ctx.Err() == nil {
		for _, record := range client.PollFetches(ctx).Records() {
			if s.bug == "ahead" {
				client.MarkCommitRecords(record)
			}
			queue <- record
		}
	}
	if s.bug == "abrupt" {
		os.Exit(0)
	}
	close(queue)
	worker.Wait()
}

func (s *service) transact(ctx context.Context) {
	s.options = append(s.options, kgo.ConsumerGroup("billing"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.TransactionTimeout(time.Minute))
	producing := kgo.TransactionalID("billing-" + os.Getenv("WEIR_INSTANCE"))
	if s.bug == "new-id" { // so that only a timeout ends the transaction of a dead process
		producing = kgo.TransactionalID(fmt.Sprint("billing-", os.Getpid()))
	}
	if s.bug == "offsets-outside" {
		s.transactWithoutOffsets(ctx, producing)
		return
	}
	session, err := kgo.NewGroupTransactSession(append(s.options, producing)...)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()
	for ctx.Err() == nil {
		records := session.PollRecords(ctx, 4).Records()
		if len(records) == 0 {
			continue
		}
		if err := session.Begin(); err != nil {
			log.Fatal(err)
		}
		for _, record := range records {
			time.Sleep(s.work)
			session.ProduceSync(context.Background(), &kgo.Record{Key: record.Key})
		}
		positions := session.Client().UncommittedOffsets()
		committed, err := session.End(context.Background(), kgo.TryCommit)
		if err != nil {
			log.Fatal(err)
		}
		if !committed && s.bug == "no-rewind" { // undo the session's own rewind
			session.Client().SetOffsets(positions)
		}
	}
}

func (s *service) transactWithoutOffsets(ctx context.Context, producing kgo.Opt) {
	consumer := s.connect(kgo.DisableAutoCommit())
	defer consumer.Close()
	producer, err := kgo.NewClient(s.options[0], producing, kgo.DefaultProduceTopic("invoices"))
	if err != nil {
		log.Fatal(err)
	}
	defer producer.Close()
	for ctx.Err() == nil {
		for _, record := range consumer.PollFetches(ctx).Records() {
			_ = producer.BeginTransaction()
			producer.ProduceSync(context.Background(), &kgo.Record{Key: record.Key})
			_ = producer.EndTransaction(context.Background(), kgo.TryCommit)
			_ = consumer.CommitRecords(context.Background(), record)
		}
	}
}

func (s *service) share(ctx context.Context) {
	client := s.connect(kgo.ShareGroup("billing"))
	defer client.Close()
	for ctx.Err() == nil {
		for _, record := range client.PollFetches(ctx).Records() {
			if s.bug == "ack-first" {
				record.Ack(kgo.AckAccept)
				_ = client.FlushAcks(context.Background())
			}
			s.handle(record)
			record.Ack(kgo.AckAccept)
		}
		_ = client.FlushAcks(context.Background())
	}
}
