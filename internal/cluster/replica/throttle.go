package replica

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// throttlePatience bounds one wait at a throttle. The copy then looks at the settings and at its
	// partition's needs again, so no call lasts long, however low the rate.
	throttlePatience = 200 * time.Millisecond
	// maxCredit is how much of an idle stretch a throttle makes up for, so that late timers do not lower its rate.
	maxCredit = 50 * time.Millisecond
)

// errThrottled has a copy ask again.
var errThrottled = kerr.ThrottlingQuotaExceeded

// Throttle is what the settings say of one direction of copying. The zero value covers nothing.
type Throttle struct {
	// Rate is the bytes a second that this node allows to all covered replicas together. 0 stops them.
	Rate func() int64
	// Covers tells whether a node's replica is subject to that node's rate.
	Covers func(partition event.Partition, node int32) bool
}

// limiter holds copies to a Throttle's rate. A piece may go once all earlier ones are paid for, and
// the copy that has waited longest goes first. The debt is kept in bytes, so a new rate applies to it too.
type limiter struct {
	settings Throttle

	mu      sched.Mutex // guards all below
	debt    float64     // as of paidAt; below 0 it is credit
	paidAt  time.Time
	waiting []*limiterWaiter // by since
}

type limiterWaiter struct {
	since time.Time
	wake  sched.Signal
}

func newLimiter(host sched.Host, settings Throttle) *limiter {
	l := &limiter{settings: settings, paidAt: host.Now()}
	l.mu.Init(host, sched.RankLeaf)
	return l
}

func (l *limiter) covers(g *Group, node int32) bool {
	return l.settings.Covers != nil && l.settings.Covers(g.partition.Name(), node)
}

// pass calls fetch when the rate allows, or returns errThrottled. The copy has wanted this piece
// since the given time. It is charged the expected size at first, and then the true one.
func (l *limiter) pass(t *sched.Task, since time.Time, expectedBytes int64, fetch func() ([]byte, error)) ([]byte, error) {
	if err := l.admit(t, since, expectedBytes); err != nil {
		return nil, err
	}
	data, err := fetch()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.debt += float64(int64(len(data)) - expectedBytes)
	l.wakeFirst()
	return data, err
}

func (l *limiter) admit(t *sched.Task, since time.Time, bytes int64) error {
	w := l.join(since)
	defer l.leave(w)
	deadline := t.Now().Add(throttlePatience)
	for t.Err() == nil {
		now := t.Now()
		wait := l.tryCharge(w, now, float64(l.settings.Rate()), bytes)
		if wait == 0 {
			return nil
		}
		if !now.Before(deadline) {
			return errThrottled
		}
		_ = t.Wait(&w.wake, now.Add(min(wait, deadline.Sub(now))))
	}
	return t.Err()
}

// tryCharge returns 0 if it has charged the waiter, and otherwise how soon to try again.
func (l *limiter) tryCharge(w *limiterWaiter, now time.Time, rate float64, bytes int64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.After(l.paidAt) {
		paid := float64(rate * now.Sub(l.paidAt).Seconds()) // the conversion keeps processors from rounding differently
		l.debt -= paid
		l.paidAt = now
	}
	l.debt = max(l.debt, -rate*maxCredit.Seconds())
	switch {
	case l.waiting[0] != w || l.debt >= rate*throttlePatience.Seconds():
		return throttlePatience
	case l.debt > 0:
		return time.Duration(l.debt/rate*float64(time.Second)) + time.Microsecond
	}
	l.debt += float64(bytes)
	return 0
}

func (l *limiter) join(since time.Time) *limiterWaiter {
	w := &limiterWaiter{since: since}
	l.mu.Lock()
	defer l.mu.Unlock()
	place, _ := slices.BinarySearchFunc(l.waiting, since, func(other *limiterWaiter, since time.Time) int { return other.since.Compare(since) })
	l.waiting = slices.Insert(l.waiting, place, w)
	return w
}

func (l *limiter) leave(w *limiterWaiter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other *limiterWaiter) bool { return other == w })
	l.wakeFirst()
}

// wakeFirst needs the lock.
func (l *limiter) wakeFirst() {
	if len(l.waiting) > 0 {
		l.waiting[0].wake.Notify()
	}
}
