package witness

import (
	"math"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// This file finds where a share group began in a partition. All of it needs the lock.
//
// No response tells that, and Kafka reports no start until something has been acknowledged. So the start is
// the lowest offset acquired. The first response to be seen need not be the lowest, if another is on its way.

// shareFetches is the ShareFetch requests of one group, which are numbered from 1.
type shareFetches struct {
	begun    uint64
	inFlight []uint64 // in rising order
	// lost counts those that got no answer.
	lost uint64
}

func (f *shareFetches) begin() (number uint64) {
	f.begun++
	f.inFlight = append(f.inFlight, f.begun)
	return f.begun
}

func (f *shareFetches) end(number uint64, isAnswered bool) {
	if at, isInFlight := slices.BinarySearch(f.inFlight, number); isInFlight {
		f.inFlight = slices.Delete(f.inFlight, at, at+1)
	}
	if !isAnswered {
		f.lost++
	}
}

func (f *shareFetches) hasInFlightUpTo(number uint64) bool {
	return len(f.inFlight) > 0 && f.inFlight[0] <= number
}

// shareStart is the part of a share partition that holds its events back until its start is known.
type shareStart struct {
	// isUnstarted is set while the group is known to have had no position. The rest counts only then.
	isUnstarted bool
	heldBack    []timedEvent
	// lowest is the lowest offset that was seen acquired. None can be below logStart.
	lowest, logStart int64
	// lostBefore counts the fetches that had been lost when the group was found to have no position.
	lostBefore uint64
	// lastRival is the last fetch that had begun when the first acquisition was seen.
	lastRival uint64
}

type timedEvent struct {
	at    time.Time
	event event.Event
}

func (s *sharePartition) awaitStart(logStart int64) {
	if !s.isUnstarted {
		s.shareStart = shareStart{isUnstarted: true, lowest: math.MaxInt64, logStart: logStart, lostBefore: s.fetches.lost}
	}
}

func (s *sharePartition) noteAcquired(r event.ShareRange) {
	if s.seenTo < 0 {
		s.lastRival = s.fetches.begun
	}
	s.lowest = min(s.lowest, r.FirstOffset)
	s.seenTo = max(s.seenTo, r.LastOffset+1)
}

// awaitsFetch tells whether a response may yet show a lower acquisition.
func (s *sharePartition) awaitsFetch() bool {
	return len(s.heldBack) > 0 && s.fetches.hasInFlightUpTo(s.lastRival)
}

func (s *sharePartition) hasSeenLowest() bool {
	return s.lowest <= s.logStart || !s.awaitsFetch() && s.fetches.lost == s.lostBefore
}

// emitShare keeps the order of a partition's events.
func (w *Witness) emitShare(at time.Time, s *sharePartition, e event.Event) {
	if !s.isUnstarted {
		w.env.Observer.Emit(at, e)
		return
	}
	s.heldBack = append(s.heldBack, timedEvent{at, e})
	if s.hasSeenLowest() || len(s.heldBack) == maxDeliveries {
		w.startAtLowest(s)
	}
}

// startAtLowest releases the events that are held back, if there are any.
func (w *Witness) startAtLowest(s *sharePartition) {
	if len(s.heldBack) > 0 {
		w.started(s, s.lowest, !s.hasSeenLowest())
	}
}

func (w *Witness) started(s *sharePartition, offset int64, mayBeLower bool) {
	held := s.heldBack
	at := w.env.Host.Now()
	if len(held) > 0 {
		at = held[0].at
	}
	s.shareStart = shareStart{}
	s.wasSeenToStart = true
	s.seenTo = max(s.seenTo, offset)
	w.env.Observer.Emit(at, event.ShareStarted{SharePartition: s.SharePartition, Offset: offset, MayBeLower: mayBeLower})
	for _, e := range held {
		w.env.Observer.Emit(e.at, e.event)
	}
}
