package app

import (
	"cmp"
	"errors"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/sim/scenario"
)

// errAbort is a pipeline's own decision to abort.
var errAbort = errors.New("a record could not be processed")

// reader is a consumer or a pipeline.
type reader struct {
	*Life
	consumer *client.Consumer
	producer *client.Producer // nil without an output
	worker   *worker          // nil unless it works in the background
}

func (l *Life) consume(t *sched.Task) (err error) {
	r := &reader{Life: l}
	if l.Actor.Output != "" {
		r.producer, err = l.newProducer(t)
		if err != nil {
			return err
		}
	}
	r.consumer, err = client.NewConsumer(t.Scope(), l.Env, l.Actor.For(scenario.Consumer))
	if err != nil {
		return err
	} else if err = r.consumer.Subscribe(nil, l.Actor.Topics...); err != nil {
		return err
	}
	handle, source := r.handle, poller(r.consumer)
	if l.Actor.Transactional() {
		handle = r.transact
	} else if l.Actor.Worker {
		r.worker = startWorker(t.Scope(), r)
		source = r.worker
	}
	seek := func(order scenario.Action) {
		l.refused(t, order, r.consumer.Seek(client.Offset{Partition: client.Partition{Topic: order.Topic, Index: order.Index()}, Offset: int64(order.Offset)}))
	}
	if err = l.pollLoop(t, source, seek, func(records []client.Record) error { return handle(t, records) }); err != nil {
		return err
	}
	if r.worker != nil {
		err = r.worker.drain(t)
		if err != nil {
			return err
		}
	}
	_ = l.instantly(t, r.consumer.Close) // the client has reported a commit that failed
	return nil
}

func (r *reader) handle(t *sched.Task, records []client.Record) error {
	commitAll := func(t *sched.Task) error { return r.consumer.CommitSync(t) }
	if err := r.commitAt(t, scenario.CommitBefore, commitAll); err != nil {
		return err
	}
	for _, record := range records {
		if r.worker != nil {
			if err := r.worker.queue.Push(t, &record); err != nil {
				return err
			}
			continue
		}
		if err := r.work(t, record); err != nil && !errors.Is(err, errAbort) {
			return err
		}
		next := client.Offset{Partition: record.Partition, Offset: record.Offset + 1}
		if err := r.commitAt(t, scenario.CommitEach, func(t *sched.Task) error { return r.consumer.CommitSync(t, next) }); err != nil {
			return err
		}
	}
	if r.Actor.Type == scenario.Pipeline {
		if err := r.flush(t, r.producer); err != nil {
			return err
		}
	}
	return r.commitAt(t, scenario.CommitAfter, commitAll)
}

// work processes one record, and writes what follows from it.
func (r *reader) work(t *sched.Task, record client.Record) error {
	plan := r.plan(record)
	if err := r.process(t, record, plan); err != nil {
		return err
	}
	output := client.Message{Topic: r.Actor.Output, Key: record.Key, Value: record.Value}
	var err error
	switch {
	case plan.Then == scenario.ThenAbort:
		return errAbort
	case plan.Then == scenario.ThenDeadLetter:
		err = r.send(t, r.producer, output)
	case plan.Then == "" && r.Actor.Type == scenario.Pipeline:
		source := diary.Source(r.Actor.Group(), client.Offset{Partition: record.Partition, Offset: record.Offset})
		err = r.send(t, r.producer, output, batch.Header{Key: diary.SourceHeader, Value: []byte(source)})
		if r.Actor.Commit != scenario.CommitEach {
			return err
		}
	default:
		return nil
	}
	return cmp.Or(err, r.flush(t, r.producer))
}

// transact handles one poll's records in one transaction, which carries their offsets.
func (r *reader) transact(t *sched.Task, records []client.Record) error {
	err := r.producer.BeginTransaction()
	for _, record := range records {
		if err == nil {
			err = r.work(t, record)
		}
	}
	if err == nil {
		err = r.instantly(t, func(t *sched.Task) error {
			return r.producer.SendOffsetsToTransaction(t, r.consumer.GroupMetadata(), r.consumer.Positions()...)
		})
	}
	if err == nil {
		err = r.flush(t, r.producer)
	}
	if err == nil {
		err = r.commitTransaction(t, r.producer)
	}
	if !errors.Is(err, errAbort) && !errors.Is(err, client.ErrMustAbort) {
		return err
	}
	err = r.instantly(t, r.producer.AbortTransaction)
	if err == nil && r.Actor.AfterAbort != "continue" {
		r.consumer.Rewind()
	}
	return err
}
