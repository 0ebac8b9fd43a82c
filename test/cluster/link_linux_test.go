package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

var (
	cutFor     = flag.Duration("cut-for", 5*time.Second, "the least time for which TestOneBrokenLinkStopsNothing cuts its link")
	pauseUnder = flag.Duration("pause-under", 0, "on an idle machine, the pause that fails TestOneBrokenLinkStopsNothing; 0 is none")
)

// Every node leads a partition, and coordinates a transaction and a share group's state. So nodes 1 and 2 each need the other.
func TestOneBrokenLinkStopsNothing(t *testing.T) {
	t.Parallel()
	weirproc.WithOwnNetwork(t, func() {
		cluster, network := weirproc.StartNetwork(t, 3)
		broker := fixture.Attach(t, cluster.Addr())
		var ledgers, queues []string
		for node := int32(1); node <= 3; node++ {
			replicas := []int32{node, node%3 + 1, (node+1)%3 + 1}
			ledgers = append(ledgers, createOn(t, broker, replicas))
			queues = append(queues, createOn(t, broker, replicas))
		}
		var transactors, consumers []*worker
		for node := int32(1); node <= 3; node++ {
			transactors = append(transactors, startTransactor(t, broker, node, ledgers))
			consumers = append(consumers, startShareConsumer(t, broker, node, queues))
		}
		workers := append(consumers, transactors...)
		awaitRounds(workers)
		for _, w := range workers {
			w.takeLongestPause()
		}
		reportPauses := func(when string) {
			for _, w := range workers {
				pause := w.takeLongestPause().Round(time.Millisecond)
				t.Logf("%s, the longest pause of %s was %v", when, w.name, pause)
				if *pauseUnder > 0 && pause >= *pauseUnder {
					t.Errorf("that is not under %v", *pauseUnder)
				}
			}
		}

		heal, cutAt := network.Cut(1, 2), time.Now()
		time.Sleep(*cutFor) // by its end, the nodes have noticed
		awaitRounds(workers)
		awaitNothingOffline(t, broker)
		reportPauses(fmt.Sprint("in a cut of ", time.Since(cutAt).Round(time.Second)))

		heal()
		time.Sleep(*cutFor / 5) // a long run also sees the nodes return to the direct way
		awaitRounds(workers)
		reportPauses("after it")
		committed := 0
		for _, w := range transactors {
			committed += w.stop()
		}
		for _, w := range consumers {
			w.stop()
		}
		for _, topic := range ledgers {
			if stored := len(broker.ReadAll(topic)); stored != committed {
				t.Errorf("%s has %d records of %d committed transactions", topic, stored, committed)
			}
		}
	})
}

// awaitNothingOffline waits until each node's Metadata has three brokers, and every replica online and in sync.
func awaitNothingOffline(t *testing.T, broker *fixture.Broker) {
	t.Helper()
	ctx, client := fixture.Context(t), broker.Client()
	fixture.Eventually(t, func() error {
		for i, node := range client.SeedBrokers() {
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, node)
			if err != nil {
				return err
			}
			if len(metadata.Brokers) != 3 {
				return fmt.Errorf("node %d lists the brokers %v", i+1, metadata.Brokers)
			}
			for _, topic := range metadata.Topics {
				for _, p := range topic.Partitions {
					if p.Leader < 0 || len(p.OfflineReplicas) > 0 || len(p.ISR) != 3 {
						return fmt.Errorf("node %d shows %s as %+v", i+1, *topic.Topic, p)
					}
				}
			}
		}
		return nil
	})
}

func oneRecordFor(topics []string, value string) (records []*kgo.Record) {
	for _, topic := range topics {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	return records
}

// promptClient pauses between tries as Java's does. franz-go's own pauses, of up to five seconds, would hide the broker's part.
func promptClient(broker *fixture.Broker, options ...kgo.Opt) *kgo.Client {
	const retryPause = 100 * time.Millisecond
	return broker.Client(append([]kgo.Opt{
		kgo.MetadataMinAge(retryPause), kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }), kgo.RequestRetries(10_000),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
	}, options...)...)
}

// startTransactor commits transactions that write a record to each topic.
func startTransactor(t *testing.T, broker *fixture.Broker, coordinator int32, topics []string) *worker {
	client := promptClient(broker, kgo.TransactionalID(idCoordinatedBy(t, broker, coordinator, transactionKey)))
	return startWorker(t, fmt.Sprint("the transactions on node ", coordinator), func(ctx context.Context) error {
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		if err := client.ProduceSync(ctx, oneRecordFor(topics, "")...).FirstErr(); err != nil {
			return err
		}
		return client.EndTransaction(ctx, kgo.TryCommit)
	})
}

// startShareConsumer writes a record to each topic, and then accepts records until it has had those.
func startShareConsumer(t *testing.T, broker *fixture.Broker, coordinator int32, topics []string) *worker {
	group := idCoordinatedBy(t, broker, coordinator, shareStateKey)
	startAtEarliest(t, broker.Client(), group)
	var mu sync.Mutex
	var refusals error
	client := promptClient(broker, kgo.ShareGroup(group), kgo.ConsumeTopics(topics...), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			mu.Lock()
			defer mu.Unlock()
			refusals = errors.Join(refusals, results.Error())
		}))
	attempt := func(ctx context.Context) error {
		value := fixture.Name("round")
		if err := client.ProduceSync(ctx, oneRecordFor(topics, value)...).FirstErr(); err != nil {
			return err
		}
		for received := map[string]bool{}; len(received) < len(topics); {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return err
			}
			for record := range fetches.RecordsAll() {
				if string(record.Value) == value {
					received[record.Topic] = true
				}
			}
			client.MarkAcks(kgo.AckAccept)
		}
		err := client.FlushAcks(ctx)
		mu.Lock()
		defer mu.Unlock()
		err = errors.Join(err, refusals)
		refusals = nil
		return err
	}
	return startWorker(t, fmt.Sprint("the share group on node ", coordinator), func(ctx context.Context) error {
		// A change of leader ends a share group's locks. The round, and so its pause, then lasts until one more attempt has succeeded.
		err := attempt(ctx)
		for errors.Is(err, kerr.NotLeaderForPartition) || errors.Is(err, kerr.InvalidRecordState) {
			err = attempt(ctx)
		}
		return err
	})
}

// worker repeats a round of work. A round that fails ends it, and fails the test.
type worker struct {
	t        *testing.T
	name     string
	stopping chan struct{}
	ended    chan error

	mu           sync.Mutex
	rounds       int
	longestPause time.Duration
}

func startWorker(t *testing.T, name string, round func(context.Context) error) *worker {
	const rest = 50 * time.Millisecond
	w := &worker{t: t, name: name, stopping: make(chan struct{}), ended: make(chan error, 1)}
	go func() {
		for {
			began := time.Now()
			if err := round(t.Context()); err != nil {
				w.ended <- fmt.Errorf("%s: %w", name, err)
				return
			}
			w.mu.Lock()
			w.rounds++
			w.longestPause = max(w.longestPause, time.Since(began))
			w.mu.Unlock()
			select {
			case <-w.stopping:
				w.ended <- nil
				return
			case <-time.After(rest):
			}
		}
	}()
	return w
}

func (w *worker) roundsDone() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rounds
}

// takeLongestPause returns the longest round since it was last called.
func (w *worker) takeLongestPause() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	pause := w.longestPause
	w.longestPause = 0
	return pause
}

// stop returns how many rounds there were.
func (w *worker) stop() int {
	w.t.Helper()
	close(w.stopping)
	fixture.Eventually(w.t, func() error {
		if len(w.ended) == 0 {
			return fmt.Errorf("%s is stuck in its last round", w.name)
		}
		return nil
	})
	fixture.Must(w.t, <-w.ended)
	return w.roundsDone()
}

// awaitRounds returns once each worker has done several more.
func awaitRounds(workers []*worker) {
	var goals []int
	for _, w := range workers {
		goals = append(goals, w.roundsDone()+3)
	}
	for i, w := range workers {
		fixture.Eventually(w.t, func() error {
			if len(w.ended) > 0 {
				w.t.Fatal(<-w.ended)
			}
			if done := w.roundsDone(); done < goals[i] {
				return fmt.Errorf("%s stalled after %d rounds", w.name, done)
			}
			return nil
		})
	}
}
