package partition_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/storage/partition"
)

func TestASearchByTimeReadsBeforeItTakesATurnToInflate(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		_, err := r.await(r.Produce(r.task.Now(), batch.Build(batch.Anonymous, batch.Gzip, batch.Record{Timestamp: r.task.Now().UnixMilli()}), partition.Guard{}))
		r.must(err)
		freeAt := r.task.Now().Add(time.Minute)
		r.scope.Go("holder", func(holder *sched.Task) {
			_ = r.store.Inflating.Ordinary(holder, func() error { return holder.Sleep(time.Minute) })
		})
		r.must(r.task.Sleep(time.Second))
		var lastReadAt time.Time
		r.fault = func(kind faultfs.Kind, _ string) error {
			if kind == faultfs.Read {
				lastReadAt = r.task.Now()
			}
			return nil
		}
		_, found, err := r.OffsetForTime(r.task, 0, false)
		r.must(err)
		if !found || lastReadAt.IsZero() || !lastReadAt.Before(freeAt) || r.task.Now().Before(freeAt) {
			t.Errorf("the turn was free at %v; the search read at %v, and ended at %v with %t", freeAt, lastReadAt, r.task.Now(), found)
		}
	})
}
