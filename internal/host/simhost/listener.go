package simhost

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// The failures of the network.
var (
	ErrRefused  = errors.New("connection refused")
	ErrReset    = errors.New("connection reset by peer")
	ErrClosed   = errors.New("use of a closed connection")
	ErrTimedOut = errors.New("i/o timeout")
	ErrInUse    = errors.New("address already in use")
)

const (
	maxBacklog         = 1024
	firstEphemeralPort = 32768
	// A dial that gets no answer is repeated, for as long as on the real host.
	dialInterval, dialTimeout = time.Second, 10 * time.Second
)

type listener struct {
	process *Process
	address netip.AddrPort
	backlog []*conn
	waiter  *thread
	closed  bool
}

// Listen binds a port on the process's own address.
func (p *Process) Listen(port uint16) (sys.Listener, error) {
	l := &listener{process: p, address: netip.AddrPortFrom(p.ip, port)}
	if p.dead {
		return nil, ErrClosed
	} else if p.world.listenerAt(l.address) != nil {
		return nil, fmt.Errorf("listen on %v: %w", l.address, ErrInUse)
	}
	p.world.listeners = append(p.world.listeners, l)
	return l, nil
}

func (w *World) listenerAt(address netip.AddrPort) *listener {
	for _, l := range w.listeners {
		if l.address == address {
			return l
		}
	}
	return nil
}

func (l *listener) Addr() netip.AddrPort { return l.address }

func (l *listener) Accept(*sched.Task) (sys.Conn, error) {
	w := l.process.world
	for w.mayWait(); !l.closed; w.block(&l.waiter, sched.Forever) {
		if len(l.backlog) > 0 {
			c := l.backlog[0]
			l.backlog = l.backlog[1:]
			return c, nil
		}
	}
	return nil, ErrClosed
}

func (l *listener) Close() error {
	if l.closed {
		return ErrClosed
	}
	l.close()
	return nil
}

func (l *listener) close() {
	w := l.process.world
	l.closed = true
	w.listeners = slices.DeleteFunc(w.listeners, func(other *listener) bool { return other == l })
	for _, c := range l.backlog {
		c.reset()
		c.close()
	}
	wake(l.waiter)
}

// Dial connects to an address of the form "10.0.0.2:9092", in one round trip.
func (p *Process) Dial(t *sched.Task, address string) (sys.Conn, error) {
	w := p.world
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("dial %s: the simulated network has only numeric addresses: %w", address, err)
	}
	out, back := route{p.ip, remote.Addr()}, route{remote.Addr(), p.ip}
	w.delay(w.latency(out) + w.latency(back))
	for waited := time.Duration(0); w.isCut(out) || w.isCut(back); waited += dialInterval {
		if waited == dialTimeout {
			return nil, fmt.Errorf("dial %s: %w", address, ErrTimedOut)
		} else if err := t.Sleep(dialInterval); err != nil {
			return nil, fmt.Errorf("dial %s: %w", address, err)
		}
	}
	l := w.listenerAt(remote)
	if l == nil || len(l.backlog) == maxBacklog || p.dead {
		return nil, fmt.Errorf("dial %s: %w", address, ErrRefused)
	}
	p.lastPort = max(p.lastPort+1, firstEphemeralPort)
	near := &conn{world: w, process: p, address: netip.AddrPortFrom(p.ip, p.lastPort)}
	far := &conn{world: w, process: l.process, address: remote, peer: near}
	near.peer = far
	p.conns, l.process.conns = append(p.conns, near), append(l.process.conns, far)
	l.backlog = append(l.backlog, far)
	wake(l.waiter)
	return near, nil
}

// ResetConnections breaks every connection of the process, at both ends, and
// loses the bytes that were on their way.
func (p *Process) ResetConnections() {
	for _, c := range p.conns {
		c.reset()
	}
}
