package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const (
	// MaxBrokers is how many ports above the first a proxy may use.
	MaxBrokers = 1000
	// portPatience is how long a broker that has left the cluster keeps its port.
	portPatience = 30 * time.Minute
)

var knownBrokers = metrics.Gauge("weir_proxy_brokers", "In a proxy, the brokers that have a port.")

// endpoint is where a broker says that it is.
type endpoint struct {
	broker int32
	host   string
	port   int32
}

func (e endpoint) address() string {
	if strings.Contains(e.host, ":") {
		return fmt.Sprintf("[%s]:%d", strings.Trim(e.host, "[]"), e.port)
	}
	return fmt.Sprintf("%s:%d", e.host, e.port)
}

func endpointsOf(brokers []kmsg.MetadataResponseBroker) (endpoints []endpoint) {
	for _, b := range brokers {
		endpoints = append(endpoints, endpoint{b.NodeID, b.Host, b.Port})
	}
	return endpoints
}

// route is where the connections to one port lead. It never changes.
type route struct {
	broker int32
	// serial tells it from the other routes that the proxy has had lately.
	serial uint16
}

// brokerPort is a broker that the cluster has named.
type brokerPort struct {
	route
	upstream endpoint
	namedAt  time.Time
	// listener is nil while it has no port of its own.
	listener sys.Listener
}

// ports gives each broker a port, since that is all by which a client can say which broker it wants.
//
// The first port leads to any broker. While the cluster has only one, that needs no other. Otherwise each
// takes the next free port above the first, in the order of their ids, and keeps it while it is in the cluster.
type ports struct {
	options   Options
	server    *conn.Server
	first     conn.Listener
	bootstrap route

	mu         sched.Mutex
	byBroker   map[int32]*brokerPort
	byListener map[string]route
	lastSerial uint16
	turn       int // of the seeds
}

func newPorts(options Options, server *conn.Server) *ports {
	p := &ports{
		options: options, server: server, first: options.Listeners[0], bootstrap: route{broker: upstream.AnyBroker},
		byBroker: map[int32]*brokerPort{}, byListener: map[string]route{},
	}
	p.mu.Init(options.Scope.Host(), sched.RankRegistry)
	return p
}

// learn returns the port at which clients reach each of some brokers.
func (p *ports) learn(now time.Time, endpoints []endpoint) map[int32]int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	hasNew := false
	for _, e := range endpoints {
		known := p.byBroker[e.broker]
		if known == nil && len(p.byBroker) < MaxBrokers {
			p.lastSerial = p.lastSerial%math.MaxUint16 + 1
			known = &brokerPort{route: route{e.broker, p.lastSerial}}
			p.byBroker[e.broker] = known
			hasNew = true
		}
		if known != nil {
			known.upstream = e
			known.namedAt = now
		}
	}
	if hasNew {
		p.openMissing()
	}

	advertised := make(map[int32]int32, len(endpoints))
	for _, e := range endpoints {
		advertised[e.broker] = p.advertised(p.byBroker[e.broker])
	}
	return advertised
}

// advertised gives the first port for a broker that has none, which may be nil. Behind a mapping, all ports are taken to be moved alike.
func (p *ports) advertised(b *brokerPort) int32 {
	first := int32(p.first.Addr().Port())
	mapped := cmp.Or(int32(p.first.AdvertisedPort), first)
	if b == nil || b.listener == nil {
		return mapped
	}
	return mapped + int32(b.listener.Addr().Port()) - first
}

func (p *ports) sorted() (all []*brokerPort) {
	for _, id := range slices.Sorted(maps.Keys(p.byBroker)) {
		all = append(all, p.byBroker[id])
	}
	return all
}

func (p *ports) openMissing() {
	if len(p.byBroker) == 1 {
		return
	}
	for _, b := range p.sorted() {
		if b.listener != nil {
			continue
		}
		listener, err := p.listenAtNextFree()
		if err != nil {
			p.options.Logger.Error("cannot open a port for a broker, so clients cannot reach it", "broker", b.broker, "error", err)
			return
		}
		b.listener = listener
		served := p.first
		served.Listener = listener
		served.Name = "broker " + strconv.Itoa(int(b.broker))
		p.byListener[served.Name] = b.route
		p.server.Serve(served)
		p.options.Logger.Info("opened a port for a broker", "broker", b.broker, "upstream", b.upstream.address(), "port", listener.Addr().Port())
	}
}

func (p *ports) listenAtNextFree() (listener sys.Listener, err error) {
	if p.options.HasNoFixedPort {
		return p.options.Listen(0)
	}
	// A broker on this machine must find its own port free after a restart.
	taken := map[uint16]bool{}
	for _, address := range p.addresses() {
		if host, port, _ := config.SplitAddress(address); config.IsLoopbackHost(host) {
			taken[port] = true
		}
	}
	first := int(p.first.Addr().Port())
	err = fmt.Errorf("there is no port above %d", first)
	for port := first + 1; port <= min(first+MaxBrokers, math.MaxUint16); port++ {
		if !taken[uint16(port)] {
			if listener, err = p.options.Listen(uint16(port)); err == nil {
				return listener, nil
			}
		}
	}
	return nil, err
}

// closeUnused takes a moment at which the cluster has just listed its brokers.
func (p *ports) closeUnused(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.sorted() {
		if now.Sub(b.namedAt) < portPatience {
			continue
		}
		delete(p.byBroker, b.broker)
		if b.listener != nil {
			_ = b.listener.Close() // it takes no more clients either way
			maps.DeleteFunc(p.byListener, func(_ string, r route) bool { return r == b.route })
			p.options.Logger.Info("closed the port of a broker that has left", "broker", b.broker)
		}
	}
	p.openMissing()
}

func (p *ports) routeOf(listener string) route {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r, isBrokers := p.byListener[listener]; isBrokers {
		return r
	}
	return p.bootstrap
}

// addresses lists the seeds, and then the other brokers. It needs the lock.
func (p *ports) addresses() []string {
	all := slices.Clone(p.options.Seeds)
	for _, b := range p.sorted() {
		if address := b.upstream.address(); !slices.Contains(p.options.Seeds, address) {
			all = append(all, address)
		}
	}
	return all
}

// destinations lists the addresses to try for a route. The seeds take turns to be first, so that one which hangs stops no client for good.
func (p *ports) destinations(r route) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.byBroker[r.broker]; b != nil {
		return []string{b.upstream.address()}
	}
	all := p.addresses()
	p.turn = (p.turn + 1) % len(p.options.Seeds)
	return slices.Concat(all[p.turn:], all[:p.turn])
}

// isOwn tells whether a connection has come back to the proxy.
func (p *ports) isOwn(socket sys.Conn) bool {
	reached := socket.RemoteAddr()
	isAt := func(bound netip.AddrPort) bool {
		return bound == reached || bound.Port() == reached.Port() && bound.Addr().IsUnspecified() && reached.Addr() == socket.LocalAddr().Addr()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.options.Listeners, func(l conn.Listener) bool { return isAt(l.Addr()) }) ||
		slices.ContainsFunc(p.sorted(), func(b *brokerPort) bool { return b.listener != nil && isAt(b.listener.Addr()) })
}

func (p *ports) collect(s *metrics.Scrape) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.Add(knownBrokers, int64(len(p.byBroker)))
}
