package peer

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// This file takes a link round a break in the network. A node that cannot reach another dials a third
// that reaches both, and that one passes the connection's bytes on. The two ends greet each other as
// ever, so a relayed connection keeps every promise of a direct one, and no other package can tell.

const (
	// maxRelayed bounds the connections that a node passes on.
	maxRelayed = 1024
	// relayBufferBytes is what a relayed connection holds in each direction.
	relayBufferBytes = 64 << 10
	// timeoutsBetweenProbes is how often a relayed link tries the direct way.
	timeoutsBetweenProbes = 10
)

var errNoRelay = errors.New("the node does not relay")

func (l *link) isDirect() bool { return l.alive.Load() && l.relay.Load() == nil }

func (n *Network) unreachableDirectly() []int32 {
	var nodes []int32
	for _, l := range *n.links.Load() {
		if !l.isDirect() {
			nodes = append(nodes, l.node)
		}
	}
	return nodes
}

// Relay returns the node through which this one reaches another, if it does not do so directly.
func (n *Network) Relay(node int32) (relay int32, isRelayed bool) {
	l := n.link(node)
	if l == nil {
		return -1, false
	}
	through := l.relay.Load()
	if through == nil || !l.alive.Load() {
		return -1, false
	}
	return through.node, true
}

// relaysTo lists the links whose nodes say that they reach another.
func (n *Network) relaysTo(node int32) []*link {
	var relays []*link
	for _, l := range *n.links.Load() {
		l.mu.Lock()
		offers := l.lastPing.relays && !slices.Contains(l.lastPing.unreachable, node)
		l.mu.Unlock()
		if offers && l.isDirect() {
			relays = append(relays, l)
		}
	}
	return relays
}

// considerRelay has the next dial go through a relay, once the node has been down for a whole timeout
// in which another one reached it. A node that has died is soon down for all, and gets none.
func (l *link) considerRelay(now time.Time) {
	n := l.network
	var relays []*link
	if !l.alive.Load() {
		relays = n.relaysTo(l.node)
	}
	switch {
	case len(relays) == 0:
		l.relayDueAt = time.Time{}
	case l.relayDueAt.IsZero():
		l.relayDueAt = now.Add(n.env.Timeout)
	case !now.Before(l.relayDueAt):
		l.relayDueAt = now.Add(idleTimeouts * n.env.Timeout)
		l.mu.Lock()
		l.nextRelay = relays[n.env.Scope.Host().Random()%uint64(len(relays))]
		attempt := l.attempt
		l.mu.Unlock()
		l.redial.Notify()
		attempt.Cancel()
	}
}

// connect opens a connection that ends with t's scope.
func (n *Network) connect(t *sched.Task, address string) (sys.Conn, error) {
	conn, err := n.env.Dial(t, address)
	if err == nil {
		t.Scope().OnCancel(func() { _ = conn.Close() })
	}
	return conn, err
}

// connectAgain connects to the address at which the node has answered. Any greeting can name another.
func (l *link) connectAgain(t *sched.Task) (sys.Conn, error) {
	l.mu.Lock()
	address := l.provenAddress
	l.mu.Unlock()
	return l.network.connect(t, address)
}

// connectThrough is connect by way of another node.
func (l *link) connectThrough(t *sched.Task, relay *link) (sys.Conn, error) {
	conn, err := relay.connectAgain(t)
	if err != nil {
		return nil, err
	}
	answer, err := relay.greet(t, conn, greeting{Hello: *l.network.self.Load(), Onward: &l.node})
	if err != nil || answer.Refusal != "" {
		return nil, errNoRelay
	}
	return conn, nil
}

// passOn is the relay's side. It dials only a node that it has a link to, at an address where that has answered.
func (n *Network) passOn(t *sched.Task, frames *frameReader, to int32) {
	defer n.relayed.Add(-1)
	target := n.link(to)
	if n.relayed.Add(1) > maxRelayed || target == nil || !target.isDirect() {
		return
	}
	stopTimer := n.startHandshakeTimer(t.Scope())
	onward, err := target.connectAgain(t)
	stopTimer()
	if err != nil {
		return
	}
	t.Scope().Go("relay", func(t *sched.Task) {
		copyBytes(t, frames.conn, func(p []byte) (int, error) { return onward.Read(t, p) })
	})
	// The dialer pings, so a connection that has gone silent leads nowhere.
	var heard sched.Signal
	frames.onRead = heard.Notify
	t.Scope().Go("relay timer", func(t *sched.Task) {
		for t.Wait(&heard, t.Now().Add(idleTimeouts*n.env.Timeout)) == nil {
			// Each read gives it more time.
		}
		t.Scope().Cancel()
	})
	copyBytes(t, onward, frames.in.Read)
}

// copyBytes cancels t's scope when either side ends.
func copyBytes(t *sched.Task, to sys.Conn, read func([]byte) (int, error)) {
	defer t.Scope().Cancel()
	buffer := make([]byte, relayBufferBytes)
	for {
		size, err := read(buffer)
		if err != nil || to.Write(t, buffer[:size]) != nil {
			return
		}
	}
}

// leaveRelayWhenMended ends a relayed connection, whose scope t has, once the node answers directly.
func (l *link) leaveRelayWhenMended(t *sched.Task) {
	n := l.network
	for t.Sleep(timeoutsBetweenProbes*n.env.Timeout) == nil {
		var err error
		probe := t.Scope().Child()
		probe.Go("probe", func(t *sched.Task) {
			defer probe.Cancel()
			n.startHandshakeTimer(probe)
			err = l.probe(t)
		})
		probe.Join(t)
		if err == nil {
			n.env.Logger.Info("a node can be reached directly again", "node", l.node)
			l.redial.Notify()
			t.Scope().Cancel()
		}
	}
}

func (l *link) probe(t *sched.Task) error {
	const paddingBytes = 3000 // a link that loses only full packets is not mended
	l.mu.Lock()
	address := l.address
	l.mu.Unlock()
	conn, err := l.network.connect(t, address)
	if err != nil {
		return err
	}
	answer, err := l.greet(t, conn, greeting{Hello: *l.network.self.Load(), Probe: strings.Repeat(".", paddingBytes)})
	if err == nil && answer.Refusal != "" {
		return errors.New(answer.Refusal)
	}
	return err
}
