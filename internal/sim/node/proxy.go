package node

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/proxy"
	"github.com/weirmq/weir/internal/proxy/upstream"
	"github.com/weirmq/weir/internal/sim/rpc"
)

// Proxy is the real proxy on a machine of its own, in front of some nodes.
//
// It passes each client on from an address that stands for that client alone. So the nodes' own events still
// tell the clients apart, and can be held against what the proxy finds.
type Proxy struct {
	// Running is nil unless it is serving.
	Running *proxy.Proxy
	Process *simhost.Process
	// Observer, if it is set before Start, gets the events that the proxy makes of the wire.
	Observer event.Observer
	// Faults outlive the process.
	Faults *fault.Rules

	nodes    []*Node
	disk     *simhost.Disk
	clientOf map[*sched.Task]netip.Addr
	aliases  map[netip.Addr]*simhost.Process
}

// NewProxy returns one that has not been started. Clients that are made from now on reach the nodes through it.
func NewProxy(nodes ...*Node) *Proxy {
	w := nodes[0].World
	p := &Proxy{nodes: nodes, disk: w.NewDisk(), Process: w.Start("proxy"), clientOf: map[*sched.Task]netip.Addr{}}
	p.Faults = fault.NewRules(p.Process, nil)
	p.Process.Kill() // it has only claimed the address
	for _, n := range nodes {
		n.Front = p.Addr()
	}
	return p
}

// Addr is the address for clients.
func (p *Proxy) Addr() string { return netip.AddrPortFrom(p.Process.IP(), port).String() }

// Start returns once the proxy serves. One that is running is killed first.
func (p *Proxy) Start(t *sched.Task) error {
	p.Process.Kill()
	first := p.nodes[0]
	process := first.World.Start("proxy")
	p.Process = process
	p.aliases = map[netip.Addr]*simhost.Process{}
	process.OnCrash(func() { p.Running = nil })

	options := proxy.Options{
		Scope: process.Scope(), Logger: first.logger(process).With("in", "proxy"), Settings: first.settings, Disk: p.disk.Mount(process),
		Dial: p.dial, Listen: p.listen, Observer: p.Observer, Faults: p.Faults.Judge,
	}
	for _, n := range p.nodes {
		options.Seeds = append(options.Seeds, n.Addr())
	}
	options.Client = &ownClient{process: process, nodes: p.nodes, conns: map[*Node]*rpc.Conn{}}
	return inProcess(process, func(t *sched.Task) error {
		listener, err := p.listen(port)
		if err != nil {
			return err
		}
		options.Listeners = []conn.Listener{{Listener: listener}}
		p.Running, err = proxy.Open(t, options)
		return err
	})(t)
}

// Stop is SIGTERM.
func (p *Proxy) Stop(t *sched.Task) error {
	defer p.Process.Kill()
	return inProcess(p.Process, p.Running.Close)(t)
}

func (p *Proxy) listen(port uint16) (sys.Listener, error) {
	listener, err := p.Process.Listen(port)
	return notingListener{listener, p}, err
}

func (p *Proxy) dial(t *sched.Task, address string) (sys.Conn, error) {
	client := p.clientOf[t]
	delete(p.clientOf, t)
	if p.aliases[client] == nil {
		p.aliases[client] = p.nodes[0].World.Start(fmt.Sprint("proxy for ", client))
		p.Process.OnCrash(p.aliases[client].Kill)
	}
	return p.aliases[client].Dial(t, address)
}

// notingListener notes whose connection each task reads, as that task then dials for it.
type notingListener struct {
	sys.Listener
	proxy *Proxy
}

func (l notingListener) Accept(t *sched.Task) (sys.Conn, error) {
	accepted, err := l.Listener.Accept(t)
	return notingConn{accepted, l.proxy}, err
}

type notingConn struct {
	sys.Conn
	proxy *Proxy
}

func (c notingConn) Read(t *sched.Task, p []byte) (int, error) {
	c.proxy.clientOf[t] = c.RemoteAddr().Addr()
	return c.Conn.Read(t, p)
}

// ownClient is an upstream.Client.
type ownClient struct {
	process *simhost.Process
	nodes   []*Node
	conns   map[*Node]*rpc.Conn
	turn    int
}

func (c *ownClient) Ask(t *sched.Task, deadline time.Time, broker int32, request kmsg.Request) (response kmsg.Response, err error) {
	version := request.GetVersion()
	if version == 0 {
		version = rpc.Newest
	}
	err = fmt.Errorf("there is no broker %d", broker)
	c.turn = (c.turn + 1) % len(c.nodes)
	for _, n := range slices.Concat(c.nodes[c.turn:], c.nodes[:c.turn]) {
		if broker != upstream.AnyBroker && broker != max(n.ID, 1) {
			continue
		}
		if c.conns[n] == nil || c.conns[n].Err() != nil {
			c.conns[n] = rpc.Open(c.process.Scope(), c.process, n.Addr(), "weir-proxy")
		}
		response, err = c.conns[n].Send(request, version).Wait(t, deadline)
		if errors.Is(err, rpc.ErrNotServed) {
			return nil, kerr.UnsupportedVersion
		}
		if err == nil || broker != upstream.AnyBroker || !t.Now().Before(deadline) {
			break
		}
	}
	return response, err
}
