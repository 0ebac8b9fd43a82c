package replica

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// A copy's pieces grow from firstPieceBytes to chunkBytes, so that many small logs fit a window at once.
	firstPieceBytes, pieceGrowth = chunkBytes / 16, 4
	// maxYield bounds how long a piece waits for the journal.
	maxYield = time.Second
	// renewalPosition, as the number of a chunk, only renews the export's lease. The call is refused.
	renewalPosition = -1
)

// pieceTerms follow the key and the number of a read or a chunk. A request without them, as from an
// older node, gets a whole chunk at once.
type pieceTerms struct {
	// maxBytes, if it is chunkBytes, yields to a batch that is larger.
	maxBytes    int64
	mayThrottle bool
	// waited keeps the copy's place at the source's throttle from one call to the next.
	waited time.Duration
}

func (p pieceTerms) appendTo(out []byte) []byte {
	out = kbin.AppendInt64(out, p.maxBytes)
	out = kbin.AppendBool(out, p.mayThrottle)
	return kbin.AppendInt64(out, int64(p.waited))
}

// servePiece is the source's side of a copier. in holds the rest of the request.
func (g *Group) servePiece(t *sched.Task, in *kbin.Reader, read func(maxBytes int64) ([]byte, error)) ([]byte, error) {
	terms := pieceTerms{maxBytes: in.Int64(), mayThrottle: in.Bool(), waited: time.Duration(in.Int64())}
	if !in.Ok() {
		return read(chunkBytes)
	}
	if terms.maxBytes <= 0 || terms.maxBytes > chunkBytes {
		return nil, errMalformed
	}
	n := g.node
	if !terms.mayThrottle || !n.sending.covers(g, n.env.Node) {
		return read(terms.maxBytes)
	}
	return n.sending.pass(t, t.Now().Add(-terms.waited), terms.maxBytes, func() ([]byte, error) { return read(terms.maxBytes) })
}

// copier fetches the pieces of one copy, within the throttles and its lane's window. A piece keeps
// its room in the window until the next is asked for, or until release.
type copier struct {
	group      *Group
	source     int32
	pieceBytes int64
	window     *sched.Semaphore // nil unless it holds room
	heldBytes  int64
	isFetching atomic.Bool
}

func (g *Group) newCopier(source int32) *copier {
	return &copier{group: g, source: source, pieceBytes: firstPieceBytes}
}

// fetch makes a read or a chunk call. It waits for as long as a throttle demands.
func (c *copier) fetch(t *sched.Task, method string, number int64) ([]byte, error) {
	c.isFetching.Store(true)
	defer c.isFetching.Store(false)
	since := t.Now()
	for {
		c.release()
		data, err := c.tryFetch(t, method, number, since)
		switch {
		case errors.Is(err, errThrottled):
		case err != nil:
			c.release()
			return nil, err
		case len(data) == 0 && c.pieceBytes < chunkBytes: // the next batch is larger
			c.pieceBytes = chunkBytes
		default:
			c.pieceBytes = min(c.pieceBytes*pieceGrowth, chunkBytes)
			return data, nil
		}
	}
}

func (c *copier) tryFetch(t *sched.Task, method string, number int64, since time.Time) ([]byte, error) {
	g, n := c.group, c.group.node
	lane := g.laneFor(c.source)
	ask := func() ([]byte, error) {
		if err := n.lanes.windows[lane].Acquire(t, c.pieceBytes); err != nil {
			return nil, err
		}
		c.window = n.lanes.windows[lane]
		c.heldBytes = c.pieceBytes
		if c.pieceBytes == chunkBytes && lane >= ordinaryLane {
			n.yieldToWrites(t)
		}
		if !g.hasRoomToCopy() {
			return nil, errNoRoomToCopy
		}
		terms := pieceTerms{maxBytes: c.pieceBytes, mayThrottle: lane == throttledLane, waited: t.Now().Sub(since)}
		return n.env.Network.Call(t, c.source, method, terms.appendTo(encodeCopyRequest(g.key, number)), t.Now().Add(copyTimeout))
	}
	if lane == throttledLane && n.receiving.covers(g, n.env.Node) {
		return n.receiving.pass(t, since, c.pieceBytes, ask)
	}
	return ask()
}

func (c *copier) release() {
	if c.window != nil {
		c.window.Release(c.heldBytes)
		c.window = nil
	}
}

// keepLease renews the source's export while the copier waits for a piece, until stop is called.
// The lease of a copy that hangs on its own disk still lapses.
func (c *copier) keepLease(t *sched.Task) (stop func()) {
	const renewalsPerLease = 4
	scope := t.Scope().Child()
	scope.Go("export renewal", func(t *sched.Task) {
		for t.Sleep(copyTimeout/renewalsPerLease) == nil {
			if c.isFetching.Load() {
				_, _ = c.group.call(t, c.source, chunkMethod, renewalPosition)
			}
		}
	})
	return scope.Cancel
}

// yieldToWrites waits for the journal's sync under way, if there is one. Copies thus slow down
// as soon as they make the disk slow for clients.
func (n *Node) yieldToWrites(t *sched.Task) {
	journal := n.env.Journal
	next := journal.Synced() + 1
	if !journal.IsSyncing() {
		return
	}
	var moved sched.Signal
	if synced, err := journal.Await(next, &moved); !synced && err == nil {
		_ = t.Wait(&moved, t.Now().Add(maxYield))
	}
}
