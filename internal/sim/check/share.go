package check

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// The anomalies of share groups.
const (
	// HeldTwice is a record locked for two members at once.
	HeldTwice Kind = "held-twice"
	// CameBack is a delivery after an acceptance or a rejection was answered.
	CameBack Kind = "came-back"
	// Unsettled is a record that was neither accepted, rejected nor out of attempts.
	Unsettled Kind = "unsettled"
	// OverLimit is a delivery beyond the group's limit.
	OverLimit Kind = "over-limit"
)

// Exchange is a request about one record. The broker acted on it, if at all, at
// some time from AskedAt to AnsweredAt.
type Exchange struct {
	Place
	// Session names one share session of one member.
	Session             string
	AskedAt, AnsweredAt time.Time
}

// Delivery is an acquisition that a member learned of.
type Delivery struct {
	Exchange
	Count int
	Lock  time.Duration
}

// Verdict is what an acknowledgement asks for.
type Verdict int

// Accepting and rejecting both finish a record.
const (
	Accept Verdict = iota
	Reject
	Release
	Renew
)

func (v Verdict) finishes() bool { return v == Accept || v == Reject }

// Acknowledgement is one that a member sent.
type Acknowledgement struct {
	Exchange
	Verdict Verdict
	// SessionAlive is set if the broker answered within the session, whatever it said.
	SessionAlive bool
	Succeeded    bool
}

// ShareHistory is a run of one share group, to the point where it had no lag.
// Each list is in the order of time.
type ShareHistory struct {
	Log              []Record
	DeliveryLimit    int
	Deliveries       []Delivery
	Acknowledgements []Acknowledgement
	// Exhausted is the records that the broker says it handed out DeliveryLimit
	// times, as the members may have missed some deliveries.
	Exhausted []Place
	// DeadLetters is the records that have one. It is nil if the group keeps none.
	DeadLetters map[Place]bool
	// LeaderChanges is when a partition's locks may have gone with its leader, while sessions lived on.
	LeaderChanges map[event.Partition][]time.Time
}

// Anomalies applies every check.
func (h *ShareHistory) Anomalies() []Anomaly {
	deliveries, acks := map[Place][]Delivery{}, map[Place][]Acknowledgement{}
	for _, d := range h.Deliveries {
		deliveries[d.Place] = append(deliveries[d.Place], d)
	}
	for _, a := range h.Acknowledgements {
		acks[a.Place] = append(acks[a.Place], a)
	}
	var r report
	for _, record := range h.Log {
		settled := slices.Contains(h.Exhausted, record.Place) ||
			slices.ContainsFunc(acks[record.Place], func(a Acknowledgement) bool { return a.Verdict.finishes() })
		for _, d := range deliveries[record.Place] {
			settled = settled || d.Count >= h.DeliveryLimit
			if d.Count > h.DeliveryLimit {
				r.add(OverLimit, "%v was delivered to %s with count %d", d.Place, d.Session, d.Count)
			}
		}
		if !settled {
			r.add(Unsettled, "the group passed %v after %d deliveries, none of them accepted or rejected", record.Place, len(deliveries[record.Place]))
		}
		accepted := slices.ContainsFunc(acks[record.Place], func(a Acknowledgement) bool { return a.Verdict == Accept })
		if settled && !accepted && h.DeadLetters != nil && !h.DeadLetters[record.Place] {
			r.add(Lost, "%v was archived without a dead letter", record.Place)
		}
		r.checkHolds(deliveries[record.Place], acks[record.Place], h.LeaderChanges[record.Partition])
	}
	return r
}

// heldUntil is how long, from its arrival, a delivery was certainly held: while
// its lock cannot have lapsed, and its session and its leader are known to have lived.
func heldUntil(d Delivery, acks []Acknowledgement, leaderChanges []time.Time) time.Time {
	until, lockEnd := d.AnsweredAt, d.AskedAt.Add(d.Lock)
	next, _ := slices.BinarySearchFunc(leaderChanges, d.AskedAt, time.Time.Compare)
	for _, a := range acks {
		if a.Session != d.Session || a.AskedAt.Before(d.AnsweredAt) {
			continue
		} else if !a.SessionAlive || next < len(leaderChanges) && !leaderChanges[next].After(a.AnsweredAt) {
			break
		} else if a.AskedAt.After(lockEnd) {
			return lockEnd
		}
		until = a.AskedAt
		if a.Verdict != Renew || !a.Succeeded || !a.AnsweredAt.Before(lockEnd) {
			break
		}
		lockEnd = a.AskedAt.Add(d.Lock)
	}
	return until
}

func (r *report) checkHolds(deliveries []Delivery, acks []Acknowledgement, leaderChanges []time.Time) {
	for i, later := range deliveries {
		laterUntil := heldUntil(later, acks, leaderChanges)
		held := laterUntil.After(later.AnsweredAt)
		for _, d := range deliveries[:i] {
			if later.AnsweredAt.Before(heldUntil(d, acks, leaderChanges)) && (held || !later.AskedAt.Before(d.AnsweredAt)) {
				r.add(HeldTwice, "%s acquired %v at %s, while %s held it", later.Session, d.Place, clock(later.AnsweredAt), d.Session)
			}
		}
		for _, a := range acks {
			if !a.Verdict.finishes() || !a.Succeeded || later.AnsweredAt.Before(a.AnsweredAt) {
				continue
			}
			// A request's acknowledgements are applied before it acquires anything.
			if later.AskedAt.After(a.AnsweredAt) || held || later.Exchange == a.Exchange && later.AskedAt.Before(later.AnsweredAt) {
				r.add(CameBack, "%s acquired %v at %s, after %s finished it at %s", later.Session, a.Place, clock(later.AnsweredAt), a.Session, clock(a.AnsweredAt))
			}
		}
	}
}

func clock(at time.Time) string { return at.Format("15:04:05.000000") }
