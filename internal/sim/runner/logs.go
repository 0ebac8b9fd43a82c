package runner

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/diary"
	"github.com/weirmq/weir/internal/storage/partition"
)

// mirror copies the simulated broker's logs into the diary as they change. It reads
// them directly, so the broker sees no extra client.
type mirror struct {
	run     *run
	changed sched.Signal
	turn    *sched.Semaphore
	logs    map[event.Partition]*mirrored
}

type mirrored struct {
	bounds    partition.Bounds
	present   []int64           // the offsets that hold a record or a marker
	open      map[int64][]int64 // the offsets of undecided transactions, by producer
	compacted bool              // since the last look
}

func newMirror(r *run) *mirror {
	return &mirror{run: r, turn: sched.NewSemaphore(1), logs: map[event.Partition]*mirrored{}}
}

func (m *mirror) notice(e event.Event) {
	switch e := e.(type) {
	case event.Compacted:
		if log := m.logs[e.Partition]; log != nil {
			log.compacted = true
			m.changed.Notify()
		}
	case event.Written, event.Served, event.ShareAcquired, event.Trimmed, event.TransactionCompleted, event.DeadLettered, event.ReplicaMoved:
		m.changed.Notify()
	}
}

func (m *mirror) follow(t *sched.Task) {
	for t.Wait(&m.changed, sched.Forever) == nil {
		m.update(t)
	}
}

func (m *mirror) update(t *sched.Task) {
	if m.turn.Acquire(t, 1) != nil {
		return
	}
	defer m.turn.Release(1)
	for _, topic := range m.run.scenario.Topics {
		for _, p := range m.run.furthest(topic.Name) {
			m.look(t, p)
		}
	}
}

func (m *mirror) look(t *sched.Task, p *partition.Partition) {
	log, known := m.logs[p.Name()]
	bounds := p.Bounds()
	if !known {
		log = &mirrored{open: map[int64][]int64{}}
	} else if bounds == log.bounds && !log.compacted || bounds.HighWatermark < log.bounds.HighWatermark || bounds.Start < log.bounds.Start {
		return // it has nothing new, or is a replica that lags
	}
	from, rescan := max(log.bounds.HighWatermark, bounds.Start), log.compacted
	log.compacted = false
	if rescan {
		from = bounds.Start
	}
	stored, err := scan(t, p, from, bounds.HighWatermark)
	if err != nil { // the broker is going down, and there is another look when it is back
		log.compacted = log.compacted || rescan
		return
	}
	change := diary.Logged{Partition: p.Name(), Start: bounds.Start, Stable: bounds.Stable, HighWatermark: bounds.HighWatermark}
	if rescan {
		kept := map[int64]bool{}
		for _, s := range stored {
			kept[s.Offset] = true
		}
		change.Compacted = slices.DeleteFunc(slices.Clone(log.present), func(offset int64) bool { return kept[offset] || offset < bounds.Start })
		log.present = slices.DeleteFunc(log.present, func(offset int64) bool { return !kept[offset] })
	}
	for _, s := range stored {
		if s.Offset >= log.bounds.HighWatermark {
			log.add(s, &change)
		}
	}
	log.bounds, m.logs[p.Name()] = bounds, log
	m.run.note(change)
}

func (log *mirrored) add(s diary.Stored, change *diary.Logged) {
	log.present, change.Added = append(log.present, s.Offset), append(change.Added, s)
	switch {
	case s.Marker == "commit":
		change.Committed = append(change.Committed, log.open[s.Transaction]...)
		delete(log.open, s.Transaction)
	case s.Marker == "abort":
		change.Aborted = append(change.Aborted, log.open[s.Transaction]...)
		delete(log.open, s.Transaction)
	case s.Transaction >= 0:
		log.open[s.Transaction] = append(log.open[s.Transaction], s.Offset)
	}
}

func scan(t *sched.Task, p *partition.Partition, from, end int64) (stored []diary.Stored, err error) {
	if from >= end {
		return nil, nil
	}
	err = p.Scan(t, from, func(b batch.Batch) error {
		base := diary.Stored{Offset: b.BaseOffset(), Batch: b.BaseOffset(), Transaction: -1}
		if b.Transactional() {
			base.Transaction = b.ProducerID()
		}
		if b.BaseOffset() >= end || b.Count() == 0 {
			return nil
		} else if b.Control() {
			marker, err := b.Marker()
			base.Marker = map[bool]string{true: "commit", false: "abort"}[marker.Commit]
			stored = append(stored, base)
			return err
		}
		return b.Each(func(r *batch.Record) bool {
			base.Offset = r.Offset
			if r.Offset >= from {
				stored = append(stored, withContent(base, r.Key, r.Value, r.Headers.List()))
			}
			return true
		})
	})
	return stored, err
}

func withContent(s diary.Stored, key, value []byte, headers []batch.Header) diary.Stored {
	s.Key, s.Value = slices.Clone(key), slices.Clone(value)
	for _, h := range headers {
		switch h.Key {
		case diary.SendHeader:
			s.Send = string(h.Value)
		case diary.SourceHeader:
			s.Source = string(h.Value)
		}
	}
	return s
}

// readLogs reads a real broker's logs once, at the end. A client sees no markers,
// and knows an aborted record by its absence under read_committed.
func (r *run) readLogs(t *sched.Task) error {
	for _, topic := range r.scenario.Topics {
		for _, p := range r.partitionsOf(topic.Name) {
			if err := r.readLog(t, p); err != nil {
				return fmt.Errorf("reading partition %d of %s: %w", p.Index, p.Topic, err)
			}
		}
	}
	return nil
}

func (r *run) readLog(t *sched.Task, p client.Partition) (err error) {
	log := diary.Logged{Partition: p}
	log.Start, err = r.admin.ListOffset(t, p, client.Earliest, false)
	if err != nil {
		return err
	} else if log.Stable, err = r.admin.ListOffset(t, p, client.Latest, true); err != nil {
		return err
	} else if log.HighWatermark, err = r.admin.ListOffset(t, p, client.Latest, false); err != nil {
		return err
	}
	all, err := r.read(t, p, "read_uncommitted", log.Start, log.HighWatermark)
	if err != nil {
		return err
	}
	committed, err := r.read(t, p, "read_committed", log.Start, log.Stable)
	if err != nil {
		return err
	}
	visible := map[int64]bool{}
	for _, record := range committed {
		visible[record.Offset] = true
	}
	for _, record := range all {
		s := withContent(diary.Stored{Offset: record.Offset, Batch: record.Offset, Transaction: -1}, record.Key, record.Value, record.Headers)
		if record.Offset < log.Stable && !visible[record.Offset] {
			s.Transaction, log.Aborted = 0, append(log.Aborted, record.Offset)
		}
		log.Added = append(log.Added, s)
	}
	r.note(log)
	return nil
}

func (r *run) read(t *sched.Task, p client.Partition, isolation string, from, end int64) (all []client.Record, err error) {
	scope := t.Scope().Child()
	defer scope.Cancel()
	c, err := client.NewConsumer(scope, r.env, client.Properties{"isolation.level": isolation, "auto.offset.reset": "earliest"})
	if err == nil {
		err = c.Assign(p)
	}
	for deadline := t.Now().Add(time.Minute); err == nil && from < end; {
		var records []client.Record
		records, err = c.Poll(t, time.Second)
		if t.Now().After(deadline) {
			return nil, client.ErrTimeout
		}
		all = append(all, records...)
		for _, position := range c.Positions() {
			from = position.Offset
		}
	}
	return all, err
}
