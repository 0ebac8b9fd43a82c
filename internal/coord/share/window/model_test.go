package window

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

var seeds = flag.Int("seeds", 80, "how many seeds the model test runs")

// modelRecord is one offset, kept the slow and obvious way.
type modelRecord struct {
	state       State
	deliveries  int16
	owner       Owner
	lockedUntil time.Time
}

// trial drives a window and a model of it with the same random operations.
type trial struct {
	*testing.T
	*rand.Rand
	window  *Window
	rules   Rules
	now     time.Time
	log     []Batch
	records []modelRecord
	seen    map[string]int
}

func TestRangesAgreeWithAModelOfEachRecord(t *testing.T) {
	seen := map[string]int{}
	count := *seeds
	if testing.Short() {
		count = 15
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r := &trial{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1, 0), seen: seen}
			r.rules = Rules{LockDuration: 10 * time.Second, DeliveryLimit: int16(2 + r.IntN(5)), MaxInFlight: 5 + r.Int64N(40), DeadLetters: r.IntN(2) == 0}
			r.window = Restore(0, nil, r.rules)
			steps := []func(){r.write, r.write, r.acquire, r.acquire, r.acquire, r.acknowledge, r.acknowledge, r.acknowledge, r.acknowledge, r.disturb}
			for range 250 {
				steps[r.IntN(len(steps))]()
				r.compare()
			}
			r.drain()
		})
	}
	for _, outcome := range []string{"accepted", "released", "rejected", "renewed", "gap", "lock-expired", "session-closed", "limit-lowered", "aborted", "compacted", "trimmed", "letter-done", "refused"} {
		if seen[outcome] == 0 {
			t.Errorf("nothing was ever %s", outcome)
		}
	}
}

func (r *trial) owner() Owner {
	return Owner{Member: string(rune('a' + r.IntN(3))), Session: r.Uint64N(2)}
}

func (r *trial) start() int64 {
	if i := slices.IndexFunc(r.records, func(m modelRecord) bool { return !m.state.Final() }); i >= 0 {
		return int64(i)
	}
	return int64(len(r.records))
}

func (r *trial) write() {
	first, size := int64(len(r.records)), 1+r.Int64N(6)
	r.log = append(r.log, Batch{First: first, Last: first + size - 1, Aborted: r.IntN(12) == 0})
	r.records = append(r.records, make([]modelRecord, size)...)
}

func (r *trial) end(m *modelRecord, state State) {
	*m = modelRecord{state: state, deliveries: m.deliveries}
}

func (r *trial) giveBack(m *modelRecord) {
	if m.deliveries < r.rules.DeliveryLimit {
		r.end(m, Available)
	} else {
		r.end(m, r.rules.abandoned())
	}
}

// acquire checks that what the window chose is allowed, and then follows it.
func (r *trial) acquire() {
	request := Request{Owner: r.owner(), Mode: Mode(r.IntN(3)), MaxRecords: 1 + r.Int64N(12), BatchSize: r.Int64N(8)}
	start, tracked := r.start(), r.window.next
	lowest := int64(slices.IndexFunc(append(r.records[:len(r.records):len(r.records)], modelRecord{}), func(m modelRecord) bool { return m.state == Available }))
	plan, ok := r.window.Plan(request, r.rules)
	if capped := lowest == tracked && tracked-start >= r.rules.MaxInFlight; ok == capped || ok && plan.From != lowest {
		r.Fatalf("planned %v from %d; the lowest available offset is %d, and capped is %v", ok, plan.From, lowest, capped)
	}
	first := slices.IndexFunc(r.log, func(b Batch) bool { return b.Last >= plan.From })
	if !ok || first < 0 {
		return
	}
	batches := r.log[first : first+1+r.IntN(len(r.log)-first)]
	taken := r.window.Acquire(r.now, plan, batches)

	progressed := len(taken) > 0
	for _, c := range r.window.changes {
		for offset := c.FirstOffset; offset <= c.LastOffset; offset++ {
			i := slices.IndexFunc(r.log, func(b Batch) bool { return b.First <= offset && offset <= b.Last })
			if r.records[offset].state != Available || i >= 0 && !r.log[i].Aborted {
				r.Fatalf("offset %d was archived as %s, but is owed", offset, c.Cause)
			}
			r.records[offset], progressed = modelRecord{state: Archived, deliveries: c.DeliveryCount}, true
		}
	}
	var count int64
	for _, got := range taken {
		for offset := got.FirstOffset; offset <= got.LastOffset; offset++ {
			m := &r.records[offset]
			aborted := slices.ContainsFunc(batches, func(b Batch) bool { return b.Aborted && b.First <= offset && offset <= b.Last })
			if m.state != Available || m.deliveries+1 != got.DeliveryCount || got.DeliveryCount > r.rules.DeliveryLimit || aborted {
				r.Fatalf("offset %d was delivered with count %d, and was %+v", offset, got.DeliveryCount, *m)
			}
			*m, count = modelRecord{Acquired, got.DeliveryCount, request.Owner, r.now.Add(r.rules.LockDuration)}, count+1
		}
		alone := len(taken) == 1 && count == 1
		switch {
		case slices.ContainsFunc(r.records[:got.FirstOffset], func(m modelRecord) bool { return m.state == Available }):
			r.Fatalf("%v passes over an available record", taken)
		case request.Mode != BatchOptimized && count > request.MaxRecords, request.Mode == SingleBatch && got.LastOffset > batches[0].Last:
			r.Fatalf("%+v got %v", request, taken)
		case got.LastOffset > batches[len(batches)-1].Last:
			r.Fatalf("%v goes past the batches %v", taken, batches)
		case r.rules.DeliveryLimit > 2 && got.DeliveryCount == r.rules.DeliveryLimit && !alone:
			r.Fatalf("a last attempt has company in %v", taken)
		}
	}
	if !progressed {
		r.Fatalf("%+v over %v did nothing", plan, batches)
	}
}

func (r *trial) acknowledge() {
	start, member := r.start(), r.owner().Member
	first := max(0, start-1+r.Int64N(r.window.next-start+2))
	if first < int64(len(r.records)) && r.records[first].state == Acquired && r.IntN(5) > 0 {
		member = r.records[first].owner.Member
	}
	ack := Acknowledgement{First: first, Last: first + r.Int64N(3)}
	for len(ack.Types) == 0 || len(ack.Types) <= int(ack.Last-first) && (len(ack.Types) > 1 || r.IntN(2) == 0) {
		ack.Types = append(ack.Types, []int8{Gap, Accept, Accept, Accept, Release, Release, Reject, Renew}[r.IntN(8)])
	}
	var want error
	for offset := max(first, start); offset <= ack.Last; offset++ {
		if offset >= r.window.next && r.window.next > start {
			want = kerr.InvalidRequest
		} else if want == nil && (offset >= r.window.next || r.records[offset].owner.Member != member) {
			want = kerr.InvalidRecordState
		}
	}
	if err := r.window.Acknowledge(r.now, member, []Acknowledgement{ack}, r.rules); !errors.Is(err, want) {
		r.Fatalf("%+v by %s: got %v, want %v", ack, member, err, want)
	} else if err != nil {
		r.seen["refused"]++
		return
	}
	for offset := max(first, start); offset <= ack.Last; offset++ {
		switch m := &r.records[offset]; ack.Types[int(offset-first)%len(ack.Types)] {
		case Gap:
			r.end(m, Archived)
		case Accept:
			r.end(m, Acknowledged)
		case Release:
			r.giveBack(m)
		case Reject:
			r.end(m, r.rules.abandoned())
		case Renew:
			m.lockedUntil = r.now.Add(r.rules.LockDuration)
		}
	}
}

// each changes the records that pass a test.
func (r *trial) each(test func(offset int64, m *modelRecord) bool, change func(*modelRecord)) {
	for i := range r.records {
		if test(int64(i), &r.records[i]) {
			change(&r.records[i])
		}
	}
}

func (r *trial) expire() {
	r.window.Expire(r.now, r.rules)
	r.each(func(_ int64, m *modelRecord) bool {
		return m.state == Acquired && !m.lockedUntil.After(r.now) || m.state == Available && m.deliveries >= r.rules.DeliveryLimit
	}, r.giveBack)
}

// disturb is whatever happens without an acquisition or an acknowledgement.
func (r *trial) disturb() {
	archive := func(m *modelRecord) { r.end(m, Archived) }
	edge := min(r.start()+r.Int64N(12), int64(len(r.records)))
	switch r.IntN(10) {
	case 0:
		r.window.Trim(edge)
		r.each(func(offset int64, m *modelRecord) bool { return offset < edge && m.state <= Acquired }, archive)
	case 1, 2:
		r.window.LettersDone(0, edge)
		r.each(func(offset int64, m *modelRecord) bool { return offset <= edge && m.state == Archiving }, archive)
	case 3:
		owner := r.owner()
		r.window.ReleaseAll(owner, r.rules)
		r.each(func(_ int64, m *modelRecord) bool { return m.owner == owner }, r.giveBack)
	case 4:
		r.window = Restore(r.window.Start(), r.window.Store(), r.rules)
		r.each(func(_ int64, m *modelRecord) bool { return m.state == Acquired }, func(m *modelRecord) { *m = modelRecord{deliveries: m.deliveries - 1} })
	case 5:
		if i := slices.IndexFunc(r.log, func(b Batch) bool { return b.First >= edge }); i >= 0 && i < len(r.log)-1 {
			r.log = slices.Delete(r.log, i, i+1)
		}
	case 6:
		r.rules.DeliveryLimit = int16(2 + r.IntN(5))
	default:
		r.now = r.now.Add(time.Duration(r.IntN(8)) * time.Second)
	}
	r.expire()
}

func (r *trial) compare() {
	for _, c := range r.window.TakeChanges() {
		r.seen[string(c.Cause)]++
	}
	next := r.start()
	if r.window.Start() != next {
		r.Fatalf("the start is %d, want %d", r.window.Start(), next)
	}
	var firstExpiry time.Time
	for i, got := range r.window.Ranges() {
		if got.First != next || got.Last < got.First || i > 0 && got.like(&r.window.ranges[i-1]) {
			r.Fatalf("the ranges are untidy: %+v", r.window.Ranges())
		}
		for ; next <= got.Last; next++ {
			if want := r.records[next]; want != (modelRecord{got.State, got.Deliveries, got.Owner, got.LockedUntil}) {
				r.Fatalf("offset %d is in %+v, want %+v", next, got, want)
			}
		}
		if got.State == Acquired && (firstExpiry.IsZero() || got.LockedUntil.Before(firstExpiry)) {
			firstExpiry = got.LockedUntil
		}
	}
	if next != r.window.next || slices.ContainsFunc(r.records[next:], func(m modelRecord) bool { return m != modelRecord{} }) || !firstExpiry.Equal(r.window.NextExpiry()) {
		r.Fatalf("the window ends at %d and expires at %v, which the model does not", r.window.next, r.window.NextExpiry())
	}
}

// drain shows that no record is stuck: when nobody acknowledges, all end up archived.
func (r *trial) drain() {
	for round := 0; r.start() < int64(len(r.records)); round++ {
		if round > 10*len(r.records) {
			r.Fatalf("offset %d never finishes", r.start())
		}
		r.acquire()
		r.now = r.now.Add(r.rules.LockDuration)
		r.expire()
		r.window.LettersDone(0, r.window.End())
		r.each(func(_ int64, m *modelRecord) bool { return m.state == Archiving }, func(m *modelRecord) { r.end(m, Archived) })
		r.compare()
	}
}

func TestStateGrowsWithBatchesAndNotWithRecords(t *testing.T) {
	const million = 1_000_000
	rules := Rules{LockDuration: time.Second, DeliveryLimit: 5, MaxInFlight: 10 * million}
	w := Restore(0, nil, rules)
	plan, _ := w.Plan(Request{Owner: Owner{Member: "a"}, MaxRecords: 2 * million, BatchSize: 1}, rules)
	w.Acquire(time.Time{}, plan, []Batch{{First: 0, Last: million - 1}, {First: million, Last: 2*million - 1}})
	for offset := int64(1); offset < 1000; offset++ {
		if err := w.Acknowledge(time.Time{}, "a", []Acknowledgement{{offset, offset, []int8{Accept}}}, rules); err != nil {
			t.Fatal(err)
		}
	}
	if ranges, stored := len(w.Ranges()), len(w.Store()); ranges != 4 || stored != 1 {
		t.Errorf("two million records take %d ranges, and %d stored; want 4 and 1", ranges, stored)
	}
}
