package verify

import (
	"fmt"
	"time"
)

const (
	// tick is the longest that a waiting run goes without supervising.
	tick = 10 * time.Millisecond
	// measureInterval spaces out the measuring of progress, which visits every record.
	measureInterval = 100 * time.Millisecond
	// A run of more than manyRecords checks its waits by the tick, and not after each of the broker's events.
	manyRecords = 500
)

// wait is something to wait for. The application is supervised meanwhile.
type wait struct {
	// doing is for the progress display.
	doing string
	// until is called under the watch's mutex.
	until func() bool
	// looking has the effects read meanwhile.
	looking bool
}

// wakeUpLag is how late the run's timers have fired, which shows how busy the machine is.
type wakeUpLag struct {
	total time.Duration
	count int
}

func (l *wakeUpLag) add(lag time.Duration) {
	l.total += lag
	l.count++
}

func (l *wakeUpLag) mean() time.Duration { return l.total / time.Duration(max(l.count, 1)) }

// sleepUntilChange returns when something may have changed.
func (r *run) sleepUntilChange() error {
	changed := r.changed
	if max(r.Records, r.inputCount) > manyRecords {
		changed = nil
	}
	began := time.Now()
	select {
	case <-r.ctx.Done():
	case <-changed:
	case <-time.After(tick):
		r.lag.add(time.Since(began) - tick)
	}
	return r.ctx.Err()
}

// awaitFor waits for at most limit, and reports whether the wait was met.
func (r *run) awaitFor(limit time.Duration, w wait) (met bool, err error) {
	deadline := time.Now().Add(limit)
	return r.poll(w, func() bool { return time.Now().After(deadline) })
}

// awaitProgress waits for as long as records keep being done, and --timeout more.
// Each record counts a bounded number of times, so the wait is bounded too.
func (r *run) awaitProgress(w wait) (met bool, err error) {
	best := -1
	var deadline, measuredAt time.Time
	return r.poll(w, func() bool {
		if time.Since(measuredAt) < measureInterval {
			return false
		}
		measuredAt = time.Now()
		progress := r.measureProgress()
		if progress > best {
			best = progress
			deadline = time.Now().Add(r.Timeout)
		}
		return time.Now().After(deadline)
	})
}

// await is awaitProgress for a wait whose failure means that the application is stuck.
// What it failed to do follows "The application did not".
func (r *run) await(failedTo string, w wait) error {
	met, err := r.awaitProgress(w)
	if err == nil && !met {
		return &halt{NeverCaughtUp, fmt.Sprintf("The application did not %s, and made no progress for %v.", failedTo, r.Timeout)}
	}
	return err
}

func (r *run) poll(w wait, expired func() bool) (met bool, err error) {
	if w.doing != "" {
		r.progress(Update{Index: r.index, Total: r.total, Disturbance: r.disturbance.name, Doing: w.doing})
	}
	for {
		if err := r.supervise(); err != nil {
			return false, err
		}
		r.locked(func() { met = w.until() })
		if met || expired() {
			return met, nil
		}
		if w.looking && r.lookIsDue() {
			r.sampleEffects()
		} else if err := r.sleepUntilChange(); err != nil {
			return false, err
		}
	}
}

// measureProgress counts the records that have an effect, and those that are finished.
func (r *run) measureProgress() (progress int) {
	r.locked(func() { progress = len(r.found.Counts) + len(r.written.where(r.finished)) })
	return progress
}

// quietFor reports whether the application has done nothing for so long, as the broker saw and
// as a look at the effects since then confirmed. The caller holds the watch's mutex.
func (r *run) quietFor(d time.Duration) bool { return r.lookedAt.Sub(r.activeAt) >= d }

// awaitReading waits until the application reads every partition of the input.
func (r *run) awaitReading() error { return r.awaitReadingUntil(r.reading) }

func (r *run) awaitReadingUntil(readsEnough func() bool) error {
	met, err := r.awaitProgress(wait{doing: "waiting until it reads", until: readsEnough})
	if err != nil || met {
		return err
	}
	if !r.everConnected() {
		return &halt{NeverConnected, fmt.Sprintf("The application did not connect to the broker within %v.", r.Timeout)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	unread := r.unread()
	if r.inputCount > 0 {
		return &halt{NeverCaughtUp, fmt.Sprintf("The application did not go back to reading partitions %v of %s within %v.", unread, r.Topic, r.Timeout)}
	}
	explanation := fmt.Sprintf("The application connected, and did not begin to read partitions %v of %s within %v.", unread, r.Topic, r.Timeout)
	for _, inc := range r.incarnations {
		for group := range inc.protocols {
			if r.protocol == "" {
				return &halt{NeverRead, explanation + fmt.Sprintf(" It joined the group %q.", group)}
			}
		}
	}
	return &halt{NeverRead, explanation}
}
