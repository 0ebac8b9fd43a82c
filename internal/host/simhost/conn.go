package simhost

import (
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// windowBytes is how much may be sent and not yet read.
const windowBytes = 256 << 10

// conn is one end of a connection.
type conn struct {
	world   *World
	process *Process
	address netip.AddrPort
	peer    *conn

	incoming       []segment
	incomingBytes  int
	lastArrival    time.Time
	closed, broken bool
	reader, writer *thread
	// What a cut keeps from this end.
	held      [][]byte
	resetHeld bool
}

// segment is bytes on their way, or the end of the stream if it has none.
type segment struct {
	arrival time.Time
	data    []byte
}

func (c *conn) LocalAddr() netip.AddrPort  { return c.address }
func (c *conn) RemoteAddr() netip.AddrPort { return c.peer.address }

func (c *conn) failure() error {
	switch {
	case c.closed:
		return ErrClosed
	case c.broken:
		return ErrReset
	}
	return nil
}

func (c *conn) Read(_ *sched.Task, p []byte) (int, error) {
	w := c.world
	for w.mayWait(); c.failure() == nil; {
		if len(c.incoming) == 0 {
			w.block(&c.reader, sched.Forever)
			continue
		}
		first := &c.incoming[0]
		if first.arrival.After(w.Now()) {
			w.block(&c.reader, first.arrival)
			continue
		} else if len(first.data) == 0 {
			return 0, io.EOF
		}
		n := copy(p, first.data)
		first.data = first.data[n:]
		if len(first.data) == 0 {
			c.incoming = c.incoming[1:]
		}
		c.incomingBytes -= n
		wake(c.peer.writer)
		return n, nil
	}
	return 0, c.failure()
}

func (c *conn) Write(_ *sched.Task, runs ...[]byte) error {
	w, data := c.world, slices.Concat(runs...)
	for w.mayWait(); c.failure() == nil && len(data) > 0; {
		if c.peer.closed && len(c.held) == 0 {
			if w.Now().Before(c.lastArrival) {
				return nil // the news of the close is still on its way
			}
			return ErrReset
		}
		length := min(len(data), windowBytes-c.peer.incomingBytes)
		if length == 0 {
			w.block(&c.writer, sched.Forever)
			continue
		}
		if w.options.Latency.Max > w.options.Latency.Min && w.networkRandom.IntN(16) == 0 {
			length = 1 + w.networkRandom.IntN(length) // frames do not always arrive whole
		}
		w.Observe(data[:length])
		w.sent += length
		c.peer.receive(data[:length])
		data = data[length:]
	}
	return c.failure()
}

func (c *conn) receive(data []byte) {
	c.incomingBytes += len(data)
	if c.world.isCut(c.inbound()) {
		c.held = append(c.held, data)
	} else {
		c.deliver(data)
	}
}

func (c *conn) deliver(data []byte) {
	if arrival := c.world.Now().Add(c.world.latency(c.inbound())); arrival.After(c.lastArrival) {
		c.lastArrival = arrival
	}
	c.incoming = append(c.incoming, segment{arrival: c.lastArrival, data: data})
	wake(c.reader)
}

func (c *conn) SendFile(t *sched.Task, file sys.File, position, length int64) error {
	return sys.CopyFile(t, c, file, position, length)
}

func (c *conn) Close() error {
	if c.closed {
		return ErrClosed
	}
	c.close()
	return nil
}

func (c *conn) close() {
	c.closed, c.incoming = true, nil
	c.process.conns = slices.DeleteFunc(c.process.conns, func(other *conn) bool { return other == c })
	c.peer.receive(nil)
	wake(c.reader)
	wake(c.writer)
	wake(c.peer.writer)
}

func (c *conn) reset() {
	c.breakOff()
	if c.world.isCut(c.peer.inbound()) {
		c.peer.resetHeld = true
	} else {
		c.peer.breakOff()
	}
}

func (c *conn) breakOff() {
	c.broken = true
	wake(c.reader)
	wake(c.writer)
}
