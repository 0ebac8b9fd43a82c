package witness

import (
	"slices"
	"sort"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const (
	// maxDeliveries bounds the ranges of one share partition. Kafka lets fewer records than this be in flight.
	maxDeliveries = 20_000
	// startPatience is how long after a partition's first acquisition a lower one may yet be seen, on its way to another member.
	startPatience = 250 * time.Millisecond
)

// The types of acknowledgement, as the protocol numbers them.
const (
	ackNone int8 = iota - 1
	ackGap
	ackAccept
	ackRelease
	ackReject
	ackRenew
)

// ackEffects is what each type does to records.
var ackEffects = map[int8]struct {
	cause event.ShareCause
	state string
}{
	ackGap:     {event.ShareGap, "archived"},
	ackAccept:  {event.ShareAccepted, "acknowledged"},
	ackRelease: {event.ShareReleased, "available"},
	ackReject:  {event.ShareRejected, "archived"},
	ackRenew:   {event.ShareRenewed, "acquired"},
}

// holder is a member over one share session.
type holder struct {
	memberID string
	// closedAt is zero while the session is open.
	closedAt time.Time
}

// delivery is records that were acquired together, and are not known to be finished.
type delivery struct {
	event.ShareRange
	holder      *holder
	lockedUntil time.Time
	// asked is the acknowledgement that is in flight, or whose answer was lost.
	asked      int8
	isReleased bool
}

// sharePartition is what the wire has shown of one partition of one share group. The witness's lock guards it.
//
// No response tells of a lock that lapses, or of a record that reaches the delivery limit. The first is deduced when
// the record is acquired again, and the second when the group's start offset has passed it unacknowledged, or its lag
// counts more records as finished than were seen to be.
type sharePartition struct {
	event.SharePartition
	// deliveries are in the order of their offsets, and do not overlap.
	deliveries []delivery
	// seenTo is where the last acquisition, or the last known start, is. It is -1 until either is known.
	seenTo int64
	start  int64
	// inheritedTo is where the log ended when the group was found to have a start already. It may have finished anything below, unseen.
	inheritedTo    int64
	wasSeenToStart bool

	// isUnstarted is set while the group is known to have had no position. The first that it takes is in no
	// response, so events are held back until the lowest acquisition has surely been seen.
	isUnstarted bool
	heldBack    []timedEvent
	lowest      int64
}

type timedEvent struct {
	at    time.Time
	event event.Event
}

func (g *group) sharePartition(p event.Partition) *sharePartition {
	topic := g.topic(p.Topic)
	if topic.shares == nil {
		topic.shares = map[int32]*sharePartition{}
	}
	if topic.shares[p.Index] == nil {
		topic.shares[p.Index] = &sharePartition{SharePartition: event.SharePartition{Group: g.id, Partition: p}, seenTo: -1, start: -1}
	}
	return topic.shares[p.Index]
}

// emitShare keeps the order of a partition's events.
func (w *Witness) emitShare(at time.Time, s *sharePartition, e event.Event) {
	if !s.isUnstarted {
		w.env.Observer.Emit(at, e)
		return
	}
	s.heldBack = append(s.heldBack, timedEvent{at, e})
	if s.isStartDue(w.env.Host.Now()) || len(s.heldBack) == maxDeliveries {
		w.started(s, s.lowest)
	}
}

func (s *sharePartition) isStartDue(now time.Time) bool {
	return len(s.heldBack) > 0 && now.Sub(s.heldBack[0].at) >= startPatience
}

func (w *Witness) started(s *sharePartition, offset int64) {
	held := s.heldBack
	at := w.env.Host.Now()
	if len(held) > 0 {
		at = held[0].at
	}
	s.isUnstarted = false
	s.wasSeenToStart = true
	s.heldBack = nil
	s.seenTo = max(s.seenTo, offset)
	w.env.Observer.Emit(at, event.ShareStarted{SharePartition: s.SharePartition, Offset: offset})
	for _, e := range held {
		w.env.Observer.Emit(e.at, e.event)
	}
}

// cut splits deliveries at both ends of some offsets, and returns the indexes of those in between.
func (s *sharePartition) cut(first, last int64) (from, to int) {
	return s.splitAt(first), s.splitAt(last + 1)
}

// splitAt returns the index of the first delivery from an offset on.
func (s *sharePartition) splitAt(offset int64) int {
	at := sort.Search(len(s.deliveries), func(i int) bool { return s.deliveries[i].LastOffset >= offset })
	if at == len(s.deliveries) || s.deliveries[at].FirstOffset >= offset {
		return at
	}
	upper := s.deliveries[at]
	upper.FirstOffset = offset
	s.deliveries[at].LastOffset = offset - 1
	s.deliveries = slices.Insert(s.deliveries, at+1, upper)
	return at + 1
}

func (w *Witness) changed(at time.Time, s *sharePartition, d delivery, cause event.ShareCause, state string) {
	w.emitShare(at, s, event.ShareChanged{SharePartition: s.SharePartition, ShareRange: d.ShareRange, MemberID: d.holder.memberID, Cause: cause, State: state})
}

// ending is when and why a delivery ended without an acknowledgement.
func (d delivery) ending(now time.Time) (at time.Time, cause event.ShareCause) {
	closedAt := d.holder.closedAt
	switch {
	case d.isReleased || d.asked == ackRelease:
		return now, event.ShareReleased
	case !closedAt.IsZero() && closedAt.Before(d.lockedUntil):
		return closedAt, event.ShareSessionClosed
	case d.lockedUntil.Before(now):
		return d.lockedUntil, event.ShareLockExpired
	default: // its broker has lost the partition, or has seen the connection close first
		return now, event.ShareSessionClosed
	}
}

func (w *Witness) acquired(now time.Time, s *sharePartition, by *holder, e event.ShareAcquired) {
	for _, r := range e.Ranges {
		if s.seenTo < 0 || r.FirstOffset < s.lowest {
			s.lowest = r.FirstOffset
		}
		s.seenTo = max(s.seenTo, r.LastOffset+1)
		from, to := s.cut(r.FirstOffset, r.LastOffset)
		for _, d := range s.deliveries[from:to] {
			if at, cause := d.ending(now); !d.isReleased {
				w.changed(at, s, d, cause, "available")
			}
		}
		s.deliveries = slices.Replace(s.deliveries, from, to, delivery{ShareRange: r, holder: by, lockedUntil: e.LockedUntil, asked: ackNone})
	}
	s.deliveries = s.deliveries[max(len(s.deliveries)-maxDeliveries, 0):]
	w.emitShare(now, s, e)
}

// ack is consecutive offsets that a member acknowledges in one way.
type ack struct {
	first, last int64
	kind        int8
}

// heldBy visits the parts of an acknowledgement that its member holds, and keeps those for which visit says so.
func (s *sharePartition) heldBy(memberID string, a ack, visit func(*delivery) (isKept bool)) {
	from, to := s.cut(a.first, a.last)
	kept := from
	for _, d := range s.deliveries[from:to] {
		if d.holder.memberID != memberID || d.isReleased || visit(&d) {
			s.deliveries[kept] = d
			kept++
		}
	}
	s.deliveries = slices.Delete(s.deliveries, kept, to)
}

// acknowledged applies what the broker has taken, and tells whether the records are still in play.
func (w *Witness) acknowledged(now time.Time, s *sharePartition, d *delivery, lockTime time.Duration) (isKept bool) {
	kind := d.asked
	effect, isKnown := ackEffects[kind]
	if !isKnown {
		return true
	}
	d.asked = ackNone
	w.changed(now, s, *d, effect.cause, effect.state)
	switch kind {
	case ackReject:
		w.emitShare(now, s, event.ShareArchived{SharePartition: s.SharePartition, ShareRange: d.ShareRange, MemberID: d.holder.memberID, Cause: event.ShareRejected})
	case ackRelease:
		d.isReleased = true
	case ackRenew:
		d.lockedUntil = now.Add(lockTime)
	}
	return kind == ackRelease || kind == ackRenew
}

// hasNews tells whether a start offset has passed what was not seen to finish.
func (s *sharePartition) hasNews(start int64) bool {
	return s.seenTo >= 0 && start > s.seenTo || len(s.deliveries) > 0 && start > s.deliveries[0].FirstOffset
}

// passed takes the group's start offset, and that of the log.
func (w *Witness) passed(now time.Time, s *sharePartition, start, logStart int64) {
	switch {
	case s.seenTo < 0 && start < 0:
		s.isUnstarted = true
	case !s.isUnstarted:
	case len(s.heldBack) == 0 && start >= 0:
		w.started(s, start)
	case s.isStartDue(now):
		w.started(s, s.lowest)
	default:
		return
	}
	s.start = start

	s.splitAt(min(logStart, start))
	finished := s.splitAt(start)
	var inFlight []delivery
	for _, d := range s.deliveries[:finished] {
		if d.asked != ackNone && d.holder.closedAt.IsZero() {
			inFlight = append(inFlight, d) // its answer will tell
		} else {
			w.finishedUnseen(now, s, d, logStart)
		}
	}
	s.deliveries = slices.Replace(s.deliveries, 0, finished, inFlight...)

	if s.seenTo >= 0 && s.seenTo < start {
		trimmedTo := min(max(logStart, s.seenTo), start)
		w.emitShare(now, s, event.ShareArchived{
			SharePartition: s.SharePartition, ShareRange: event.ShareRange{FirstOffset: s.seenTo, LastOffset: trimmedTo - 1}, Cause: event.ShareTrimmed, Inferred: true,
		})
		w.emitShare(now, s, event.SharePassedUnseen{SharePartition: s.SharePartition, ShareRange: event.ShareRange{FirstOffset: trimmedTo, LastOffset: start - 1}})
	}
	s.seenTo = max(s.seenTo, start)
}

// exhausted finds the records that have reached the delivery limit, and that the group's start has not passed. Kafka
// reports the start as it was before the last change, so it stays at such a record until the group finishes another.
//
// If more records are finished than acknowledgements explain, some have reached the limit. The highest delivery count
// is then that limit, and every delivery that has ended with it was the last.
func (w *Witness) exhausted(now time.Time, s *sharePartition, p upstream.Position, logStart int64) {
	const lowestLimit = 2
	if s.isUnstarted || p.Offset < 0 {
		return
	}
	isOpen := func(d delivery) bool { return d.FirstOffset >= p.Offset && !d.isAskedToFinish() }
	explained, limit := max(s.seenTo, s.inheritedTo)-p.Offset, int16(lowestLimit)
	for _, d := range s.deliveries {
		if isOpen(d) {
			explained -= d.LastOffset - d.FirstOffset + 1
			limit = max(limit, d.DeliveryCount)
		}
	}
	if p.Finished <= explained {
		return
	}
	s.deliveries = slices.DeleteFunc(s.deliveries, func(d delivery) bool {
		hasEnded := d.isReleased || !d.holder.closedAt.IsZero() || d.asked == ackNone && d.lockedUntil.Before(now)
		wasLast := isOpen(d) && hasEnded && d.DeliveryCount == limit
		if wasLast {
			w.finishedUnseen(now, s, d, logStart)
		}
		return wasLast
	})
}

func (d delivery) isAskedToFinish() bool {
	return d.asked == ackAccept || d.asked == ackGap || d.asked == ackReject
}

// finishedUnseen is for a delivery that the group has finished with.
func (w *Witness) finishedUnseen(now time.Time, s *sharePartition, d delivery, logStart int64) {
	if d.isAskedToFinish() {
		w.acknowledged(now, s, &d, 0)
		return
	}
	at, cause := d.ending(now)
	if d.LastOffset < logStart {
		at, cause = now, event.ShareTrimmed
	}
	w.changed(at, s, d, cause, "archived")
	w.emitShare(at, s, event.ShareArchived{SharePartition: s.SharePartition, ShareRange: d.ShareRange, MemberID: d.holder.memberID, Cause: cause, Inferred: true})
}
