package proxy

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/test/bench/subject"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/kafkacluster"
)

var failover = flag.Bool("failover", false, "also start three nodes of Kafka, and kill one")

const (
	nodeCount = 3
	// stretch is how many records are handled before the kill, and again after it.
	stretch       = 600
	writeInterval = 10 * time.Millisecond
	mostWrites    = 30_000
)

func TestALeaderIsKilled(t *testing.T) {
	if !*failover {
		t.Skip("it needs -failover")
	}
	// The reference's long session would keep the dead node a leader for minutes. A much shorter one could fence a node that is only busy.
	settings := []string{"broker.session.timeout.ms=30000", "min.insync.replicas=2"}
	fixture.Must(t, kafkacluster.With(t.Context(), nodeCount, settings, func(cluster *subject.Broker) error {
		t.Run("under load", func(t *testing.T) { killUnderLoad(t, cluster) })
		return nil
	}))
}

// The node that dies leads a partition, and is the group's coordinator too.
func killUnderLoad(t *testing.T, cluster *subject.Broker) {
	upstream := strings.Join(cluster.Addresses(), ",")
	afterwards := sceneOf(t, fixture.NewProxy(t, upstream, "--upstream-timeout", "10s"), fixture.Attach(t, upstream))
	s := *afterwards
	s.topic, s.group = s.direct.CreateTopic(nodeCount), fixture.Name("group")
	w := &work{scene: &s, dialed: map[string]bool{}, fetched: map[string]int{}, handled: map[string]int{}}
	stopReading := w.read(2)
	s.AwaitMembers(s.group, 1, 2)
	stopWriting := w.write()
	w.awaitHandled(stretch)

	coordinator := s.direct.Admin.FindGroupCoordinators(fixture.Context(t), s.group)[s.group]
	fixture.Must(t, coordinator.Err)
	if !slices.Contains(s.leaders(), coordinator.NodeID) {
		t.Fatalf("node %d leads nothing", coordinator.NodeID)
	}
	cluster.Nodes[coordinator.NodeID].Kill()
	fixture.Eventually(t, func() error {
		if leaders := s.leaders(); slices.Contains(leaders, coordinator.NodeID) || slices.Contains(leaders, -1) {
			return fmt.Errorf("the leaders are %v", leaders)
		}
		return nil
	})
	w.awaitHandled(w.countHandled() + stretch)
	written := stopWriting()
	w.awaitHandled(len(written))
	s.AwaitCommitted(s.group, s.Ends(s.topic))
	stopReading()

	slices.Sort(written)
	expectEqual(t, "the records in the log", slices.Sorted(slices.Values(fixture.Values(s.direct.ReadAll(s.topic)))), written)
	expectEqual(t, "the records handled", slices.Sorted(maps.Keys(w.handled)), written)
	w.checkFindings()
	for _, address := range cluster.Addresses() {
		if w.dialed[address] {
			t.Errorf("a client dialed the broker at %s", address)
		}
	}
	expectEqual(t, "how many addresses were dialed", len(w.dialed), 1+nodeCount)

	afterwards.loseInAGap()
	afterwards.expectFinding(lostInTheGap)
}

func (s *scene) leaders() (ids []int32) {
	s.t.Helper()
	described, err := s.direct.Admin.ListTopics(fixture.Context(s.t), s.topic)
	fixture.Must(s.t, err)
	for _, partition := range described[s.topic].Partitions {
		ids = append(ids, partition.Leader)
	}
	return ids
}

// work is a producer and a group that go through the proxy.
type work struct {
	*scene

	mutex  sync.Mutex
	dialed map[string]bool
	// These count by value.
	fetched, handled map[string]int
}

func (w *work) dialer() kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		w.mutex.Lock()
		w.dialed[address] = true
		w.mutex.Unlock()
		return new(net.Dialer).DialContext(ctx, network, address)
	})
}

// OnFetchRecordBuffered implements kgo.HookFetchRecordBuffered.
func (w *work) OnFetchRecordBuffered(record *kgo.Record) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.fetched[string(record.Value)]++
}

// write sends records to each partition in turn. Its stop returns their values, once all are acknowledged.
func (w *work) write() (stop func() []string) {
	producer := w.client(w.dialer(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ctx, cancel := context.WithCancel(w.t.Context())
	var values []string
	var failure kgo.FirstErrPromise
	var writing sync.WaitGroup
	writing.Go(func() {
		for n := 0; n < mostWrites && ctx.Err() == nil; n++ {
			values = append(values, strconv.Itoa(n))
			producer.Produce(w.t.Context(), &kgo.Record{Topic: w.topic, Partition: int32(n % nodeCount), Value: []byte(values[n])}, failure.Promise())
			time.Sleep(writeInterval)
		}
	})
	return func() []string {
		cancel()
		writing.Wait()
		fixture.Must(w.t, producer.Flush(fixture.Context(w.t)))
		fixture.Must(w.t, failure.Err())
		return values
	}
}

// read starts members that commit what they have handled.
func (w *work) read(count int) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var reading sync.WaitGroup
	for range count {
		member := w.client(w.dialer(), kgo.WithHooks(w), kgo.ConsumerGroup(w.group), kgo.ConsumeTopics(w.topic), kgo.AutoCommitMarks(), kgo.AutoCommitInterval(200*time.Millisecond))
		reading.Go(func() {
			defer member.Close()
			for ctx.Err() == nil {
				records := member.PollFetches(ctx).Records()
				w.mutex.Lock()
				for _, record := range records {
					w.handled[string(record.Value)]++
				}
				w.mutex.Unlock()
				member.MarkCommitRecords(records...)
			}
		})
	}
	return func() {
		cancel()
		reading.Wait()
	}
}

func (w *work) countHandled() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.handled)
}

func (w *work) awaitHandled(want int) {
	w.t.Helper()
	fixture.Eventually(w.t, func() error {
		if got := w.countHandled(); got < want {
			return fmt.Errorf("%d records were handled, want %d", got, want)
		}
		return nil
	})
}

// checkFindings allows an alarm only for records that were fetched twice, whether or not they were polled. A value tells its place, as the log has each once and in order.
func (w *work) checkFindings() {
	w.t.Helper()
	var got report
	w.get("audit?group="+w.group, &got)
	w.t.Logf("%d records; the findings are %v, and the blind spots %v", len(w.handled), got.Findings, got.BlindSpots)
	if len(got.BlindSpots) == 0 && got.Covered.Served < len(w.handled) {
		w.t.Errorf("the audit has no blind spot, and saw only %d of %d records served", got.Covered.Served, len(w.handled))
	}
	for _, f := range got.Findings {
		first := strconv.FormatInt(f.First*nodeCount+int64(f.Partition), 10)
		isPossible := f.Kind == "at-risk" || f.Kind == "redelivered" && (f.Expected || w.fetched[first] > 1)
		if !isPossible {
			w.t.Errorf("a false finding: %v", f)
		}
	}
}
