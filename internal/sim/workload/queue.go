package workload

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

const (
	queueTopic    = "jobs"
	queueGroup    = "workers"
	deliveryLimit = 5 // the broker's default
)

// Queue is four members of a share group on three partitions. They accept, release,
// reject and renew, and sometimes outstay a lock.
type Queue struct {
	Load
	// Lock is the group's lock duration, which the broker's bounds must allow.
	Lock time.Duration

	history check.ShareHistory // guarded by the run's lock
}

func (w *Queue) prepare(t *sched.Task, r *Run) error {
	w.history.DeliveryLimit = deliveryLimit
	r.cast("feeder", w.feed(w.Prefix+queueTopic))
	for _, name := range []string{"member-a", "member-b", "member-c", "member-d"} {
		r.cast(name, w.work)
	}
	return cmp.Or(
		r.admin.CreateTopic(t, w.Prefix+queueTopic, partitionCount, w.Topics),
		r.admin.SetGroupConfigs(t, w.Prefix+queueGroup, client.Properties{
			"share.auto.offset.reset": "earliest", "share.record.lock.duration.ms": fmt.Sprint(w.Lock.Milliseconds()),
		}),
	)
}

func (w *Queue) work(t *sched.Task, l *life) error {
	l.observe(func(at time.Time, e event.Event) { w.note(l, at, e) })
	mode := pick(l, "implicit", "explicit", "explicit")
	c, err := client.NewShareConsumer(t.Scope(), l.env, with(client.Properties{
		"group.id": w.Prefix + queueGroup, "share.acknowledgement.mode": mode,
		"share.acquire.mode": pick(l, "batch_optimized", "record_limit"), "max.poll.records": pick(l, "2", "20"),
	}))
	if err != nil {
		return err
	}
	c.Subscribe(w.Prefix + queueTopic)
	for err == nil {
		var records []client.Record
		if records, err = c.Poll(t, time.Second); len(records) == 0 {
			continue
		}
		for _, r := range records {
			if mode == "explicit" {
				err = cmp.Or(err, c.Acknowledge(r, pick(l, client.Accept, client.Accept, client.Accept, client.Release, client.Release, client.Reject, client.Renew)))
			}
		}
		switch draw := l.random.IntN(40); {
		case draw == 0 && !l.stopping.Load():
			err = cmp.Or(err, l.rest(t, w.Lock))
		case draw == 1 && !l.stopping.Load():
			_ = c.Close(t) // its acknowledgements' errors are judged as events
			return cmp.Or(err, errExpected)
		case draw < 10:
			c.CommitAsync()
		default:
			err = cmp.Or(err, l.rest(t, w.Pause/2))
		}
	}
	return err
}

func (w *Queue) note(l *life, at time.Time, e event.Event) {
	exchange := func(p client.Partition, offset int64, session int, askedAt time.Time) check.Exchange {
		return check.Exchange{Place: check.Place{Partition: p, Offset: offset}, Session: fmt.Sprintf("%s/%d", l.name, session), AskedAt: askedAt, AnsweredAt: at}
	}
	switch e := e.(type) {
	case client.Acquired:
		l.record(func(*check.History) {
			for offset := e.FirstOffset; offset <= e.LastOffset; offset++ {
				w.history.Deliveries = append(w.history.Deliveries,
					check.Delivery{Exchange: exchange(e.Partition, offset, e.Session, e.AskedAt), Count: e.DeliveryCount, Lock: e.LockDuration})
			}
		})
	case client.Acknowledged:
		verdicts := map[client.AckType]check.Verdict{client.Release: check.Release, client.Renew: check.Renew}
		l.record(func(*check.History) {
			for _, ack := range e.Acks {
				if ack.Type == client.Gap {
					l.unexpected = append(l.unexpected, check.Anomaly{Kind: check.Lost, Detail: fmt.Sprintf("%s acquired offset %d without its record", l.name, ack.Offset)})
				}
				w.history.Acknowledgements = append(w.history.Acknowledgements, check.Acknowledgement{
					Exchange: exchange(e.Partition, ack.Offset, e.Session, e.AskedAt), Verdict: verdicts[ack.Type],
					SessionAlive: e.Err == nil || errors.Is(e.Err, kerr.InvalidRecordState), Succeeded: e.Err == nil,
				})
			}
		})
	}
}

func (w *Queue) settle(t *sched.Task, r *Run) ([]check.Anomaly, error) {
	if err := r.awaitActors(t, "feeder"); err != nil {
		return nil, err
	}
	ends, err := r.ends(t, w.Prefix+queueTopic)
	if err != nil {
		return nil, err
	}
	if err := until(t, func() (string, error) {
		progress, err := r.admin.ShareOffsets(t, w.Prefix+queueGroup)
		var finished []client.Offset
		for _, p := range progress {
			if p.Lag == 0 {
				finished = append(finished, ends[p.Index])
			}
		}
		if behind("", finished, ends) != "" {
			return fmt.Sprintf("the group's start offsets and lags are %v", progress), err
		}
		return "", err
	}); err != nil {
		return nil, err
	}
	// The last acknowledgements have been applied, but their answers may be on the way.
	if err := t.Sleep(3 * time.Second); err != nil {
		return nil, err
	}
	anomalies, err := r.judge(t, w.Prefix+queueTopic)
	r.record(func(h *check.History) {
		w.history.Log = h.Log
		anomalies = append(anomalies, w.history.Anomalies()...)
	})
	return anomalies, err
}
