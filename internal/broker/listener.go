package broker

import (
	"cmp"
	"math"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
)

// Listener is a socket that clients connect to, with the address that metadata
// gives them. An empty host or a port of 0 stands for the one they connected to.
type Listener struct {
	sys.Listener
	Security
	Name           string
	AdvertisedHost string
	AdvertisedPort uint16
}

// Serve accepts clients until Close, which also closes the listeners. It does not wait.
func (b *Broker) Serve(listeners ...Listener) {
	turn := sched.NewSemaphore(1)
	for _, l := range listeners {
		b.accepting.OnCancel(func() { _ = l.Close() })
		b.serving.Go("listener", func(t *sched.Task) {
			for {
				conn, err := l.Accept(t)
				if err != nil {
					return
				}
				b.admit(t, l, conn)
				b.paceConnections(t, turn)
			}
		})
	}
}

// paceConnections holds a listener back after a connection. The listeners take turns, so the rate is for all together.
func (b *Broker) paceConnections(t *sched.Task, turn *sched.Semaphore) {
	const shortestPause = 10 * time.Microsecond // no machine accepts faster
	pause := time.Second / time.Duration(config.MaxConnectionRate.Get(b.settings()))
	if pause < shortestPause || turn.Acquire(t, 1) != nil {
		return
	}
	defer turn.Release(1)
	_ = t.Sleep(pause) // the next Accept sees the end of the scope too
}

func (b *Broker) admit(t *sched.Task, l Listener, conn sys.Conn) {
	local := conn.LocalAddr()
	c := &connection{
		broker: b, conn: conn, listener: &l,
		advertisedHost: cmp.Or(l.AdvertisedHost, local.Addr().String()),
		advertisedPort: int32(cmp.Or(l.AdvertisedPort, local.Port())),
		caller:         Caller{Principal: Anonymous, Address: conn.RemoteAddr().Addr()},
		clientHost:     "/" + conn.RemoteAddr().Addr().String(),
	}
	c.scope = b.serving.Child()
	c.scope.OnCancel(func() { _ = conn.Close() })
	c.touch()
	if b.makeRoomFor(t, c) {
		c.start()
	}
}

// maxConnections also names what sets the limit.
func (b *Broker) maxConnections() (most int, bound string) {
	most, bound = config.MaxConnections.Get(b.settings()), "max.connections"
	if sockets := b.options.maxSockets(); sockets < most {
		most, bound = sockets, "ulimit -n"
	}
	if affordable := b.connections.limits.connections; affordable < most {
		most, bound = affordable, "the broker's memory"
	}
	return most, bound
}

// makeRoomFor enters a connection in the table, or closes it.
func (b *Broker) makeRoomFor(t *sched.Task, c *connection) bool {
	most, bound := b.maxConnections()
	mostFromAddress := b.maxConnectionsFrom(t, c.caller.Address)
	displaced, passed, added := b.connections.add(c, most, mostFromAddress)
	switch {
	case displaced != nil:
		displaced.evict(limitConnections, "it has asked for nothing, and %s allows only %d connections", bound, most)
	case added:
	case passed == limitConnections:
		c.evict(passed, "%s allows only %d connections", bound, most)
	default:
		c.evict(passed, "max.connections.per.ip allows only %d connections from this address", mostFromAddress)
	}
	return added
}

// maxStall is how long a client may pause inside a request, while nobody waits for its memory.
const maxStall = 30 * time.Second

func (b *Broker) closeIdleConnections(t *sched.Task) {
	maxIdle := config.ConnectionsMaxIdle.Get(b.settings())
	if maxIdle < 0 {
		maxIdle = math.MaxInt64
	}
	for t.Sleep(max(min(maxIdle, maxStall)/4, minChoreInterval)) == nil {
		for _, c := range b.connections.list() {
			idle := t.Now().Sub(time.UnixMilli(c.activeAtMillis.Load()))
			if idle > maxStall && c.receiving.Load() {
				c.evict(limitSlowRequest, "it has paused inside a request for more than %v", maxStall)
			} else if idle > maxIdle && !c.handling.Load() && !c.idledOut.Swap(true) {
				b.counts.refusals[limitIdle].total.Add(1) // routine, so it is not logged
				_ = c.conn.Close()
			}
		}
	}
}
