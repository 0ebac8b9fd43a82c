package partition_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/storage/partition"
)

func (r *rig) writeRecords(count int) {
	r.Helper()
	for range count {
		_, err := r.tryWrite(batch.Anonymous, batch.Record{Value: []byte("v")})
		r.must(err)
	}
}

// endAfterPowerCut keeps nothing that was not synced.
func (r *rig) endAfterPowerCut() int64 {
	r.Helper()
	r.stop(r.disk.PowerLoss(0))
	r.must(r.open())
	return r.Bounds().End
}

func TestFlushMessagesSyncsEveryTenthRecordAfterTheFirstBeforeItIsAcknowledged(t *testing.T) {
	for written, want := range map[int]int64{1: 1, 10: 1, 11: 11, 20: 11, 21: 21, 25: 21} {
		withRig(t, 1, func(r *rig) {
			r.config.Sync, r.config.FlushMessages = false, 10
			r.writeRecords(written)
			if got := r.endAfterPowerCut(); got != want {
				t.Errorf("%d of %d records are left, want %d", got, written, want)
			}
		})
	}
}

func TestWritesBehindAFlushWaitForItAndAreThenCommitted(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		r.config.Sync, r.config.FlushMessages = false, 3
		r.writeRecords(1)
		var last partition.Receipt
		for range 5 {
			var err error
			last, err = r.Produce(r.task.Now(), batch.Build(batch.Anonymous, batch.None, batch.Record{}), partition.Guard{})
			r.must(err)
		}
		if got := r.Bounds().HighWatermark; got != 3 {
			t.Errorf("before the sync the high watermark is %d, want 3", got)
		}
		r.must(r.AwaitCommit(r.task, last, sched.Forever))
	})
}

func TestFlushMillisSyncsAnIdleLog(t *testing.T) {
	for pause, want := range map[time.Duration]int64{time.Second: 1, time.Minute: 3} {
		withRig(t, 1, func(r *rig) {
			r.config.Sync, r.config.FlushMillis = false, 30_000
			r.writeRecords(3)
			r.must(r.task.Sleep(pause))
			if got := r.endAfterPowerCut(); got != want {
				t.Errorf("after %v, %d records are left, want %d", pause, got, want)
			}
		})
	}
}
