package host

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// Listen binds a TCP address.
func Listen(ctx context.Context, address string) (sys.Listener, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return listener{l.(*net.TCPListener)}, nil
}

type listener struct{ tcp *net.TCPListener }

func (l listener) Addr() netip.AddrPort { return addrPort(l.tcp.Addr()) }
func (l listener) Close() error         { return l.tcp.Close() }

func (l listener) Accept(t *sched.Task) (sys.Conn, error) {
	for {
		c, err := l.tcp.AcceptTCP()
		if err == nil {
			return conn{c}, nil
		} else if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		// Out of descriptors, most likely. The client waits in the backlog until one is free.
		if err := t.Sleep(20 * time.Millisecond); err != nil {
			return nil, err
		}
	}
}

type conn struct{ tcp *net.TCPConn }

func (c conn) Read(_ *sched.Task, p []byte) (int, error) { return c.tcp.Read(p) }
func (c conn) LocalAddr() netip.AddrPort                 { return addrPort(c.tcp.LocalAddr()) }
func (c conn) RemoteAddr() netip.AddrPort                { return addrPort(c.tcp.RemoteAddr()) }
func (c conn) Close() error                              { return c.tcp.Close() }

func (c conn) ResetOnClose() { _ = c.tcp.SetLinger(0) } // it fails only if the socket is closed

func (c conn) Write(_ *sched.Task, runs ...[]byte) error {
	if len(runs) == 1 {
		_, err := c.tcp.Write(runs[0])
		return err
	}
	buffers := net.Buffers(slices.Clone(runs)) // WriteTo consumes its slice
	_, err := buffers.WriteTo(c.tcp)
	return err
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	ap := tcp.AddrPort()
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}
