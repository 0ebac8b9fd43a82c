// Package proxy stands between Kafka's clients and a cluster. It passes their frames on as they came, but for the
// brokers' addresses and the versions on offer, and feeds the audit and the history from what it sees.
//
// It serves clients with the broker's own package conn, so framing, limits and fault rules are the same.
// ports.go gives each broker a port, link.go is one client's connection to its broker, reply.go reads and
// rewrites responses, and auditing.go joins the audit to packages witness and upstream.
package proxy

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"net/netip"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/eventcount"
	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

const (
	// brokersInterval is how often the proxy asks which brokers there are, and topicsInterval which topics.
	brokersInterval, topicsInterval = 10 * time.Second, time.Minute
	// reservedDescriptors are for the ports, the proxy's own connections, its files and HTTP.
	reservedDescriptors = 512
)

// Options is what a proxy is made of.
type Options struct {
	// Scope is the parent of the proxy's tasks, and so chooses the host.
	Scope    *sched.Scope
	Logger   *slog.Logger
	Settings config.Values
	// Disk keeps the audit and the history.
	Disk sys.FS

	// Seeds are the HOST:PORT of the brokers to try first.
	Seeds []string
	// Dial connects a client to a broker. It must show no credential of the proxy's.
	Dial func(t *sched.Task, address string) (sys.Conn, error)
	// NeedsLogin is set if the cluster takes SASL.
	NeedsLogin bool
	// Client asks the cluster under the proxy's own login.
	Client upstream.Client
	// Timeout is how long a broker has to answer it, and how long one exchange of a client may wait for that. 0 is upstream.DefaultTimeout.
	Timeout time.Duration

	// Listeners take clients at first. They all have one port.
	Listeners []conn.Listener
	// Listen binds another port like the first of them. With HasNoFixedPort, it is asked for the port 0.
	Listen         func(port uint16) (sys.Listener, error)
	HasNoFixedPort bool

	// Observer, Faults and LookUpHost may be nil.
	Observer   event.Observer
	Faults     fault.Hook
	LookUpHost func(t *sched.Task, name string) ([]netip.Addr, error)
	// MaxDescriptors and MemoryBytes, if they are above 0, are what the process may use.
	MaxDescriptors int
	MemoryBytes    int64
}

// Proxy is safe for concurrent use.
type Proxy struct {
	// Cluster is what the proxy knows of the topics.
	Cluster *upstream.Cluster
	Auditor *Auditor

	options Options
	// Close ends these in order, so that each outlives its users.
	serving    *sched.Scope
	background *sched.Scope

	connections *conn.Server
	limits      conn.Limits
	ports       *ports
	troubles    *troubles
	counts      *eventcount.Counts
	// unreachable is why no broker could be reached at the last try.
	unreachable atomic.Pointer[error]
}

// Open starts to serve. A cluster that is down does not stop it.
func Open(t *sched.Task, options Options) (*Proxy, error) {
	host := options.Scope.Host()
	p := &Proxy{
		options: options, serving: options.Scope.Child(), background: options.Scope.Child(),
		limits: options.limits(), troubles: newTroubles(host, options.Logger), counts: eventcount.New(),
	}
	p.Cluster = upstream.NewCluster(host, options.Client, cmp.Or(options.Timeout, upstream.DefaultTimeout), func(topic string) { p.Auditor.topicDeleted(topic) })
	p.connections = conn.NewServer(conn.Env{
		Scope: p.serving, Logger: options.Logger, Limits: p.limits, LookUpHost: options.LookUpHost,
		Settings: func() config.Values { return options.Settings }, OnClose: func(time.Time, uint64) {},
	})
	if err := p.connections.CheckHostsExist(t, config.MaxConnectionsOverrides.Get(options.Settings)); err != nil {
		return nil, err
	}
	p.ports = newPorts(options, p.connections)
	p.Auditor = &Auditor{proxy: p}
	if err := p.Auditor.open(t); err != nil {
		return nil, err
	}

	var handler conn.Handler = relay{p}
	if options.Faults != nil {
		handler = fault.Handler{Next: handler, Hook: options.Faults, TopicName: p.Cluster.TopicName, Observer: p.Auditor.observeOnceAttached}
	}
	p.connections.SetHandler(naming{p.ports, handler}, relayedAPIs())
	p.findBrokers(t)
	p.Auditor.start(t)
	p.connections.Serve(options.Listeners...)
	p.connections.StartChores(p.background)
	p.every("brokers", brokersInterval, p.findBrokers)
	p.every("topics", topicsInterval, func(t *sched.Task) { _ = p.Cluster.Refresh(t) }) // findBrokers tells of a cluster that does not answer
	return p, nil
}

// limits are a broker's, but that a client takes two sockets.
func (o *Options) limits() conn.Limits {
	sockets := math.MaxInt
	if o.MaxDescriptors > 0 {
		sockets = (o.MaxDescriptors - min(o.MaxDescriptors/4, reservedDescriptors)) / 2
	}
	limits := conn.LimitsFor(conn.AssumedMemory(o.MemoryBytes), sockets, o.Settings)
	limits.Connections /= 2
	return limits
}

func (p *Proxy) every(name string, interval time.Duration, chore func(*sched.Task)) {
	p.background.Go(name, func(t *sched.Task) {
		for t.Sleep(interval) == nil {
			chore(t)
		}
	})
}

// findBrokers opens their ports before any client asks. Clients can be served even if the proxy's own login is refused.
func (p *Proxy) findBrokers(t *sched.Task) {
	brokers, err := p.Cluster.Brokers(t)
	if err == nil {
		p.ports.learn(t.Now(), endpointsOf(brokers))
		p.ports.closeUnused(t.Now())
		p.unreachable.Store(nil)
		return
	}
	if t.Err() != nil {
		return
	}
	socket, _, dialErr := p.dial(t, p.ports.bootstrap)
	if dialErr != nil {
		p.troubles.report(t.Now(), cannotConnect, upstream.AnyBroker, dialErr)
		p.unreachable.Store(&dialErr)
		return
	}
	_ = socket.Close() // nothing was sent
	p.troubles.report(t.Now(), cannotAsk, upstream.AnyBroker, err)
	p.unreachable.Store(nil)
}

// Ready returns why clients cannot be served, or nil.
func (p *Proxy) Ready() error {
	if p.unreachable.Load() != nil {
		return errors.New("the proxy cannot reach its cluster; its log says why")
	}
	return nil
}

// Collect adds the proxy's metrics to a scrape.
func (p *Proxy) Collect(s *metrics.Scrape) {
	p.connections.Collect(s)
	p.counts.Collect(s)
	p.Auditor.collect(s)
	p.ports.collect(s)
	p.troubles.collect(s)
}

// Close disconnects clients, and stores all that the audit knows.
func (p *Proxy) Close(t *sched.Task) error {
	p.serving.Stop(t)
	p.background.Stop(t)
	return p.Auditor.close(t)
}
