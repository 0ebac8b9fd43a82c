package peer

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	congestedBytes = 32 << 20
	// maxQueuedBytes is where a connection is given up, as nothing within one may be lost.
	maxQueuedBytes = congestedBytes + 2*maxFrameBytes
)

// link is the two connections between this node and another.
type link struct {
	network *Network
	node    int32
	scope   *sched.Scope

	alive       atomic.Bool
	heardAt     atomic.Int64 // as a duration since the network began, which no change of the clock disturbs
	queuedBytes atomic.Int64
	serving     atomic.Int32 // calls
	redial      sched.Signal
	listening   *sched.Semaphore // a connection's messages all come before the next one's

	mu       sched.Mutex
	address  string
	hello    Hello
	refusal  string
	in, out  *sched.Scope // of each connection; nil while there is none
	dialedAt time.Time
	dialedAs *Hello
	hearsUs  bool
	queue    [][]byte
	queued   *sched.Signal // of the writer
	calls    []*call
	lastCall uint64
}

func newLink(n *Network, peer Address) *link {
	l := &link{network: n, node: peer.ID, address: peer.Address, scope: n.env.Scope.Child(), listening: sched.NewSemaphore(1)}
	l.mu.Init(n.env.Scope.Host(), sched.RankPeer)
	l.lastCall = n.env.Scope.Host().Random() // so that no reply to an earlier process fits
	l.scope.OnCancel(func() { n.env.Scope.Go("hang up", func(*sched.Task) { l.hangUp() }) })
	return l
}

func (l *link) send(kind frameKind, runs ...[]byte) {
	header, size := frameHeader(kind, runs)
	l.mu.Lock()
	out := l.out
	overflows := out != nil && l.queuedBytes.Add(int64(size+frameHeaderBytes)) > maxQueuedBytes
	if out != nil && !overflows {
		l.queue = append(append(l.queue, header), runs...)
		l.queued.Notify()
	}
	l.mu.Unlock()
	if overflows {
		out.Cancel()
	}
}

func (l *link) hangUp() {
	l.mu.Lock()
	scopes := []*sched.Scope{l.in, l.out}
	l.mu.Unlock()
	for _, scope := range scopes {
		if scope != nil {
			scope.Cancel()
		}
	}
}

func (l *link) silence(now time.Time) time.Duration {
	return now.Sub(l.network.began) - time.Duration(l.heardAt.Load())
}

func (l *link) hears(now time.Time) bool {
	return l.in != nil && l.silence(now) < l.network.env.Timeout
}

// check pings, and gives up connections that lead nowhere.
func (l *link) check(now time.Time) {
	limit := patience * l.network.env.Timeout
	l.mu.Lock()
	futile := l.out != nil && (l.dialedAs != l.network.self.Load() || !l.alive.Load() && now.Sub(l.dialedAt) > limit && (!l.hearsUs || l.silence(now) > limit))
	l.mu.Unlock()
	if futile {
		l.hangUp()
	}
	l.update(now, func() {})
	l.ping(now)
}

func (l *link) ping(now time.Time) {
	l.mu.Lock()
	body := []byte{0}
	if l.hears(now) {
		body[0] = 1
	}
	l.mu.Unlock()
	l.send(pingFrame, binary.AppendVarint(body, l.network.ownGeneration()))
}

// update makes a change under the lock, and draws the consequences.
func (l *link) update(now time.Time, change func()) {
	l.mu.Lock()
	in, out := l.in, l.out
	change()
	alive := l.out != nil && l.hears(now) && l.hearsUs
	changed := l.alive.Swap(alive) != alive
	if !alive || in != l.in || out != l.out {
		l.failCalls()
	}
	l.mu.Unlock()
	if changed {
		l.network.env.Handler.AliveChanged(l.node)
	}
}

func (l *link) keepDialing(t *sched.Task) {
	for {
		attempt := l.scope.Child()
		attempt.Go("peer writer", func(t *sched.Task) {
			defer attempt.Cancel()
			if conn := l.dial(t); conn != nil {
				l.write(t, conn)
			}
		})
		attempt.Join(t)
		if errors.Is(t.Wait(&l.redial, t.Now().Add(l.network.env.Timeout/pingsPerTimeout)), sched.ErrCanceled) {
			return
		}
	}
}

// dial returns a connection that the other side has welcomed, which ends with t's scope.
func (l *link) dial(t *sched.Task) sys.Conn {
	n := l.network
	defer n.unlessSlow(t.Scope())()
	l.mu.Lock()
	address, self := l.address, n.self.Load()
	l.dialedAs = self
	l.mu.Unlock()
	conn, err := n.env.Dial(t, address)
	if err != nil {
		l.noteRefusal("", address)
		return nil
	}
	t.Scope().OnCancel(func() { _ = conn.Close() })
	var answer greeting
	if err = writeGreeting(t, conn, greeting{Hello: *self, To: l.node, Generation: new(n.ownGeneration())}); err == nil {
		answer, err = readGreeting(newFrameReader(t, conn))
	}
	if errors.Is(err, errNotAPeer) || errors.Is(err, ErrDistrust) {
		answer.Refusal = err.Error()
	}
	if l.noteRefusal(answer.Refusal, address); err != nil || answer.Refusal != "" || n.self.Load() != self {
		return nil
	}
	return conn
}

func (l *link) noteRefusal(reason, address string) {
	l.mu.Lock()
	isNew := reason != "" && reason != l.refusal
	l.refusal = reason
	l.mu.Unlock()
	if isNew {
		l.network.env.Logger.Warn("a node refuses this one", "node", l.node, "address", address, "reason", reason)
	}
}

func (l *link) write(t *sched.Task, conn sys.Conn) {
	scope := t.Scope()
	scope.Go("peer watcher", func(t *sched.Task) {
		_, _ = conn.Read(t, make([]byte, 1)) // nothing comes this way but the end
		scope.Cancel()
	})
	var queued sched.Signal
	l.update(t.Now(), func() { l.out, l.queued, l.dialedAt = scope, &queued, t.Now() })
	defer func() {
		l.update(t.Now(), func() { l.out, l.queue = nil, nil })
		l.queuedBytes.Store(0)
	}()
	l.network.env.Handler.Dialed(l.node)
	l.ping(t.Now())
	var runs [][]byte
	for t.Wait(&queued, sched.Forever) == nil {
		l.mu.Lock()
		runs, l.queue = l.queue, runs[:0]
		size := l.queuedBytes.Load()
		l.mu.Unlock()
		if len(runs) > 0 && conn.Write(t, runs...) != nil {
			return
		}
		clear(runs)
		l.queuedBytes.Add(-size)
	}
}

// listen reads a connection from the node until it ends, or another takes its place.
func (l *link) listen(t *sched.Task, hello Hello, frames *frameReader) {
	l.mu.Lock()
	former := l.in
	l.mu.Unlock()
	if former != nil {
		former.Cancel()
	}
	if l.listening.Acquire(t, 1) != nil {
		return
	}
	defer l.listening.Release(1)

	handler := l.network.env.Handler
	handler.Accepted(l.node)
	frames.onRead = func() { l.heardAt.Store(int64(t.Now().Sub(l.network.began))) }
	frames.onRead()
	l.update(t.Now(), func() {
		if hasMoved := l.hello.Address != "" && l.hello.Address != hello.Address; hasMoved {
			l.address = hello.Address
		}
		l.in, l.hello, l.hearsUs = t.Scope(), hello, false
	})
	defer func() { l.update(t.Now(), func() { l.in, l.hearsUs = nil, false }) }()
	l.redial.Notify()
	l.ping(t.Now())
	for {
		kind, body, err := frames.next(maxFrameBytes)
		if err != nil || l.scope.Canceled() {
			return
		}
		switch kind {
		case pingFrame:
			l.update(t.Now(), func() { l.hearsUs = len(body) > 0 && body[0] == 1 })
			if len(body) > 1 {
				generation, _ := binary.Varint(body[1:])
				l.network.NoteGeneration(hello.Disk, generation)
			}
		case messageFrame:
			handler.Receive(l.node, body)
		case callFrame:
			l.serve(t.Scope(), body)
		case replyFrame:
			l.settle(body)
		default:
			// A later version may send more than this one knows.
		}
	}
}
