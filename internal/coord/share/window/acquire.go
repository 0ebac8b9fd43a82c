package window

import (
	"math"
	"sort"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// Mode says how an acquisition treats MaxRecords.
type Mode int8

const (
	// BatchOptimized rounds up to the end of a producer's batch, or of a redelivered lot.
	BatchOptimized Mode = iota
	// RecordLimit never passes the limit.
	RecordLimit
	// SingleBatch never passes the limit, or the end of the first producer batch.
	// Kafka has no such mode.
	SingleBatch
)

// Request is what a member asks of one partition.
type Request struct {
	Owner      Owner
	Mode       Mode
	MaxRecords int64
	// BatchSize cuts a BatchOptimized acquisition into lots, at the first edge of a
	// producer's batch that is at least this many offsets in.
	BatchSize int64
}

// Batch is the offsets of one producer batch in the log.
type Batch struct {
	First, Last int64
	// Aborted has the batch archived in place of being delivered.
	Aborted bool
}

// Plan is a request that has something to take, if the log holds it. It is valid
// until the window's next operation.
type Plan struct {
	// From and Through are the first and last offsets whose batches are worth reading.
	From, Through int64

	request Request
	rules   Rules
	budget  int64
	ceiling int64 // the highest offset that may be taken
}

// Plan finds where the next acquisition begins: at the lowest available offset. It
// reports false if the in-flight cap forbids one.
func (w *Window) Plan(request Request, rules Rules) (Plan, bool) {
	p := Plan{From: w.next, request: request, rules: rules, ceiling: math.MaxInt64}
	first := 0
	for first < len(w.ranges) && w.ranges[first].State != Available {
		first++
	}
	if first < len(w.ranges) {
		p.From = w.ranges[first].First
	}
	room := rules.MaxInFlight - (w.next - w.start)
	if room <= 0 {
		room, p.ceiling = w.next-p.From, w.next-1
	}
	p.budget = min(request.MaxRecords, room)
	if p.budget <= 0 {
		return Plan{}, false
	}
	p.Through = p.From
	if request.Mode != SingleBatch {
		p.Through = min(p.ceiling, w.reach(first, p.budget))
	}
	return p, true
}

// reach is the offset by which the ranges from the i-th on can fill a budget.
func (w *Window) reach(i int, budget int64) int64 {
	for ; i < len(w.ranges); i++ {
		if r := &w.ranges[i]; r.State == Available {
			if budget <= r.Size() {
				return max(r.First+budget-1, r.lot.last())
			}
			budget -= r.Size()
		}
	}
	return w.next + min(budget-1, math.MaxInt64-w.next)
}

// acquisition is one call of Acquire.
type acquisition struct {
	*Window
	Plan
	batches     []Batch
	lockedUntil time.Time
	taken       []event.ShareRange
	count       int64
}

// Acquire carries out a plan over the log's batches, of which there must be at least
// one, beginning with the first that reaches From. It returns what the owner now
// holds. If that is nothing, it has archived something, and a new plan gets further.
func (w *Window) Acquire(now time.Time, plan Plan, batches []Batch) []event.ShareRange {
	if plan.request.Mode == SingleBatch {
		batches = batches[:1]
	}
	if last := batches[0].First - 1; last >= plan.From {
		w.extendTo(last)
		w.archive(plan.From, last, Available, event.ShareCompacted)
	}
	a := acquisition{Window: w, Plan: plan, batches: batches, lockedUntil: now.Add(plan.rules.LockDuration)}
	a.takeBetween(max(plan.From, batches[0].First), min(plan.ceiling, batches[len(batches)-1].Last))
	a.dropAborted()
	w.tidy()
	return a.taken
}

func (a *acquisition) takeBetween(offset, last int64) {
	for offset <= last && a.count < a.budget {
		if offset >= a.next {
			a.takeUnread(offset, last)
			return
		}
		switch r := a.ranges[a.find(offset)]; {
		case r.State != Available:
			offset = r.Last + 1
		case r.lot.size == 0:
			a.takeUnread(offset, min(last, r.Last))
			offset = r.Last + 1
		default:
			end := min(last, r.lot.last())
			// Records that keep failing travel apart from all others, so that one bad
			// record does not use up its neighbours' deliveries.
			throttled := a.throttles(offset, end)
			if !throttled || a.count == 0 {
				a.takeAgain(offset, end)
			}
			if throttled {
				return
			}
			offset = end + 1
		}
	}
}

// takeUnread makes lots of offsets that have never been handed out, and takes them.
func (a *acquisition) takeUnread(first, last int64) {
	remaining := a.budget - a.count
	if last-first >= remaining {
		last = min(last, a.endOfBatch(first+remaining-1))
	}
	a.extendTo(last)
	if a.request.Mode != BatchOptimized {
		a.makeLot(first, last)
		a.lock(first, min(last, first+remaining-1), false)
		return
	}
	for _, b := range a.batches {
		if b.First <= last && b.First-first >= max(1, a.request.BatchSize) {
			a.makeLot(first, b.First-1)
			a.lock(first, b.First-1, false)
			first = b.First
		}
	}
	a.makeLot(first, last)
	a.lock(first, last, false)
}

// endOfBatch is the last offset of the batch that holds offset, or offset if none does.
func (a *acquisition) endOfBatch(offset int64) int64 {
	i := sort.Search(len(a.batches), func(i int) bool { return a.batches[i].Last >= offset })
	if i < len(a.batches) && a.batches[i].First <= offset {
		return a.batches[i].Last
	}
	return offset
}

func (a *acquisition) makeLot(first, last int64) {
	a.carve(first, last)[0].lot = lot{first, last - first + 1}
}

// lock takes offsets that lie in one available range. It may report them as part of
// the range that it took before.
func (a *acquisition) lock(first, last int64, mayJoin bool) {
	r := &a.carve(first, last)[0]
	r.State = Acquired
	r.Owner = a.request.Owner
	r.LockedUntil = a.lockedUntil
	r.Deliveries++
	a.count += r.Size()
	if n := len(a.taken) - 1; mayJoin && a.taken[n].LastOffset+1 == first && a.taken[n].DeliveryCount == r.Deliveries {
		a.taken[n].LastOffset = last
	} else {
		a.taken = append(a.taken, r.Delivered())
	}
}

// throttleFrom is the delivery count from which a lot is handed out in halves.
func (r Rules) throttleFrom() int16 { return max(2, (r.DeliveryLimit+1)/2) }

func (a *acquisition) throttles(first, last int64) bool {
	for i := a.find(first); i < len(a.ranges) && a.ranges[i].First <= last; i++ {
		if r := &a.ranges[i]; r.State == Available && r.Deliveries >= a.rules.throttleFrom() {
			return true
		}
	}
	return false
}

// takeAgain takes the available offsets in part of one lot.
func (a *acquisition) takeAgain(offset, last int64) {
	before := a.count
	most := int64(math.MaxInt64)
	halved := false
	if a.request.Mode != BatchOptimized {
		most = a.budget - a.count
	}
	for offset <= last && a.count-before < most {
		r, taken := a.ranges[a.find(offset)], a.count-before
		if r.State == Available {
			if a.rules.DeliveryLimit > 2 && r.Deliveries == a.rules.DeliveryLimit-1 {
				// The last attempt goes out alone.
				if taken == 0 {
					a.lock(offset, offset, false)
				}
				return
			}
			if excess := r.Deliveries - a.rules.throttleFrom(); excess >= 0 && !halved {
				halved = true
				// As in Kafka, a bound that fresher records have already passed has no effect.
				if bound := max(1, r.lot.size>>(excess+1)); bound > taken {
					most = min(most, bound)
				}
			}
			size := min(min(last, r.Last)-offset+1, most-taken)
			a.lock(offset, offset+size-1, taken > 0)
		}
		offset = r.Last + 1
	}
}

// dropAborted archives what was taken from aborted batches, and cuts it from the result.
func (a *acquisition) dropAborted() {
	var kept []event.ShareRange
	batches := a.batches
	for _, rest := range a.taken {
		for len(batches) > 0 && batches[0].First <= rest.LastOffset {
			b := batches[0]
			if b.Aborted && b.Last >= rest.FirstOffset {
				if b.First > rest.FirstOffset {
					kept = append(kept, event.ShareRange{FirstOffset: rest.FirstOffset, LastOffset: b.First - 1, DeliveryCount: rest.DeliveryCount})
				}
				a.archive(max(b.First, rest.FirstOffset), min(b.Last, rest.LastOffset), Acquired, event.ShareAborted)
				rest.FirstOffset = b.Last + 1
			}
			if b.Last > rest.LastOffset {
				break
			}
			batches = batches[1:]
		}
		if rest.FirstOffset <= rest.LastOffset {
			kept = append(kept, rest)
		}
	}
	a.taken = kept
}
