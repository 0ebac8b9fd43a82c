package workload

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

const (
	queueTopic = "jobs"
	queueGroup = "workers"
	// Kafka wants such a topic's name to begin with this.
	deadLetterPrefix = "dlq."
	deliveryLimit    = 5 // the broker's default
)

// Queue is four members of a share group on three partitions. They accept, release,
// reject and renew, and sometimes outstay a lock.
type Queue struct {
	Load
	// Lock is the group's lock duration, which the broker's bounds must allow.
	Lock time.Duration
	// DeadLetters gives the group a dead-letter topic, which shows what ran out of
	// attempts. Without one, the broker's events must be passed to Observe.
	DeadLetters bool

	history check.ShareHistory // guarded by the run's lock
}

func (w *Queue) prepare(t *sched.Task, r *Run) error {
	w.history.DeliveryLimit = deliveryLimit
	r.cast("feeder", w.feed(w.Prefix+queueTopic))
	for _, name := range []string{"member-a", "member-b", "member-c", "member-d"} {
		r.cast(name, w.work)
	}
	group := client.Properties{"share.auto.offset.reset": "earliest", "share.record.lock.duration.ms": fmt.Sprint(w.Lock.Milliseconds())}
	if w.DeadLetters {
		name := deadLetterPrefix + w.Prefix + queueTopic
		group["errors.deadletterqueue.topic.name"] = name
		if err := r.admin.CreateTopic(t, name, partitionCount, client.Properties{"errors.deadletterqueue.group.enable": "true"}); err != nil {
			return err
		}
	}
	return cmp.Or(r.admin.CreateTopic(t, w.Prefix+queueTopic, partitionCount, nil), r.admin.SetGroupConfigs(t, w.Prefix+queueGroup, group))
}

// Observe takes the broker's events, in a simulation, where it needs no lock.
func (w *Queue) Observe(e event.Event) {
	acquired, _ := e.(event.ShareAcquired)
	for _, run := range acquired.Ranges {
		for offset := run.FirstOffset; offset <= run.LastOffset && run.DeliveryCount >= deliveryLimit; offset++ {
			w.history.Exhausted = append(w.history.Exhausted, check.Place{Partition: acquired.Partition, Offset: offset})
		}
	}
}

// ObserveLeader takes, in a simulation, each change in how a partition is led.
func (w *Queue) ObserveLeader(at time.Time, p client.Partition) {
	if w.history.LeaderChanges == nil {
		w.history.LeaderChanges = map[client.Partition][]time.Time{}
	}
	w.history.LeaderChanges[p] = append(w.history.LeaderChanges[p], at)
}

func (w *Queue) noteDeadLetters(letters []client.Record) {
	w.history.DeadLetters = map[check.Place]bool{}
	for _, letter := range letters {
		numbers := map[string]int64{}
		for _, h := range letter.Headers {
			numbers[strings.TrimPrefix(h.Key, "__dlq.errors.")], _ = strconv.ParseInt(string(h.Value), 10, 64) // some are text
		}
		place := check.Place{Partition: client.Partition{Topic: w.Prefix + queueTopic, Index: int32(numbers["partition"])}, Offset: numbers["offset"]}
		w.history.DeadLetters[place] = true
		if numbers["delivery.count"] >= deliveryLimit {
			w.history.Exhausted = append(w.history.Exhausted, place)
		}
	}
}

func (w *Queue) work(t *sched.Task, l *life) error {
	unanswered := map[route]int{}
	l.observe(func(at time.Time, e event.Event) { w.note(l, unanswered, at, e) })
	mode := pick(l, "implicit", "explicit", "explicit")
	c, err := client.NewShareConsumer(t.Scope(), l.env, l.with(client.Properties{
		"group.id": w.Prefix + queueGroup, "share.acknowledgement.mode": mode,
		"share.acquire.mode": pick(l, "batch_optimized", "record_limit"), "max.poll.records": pick(l, "2", "20"),
	}))
	if err != nil {
		return err
	}
	c.Subscribe(w.Prefix + queueTopic)
	for err == nil {
		var records []client.Record
		records, err = c.Poll(t, time.Second)
		if len(records) == 0 {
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

// route is a partition in one session. After a change of leader, two sessions can each have acknowledgements under way for it.
type route struct {
	partition client.Partition
	session   int
}

// note keeps in unanswered where each route's latest acknowledgements are in the history.
func (w *Queue) note(l *life, unanswered map[route]int, at time.Time, e event.Event) {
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
	case client.Acknowledging:
		verdicts := map[client.AckType]check.Verdict{client.Reject: check.Reject, client.Release: check.Release, client.Renew: check.Renew}
		l.record(func(*check.History) {
			unanswered[route{e.Partition, e.Session}] = len(w.history.Acknowledgements)
			for _, ack := range e.Acks {
				if ack.Type == client.Gap {
					l.unexpected = append(l.unexpected, check.Anomaly{Kind: check.Lost, Detail: fmt.Sprintf("%s acquired offset %d without its record", l.name, ack.Offset)})
				}
				w.history.Acknowledgements = append(w.history.Acknowledgements,
					check.Acknowledgement{Exchange: exchange(e.Partition, ack.Offset, e.Session, at), Verdict: verdicts[ack.Type]})
			}
		})
	case client.Acknowledged:
		first, wasSent := unanswered[route{e.Partition, e.Session}]
		delete(unanswered, route{e.Partition, e.Session})
		// In a cluster locks go with a leader, so a session proves nothing unless those changes are known.
		alive := e.Err == nil || errors.Is(e.Err, kerr.InvalidRecordState)
		if l.inCluster() {
			alive = e.Err == nil && w.history.LeaderChanges != nil
		}
		l.record(func(*check.History) {
			for i := 0; wasSent && i < len(e.Acks); i++ {
				a := &w.history.Acknowledgements[first+i]
				a.AnsweredAt = at
				a.Succeeded = e.Err == nil
				a.SessionAlive = alive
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
	var letters []client.Record
	if err == nil && w.DeadLetters {
		letters, err = r.readLog(t, deadLetterPrefix+w.Prefix+queueTopic)
	}
	r.record(func(h *check.History) {
		w.history.Log = h.Log
		if w.DeadLetters {
			w.noteDeadLetters(letters)
		}
		anomalies = append(anomalies, w.history.Anomalies()...)
	})
	return anomalies, err
}
