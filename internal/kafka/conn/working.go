package conn

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

// Working memory is decoded requests, and responses that are not yet sent. How long they
// stay is up to the client: it may ask for a long poll, or stop reading. So nobody waits
// for another's share. When the total passes its limit, the connections that hold the
// most, weighted by how long they have gone unanswered, are closed.

const (
	// patientBytes is the least charge that waits for closed connections to let go.
	patientBytes = 256 << 10
	// Having waited this long multiplies a holding's weight by eleven, and no wait by more.
	maxWeightedWait = 10 * time.Second
)

// hold charges the connection, which must later release as much even if this has closed it.
func (c *connection) hold(t *sched.Task, bytes int64) {
	if c.heldBytes.Add(bytes) == bytes {
		c.heldSinceMillis.Store(c.activeAtMillis.Load())
	}
	table := &c.server.connections
	table.workingBytes.Add(bytes)
	for table.workingBytes.Load() > table.limits.WorkingBytes {
		table.shed(t.Now())
		if bytes < patientBytes || t.Sleep(5*time.Millisecond) != nil {
			return
		}
	}
}

func (c *connection) release(bytes int64) {
	c.heldBytes.Add(-bytes)
	c.server.connections.workingBytes.Add(-bytes)
}

// shed frees an eighth beyond what it must, so that it is not needed again at once.
func (ct *connectionTable) shed(now time.Time) {
	if !ct.shedding.CompareAndSwap(false, true) {
		return
	}
	defer ct.shedding.Store(false)
	type holder struct {
		*connection
		bytes, weight int64
	}
	var holders []holder
	var staying int64
	for _, c := range ct.list() {
		if bytes := c.heldBytes.Load(); bytes > 0 && !c.scope.Canceled() {
			waited := min(max(now.Sub(time.UnixMilli(c.heldSinceMillis.Load())), 0), maxWeightedWait)
			holders = append(holders, holder{c, bytes, bytes * (time.Second + waited).Milliseconds()})
			staying += bytes
		}
	}
	limit := ct.limits.WorkingBytes
	if staying <= limit {
		return
	}
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(b.weight, a.weight) })
	for i := 0; staying > limit-limit/8; i++ {
		holders[i].evict(limitWorkingMemory, "requests and unread responses hold more than %d bytes in all, and %d of them are this client's", limit, holders[i].bytes)
		staying -= holders[i].bytes
	}
}
