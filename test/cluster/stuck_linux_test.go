package cluster

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// Node 3 answers its peers, but every write to its files fails. One topic cannot commit without it.
func TestAFollowerThatCannotStoreHoldsUpOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	cluster := weirproc.StartCluster(t, 3, "--set", "log.retention.check.interval.ms=200")
	broker := fixture.Attach(t, cluster.Addr())
	stuck := createOn(t, broker, []int32{1, 3})
	sound := createOn(t, broker, []int32{1, 2, 3})
	expiring := createOn(t, broker, []int32{1, 2, 3}, "retention.ms=200")
	writer := startWriter(t, broker, sound)

	mend := forbidWrites(t, cluster.Node(3))
	acknowledged := flood(t, broker, stuck)
	writer.awaitProgress()
	broker.Write(expiring, "a")
	fixture.Eventually(t, func() error {
		if start := broker.Starts(expiring)[0]; start != 1 {
			return fmt.Errorf("retention has left the log's start at %d", start)
		}
		return nil
	})
	if count := acknowledged.Load(); count > 0 {
		t.Errorf("%d writes were acknowledged that only one of two replicas could store", count)
	}

	mend()
	broker.Write(stuck, "a")
	writer.finish()
}

// forbidWrites limits the size of a node's files to nothing.
func forbidWrites(t *testing.T, node *weirproc.Server) (mend func()) {
	t.Helper()
	var before unix.Rlimit
	fixture.Must(t, unix.Prlimit(node.ProcessID(), unix.RLIMIT_FSIZE, nil, &before))
	fixture.Must(t, unix.Prlimit(node.ProcessID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil))
	return func() { fixture.Must(t, unix.Prlimit(node.ProcessID(), unix.RLIMIT_FSIZE, &before, nil)) }
}

// flood sends one partition more than the 64 MiB that a node may hold uncommitted, and gives the node time to take it in.
func flood(t *testing.T, broker *fixture.Broker, topic string) (acknowledged *atomic.Int64) {
	const producers, recordBytes = 90, 900_000
	acknowledged = new(atomic.Int64)
	value := make([]byte, recordBytes)
	for range producers {
		oneShotProducer(broker).Produce(t.Context(), &kgo.Record{Topic: topic, Value: value}, func(_ *kgo.Record, err error) {
			if err == nil {
				acknowledged.Add(1)
			}
		})
	}
	time.Sleep(3 * time.Second)
	return acknowledged
}
