package peer

import (
	"errors"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// send queues a frame whose body is the runs, end to end. It is dropped if there is no connection.
func (l *link) send(kind frameKind, runs ...[]byte) {
	l.mu.Lock()
	overflowed := l.enqueue(kind, runs)
	l.mu.Unlock()
	if overflowed != nil {
		overflowed.Cancel()
	}
}

// enqueue needs the lock. It returns the connection's scope if that must be canceled, as its queue is full.
func (l *link) enqueue(kind frameKind, runs [][]byte) (overflowed *sched.Scope) {
	if l.outbound == nil {
		return nil
	}
	header, bodyBytes := frameHeader(kind, runs)
	queuedBytes := l.queuedBytes.Add(int64(frameHeaderBytes + bodyBytes))
	if queuedBytes > maxQueuedBytes {
		return l.outbound
	}
	l.queue = append(l.queue, header)
	l.queue = append(l.queue, runs...)
	l.queueFilled.Notify()
	return nil
}

// keepDialing makes one outbound connection after another, for as long as the link lasts.
func (l *link) keepDialing(t *sched.Task) {
	pause := l.network.env.Timeout / pingsPerTimeout
	for {
		attempt, relay := l.beginAttempt()
		attempt.Go("peer writer", func(t *sched.Task) {
			defer attempt.Cancel()
			conn := l.dial(t, relay)
			if conn == nil {
				return
			}
			l.relay.Store(relay)
			if relay != nil {
				l.network.env.Logger.Warn("a node cannot be reached directly, so another relays; check the network between them", "node", l.node, "relay", relay.node)
				attempt.Go("probes", l.leaveRelayWhenMended)
			}
			l.writeFrames(t, conn)
		})
		attempt.Join(t)
		err := t.Wait(&l.redial, t.Now().Add(pause))
		if errors.Is(err, sched.ErrCanceled) {
			return
		}
	}
}

// beginAttempt makes an attempt known and takes its relay in one step. Whoever chooses a relay
// cancels the attempt that is known, which must never be the one that takes that relay.
func (l *link) beginAttempt() (attempt *sched.Scope, relay *link) {
	attempt = l.scope.Child()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempt = attempt
	relay = l.nextRelay
	l.nextRelay = nil
	return attempt, relay
}

// dial returns a connection that the other side has accepted, which ends with t's scope, or nil. The relay may be nil.
func (l *link) dial(t *sched.Task, relay *link) sys.Conn {
	n := l.network
	stopTimer := n.startHandshakeTimer(t.Scope())
	defer stopTimer()
	l.mu.Lock()
	address := l.address
	self := n.self.Load()
	l.dialedAs = self
	l.mu.Unlock()
	var conn sys.Conn
	var err error
	if relay == nil {
		conn, err = n.connect(t, address)
	} else {
		conn, err = l.connectThrough(t, relay)
	}
	if err != nil {
		l.noteRefusal("", address)
		return nil
	}
	answer, err := l.greet(t, conn, greeting{Hello: *self})
	refusal := answer.Refusal
	if errors.Is(err, errNotAPeer) || errors.Is(err, ErrDistrust) {
		refusal = err.Error()
	}
	l.noteRefusal(refusal, address)
	isOutdated := n.self.Load() != self
	if err != nil || refusal != "" || isOutdated {
		return nil
	}
	if relay == nil {
		l.mu.Lock()
		l.provenAddress = address
		l.mu.Unlock()
	}
	return conn
}

// greet is the dialer's side of the handshake. It fills in the greeting's addressee and generation.
func (l *link) greet(t *sched.Task, conn sys.Conn, ours greeting) (answer greeting, err error) {
	ours.To = l.node
	ours.Generation = new(l.network.ownGeneration())
	if err := writeGreeting(t, conn, ours); err != nil {
		return greeting{}, err
	}
	return readGreeting(newFrameReader(t, conn))
}

// noteRefusal keeps the outcome of a dial, and logs a reason that is new. An empty one is no refusal.
func (l *link) noteRefusal(reason, address string) {
	l.mu.Lock()
	isNew := reason != "" && reason != l.refusal
	l.refusal = reason
	l.mu.Unlock()
	if isNew {
		l.network.env.Logger.Warn("a node refuses this one", "node", l.node, "address", address, "reason", reason)
	}
}

// writeFrames makes conn the outbound connection until it ends. Each write takes the whole queue.
func (l *link) writeFrames(t *sched.Task, conn sys.Conn) {
	scope := t.Scope()
	scope.Go("peer watcher", func(t *sched.Task) {
		_, _ = conn.Read(t, make([]byte, 1)) // nothing comes this way but the end
		scope.Cancel()
	})
	var queueFilled sched.Signal
	l.update(t.Now(), func() {
		l.outbound = scope
		l.queueFilled = &queueFilled
		l.dialedAt = t.Now()
	})
	defer func() {
		l.update(t.Now(), func() {
			l.outbound = nil
			l.queue = nil
		})
		l.queuedBytes.Store(0)
	}()
	l.network.env.Handler.Dialed(l.node)
	l.ping(t.Now())
	var runs [][]byte
	for t.Wait(&queueFilled, sched.Forever) == nil {
		l.mu.Lock()
		runs, l.queue = l.queue, runs[:0] // the two slices take turns
		size := l.queuedBytes.Load()
		l.mu.Unlock()
		if len(runs) > 0 {
			if err := conn.Write(t, runs...); err != nil {
				return
			}
		}
		clear(runs)
		l.queuedBytes.Add(-size)
	}
}
