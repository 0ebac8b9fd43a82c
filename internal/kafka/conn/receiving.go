package conn

import (
	"container/list"
	"math"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
)

// While others wait for its memory, a request must arrive by a tenth in each slowAfter.
const slowAfter, progressSteps = time.Second, 10

// receivingMemory bounds the frames that are on their way in.
//
// A frame claims its whole size before it is read, so that half-read frames cannot
// block each other. Sizes have separate lanes, so that large frames never hold up small
// ones. A claim that does not fit waits, which slows a client that is too fast; and
// while one waits, the lane's slow senders lose their connections.
type receivingMemory struct {
	lanes   [3]lane
	crowded sched.Signal
}

type lane struct {
	maxFrameBytes int
	capacity      int64

	mu               sched.Mutex
	used             int64
	parked           int64     // of used; see park
	holders, waiting list.List // of *frameClaim
	// The oldest and the newest waiter take turns. The first starves nobody, and the
	// second lets a client in past a backlog of senders that have stalled.
	newestNext bool
}

// frameClaim is one frame's share of a lane. A nil one is a frame that needs none.
type frameClaim struct {
	lane    *lane
	owner   *connection
	bytes   int64
	entry   *list.Element
	granted bool
	signal  sched.Signal

	stepBytes, sinceProgress int // the reader's own
	progressAtMillis         atomic.Int64
}

func (m *receivingMemory) init(host sched.Host, capacity int64) {
	for i, share := range [...]struct{ maxFrameBytes, eighths int }{{64 << 10, 1}, {2 << 20, 4}, {math.MaxInt32, 3}} {
		m.lanes[i].maxFrameBytes, m.lanes[i].capacity = share.maxFrameBytes, capacity/8*int64(share.eighths)
		m.lanes[i].mu.Init(host, sched.RankLeaf)
	}
}

// claim waits until there is room for a frame. One that is larger than its lane has it alone.
func (m *receivingMemory) claim(t *sched.Task, owner *connection, size int) (*frameClaim, error) {
	l := &m.lanes[0]
	for i := 1; size > l.maxFrameBytes; i++ {
		l = &m.lanes[i]
	}
	claim := &frameClaim{lane: l, owner: owner, bytes: int64(bufpool.Capacity(size)), stepBytes: size / progressSteps}
	claim.excuse()
	l.mu.Lock()
	claim.entry = l.waiting.PushBack(claim)
	l.grant()
	granted := claim.granted
	l.mu.Unlock()
	if !granted {
		m.crowded.Notify()
		if err := t.Wait(&claim.signal, sched.Forever); err != nil {
			claim.release()
			return nil, err
		}
	}
	claim.expectProgress(t.Now())
	return claim, nil
}

func (l *lane) grant() {
	for l.waiting.Len() > 0 {
		next := l.waiting.Front()
		if l.newestNext {
			next = l.waiting.Back()
		}
		claim := next.Value.(*frameClaim)
		if l.used > 0 && l.used+claim.bytes > l.capacity {
			return
		}
		l.waiting.Remove(next)
		l.used, l.newestNext = l.used+claim.bytes, !l.newestNext
		claim.entry, claim.granted = l.holders.PushBack(claim), true
		claim.signal.Notify()
	}
}

func (c *frameClaim) release() {
	if c == nil {
		return
	}
	l := c.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.granted {
		l.holders.Remove(c.entry)
		l.used -= c.bytes
	} else {
		l.waiting.Remove(c.entry)
	}
	l.grant()
}

// park asks to keep the frame through a long wait that is the broker's doing. Such frames get half
// of a lane, or one of them all that it needs, so that their queue leaves room for other clients.
func (c *frameClaim) park() bool {
	if c == nil {
		return true
	}
	l := c.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.parked > 0 && l.parked+c.bytes > l.capacity/2 {
		return false
	}
	l.parked += c.bytes
	return true
}

func (c *frameClaim) unpark() {
	if c == nil {
		return
	}
	c.lane.mu.Lock()
	defer c.lane.mu.Unlock()
	c.lane.parked -= c.bytes
}

// expectProgress starts the time after which the claim counts as slow.
func (c *frameClaim) expectProgress(now time.Time) {
	if c != nil {
		c.sinceProgress = 0
		c.progressAtMillis.Store(now.UnixMilli())
	}
}

// excuse says that any delay from here on is the broker's and not the client's.
func (c *frameClaim) excuse() {
	if c != nil {
		c.progressAtMillis.Store(math.MaxInt64)
	}
}

func (c *frameClaim) received(now time.Time, count int) {
	if c == nil {
		return
	}
	c.sinceProgress += count
	if c.sinceProgress >= c.stepBytes {
		c.expectProgress(now)
	}
}

// evictSlowSenders is a task that sleeps until a claim has to wait.
func (m *receivingMemory) evictSlowSenders(t *sched.Task) {
	for t.Wait(&m.crowded, sched.Forever) == nil {
		for crowded := true; crowded; {
			crowded = false
			for i := range m.lanes {
				slow, waiting := m.lanes[i].slowHolders(t.Now())
				for _, claim := range slow {
					claim.owner.evict(limitSlowRequest, "its request has hardly moved for %v, and %d others wait for the %d bytes that it holds", slowAfter, waiting, claim.bytes)
				}
				crowded = crowded || waiting > 0
			}
			if t.Sleep(slowAfter/10) != nil {
				return
			}
		}
	}
}

func (l *lane) slowHolders(now time.Time) (slow []*frameClaim, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := l.holders.Front(); e != nil && l.waiting.Len() > 0; e = e.Next() {
		if claim := e.Value.(*frameClaim); claim.progressAtMillis.Load() < now.Add(-slowAfter).UnixMilli() {
			slow = append(slow, claim)
		}
	}
	return slow, l.waiting.Len()
}

func (m *receivingMemory) usage() (bytes int64, waiting int) {
	for i := range m.lanes {
		l := &m.lanes[i]
		l.mu.Lock()
		bytes, waiting = bytes+l.used, waiting+l.waiting.Len()
		l.mu.Unlock()
	}
	return bytes, waiting
}
