package partition_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/storage/partition"
)

func (r *rig) failSegmentSyncs(cause error) {
	r.fault = func(kind faultfs.Kind, path string) error {
		if kind == faultfs.Sync && strings.HasSuffix(path, ".log") {
			return cause
		}
		return nil
	}
}

func TestALogIsWrittenAgainAfterAFailedSync(t *testing.T) {
	for i, cause := range []error{faultfs.ErrIO, faultfs.ErrPagesLost} {
		for _, journaled := range []bool{false, true} {
			t.Run(fmt.Sprint(i, journaled), func(t *testing.T) {
				withRig(t, 1, func(r *rig) {
					if journaled {
						r.useJournal(1 << 20)
					}
					r.fill(12)
					r.failSegmentSyncs(cause)
					if journaled && r.Sync(r.task) == nil {
						r.Fatal("the sync did not fail")
					}
					for range 2 { // without a journal the first is appended, and fails to be confirmed
						if _, err := r.tryWrite(batch.Anonymous, record("a=1")); !errors.Is(err, kerr.KafkaStorageError) || !strings.Contains(err.Error(), ".log") {
							r.Errorf("the write gave %v", err)
						}
					}
					r.fault = nil
					r.must(r.task.Sleep(2 * time.Second))
					r.fill(1)
					r.must(r.Sync(r.task))
					want := r.Bounds().End
					r.journalBytes = 0 // the segments alone must do
					r.stop(r.disk.PowerLoss(0))
					r.must(r.open())
					r.wantRecords(int(want))
				})
			})
		}
	}
}

func TestARestartDoesNotTrustWhatAFailedSyncLeft(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.fill(2)
		r.failSegmentSyncs(faultfs.ErrIO)
		if _, err := r.tryWrite(batch.Anonymous, record("a=1")); err == nil {
			r.Fatal("the write was acknowledged")
		}
		r.restart()
		r.wantRecords(3)
		r.stop(r.disk.PowerLoss(0))
		r.must(r.open())
		r.wantRecords(3)
	})
}

func TestAReplicaIsResuppliedWithWhatAFailedSyncLost(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		b := batch.Build(batch.Anonymous, batch.None, record("a=1"))
		r.must(r.Apply(r.task.Now(), b))
		r.failSegmentSyncs(faultfs.ErrPagesLost)
		_ = r.Sync(r.task)
		r.fault = nil
		if err := r.Sync(r.task); err == nil || !strings.Contains(err.Error(), "when it is restarted") {
			r.Fatalf("with no copy the sync gave %v", err)
		}
		if _, err := r.consume(false, 1<<20); !errors.Is(err, kerr.KafkaStorageError) {
			r.Errorf("a read of the lost pages gave %v", err)
		}
		r.ResupplyFrom(func(_ *sched.Task, visit func(batch.Batch) error) error { return visit(b) })
		r.must(r.Sync(r.task))
		r.wantRecords(1)
	})
}

func TestOnlySmallWritesGoThroughTheJournal(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.SegmentBytes = 1 << 20
		r.useJournal(1 << 20)
		var synced []string
		r.fault = func(kind faultfs.Kind, path string) error {
			if kind == faultfs.Sync {
				synced = append(synced, path[strings.LastIndex(path, "."):])
			}
			return nil
		}
		r.write("small=1", "large="+strings.Repeat("x", 200<<10), "small=2")
		if got := fmt.Sprint(synced); got != "[.journal .log .journal]" {
			r.Errorf("synced %s", got)
		}
		// A small write behind a large one would otherwise be acknowledged with a gap before it.
		_, err := r.Produce(r.task.Now(), batch.Build(batch.Anonymous, batch.None, record("large="+strings.Repeat("x", 200<<10))), partition.Guard{})
		r.must(err)
		r.write("small=3")
		r.stop(r.disk.PowerLoss(0))
		r.must(r.open())
		r.wantRecords(5)
	})
}

func TestACrashInACompactionOfUnsyncedSegmentsLeavesNoDamage(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Compact, r.config.Sync = true, false
		r.fill(13)
		r.fault = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Rename {
				return faultfs.ErrIO
			}
			return nil
		}
		if _, err := r.Compact(r.task, 1<<20); err == nil {
			r.Fatal("the compaction took effect")
		}
		mark := r.files("synced")[dir+"/synced"]
		r.stop(r.disk.PowerLoss(0))
		r.edit("synced", func([]byte) []byte { return []byte(mark) })
		r.must(r.open())
		r.wantRecords(13)
	})
}
