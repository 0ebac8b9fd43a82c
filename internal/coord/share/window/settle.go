package window

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
)

// The types of acknowledgement, as they are on the wire.
const (
	Gap     int8 = 0
	Accept  int8 = 1
	Release int8 = 2
	Reject  int8 = 3
	Renew   int8 = 4
)

// Acknowledgement is a member's word on some offsets: one type for all, or one each.
type Acknowledgement struct {
	First, Last int64
	Types       []int8
}

// CheckShape refuses acknowledgements that are wrong whatever the state, and reports
// whether any is a renewal.
func CheckShape(acks []Acknowledgement) (renews bool, err error) {
	previousLast := int64(-1)
	for _, a := range acks {
		problem := ""
		switch {
		case a.First > a.Last || a.First < previousLast:
			problem = "is out of order; ranges must ascend without overlap"
		case len(a.Types) == 0 || len(a.Types) > 1 && int64(len(a.Types)-1) != a.Last-a.First:
			problem = "must carry one type, or one for each offset"
		}
		for _, ackType := range a.Types {
			if ackType < Gap || ackType > Renew {
				problem = "has an unknown type"
			}
			renews = renews || ackType == Renew
		}
		if problem != "" {
			return false, errcode.New(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d %s", a.First, a.Last, problem)
		}
		previousLast = a.Last
	}
	return renews, nil
}

// Acknowledge applies acknowledgements that passed CheckShape, all of them or none.
// It ignores offsets below the start.
func (w *Window) Acknowledge(now time.Time, member string, acks []Acknowledgement, rules Rules) error {
	previousLast := int64(-1)
	for _, a := range acks {
		if err := w.checkHeld(member, a, previousLast); err != nil {
			return err
		}
		previousLast = a.Last
	}
	for _, a := range acks {
		if a.Last < w.start {
			continue
		}
		if len(a.Types) == 1 {
			w.apply(now, a.First, a.Last, a.Types[0], rules)
			continue
		}
		runStart := 0
		for i, ackType := range a.Types {
			if i+1 == len(a.Types) || a.Types[i+1] != ackType {
				w.apply(now, a.First+int64(runStart), a.First+int64(i), ackType, rules)
				runStart = i + 1
			}
		}
	}
	w.tidy()
	return nil
}

// checkHeld gives Kafka's code for each way in which a member can lack the records.
func (w *Window) checkHeld(member string, a Acknowledgement, previousLast int64) error {
	switch {
	case a.Last < w.start:
		return nil
	case len(w.ranges) == 0:
		return errcode.New(kerr.InvalidRecordState, "offset %d has not been acquired", a.Last)
	case a.Last >= w.next:
		return errcode.New(kerr.InvalidRequest, "offset %d lies past %d, the last that has been handed out", a.Last, w.next-1)
	case a.First == previousLast && a.First >= w.start:
		return errcode.New(kerr.InvalidRecordState, "offset %d is acknowledged twice", a.First)
	}
	for i := w.find(a.First); i < len(w.ranges) && w.ranges[i].First <= a.Last; i++ {
		switch r := &w.ranges[i]; {
		case r.State != Acquired:
			return errcode.New(kerr.InvalidRecordState, "offset %d is %s; if its lock lapsed, acknowledge sooner, renew it, or raise share.record.lock.duration.ms",
				max(r.First, a.First), r.State)
		case r.Owner.Member != member:
			return errcode.New(kerr.InvalidRecordState, "offset %d is held by member %s", max(r.First, a.First), r.Owner.Member)
		}
	}
	return nil
}

func (w *Window) apply(now time.Time, first, last int64, ackType int8, rules Rules) {
	ranges := w.carve(first, last)
	for i := range ranges {
		switch r := &ranges[i]; ackType {
		case Gap:
			w.move(r, Archived, event.ShareGap)
		case Accept:
			w.move(r, Acknowledged, event.ShareAccepted)
		case Release:
			w.giveBack(r, event.ShareReleased, rules)
		case Reject:
			w.move(r, rules.abandoned(), event.ShareRejected)
		case Renew:
			r.LockedUntil = now.Add(rules.LockDuration)
			w.changes = append(w.changes, Change{ShareRange: r.Delivered(), Member: r.Owner.Member, Cause: event.ShareRenewed, State: Acquired})
		}
	}
}

// abandoned is the state of a record that the group gives up on.
func (r Rules) abandoned() State {
	if r.DeadLetters {
		return Archiving
	}
	return Archived
}

func (w *Window) giveBack(r *Range, cause event.ShareCause, rules Rules) {
	if r.Deliveries >= rules.DeliveryLimit {
		w.move(r, rules.abandoned(), cause)
	} else {
		w.move(r, Available, cause)
	}
}

// giveBackAll releases every range that passes the test.
func (w *Window) giveBackAll(cause event.ShareCause, rules Rules, test func(*Range) bool) {
	before := len(w.changes)
	for i := range w.ranges {
		if r := &w.ranges[i]; test(r) {
			w.giveBack(r, cause, rules)
		}
	}
	if len(w.changes) > before {
		w.tidy()
	}
}

// Expire ends the locks that have lapsed by now, and gives up on records that a
// lowered limit leaves no more deliveries.
func (w *Window) Expire(now time.Time, rules Rules) {
	w.giveBackAll(event.ShareLockExpired, rules, func(r *Range) bool { return r.State == Acquired && !r.LockedUntil.After(now) })
	w.giveBackAll(event.ShareLimitLowered, rules, func(r *Range) bool { return r.State == Available && r.Deliveries >= rules.DeliveryLimit })
}

// ExpireMember ends a member's locks, as if their time had run out.
func (w *Window) ExpireMember(member string, rules Rules) {
	w.giveBackAll(event.ShareLockExpired, rules, func(r *Range) bool { return r.State == Acquired && r.Owner.Member == member })
}

// NextExpiry is when the first lock lapses, or the zero time if none is held.
func (w *Window) NextExpiry() time.Time {
	var first time.Time
	for i := range w.ranges {
		if r := &w.ranges[i]; r.State == Acquired && (first.IsZero() || r.LockedUntil.Before(first)) {
			first = r.LockedUntil
		}
	}
	return first
}

// ReleaseAll ends an owner's locks.
func (w *Window) ReleaseAll(owner Owner, rules Rules) {
	w.giveBackAll(event.ShareSessionClosed, rules, func(r *Range) bool { return r.State == Acquired && r.Owner == owner })
}

// Trim gives up the records below the log's start, held or not. Those that are
// Archiving still get their dead letters.
func (w *Window) Trim(logStart int64) {
	if logStart > w.start {
		w.extendTo(logStart - 1)
		w.archive(w.start, logStart-1, Available, event.ShareTrimmed)
		w.archive(w.start, logStart-1, Acquired, event.ShareTrimmed)
		w.tidy()
	}
}

// LettersDone archives the offsets from first to last that are Archiving.
func (w *Window) LettersDone(first, last int64) {
	w.archive(first, last, Archiving, event.ShareLetterDone)
	w.tidy()
}

// archive finishes the offsets from first to last that are in one state.
func (w *Window) archive(first, last int64, from State, cause event.ShareCause) {
	ranges := w.carve(first, last)
	for i := range ranges {
		if ranges[i].State == from {
			w.move(&ranges[i], Archived, cause)
		}
	}
}
