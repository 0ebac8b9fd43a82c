package conn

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

// Serve accepts clients until the end of the scope, which also closes the listeners. It does not wait.
func (s *Server) Serve(listeners ...Listener) {
	turn := sched.NewSemaphore(1)
	for _, l := range listeners {
		if waiting, isLobby := l.Listener.(*lobby); isLobby {
			waiting.open()
		}
		s.accepting.OnCancel(func() { _ = l.Close() })
		s.env.Scope.Go("listener", func(t *sched.Task) {
			for {
				socket, err := l.Accept(t)
				if err != nil {
					return
				}
				s.admit(t, l, socket)
				s.paceConnections(t, turn)
			}
		})
	}
}

// paceConnections holds a listener back after a connection. The listeners take turns, so the rate is for all together.
func (s *Server) paceConnections(t *sched.Task, turn *sched.Semaphore) {
	const shortestPause = 10 * time.Microsecond // no machine accepts faster
	pause := time.Second / time.Duration(config.MaxConnectionRate.Get(s.env.Settings()))
	if pause < shortestPause || turn.Acquire(t, 1) != nil {
		return
	}
	defer turn.Release(1)
	_ = t.Sleep(pause) // the next Accept sees the end of the scope too
}

func (s *Server) admit(t *sched.Task, l Listener, socket sys.Conn) {
	local := socket.LocalAddr()
	c := &connection{
		server: s, socket: socket, listener: &l,
		advertisedHost: cmp.Or(l.AdvertisedHost, local.Addr().String()),
		advertisedPort: int32(cmp.Or(l.AdvertisedPort, local.Port())),
		caller:         Caller{Principal: Anonymous, Address: socket.RemoteAddr().Addr()},
		clientHost:     "/" + socket.RemoteAddr().Addr().String(),
	}
	c.scope = s.env.Scope.Child()
	c.scope.OnCancel(func() { _ = socket.Close() })
	c.touch()
	if s.makeRoomFor(t, c) {
		c.start()
	}
}

// maxConnections also names what sets the limit.
func (s *Server) maxConnections() (most int, bound string) {
	most, bound = config.MaxConnections.Get(s.env.Settings()), "max.connections"
	if sockets := s.env.Limits.Sockets; sockets < most {
		most, bound = sockets, "ulimit -n"
	}
	if affordable := s.connections.limits.Connections; affordable < most {
		most, bound = affordable, "the broker's memory"
	}
	return most, bound
}

// makeRoomFor enters a connection in the table, or closes it.
func (s *Server) makeRoomFor(t *sched.Task, c *connection) bool {
	most, bound := s.maxConnections()
	mostFromAddress := s.maxConnectionsFrom(t, c.caller.Address)
	displaced, passed, added := s.connections.add(c, most, mostFromAddress)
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

func (s *Server) closeIdleConnections(t *sched.Task) {
	const shortestRound = 10 * time.Millisecond // so that a limit of 0 does not spin
	maxIdle := config.ConnectionsMaxIdle.Get(s.env.Settings())
	if maxIdle < 0 {
		maxIdle = math.MaxInt64
	}
	for t.Sleep(max(min(maxIdle, maxStall)/4, shortestRound)) == nil {
		for _, c := range s.connections.list() {
			idle := t.Now().Sub(time.UnixMilli(c.activeAtMillis.Load()))
			if idle > maxStall && c.receiving.Load() {
				c.evict(limitSlowRequest, "it has paused inside a request for more than %v", maxStall)
			} else if idle > maxIdle && !c.handling.Load() && !c.idledOut.Swap(true) {
				s.counts.refusals[limitIdle].total.Add(1) // routine, so it is not logged
				_ = c.socket.Close()
			}
		}
	}
}
