package witness

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// This file works out why records were delivered again. All of it needs the lock.
//
// Each member has a connection of its own, so the responses to two members may be seen in either order.

// holder is a member over one share session.
type holder struct {
	memberID string
	// closedAt is zero while the session is open. The broker may close it sooner, once isClosing or hasLeft is set.
	closedAt  time.Time
	isClosing bool
	hasLeft   *atomic.Bool
}

// lock has the earliest and the latest time at which a broker's lock on records is due to lapse.
type lock struct{ lapsesFrom, lapsesBy time.Time }

// lockBetween is for one that was taken or renewed at some time between a request and its response.
func lockBetween(sentAt, answeredAt time.Time, lockTime time.Duration) lock {
	return lock{sentAt.Add(lockTime), answeredAt.Add(lockTime)}
}

// delivery is records that were acquired together, and are not known to be finished.
type delivery struct {
	event.ShareRange
	lock
	holder *holder
	// asked is the acknowledgement that is in flight, or whose answer was lost. askedIn is its request.
	asked      int8
	askedIn    *shareRequest
	isReleased bool
}

// repeat is a delivery that was not the records' first.
type repeat struct {
	event.ShareRange
	memberID string
	seenAt   time.Time
	// lastRival is the last fetch that had begun by then.
	lastRival uint64
}

// succession is a delivery, and the one that was seen to follow it.
type succession struct {
	ended delivery
	next  repeat
}

// ending is when and why a delivery had ended by some time, without an acknowledgement that finished it.
func (d delivery) ending(by time.Time) (at time.Time, cause event.ShareCause, isInferred bool) {
	closedAt := d.holder.closedAt
	if closedAt.IsZero() && (d.holder.isClosing || d.holder.hasLeft.Load()) || closedAt.After(by) {
		closedAt = by
	}
	mayBeReleased, mayHaveLapsed := d.asked == ackRelease, !by.Before(d.lapsesFrom)
	switch {
	case d.isReleased || mayBeReleased && !mayHaveLapsed:
		return by, event.ShareReleased, false
	case !closedAt.IsZero() && closedAt.Before(d.lapsesBy):
		return closedAt, event.ShareSessionClosed, mayBeReleased || !closedAt.Before(d.lapsesFrom)
	case mayHaveLapsed:
		return earlier(by, d.lapsesBy), event.ShareLockExpired, mayBeReleased
	default: // its broker may have lost the partition, or have seen the connection close first
		return by, event.ShareSessionClosed, true
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// acquired takes one partition of the response to a fetch. The deliveries are like the model, but for their ranges.
func (w *Witness) acquired(now time.Time, s *sharePartition, fetch uint64, model delivery, e event.ShareAcquired) {
	for _, r := range e.Ranges {
		s.noteAcquired(r)
	}
	var overtaken []succession
	for _, r := range e.Ranges {
		d := model
		d.ShareRange = r
		inForce, ended := s.splitOvertaken(d, fetch)
		overtaken = append(overtaken, ended...)
		for _, d := range inForce {
			w.deliver(now, s, d)
		}
	}
	s.repeats = slices.DeleteFunc(s.repeats, func(r repeat) bool { return !s.fetches.hasInFlightUpTo(r.lastRival) })
	s.repeats = newest(s.repeats)
	s.deliveries = newest(s.deliveries)
	w.emitShare(now, s, e)
	for _, late := range overtaken {
		w.tellLate(s, late)
	}
}

func newest[T any](all []T) []T { return all[max(len(all)-maxDeliveries, 0):] }

// splitOvertaken parts a delivery into what is in force, and what has been seen delivered again while its response was on its way.
func (s *sharePartition) splitOvertaken(d delivery, fetch uint64) (inForce []delivery, ended []succession) {
	var later []repeat
	for _, r := range s.repeats {
		if fetch <= r.lastRival && r.DeliveryCount > d.DeliveryCount && r.FirstOffset <= d.LastOffset && d.FirstOffset <= r.LastOffset {
			later = append(later, r)
		}
	}
	if len(later) == 0 {
		return []delivery{d}, nil
	}
	slices.SortStableFunc(later, func(a, b repeat) int { return cmp.Compare(a.DeliveryCount, b.DeliveryCount) })
	rest := sharePartition{deliveries: []delivery{d}}
	for _, next := range later {
		from, to := rest.cut(next.FirstOffset, next.LastOffset)
		for _, part := range rest.deliveries[from:to] {
			ended = append(ended, succession{part, next})
		}
		rest.deliveries = slices.Delete(rest.deliveries, from, to)
	}
	return rest.deliveries, ended
}

// deliver ends the deliveries whose place one takes.
func (w *Witness) deliver(now time.Time, s *sharePartition, d delivery) {
	next := repeat{d.ShareRange, d.holder.memberID, now, s.fetches.begun}
	if d.DeliveryCount > 1 {
		s.repeats = append(s.repeats, next)
	}
	from, to := s.cut(d.FirstOffset, d.LastOffset)
	for _, former := range s.deliveries[from:to] {
		at, cause, isInferred := former.ending(now)
		switch {
		case former.isReleased: // that has been told
		case isInferred && former.asked == ackRelease && !former.askedIn.hasEnded:
			s.contested = newest(append(s.contested, succession{former, next}))
		default:
			change := s.changeOf(former, cause, "available")
			change.Inferred = isInferred
			w.emitShare(at, s, change)
		}
	}
	if from < to || !w.hasOverflowed {
		s.deliveries = slices.Replace(s.deliveries, from, to, d)
	}
}

// tellLate tells of a delivery's end after the next has been told of.
func (w *Witness) tellLate(s *sharePartition, late succession) {
	at, cause, isInferred := late.ended.ending(late.next.seenAt)
	change := s.changeOf(late.ended, cause, "available")
	change.Inferred = isInferred
	if late.next.DeliveryCount == late.ended.DeliveryCount+1 {
		change.NextMemberID = late.next.memberID
	}
	w.emitShare(at, s, change)
}

// answer is what became of a request's acknowledgements in one partition.
type answer int8

const (
	unanswered answer = iota
	refused
	taken
)

// settleContested takes the answer to a request's releases.
func (w *Witness) settleContested(s *sharePartition, r *shareRequest, got answer) {
	s.contested = slices.DeleteFunc(s.contested, func(late succession) bool {
		if late.ended.askedIn != r {
			return false
		}
		late.ended.isReleased = got == taken
		if got == refused {
			late.ended.asked = ackNone
		}
		w.tellLate(s, late)
		return true
	})
}

// stopWaiting tells all that awaits a response, as far as it is known.
func (w *Witness) stopWaiting(s *sharePartition) {
	w.startAtLowest(s)
	for _, late := range s.contested {
		w.tellLate(s, late)
	}
	s.contested = nil
}
