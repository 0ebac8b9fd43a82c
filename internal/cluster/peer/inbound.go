package peer

import (
	"github.com/weirmq/weir/internal/base/sched"
)

// maxHandshakes bounds the connections that have not said who they are.
const maxHandshakes = 256

// acceptConnections gives each connection to the listener a task of its own.
func (n *Network) acceptConnections(t *sched.Task) {
	for {
		conn, err := n.env.Listener.Accept(t)
		if err != nil {
			return
		}
		handshakes := n.handshakes.Add(1)
		if handshakes > maxHandshakes {
			n.handshakes.Add(-1)
			_ = conn.Close()
			continue
		}
		scope := n.env.Scope.Child()
		scope.OnCancel(func() { _ = conn.Close() })
		scope.Go("peer reader", func(t *sched.Task) {
			defer scope.Cancel()
			frames := newFrameReader(t, conn)
			theirs, ok := n.answerGreeting(t, frames)
			n.handshakes.Add(-1)
			switch {
			case !ok, theirs.Probe != "":
			case theirs.Onward != nil:
				n.passOn(t, frames, *theirs.Onward)
			default:
				l := n.add(Address{ID: theirs.Node, Address: theirs.Address})
				l.readFrames(t, theirs.Hello, frames)
			}
		})
	}
}

// readFrames makes a connection the inbound one until it ends, or another takes its place.
func (l *link) readFrames(t *sched.Task, hello Hello, frames *frameReader) {
	l.mu.Lock()
	former := l.inbound
	l.mu.Unlock()
	if former != nil {
		former.Cancel()
	}
	if err := l.readerTurn.Acquire(t, 1); err != nil {
		return
	}
	defer l.readerTurn.Release(1)

	l.network.env.Handler.Accepted(l.node)
	// Any byte is a sign of life, as a ping may be stuck behind a long frame.
	frames.onRead = func() { l.heardAt.Store(int64(t.Now().Sub(l.network.began))) }
	frames.onRead()
	l.update(t.Now(), func() {
		hasMoved := l.hello.Address != "" && l.hello.Address != hello.Address
		if hasMoved {
			l.address = hello.Address
		}
		l.inbound = t.Scope()
		l.hello = hello
		l.lastPing = ping{}
	})
	defer func() {
		l.update(t.Now(), func() {
			l.inbound = nil
			l.lastPing = ping{}
		})
	}()
	l.redial.Notify()
	l.ping(t.Now())
	for {
		kind, body, err := frames.next(maxFrameBytes)
		if err != nil || l.scope.Canceled() {
			return
		}
		switch kind {
		case pingFrame:
			l.handlePing(t.Now(), hello.Disk, decodePing(body))
		case messageFrame:
			l.network.env.Handler.Receive(l.node, body)
		case callFrame:
			l.handleCall(t.Scope(), body)
		case replyFrame:
			l.handleReply(body)
		default:
			// A later version may send more than this one knows.
		}
	}
}
