package workload

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

const (
	inputTopic    = "orders"
	outputTopic   = "orders-enriched"
	pipelineGroup = "enrichers"

	transactionTimeout = 5 * time.Second
)

// Pipeline is read-process-write: two members of a group turn each input into one
// output, in transactions that carry their offsets and that they sometimes abort.
type Pipeline struct {
	Load
	// Generation is that of the transaction protocol, 1 or 2. Like Kafka's, the first
	// is not safe against a request that arrives after its sender has given up on it.
	Generation int
	// Consumer has the members' group protocol and its timers.
	Consumer client.Properties
	// LateRequests says that requests may arrive after their sender has given up on
	// them. Without it, nothing but its timeout may take a transaction from its owner.
	LateRequests bool
	// ForgetToRewind plants an application's fault: after an abort it polls on.
	ForgetToRewind bool
}

func (w *Pipeline) prepare(t *sched.Task, r *Run) error {
	r.cast("feeder", w.feed(w.Prefix+inputTopic))
	r.cast("worker-a", w.work(w.Prefix+"enricher-a"))
	r.cast("worker-b", w.work(w.Prefix+"enricher-b"))
	r.cast("reader", tail(w.Prefix+outputTopic))
	return cmp.Or(r.admin.CreateTopic(t, w.Prefix+inputTopic, partitionCount, nil), r.admin.CreateTopic(t, w.Prefix+outputTopic, partitionCount, nil))
}

func (w *Pipeline) work(transactionalID string) role {
	return func(t *sched.Task, l *life) error {
		l.recordReads()
		producer, err := l.newWriter(t, client.Properties{
			"transactional.id": transactionalID, "transaction.timeout.ms": fmt.Sprint(transactionTimeout.Milliseconds()),
			"weir.transaction.version": strconv.Itoa(w.Generation),
		})
		if err != nil {
			return err
		}
		properties := l.with(w.Consumer)
		properties["group.id"] = w.Prefix + pipelineGroup
		properties["enable.auto.commit"] = "false"
		properties["auto.offset.reset"] = "earliest"
		properties["isolation.level"] = "read_committed"
		properties["max.poll.records"] = pick(l, "4", "50")
		properties["max.poll.interval.ms"] = "6000"
		consumer, err := client.NewConsumer(t.Scope(), l.env, properties)
		if err != nil {
			return err
		}
		err = cmp.Or(producer.InitTransactions(t), consumer.Subscribe(nil, w.Prefix+inputTopic))
		for err == nil {
			var inputs []client.Record
			inputs, err = consumer.Poll(t, time.Second)
			if len(inputs) > 0 {
				err = w.transact(t, producer, consumer, inputs)
			}
		}
		return err
	}
}

// excuses are the errors that a transaction of some age may meet.
func (w *Pipeline) excuses(age time.Duration) []error {
	if age < transactionTimeout && !w.LateRequests {
		return []error{client.ErrCommitFailed}
	}
	// In the second generation, a commit that comes after the abort looks like its retry.
	return []error{client.ErrCommitFailed, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState}
}

func (w *Pipeline) transact(t *sched.Task, p *writer, c *client.Consumer, inputs []client.Record) error {
	transaction := &check.Transaction{Name: fmt.Sprintf("%s after #%d", p.name, p.count)}
	learn := func(outcome check.Outcome) { p.record(func(*check.History) { transaction.Outcome = outcome }) }
	began, err := t.Now(), p.BeginTransaction()
	for _, input := range inputs {
		if err == nil {
			err = p.write(t, w.Prefix+outputTopic, transaction, &check.Place{Partition: input.Partition, Offset: input.Offset})
		}
	}
	if err == nil {
		err = cmp.Or(p.SendOffsetsToTransaction(t, c.GroupMetadata(), c.Positions()...), p.rest(t, w.Pause/4))
	}
	if err == nil && p.random.IntN(6) > 0 {
		learn(check.MaybeCommitted)
		err = p.CommitTransaction(t)
		if err == nil {
			learn(check.Committed)
			return nil
		}
	}
	if err == nil || errors.Is(err, client.ErrMustAbort) {
		p.tolerate(err, w.excuses(t.Now().Sub(began))...)
		err = p.AbortTransaction(t)
	}
	if err != nil {
		p.tolerate(err, w.excuses(t.Now().Sub(began))...)
		return errExpected
	}
	learn(check.NeverCommitted)
	if !w.ForgetToRewind {
		c.Rewind()
	}
	return nil
}

func (w *Pipeline) settle(t *sched.Task, r *Run) ([]check.Anomaly, error) {
	if err := r.awaitActors(t, "feeder"); err != nil {
		return nil, err
	}
	ends, err := r.ends(t, w.Prefix+inputTopic)
	if err != nil {
		return nil, err
	}
	var commits []client.Offset
	stuck := until(t, func() (_ string, err error) {
		commits, err = r.admin.Commits(t, w.Prefix+pipelineGroup)
		return behind("the group", commits, ends), err
	})
	r.record(func(h *check.History) {
		for _, commit := range commits {
			h.Consumed = append(h.Consumed, check.Place(commit))
		}
	})
	anomalies, err := r.judge(t, w.Prefix+inputTopic, w.Prefix+outputTopic)
	return anomalies, cmp.Or(stuck, err)
}
