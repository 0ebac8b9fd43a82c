package partition_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/host/faultfs"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/storage/partition"
)

var seeds = flag.Int("seeds", 150, "seeds for the model test")

// modelEntry is what one offset holds: a record, or a marker if it has no key.
type modelEntry struct {
	batch.Record
	producerID int64 // of a transaction, or -1
	commit     bool
}

// model is the log as a plain list, with the least that a recovery must keep.
type model struct {
	*rig
	random       *rand.Rand
	entries      []modelEntry
	acknowledged int64
	start        int64
}

// TestTheLogMatchesAListThroughCrashes runs random work on a log, and cuts the power
// or kills the process at a random change to the disk, inside whatever is under way.
func TestTheLogMatchesAListThroughCrashes(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			withRig(t, seed, func(r *rig) {
				m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 0))}
				r.config.Sync, r.config.Compact, r.config.DeleteRetentionMillis = seed%3 > 0, seed%2 == 0, 1000
				if seed%5 > 1 {
					r.useJournal(2500)
				}
				for range 6 {
					m.workUntilCrash()
					m.check()
				}
			})
		})
	}
}

func (m *model) workUntilCrash() {
	var next *memfs.FS
	countdown, losesPower := m.random.IntN(300), m.random.IntN(3) > 0
	m.fault = func(kind faultfs.Kind, _ string) error {
		if !kind.Mutates() {
			return nil
		}
		if countdown--; countdown < 0 && next == nil {
			if m.scope.Cancel(); losesPower {
				next = m.disk.PowerLoss(m.random.Uint64())
			} else {
				next = m.disk.Kill()
			}
		}
		return nil
	}
	for next == nil {
		if err := m.step(); next == nil {
			m.must(err)
		}
	}
	if losesPower && !m.config.Sync {
		m.acknowledged = 0
	}
	m.stop(next)
	m.must(m.open())
	bounds := m.Bounds()
	if bounds.End < m.acknowledged || bounds.End > int64(len(m.entries)) || bounds.Start < m.start {
		m.Fatalf("recovered %+v; %d of %d were acknowledged, from %d", bounds, m.acknowledged, len(m.entries), m.start)
	}
	m.entries, m.start = m.entries[:bounds.End], bounds.Start
}

func (m *model) step() (err error) {
	switch n := m.random.IntN(100); {
	case n < 70:
		return m.append()
	case n < 84:
		id, commit := m.random.Int64N(3), m.random.IntN(2) == 0
		m.entries = append(m.entries, modelEntry{producerID: id, commit: commit})
		return m.acknowledge(m.AppendMarker(m.task.Now(), batch.Marker{ProducerID: id, Commit: commit}))
	case n < 88:
		return m.Checkpoint(m.task, m.task.Now())
	case n < 90:
		start, err := m.DeleteRecords(m.task, m.random.Int64N(m.Bounds().Stable+1))
		m.start = max(m.start, start)
		return err
	case n < 91:
		m.config.Retention.Bytes = m.random.Int64N(8000)
		return m.ApplyRetention(m.task)
	case n < 97:
		_, err = m.Compact(m.task, 48*(1+m.random.Int64N(20)))
		return err
	default:
		return m.task.Sleep(time.Second)
	}
}

func (m *model) append() error {
	writer := batch.Anonymous
	var guard partition.Guard
	if m.random.IntN(3) == 0 {
		writer = batch.Producer{ID: m.random.Int64N(3), Transactional: true}
		for _, known := range m.Producers() {
			if known.ID == writer.ID {
				writer.BaseSequence = known.LastSequence + 1
			}
		}
		guard, _ = m.Guard(m.task.Now(), writer, false)
	}
	records := make([]batch.Record, 1+m.random.IntN(3))
	for i := range records {
		records[i] = batch.Record{Offset: int64(len(m.entries)), Timestamp: m.task.Now().UnixMilli() - m.random.Int64N(3000), Key: fmt.Append(nil, m.random.IntN(12))}
		if m.random.IntN(8) > 0 {
			records[i].Value = fmt.Append(nil, m.random.Uint32(), strings.Repeat("x", m.random.IntN(80)))
		}
		m.entries = append(m.entries, modelEntry{Record: records[i], producerID: writer.ID})
	}
	codec := []batch.Codec{batch.None, batch.None, batch.Snappy}[m.random.IntN(3)]
	return m.acknowledge(m.Produce(m.task.Now(), batch.Build(writer, codec, records...), guard))
}

// acknowledge leaves some writes in flight.
func (m *model) acknowledge(receipt partition.Receipt, err error) error {
	if err != nil || m.random.IntN(3) == 0 {
		return err
	}
	if _, err = m.await(receipt, nil); err == nil {
		m.acknowledged = receipt.LastOffset + 1
	}
	return err
}

// committed returns what a read_committed consumer of an uncompacted log gets, and where it stops.
func (m *model) committed() (records []batch.Record, stable int64) {
	stable = int64(len(m.entries))
	outcomes := map[int64]bool{-1: true}
	for offset, entry := range slices.Backward(m.entries) {
		commit, decided := outcomes[entry.producerID]
		switch {
		case entry.Key == nil:
			outcomes[entry.producerID] = entry.commit
		case !decided:
			stable, records = int64(offset), nil
		case commit && int64(offset) >= m.start:
			records = append(records, entry.Record)
		}
	}
	slices.Reverse(records)
	return records, max(stable, m.start)
}

func (m *model) check() {
	want, stable := m.committed()
	if m.Bounds().Stable != stable {
		m.Fatalf("the bounds are %+v, want the stable offset at %d", m.Bounds(), stable)
	}
	got, err := m.consume(true, m.random.Int64N(1200))
	m.must(err)
	latest := func(records []batch.Record) map[string]string {
		values := map[string]string{}
		for _, r := range records {
			if values[string(r.Key)] = string(r.Value); r.Value == nil {
				delete(values, string(r.Key))
			}
		}
		return values
	}
	if a, b := fmt.Sprint(latest(got)), fmt.Sprint(latest(want)); a != b || !m.config.Compact && len(got) != len(want) {
		m.Fatalf("read %d records that end in\n%s\nwant %d that end in\n%s", len(got), a, len(want), b)
	}
	for _, r := range got {
		i := slices.IndexFunc(want, func(w batch.Record) bool { return w.Offset == r.Offset })
		if i < 0 || string(want[i].Value) != string(r.Value) || want[i].Timestamp != r.Timestamp {
			m.Fatalf("offset %d holds %+v, which was not committed there", r.Offset, r)
		}
	}
	m.checkTimes()
	if open := m.disk.OpenFiles(); open > maxOpenFiles && m.journalBytes == 0 {
		m.Fatalf("%d files are open", open)
	}
}

func (m *model) checkTimes() {
	all, err := m.consume(false, 1<<20)
	m.must(err)
	for _, target := range all {
		first := all[slices.IndexFunc(all, func(r batch.Record) bool { return r.Timestamp >= target.Timestamp })]
		found, ok, err := m.OffsetForTime(m.task, target.Timestamp, false)
		m.must(err)
		isEarlierMarker := ok && found.Offset < first.Offset && m.entries[found.Offset].Key == nil
		if !ok || found.Offset != first.Offset && !isEarlierMarker {
			m.Fatalf("time %d gave %+v, %v; want offset %d", target.Timestamp, found, ok, first.Offset)
		}
	}
}
