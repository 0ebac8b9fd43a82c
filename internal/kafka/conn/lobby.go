package conn

import (
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// startPatience is how long clients wait in a listener's backlog for a node that is starting. Most starts are
// over by then. One that is not may take for ever, and its clients should try another node.
const startPatience = 3 * time.Second

// lobby is a listener that closes the connections which come during a long start. Server.Serve opens it before it
// returns, so no client that was told that the node is ready can be turned away.
//
// Nothing but a client or Close interrupts an Accept, so the task that turns clients away is left in its last one,
// and passes on what that returns.
type lobby struct {
	sys.Listener
	state          atomic.Int32
	owesLast       bool // the next Accept returns last and lastErr
	last           sys.Conn
	lastErr        error
	ended, hasLast sched.Signal
}

// The states of a lobby.
const (
	lobbyWaiting = iota
	lobbyTurningAway
	lobbyOpen
)

// TurnAwayUntilServed returns a listener that leaves no client hanging while its node is not ready. Its task ends when the listener is served or closed.
func TurnAwayUntilServed(scope *sched.Scope, listener sys.Listener) sys.Listener {
	l := &lobby{Listener: listener}
	scope.Go("lobby", func(t *sched.Task) {
		_ = t.Wait(&l.ended, t.Now().Add(startPatience))
		if l.state.CompareAndSwap(lobbyWaiting, lobbyTurningAway) {
			l.turnAway(t)
		}
	})
	return l
}

func (l *lobby) turnAway(t *sched.Task) {
	defer l.hasLast.Notify()
	for {
		l.last, l.lastErr = l.Listener.Accept(t)
		if l.lastErr != nil || l.state.Load() == lobbyOpen {
			return
		}
		_ = l.last.Close()
	}
}

// open must be called before the first Accept.
func (l *lobby) open() {
	l.owesLast = l.state.Swap(lobbyOpen) == lobbyTurningAway
	l.ended.Notify()
}

func (l *lobby) Accept(t *sched.Task) (sys.Conn, error) {
	if !l.owesLast {
		return l.Listener.Accept(t)
	}
	l.owesLast = false
	if err := t.Wait(&l.hasLast, sched.Forever); err != nil {
		return nil, err
	}
	return l.last, l.lastErr
}

func (l *lobby) Close() error {
	l.ended.Notify()
	return l.Listener.Close()
}
