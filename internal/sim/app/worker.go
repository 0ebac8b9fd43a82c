package app

import (
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// worker processes a consumer's records in the background, in order.
type worker struct {
	consumer *client.Consumer
	queue    *sched.Queue[*client.Record] // nil ends it
	outcome  *sched.Queue[error]
}

func startWorker(scope *sched.Scope, r *reader) *worker {
	w := &worker{consumer: r.consumer, queue: sched.NewQueue[*client.Record](scenario.MaxRecords), outcome: sched.NewQueue[error](1)}
	scope.Go("worker", func(t *sched.Task) {
		record, err := w.queue.Pop(t)
		for record != nil && err == nil {
			err = r.work(t, *record)
			if err == nil {
				record, err = w.queue.Pop(t)
			}
		}
		_ = w.outcome.Push(t, err) // it fails only if nobody is left to hear
	})
	return w
}

// Poll is the consumer's, unless the worker has failed.
func (w *worker) Poll(t *sched.Task, timeout time.Duration) ([]client.Record, error) {
	if err, ended := w.outcome.TryPop(); ended {
		return nil, err
	}
	return w.consumer.Poll(t, timeout)
}

// drain waits for the records in the queue.
func (w *worker) drain(t *sched.Task) error {
	if err := w.queue.Push(t, nil); err != nil {
		return err
	}
	outcome, err := w.outcome.Pop(t)
	if err != nil {
		return err
	}
	return outcome
}
