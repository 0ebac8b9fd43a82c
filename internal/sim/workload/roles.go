package workload

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/check"
	"github.com/weirmq/weir/internal/sim/client"
)

// maxWrites bounds a run, however long it lasts.
const maxWrites = 200_000

// Load is what all workloads take.
type Load struct {
	// Prefix starts the name of every topic, group and transactional id.
	Prefix string
	// Pause is the mean time between a producer's bursts of up to eight records.
	Pause time.Duration
	// RequestTimeout is how long a client waits before it repeats a request.
	RequestTimeout time.Duration
}

func (load Load) requestTimeout() time.Duration { return load.RequestTimeout }

// with adds what every client has.
func (r *Run) with(properties client.Properties) client.Properties {
	all := client.Properties{"request.timeout.ms": fmt.Sprint(r.workload.requestTimeout().Milliseconds()), "retry.backoff.ms": "50"}
	maps.Copy(all, properties)
	return all
}

func partitions(topic string) (all []client.Partition) {
	for index := range int32(partitionCount) {
		all = append(all, client.Partition{Topic: topic, Index: index})
	}
	return all
}

// writer sends unique values and records their fate.
type writer struct {
	*life
	*client.Producer
	writes map[string]*check.Write // guarded by the run's lock
	count  int
}

func (l *life) newWriter(t *sched.Task, properties client.Properties) (*writer, error) {
	w := &writer{life: l, writes: map[string]*check.Write{}}
	l.observe(func(_ time.Time, e event.Event) {
		if acked, ok := e.(client.Acked); ok {
			l.record(func(*check.History) {
				for i, m := range acked.Messages {
					w.writes[string(m.Key)].Offset = acked.FirstOffset + int64(i)
				}
			})
		}
	})
	properties = l.with(properties)
	properties["compression.type"] = pick(l, "none", "none", "none", "snappy")
	properties["batch.size"] = pick(l, "0", "400", "1400")
	properties["linger.ms"] = pick(l, "0", "5")
	var err error
	w.Producer, err = client.NewProducer(t.Scope(), l.env, properties)
	return w, err
}

// write sends a record that is known by its key, and padded so that some span sectors.
func (w *writer) write(t *sched.Task, topic string, transaction *check.Transaction, input *check.Place) error {
	w.count++
	p, key := pick(w.life, partitions(topic)...), fmt.Sprintf("%s#%d", w.name, w.count)
	write := &check.Write{
		Record:   check.Record{Place: check.Place{Partition: p, Offset: -1}, Value: key},
		Producer: w.name, Transaction: transaction, Input: input,
	}
	full := false
	w.record(func(h *check.History) {
		full = len(h.Writes) >= maxWrites
		h.Writes = append(h.Writes, write)
		w.writes[key] = write
	})
	if full {
		w.stopping.Store(true)
	}
	padding := strings.Repeat("x", pick(w.life, 0, 10, 100, 700))
	_, err := w.Send(t, client.Message{Topic: topic, Partition: &p.Index, Key: []byte(key), Value: []byte(padding)})
	return err
}

// feed writes with idempotence until the run stops.
func (load Load) feed(topic string) role {
	return func(t *sched.Task, l *life) error {
		l.observe(func(_ time.Time, e event.Event) {
			if failed, ok := e.(client.SendFailed); ok && failed.Final {
				l.tolerate(failed.Err)
			}
		})
		w, err := l.newWriter(t, nil)
		// It writes at least once after the faults, to show that it still can.
		for last := false; err == nil && !last; {
			last = l.stopping.Load()
			for burst := 1 + l.random.IntN(8); burst > 0 && err == nil; burst-- {
				err = w.write(t, topic, nil, nil)
			}
			if err == nil {
				err = l.rest(t, load.Pause)
			}
		}
		if err != nil {
			return err
		}
		return w.Close(t)
	}
}

func checkRecord(r client.Record) check.Record {
	return check.Record{Place: check.Place{Partition: r.Partition, Offset: r.Offset}, Value: string(r.Key)}
}

// recordReads puts whatever the life's consumer is given into the history.
func (l *life) recordReads() {
	readings := map[client.Partition]*check.Reading{}
	l.observe(func(_ time.Time, e event.Event) {
		switch e := e.(type) {
		case client.Positioned:
			l.record(func(h *check.History) {
				if e.Cause == client.FromTruncation {
					detail := fmt.Sprintf("a new leader sent %s back to %v", l.name, check.Place(e.Offset))
					l.unexpected = append(l.unexpected, check.Anomaly{Kind: check.Lost, Detail: detail})
				}
				readings[e.Partition] = &check.Reading{Reader: l.name, From: check.Place(e.Offset)}
				h.Reads = append(h.Reads, readings[e.Partition])
			})
		case client.Polled:
			l.record(func(*check.History) {
				for _, r := range e.Records {
					readings[r.Partition].Records = append(readings[r.Partition].Records, checkRecord(r))
				}
			})
		}
	})
}

func (r *Run) newTail(scope *sched.Scope, env client.Env, topic string, properties client.Properties) (*client.Consumer, error) {
	properties = r.with(properties)
	properties["isolation.level"], properties["auto.offset.reset"] = "read_committed", "earliest"
	c, err := client.NewConsumer(scope, env, properties)
	if err != nil {
		return nil, err
	}
	return c, c.Assign(partitions(topic)...)
}

// tail reads a topic for ever, as close to its end as it can.
func tail(topic string) role {
	return func(t *sched.Task, l *life) error {
		l.recordReads()
		c, err := l.newTail(t.Scope(), l.env, topic, client.Properties{"max.partition.fetch.bytes": pick(l, "1000", "100000")})
		for err == nil {
			_, err = c.Poll(t, time.Second)
		}
		return err
	}
}

// ends waits until no transaction is open in a topic, and returns where its
// partitions end.
func (r *Run) ends(t *sched.Task, topic string) (ends []client.Offset, err error) {
	err = until(t, func() (string, error) {
		ends = nil
		for _, p := range partitions(topic) {
			end, err := r.admin.ListOffset(t, p, client.Latest, false)
			if err != nil {
				return "", err
			}
			if stable, err := r.admin.ListOffset(t, p, client.Latest, true); stable < end {
				return fmt.Sprintf("a transaction is open at %v", check.Place{Partition: p, Offset: stable}), err
			}
			ends = append(ends, client.Offset{Partition: p, Offset: end})
		}
		return "", nil
	})
	return ends, err
}

// behind describes the first of ends that offsets have not reached.
func behind(who string, offsets, ends []client.Offset) string {
	reached := map[client.Partition]int64{}
	for _, o := range offsets {
		reached[o.Partition] = o.Offset
	}
	for _, end := range ends {
		if reached[end.Partition] < end.Offset {
			return fmt.Sprintf("%s is at %d, short of %v", who, reached[end.Partition], check.Place(end))
		}
	}
	return ""
}

// readLog returns a whole topic, once nothing more is written to it.
func (r *Run) readLog(t *sched.Task, topic string) (log []client.Record, err error) {
	ends, err := r.ends(t, topic)
	if err != nil {
		return nil, err
	}
	scope := r.scope.Child()
	defer scope.Cancel()
	c, err := r.newTail(scope, r.env, topic, nil)
	if err != nil {
		return nil, err
	}
	err = until(t, func() (string, error) {
		for behind("", c.Positions(), ends) != "" {
			records, err := c.Poll(t, time.Second)
			if len(records) == 0 {
				return behind("the last reader", c.Positions(), ends), err
			}
			log = append(log, records...)
		}
		return "", nil
	})
	return log, err
}

// judge completes the history with the topics' final content.
func (r *Run) judge(t *sched.Task, topics ...string) (anomalies []check.Anomaly, err error) {
	r.crashAll()
	var log []check.Record
	for _, topic := range topics {
		records, err := r.readLog(t, topic)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			log = append(log, checkRecord(record))
		}
	}
	r.record(func(h *check.History) {
		h.Log = log
		anomalies = h.Anomalies()
	})
	return anomalies, nil
}
