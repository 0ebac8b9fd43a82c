// Package window is the acquisition state of one partition in one share group: which
// records are available, held or finished, from the start offset to the end offset.
// It is a pure state machine, with no lock, clock or I/O.
//
// The state is ranges of offsets that are alike. Every operation splits the ranges at
// its edges, changes those between, and merges what has become alike, so its cost
// follows the number of ranges and not the number of records.
package window

import (
	"slices"
	"sort"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// State is a record's state. The numbers are Kafka's, and are stored.
type State int8

// The states.
const (
	Available    State = 0
	Acquired     State = 1
	Acknowledged State = 2
	// Archiving records wait for their dead letters to be written.
	Archiving State = 3
	Archived  State = 4
)

func (s State) String() string {
	return [...]string{"available", "acquired", "acknowledged", "archiving", "archived"}[s]
}

// Final reports whether the start offset may move past a record in this state.
func (s State) Final() bool { return s == Acknowledged || s == Archived }

// Owner is the holder of a lock.
type Owner struct {
	Member string `json:"Member"`
	// Session keeps the late clean-up of a closed session away from the member's next.
	Session uint64 `json:"Session"`
}

// Range is consecutive offsets in one state.
type Range struct {
	First      int64 `json:"First"`
	Last       int64 `json:"Last"`
	State      State `json:"State"`
	Deliveries int16 `json:"Deliveries"`
	// Owner and LockedUntil are set while the range is Acquired.
	Owner       Owner     `json:"Owner"`
	LockedUntil time.Time `json:"LockedUntil"`
	// Rejected is set while the range is Archiving, unless it ran out of deliveries.
	Rejected bool `json:"Rejected"`

	lot lot
}

// lot is offsets that were first handed out together. Kafka redelivers and throttles
// by it. It is zero in a range that is finished or has never been read.
type lot struct{ first, size int64 }

func (l lot) last() int64 { return l.first + l.size - 1 }

// Size is the number of offsets.
func (r *Range) Size() int64 { return r.Last - r.First + 1 }

// Delivered is the range as events name it.
func (r *Range) Delivered() event.ShareRange {
	return event.ShareRange{FirstOffset: r.First, LastOffset: r.Last, DeliveryCount: r.Deliveries}
}

func (r *Range) like(other *Range) bool {
	return r.State == other.State && r.Deliveries == other.Deliveries && r.lot == other.lot &&
		r.Owner == other.Owner && r.LockedUntil.Equal(other.LockedUntil) && r.Rejected == other.Rejected
}

// Rules are a group's settings. They may differ from one operation to the next.
type Rules struct {
	LockDuration  time.Duration
	DeliveryLimit int16
	// MaxInFlight bounds the distance from the start offset to the end offset.
	MaxInFlight int64
	// DeadLetters sends rejected and exhausted records through Archiving.
	DeadLetters bool
}

// Change is a range that changed by any means but an acquisition.
type Change struct {
	event.ShareRange
	// Member held the range before, if anybody did.
	Member string
	Cause  event.ShareCause
	State  State
}

// GivesUp reports whether the change leaves records unprocessed for good. Gaps, aborted
// records and those that compaction replaced were never owed to the group.
func (c Change) GivesUp() bool {
	owed := !slices.Contains([]event.ShareCause{event.ShareGap, event.ShareAborted, event.ShareCompacted, event.ShareLetterDone}, c.Cause)
	return owed && (c.State == Archiving || c.State == Archived)
}

// Window is the state. Between operations its ranges cover start to next-1 without a
// gap, the first is not final, and no two neighbours are alike.
type Window struct {
	start, next int64
	ranges      []Range
	changes     []Change
}

// Start is the lowest offset that is not finished: Kafka's SPSO.
func (w *Window) Start() int64 { return w.start }

// End is the highest offset tracked, or Start if none is: Kafka's SPEO.
func (w *Window) End() int64 { return max(w.start, w.next-1) }

// Ranges returns the ranges, which are valid until the next operation.
func (w *Window) Ranges() []Range { return w.ranges }

// TakeChanges returns the changes since it was last called. They are valid until the
// next operation.
func (w *Window) TakeChanges() []Change {
	changes := w.changes
	w.changes = changes[:0]
	return changes
}

// find returns the index of the range that holds offset, or of the first above it.
func (w *Window) find(offset int64) int {
	return sort.Search(len(w.ranges), func(i int) bool { return w.ranges[i].Last >= offset })
}

// splitAt makes offset the first of its range, and returns that range's index.
func (w *Window) splitAt(offset int64) int {
	i := w.find(offset)
	if i == len(w.ranges) || w.ranges[i].First >= offset {
		return i
	}
	w.ranges = slices.Insert(w.ranges, i, w.ranges[i])
	w.ranges[i].Last, w.ranges[i+1].First = offset-1, offset
	return i + 1
}

// carve returns ranges that cover exactly the tracked offsets from first to last.
func (w *Window) carve(first, last int64) []Range {
	if first > last {
		return nil
	}
	from := w.splitAt(first)
	to := w.splitAt(last + 1)
	return w.ranges[from:to]
}

// extendTo tracks the offsets up to last, as never read.
func (w *Window) extendTo(last int64) {
	if last >= w.next {
		w.ranges = append(w.ranges, Range{First: w.next, Last: last})
		w.next = last + 1
	}
}

// move ends a range's lock, if it has one, and puts it in a state.
func (w *Window) move(r *Range, to State, cause event.ShareCause) {
	w.changes = append(w.changes, Change{ShareRange: r.Delivered(), Member: r.Owner.Member, Cause: cause, State: to})
	r.State = to
	r.Owner = Owner{}
	r.LockedUntil = time.Time{}
	r.Rejected = to == Archiving && cause == event.ShareRejected
	if to != Available {
		r.lot = lot{}
	}
}

// tidy ends an operation: it moves the start over what is finished, and merges ranges.
func (w *Window) tidy() {
	kept := w.ranges[:0]
	for i := range w.ranges {
		switch r := &w.ranges[i]; {
		case len(kept) == 0 && r.State.Final():
			w.start = r.Last + 1
		case len(kept) > 0 && kept[len(kept)-1].like(r):
			kept[len(kept)-1].Last = r.Last
		default:
			kept = append(kept, *r)
		}
	}
	w.ranges = kept
}
