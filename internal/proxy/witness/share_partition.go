package witness

import (
	"slices"
	"sort"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// maxDeliveries bounds the ranges of one share partition. Kafka lets fewer records than this be in flight.
const maxDeliveries = 20_000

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

// sharePartition is what the wire has shown of one partition of one share group. The witness's lock guards it.
//
// No response tells of a lock that lapses, or of a record that reaches the delivery limit. The first is deduced when
// the record is acquired again, and the second when the group's start offset has passed it unacknowledged, or its lag
// counts more records as finished than were seen to be.
type sharePartition struct {
	event.SharePartition
	fetches *shareFetches // the group's
	// deliveries are in the order of their offsets, and do not overlap.
	deliveries []delivery
	// seenTo is where the last acquisition, or the last known start, is. It is -1 until either is known.
	seenTo int64
	start  int64
	// inheritedTo is where the log ended when the group was found to have a start already. It may have finished anything below, unseen.
	inheritedTo    int64
	wasSeenToStart bool

	// repeats are the later deliveries that may have overtaken a response that is still on its way.
	repeats []repeat
	// contested are the deliveries that were followed by another while their release awaited its answer.
	contested []succession

	shareStart
}

func (g *group) sharePartition(p event.Partition) *sharePartition {
	topic := g.topic(p.Topic)
	if topic.shares == nil {
		topic.shares = map[int32]*sharePartition{}
	}
	if topic.shares[p.Index] == nil {
		topic.shares[p.Index] = &sharePartition{SharePartition: event.SharePartition{Group: g.id, Partition: p}, fetches: &g.fetches, seenTo: -1, start: -1}
	}
	return topic.shares[p.Index]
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
	w.emitShare(at, s, s.changeOf(d, cause, state))
}

func (s *sharePartition) changeOf(d delivery, cause event.ShareCause, state string) event.ShareChanged {
	return event.ShareChanged{SharePartition: s.SharePartition, ShareRange: d.ShareRange, MemberID: d.holder.memberID, Cause: cause, State: state}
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
		d.lock = lockBetween(d.askedIn.sentAt, now, lockTime)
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
		s.awaitStart(logStart)
	case !s.isUnstarted:
	case start >= 0: // what the proxy has not seen acquired is not acknowledged, so the start has not passed it
		w.started(s, min(start, s.lowest), false)
	case len(s.heldBack) > 0 && !s.awaitsFetch():
		w.startAtLowest(s)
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
		hasEnded := d.isReleased || !d.holder.closedAt.IsZero() || d.asked == ackNone && d.lapsesBy.Before(now)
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
	at, cause, _ := d.ending(now)
	if d.LastOffset < logStart {
		at, cause = now, event.ShareTrimmed
	}
	w.changed(at, s, d, cause, "archived")
	w.emitShare(at, s, event.ShareArchived{SharePartition: s.SharePartition, ShareRange: d.ShareRange, MemberID: d.holder.memberID, Cause: cause, Inferred: true})
}
