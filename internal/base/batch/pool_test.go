package batch_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/host/simhost"
)

func TestOnlyABatchThatInflatesFarWaitsForTheLargeTurn(t *testing.T) {
	for valueBytes, want := range map[int]time.Duration{1000: 0, batch.OrdinaryBytes: time.Minute} {
		err := simhost.New(simhost.Options{}).Run(func(task *sched.Task) {
			pool, b := batch.NewPool(1), batch.Build(batch.Anonymous, batch.Zstd, batch.Record{Value: make([]byte, valueBytes)})
			task.Scope().Go("holder", func(holder *sched.Task) {
				_ = pool.Large(holder, func() error { return holder.Sleep(time.Minute + time.Second) })
			})
			_ = task.Sleep(time.Second)
			began, runs := task.Now(), 0
			err := pool.Afford(task, b, func() error {
				runs++
				return nil
			})
			if waited := task.Now().Sub(began); err != nil || runs != 1 || waited != want {
				t.Errorf("%d bytes: %d runs after %v, with %v", valueBytes, runs, waited, err)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
