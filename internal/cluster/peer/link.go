package peer

import (
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
)

const (
	// congestedBytes is how much may wait for a node before bulk should hold off.
	congestedBytes = 32 << 20
	// maxQueuedBytes is where a connection is given up, as nothing within one may be lost.
	maxQueuedBytes = congestedBytes + 2*maxFrameBytes
)

// link is the two connections between this node and another: the outbound one, which this node
// dials and only writes to (outbound.go), and the inbound one, which it only reads (inbound.go).
// With one for each direction, two nodes that dial each other at once need not agree on which to keep.
//
// The other node is alive while there are both connections, it has been heard within the timeout, and
// its last ping said that it hears this one. A fault in one direction thus shows on both sides, and no
// node goes on following a leader that cannot hear it.
//
// Invariants:
//   - Frames leave in the order of send, and none is dropped while its connection lasts. A sender
//     never waits: a queue that grows too long ends the connection.
//   - One inbound connection is read at a time, so all its messages come before the next one's.
//   - alive changes only in update. Every pending call fails there once the node is down or either
//     connection changes, since its request or its reply may have been lost.
//   - The handler is never called under mu.
type link struct {
	network *Network
	node    int32
	scope   *sched.Scope

	alive       atomic.Bool
	condition   atomic.Uint32        // by the node's last ping
	relay       atomic.Pointer[link] // that the outbound connection goes through; nil if it is direct
	relayDueAt  time.Time            // belongs to tick; see considerRelay
	heardAt     atomic.Int64         // as a duration since the network began, which no change of the clock disturbs
	queuedBytes atomic.Int64
	servedCalls atomic.Int32     // that the handler is working on
	redial      sched.Signal     // cuts short the pause between two dials
	readerTurn  *sched.Semaphore // held by the task that reads the inbound connection

	mu      sched.Mutex // guards all below
	address string

	inbound  *sched.Scope // of the connection; nil while there is none
	hello    Hello        // that the latest one began with
	lastPing ping         // on that connection

	attempt       *sched.Scope // of the latest dial, and then of its connection
	nextRelay     *link        // for the next dial alone
	outbound      *sched.Scope // of the connection; nil while there is none
	refusal       string       // of the latest dial
	provenAddress string       // at which the node last answered a direct greeting
	dialedAt      time.Time
	dialedAs      *Hello // what this node said of itself then
	queue         [][]byte
	queueFilled   *sched.Signal // wakes the writer

	pendingCalls []*call
	lastCallID   uint64
}

func newLink(n *Network, peer Address) *link {
	l := &link{network: n, node: peer.ID, address: peer.Address, scope: n.env.Scope.Child(), readerTurn: sched.NewSemaphore(1)}
	l.attempt = l.scope.Child()
	l.mu.Init(n.env.Scope.Host(), sched.RankPeer)
	l.lastCallID = n.env.Scope.Host().Random() // so that no reply to an earlier process fits
	l.scope.OnCancel(func() {
		n.env.Scope.Go("hang up", func(*sched.Task) { l.disconnect() })
	})
	return l
}

// disconnect ends both connections. The dialer tries again unless the link has been removed.
func (l *link) disconnect() {
	l.mu.Lock()
	scopes := []*sched.Scope{l.inbound, l.outbound}
	l.mu.Unlock()
	for _, scope := range scopes {
		if scope != nil {
			scope.Cancel()
		}
	}
}

// silence is how long ago the last byte came from the node.
func (l *link) silence(now time.Time) time.Duration {
	return now.Sub(l.network.began) - time.Duration(l.heardAt.Load())
}

// hears needs the lock.
func (l *link) hears(now time.Time) bool {
	return l.inbound != nil && l.silence(now) < l.network.env.Timeout
}

// tick runs several times in each timeout. It notices a silent node, and pings.
func (l *link) tick(now time.Time) {
	if l.needsNewConnections(now) {
		l.redo(now)
	}
	l.update(now, func() {})
	l.considerRelay(now)
	l.ping(now)
}

// redo ends the connections that are of no use. If the node can be heard and only does not hear this one, the
// inbound connection stays: it may have just come through a relay, which the node would not try again for some time.
func (l *link) redo(now time.Time) {
	l.mu.Lock()
	outbound := l.outbound
	isInboundSound := l.hears(now) && l.dialedAs == l.network.self.Load()
	l.mu.Unlock()
	if isInboundSound && outbound != nil {
		outbound.Cancel()
	} else {
		l.disconnect()
	}
}

// needsNewConnections tells whether this node's greeting is out of date, or the connections lead nowhere.
func (l *link) needsNewConnections(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.outbound == nil {
		return false
	}
	if l.dialedAs != l.network.self.Load() {
		return true
	}
	limit := idleTimeouts * l.network.env.Timeout
	if l.alive.Load() || now.Sub(l.dialedAt) <= limit {
		return false
	}
	return !l.lastPing.hearsReceiver || l.silence(now) > limit
}

// update makes a change under the lock, and then works out whether the node is alive.
func (l *link) update(now time.Time, change func()) {
	l.mu.Lock()
	formerInbound, formerOutbound := l.inbound, l.outbound
	change()
	alive := l.outbound != nil && l.hears(now) && l.lastPing.hearsReceiver
	wasAlive := l.alive.Swap(alive)
	if !alive || l.inbound != formerInbound || l.outbound != formerOutbound {
		l.failCalls()
	}
	l.mu.Unlock()
	if alive != wasAlive {
		l.network.env.Handler.AliveChanged(l.node)
	}
}
