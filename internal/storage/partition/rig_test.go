package partition_test

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
	"github.com/weirmq/weir/internal/storage/partition"
	"github.com/weirmq/weir/internal/storage/seglog"
)

const (
	dir          = "topics/t-0"
	maxOpenFiles = 3
)

// rig is one partition on a disk that can fail and lose power, in virtual time.
type rig struct {
	*testing.T
	*partition.Partition
	task   *sched.Task
	disk   *memfs.FS
	store  *seglog.Store
	fault  faultfs.Hook
	config partition.Config
	epoch  int32
	scope  *sched.Scope
	logged bytes.Buffer
	// journalBytes, if it is above 0, gives the next start a journal with files of that size.
	journalBytes int64
}

func withRig(t *testing.T, seed uint64, test func(*rig)) {
	t.Helper()
	err := simhost.New(simhost.Jittery(seed)).Run(func(task *sched.Task) {
		r := &rig{T: t, task: task, disk: memfs.NewCrashable(), epoch: -1, config: *partition.InternalConfig(true)}
		r.config.SegmentBytes, r.config.IndexIntervalBytes, r.config.MinDirtyPermille = 1000, 150, 0
		r.config.Compact, r.config.Delete, r.config.Retention = false, true, seglog.Retention{Millis: -1, Bytes: -1}
		r.must(r.open())
		test(r)
		r.scope.Cancel()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%v\nlogged:\n%s", err, &r.logged)
	}
}

func (r *rig) open() (err error) {
	r.scope = r.task.Scope().Child()
	r.epoch++
	disk := datadir.NewGuard(r.scope.Host(), faultfs.Wrap(r.disk, func(kind faultfs.Kind, path string) error {
		if r.fault == nil {
			return nil
		}
		return r.fault(kind, path)
	}))
	logger := slog.New(slog.NewTextHandler(&r.logged, nil))
	env := partition.Env{Scope: r.scope, Store: seglog.NewStore(r.scope.Host(), disk, logger, maxOpenFiles)}
	r.store = env.Store
	var shared *journal.Journal
	if r.journalBytes > 0 {
		release := func(t *sched.Task) error { return r.Sync(t) }
		if shared, err = journal.Open(r.task, journal.Env{Scope: r.scope, Disk: disk, Logger: logger, FileBytes: r.journalBytes, Release: release}); err != nil {
			return err
		}
		env.Journal = partition.NewJournal(r.scope, shared)
	}
	r.Partition, err = partition.Open(r.task, env, partition.Spec{TopicID: [16]byte{1}, Dir: dir, LeaderEpoch: r.epoch}, &r.config)
	if err == nil && shared != nil {
		shared.Started()
	}
	return err
}

func (r *rig) useJournal(fileBytes int64) { r.Helper(); r.journalBytes = fileBytes; r.restart() }

// stop ends the process; next is the disk that the following one finds.
func (r *rig) stop(next *memfs.FS) {
	r.scope.Stop(r.task)
	r.disk, r.fault = next, nil
}

func (r *rig) kill()    { r.stop(r.disk.Kill()) }
func (r *rig) restart() { r.Helper(); r.kill(); r.must(r.open()) }

func (r *rig) checkpoint() { r.Helper(); r.must(r.Checkpoint(r.task, r.task.Now())) }

// tryWrite appends one batch and waits for its commit.
func (r *rig) tryWrite(writer batch.Producer, records ...batch.Record) (partition.Receipt, error) {
	for i := range records {
		if records[i].Timestamp == 0 {
			records[i].Timestamp = r.task.Now().UnixMilli()
		}
	}
	var guard partition.Guard
	if writer.Transactional {
		guard, _ = r.Guard(r.task.Now(), writer, false)
	}
	return r.await(r.Produce(r.task.Now(), batch.Build(writer, batch.None, records...), guard))
}

func (r *rig) await(receipt partition.Receipt, err error) (partition.Receipt, error) {
	if err != nil {
		return receipt, err
	}
	return receipt, r.AwaitCommit(r.task, receipt, sched.Forever)
}

// write appends a batch for each "key=value", or for each "key", which is a tombstone.
func (r *rig) write(pairs ...string) {
	r.Helper()
	for _, pair := range pairs {
		_, err := r.tryWrite(batch.Anonymous, record(pair))
		r.must(err)
	}
}

// fill appends count batches of about 170 bytes, so five to a segment.
func (r *rig) fill(count int) {
	r.Helper()
	for range count {
		r.write("filler=" + strings.Repeat("x", 100))
	}
}

func record(pair string) batch.Record {
	key, value, hasValue := strings.Cut(pair, "=")
	if !hasValue {
		return batch.Record{Key: []byte(key)}
	}
	return batch.Record{Key: []byte(key), Value: []byte(value)}
}

func (r *rig) endTransaction(producerID int64, epoch int16, commit bool) {
	r.Helper()
	_, err := r.await(r.AppendMarker(r.task.Now(), batch.Marker{ProducerID: producerID, ProducerEpoch: epoch, Commit: commit}))
	r.must(err)
}

// consume reads from the start to the visible end as a client does, in fetches of maxBytes.
func (r *rig) consume(readCommitted bool, maxBytes int64) (records []batch.Record, err error) {
	for offset := r.Bounds().Start; offset < r.Bounds().Visible(readCommitted); {
		fetched, err := r.Read(partition.ReadRequest{Offset: offset, MaxBytes: maxBytes, AtLeastOne: true, ReadCommitted: readCommitted})
		if err != nil {
			return records, err
		}
		data, err := fetched.AppendTo(nil)
		fetched.Release()
		if r.must(err); len(data) == 0 {
			r.Fatalf("a consumer is stuck at %d in %+v", offset, r.Bounds())
		}
		aborted := seglog.NewAbortedSet(fetched.Aborted)
		for len(data) > 0 {
			var b batch.Batch
			b, data, err = batch.Split(data)
			r.must(err)
			r.must(b.CheckCRC())
			r.must(b.Each(func(rec *batch.Record) bool {
				if rec.Offset >= offset && !b.Control() && aborted.Find(b.ProducerID(), rec.Offset) == nil {
					records = append(records, batch.Record{Offset: rec.Offset, Timestamp: rec.Timestamp, Key: bytes.Clone(rec.Key), Value: bytes.Clone(rec.Value), Headers: bytes.Clone(rec.Headers)})
				}
				return true
			}))
			offset = b.NextOffset()
		}
	}
	return records, nil
}

func (r *rig) records() []batch.Record {
	r.Helper()
	records, err := r.consume(true, math.MaxInt32)
	r.must(err)
	return records
}

// files returns the content of every file whose name has the suffix.
func (r *rig) files(suffix string) map[string]string {
	found := map[string]string{}
	r.disk.Walk(func(name string, content []byte) {
		if strings.HasSuffix(name, suffix) && !strings.HasPrefix(name, datadir.Inventory) {
			found[name] = string(content)
		}
	})
	return found
}

func (r *rig) edit(name string, change func([]byte) []byte) {
	r.Helper()
	data, err := sys.ReadFile(r.disk, dir+"/"+name)
	r.must(err)
	r.must(sys.ReplaceFile(r.task, r.disk, dir+"/"+name, change(data)))
}

func flip(position int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[position] ^= 0x10
		return data
	}
}
