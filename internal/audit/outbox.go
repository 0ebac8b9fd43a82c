package audit

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// maxUnrelayed bounds what waits for one node. Past it, that node is told of a gap.
	maxUnrelayed = 50_000
	maxParcel    = 2_000
	// relayLinger is how long commits gather before they are sent.
	relayLinger = 250 * time.Millisecond
	// maxHoldTime is how long they may be held back from a node that does not lead their partition.
	// It gets them in the end, as the sender may be wrong about that.
	maxHoldTime = 2 * time.Second
)

// haste is how soon other nodes need an item. Whatever was queued before it goes with it.
type haste int

const (
	lazy haste = iota
	prompt
	// urgent must arrive before the client that caused it is answered.
	urgent
)

// outbox is what one live node has yet to be told. The audit's lock guards it.
type outbox struct {
	node   int32
	scope  *sched.Scope
	filled sched.Signal

	items []item
	// lastCommits has the place in items of each partition's last commit, if only commits follow it.
	lastCommits map[commitKey]int
	// dueAt is when the items must go, or the zero time if they must go now.
	dueAt time.Time
	// expectsCommits is set while the audit's backlog may hold commits, which are due then too.
	expectsCommits bool
	// heldUntil is set while commits are held back, to when they must go.
	heldUntil time.Time

	// Counts of items since the outbox began. A gap counts as one, so that it can be waited for.
	queued, lastUrgent, lastGap int64
	// tried is how many have been sent, with any result, and told how many have arrived or lie in a gap that has.
	tried, told int64
}

// noteGap has the next parcel say that something before it may be missing.
func (o *outbox) noteGap() {
	o.queued++
	o.lastGap = o.queued
}

func (o *outbox) hasUntoldGap() bool { return o.lastGap > o.told }

type commitKey struct {
	group string
	event.Partition
}

func (o *outbox) add(at time.Time, it item, how haste) {
	if len(o.items) >= maxUnrelayed {
		o.items = nil
		o.noteGap()
		clear(o.lastCommits)
	}
	if it.Committed == nil {
		clear(o.lastCommits)
	}
	o.items = append(o.items, it)
	o.queued++
	if how == urgent {
		o.lastUrgent = o.queued
	}
	if how != lazy {
		o.hurry()
	} else if len(o.items) == 1 && !o.expectsCommits {
		o.dueAt = at.Add(relayLinger)
		o.filled.Notify()
	}
}

func (o *outbox) isIdle() bool { return len(o.items) == 0 && !o.expectsCommits }

// addCommit lets one item stand for a member's run of rising commits.
func (o *outbox) addCommit(at time.Time, e *event.Committed) {
	key := commitKey{e.Group, e.Partition}
	if place, found := o.lastCommits[key]; found {
		last := o.items[place].Committed
		if isAdvance(last) && isAdvance(e) && e.MemberID == last.MemberID && last.Offset <= e.Offset {
			last.Offset = e.Offset
			return
		}
	}
	o.add(at, item{Committed: new(*e)}, lazy)
	o.lastCommits[key] = len(o.items) - 1
}

func (o *outbox) hurry() {
	o.dueAt = time.Time{}
	o.filled.Notify()
}

func (o *outbox) isDue(now time.Time) bool {
	return o.hasUntoldGap() || !o.isIdle() && !now.Before(o.dueAt)
}

// take removes the items of the next parcel. It may hold back the commits of partitions that are needless.
func (o *outbox) take(now time.Time, needless map[event.Partition]bool) (taken []item) {
	if o.mayHoldBack(now) {
		return o.takeNeeded(now, needless)
	}
	count := min(len(o.items), maxParcel)
	if o.hasUntoldGap() {
		count = len(o.items) // the present must not come before any of the past
	}
	taken = slices.Clone(o.items[:count])
	o.items = slices.Delete(o.items, 0, count)
	o.heldUntil = time.Time{}
	clear(o.lastCommits)
	return taken
}

// mayHoldBack is true if nobody waits for the items, and their order does not matter:
// all are commits, and no two are of one group and partition.
func (o *outbox) mayHoldBack(now time.Time) bool {
	isAwaited := o.dueAt.IsZero() || o.hasUntoldGap()
	isOverdue := !o.heldUntil.IsZero() && !now.Before(o.heldUntil)
	return !isAwaited && !isOverdue && len(o.lastCommits) == len(o.items)
}

func (o *outbox) takeNeeded(now time.Time, needless map[event.Partition]bool) (taken []item) {
	var held []item
	clear(o.lastCommits)
	for _, it := range o.items {
		commit := it.Committed
		if needless[commit.Partition] && isAdvance(commit) || len(taken) == maxParcel {
			o.lastCommits[commitKey{commit.Group, commit.Partition}] = len(held)
			held = append(held, it)
		} else {
			taken = append(taken, it)
		}
	}
	o.items = held
	if len(held) == 0 {
		o.heldUntil = time.Time{}
	} else if o.heldUntil.IsZero() {
		o.heldUntil = now.Add(maxHoldTime)
	}
	if len(taken) < maxParcel {
		o.dueAt = now.Add(relayLinger) // the leaders may have changed by then
	}
	return taken
}

// isAdvance is true of the usual commit: a member's own, outside a transaction, and not backward.
func isAdvance(e *event.Committed) bool {
	return e.MemberID != "" && e.ProducerID < 0 && e.Previous <= e.Offset
}
