package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/proxy"
	"github.com/weirmq/weir/internal/proxy/upstream"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// handshakeTimeout is how long a broker has to agree on TLS.
const handshakeTimeout = 10 * time.Second

// ProxyOptions describes a proxy. The fields that Options also has mean the same.
type ProxyOptions struct {
	Upstream Upstream
	// DataDir is empty to keep the audit in memory.
	DataDir, Listen, Advertise, HTTP          string
	EnableFaults, EnableWrites, AnonymousHTTP bool
	// Users may use the console, and see what the proxy's own login does.
	Users    []cluster.User
	Settings []config.Assignment
	Logger   *slog.Logger
}

// Upstream is the cluster behind a proxy, and how to reach it.
type Upstream struct {
	Seeds []string
	// TLS is nil for plaintext. What it returns for a host has no certificate of the proxy's.
	TLS func(host string) *tls.Config
	// Own has the proxy's own login, which HasLogin says is a password or a certificate. The proxy closes it.
	Own      Requester
	HasLogin bool
	// Timeout is how long a broker has to answer the proxy's own questions. 0 is the default.
	Timeout time.Duration
	// As returns a requester that logs in as a user. It is nil unless the cluster takes passwords.
	As func(user, password string) (Requester, error)
}

// Requester is upstream.Client for ordinary goroutines.
type Requester interface {
	Request(ctx context.Context, broker int32, request kmsg.Request) (kmsg.Response, error)
	Close()
}

// taskClient is a Requester as an upstream.Client.
type taskClient struct{ Requester }

func (c taskClient) Ask(t *sched.Task, deadline time.Time, broker int32, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	defer t.Scope().OnCancel(cancel)()
	return c.Request(ctx, broker, request)
}

// Proxy is a running proxy.
type Proxy struct {
	*process
	options ProxyOptions
	doorway doorway[proxy.Proxy]
	viewers *viewers
}

// StartProxy returns once the proxy takes clients, which it does even if its cluster is down.
func StartProxy(ctx context.Context, options ProxyOptions) (*Proxy, error) {
	options.Upstream.Timeout = cmp.Or(options.Upstream.Timeout, upstream.DefaultTimeout)
	p := &Proxy{process: newProcess(options.Logger, nil, options.EnableFaults), options: options}
	p.viewers = newViewers(options, p.logger)
	p.onClose(p.viewers.close)
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Proxy) start(ctx context.Context) error {
	values, plan, err := planProxy(p.options)
	if err != nil {
		return err
	}
	listeners, err := p.listen(ctx, values, []config.Listener{plan})
	if err != nil {
		return err
	}
	p.address = displayAddress(listeners[0].Addr())
	if p.options.Upstream.TLS != nil && !plan.UsesTLS() && !values.ChoosesProtocol() && !listeners[0].Addr().Addr().IsLoopback() {
		return fmt.Errorf("the cluster uses TLS, and %s would carry its clients' records and passwords in the clear; "+
			"give --set listeners=SSL://%[1]s with a key store or, if that is meant, --set listeners=PLAINTEXT://%[1]s", p.address)
	}
	listenLike, err := p.listenerLike(ctx, values, plan, listeners[0].Addr().Addr())
	if err != nil {
		return err
	}
	if p.options.HTTP != "" {
		if err := p.serveHTTP(ctx, p.options.HTTP, values, []config.Listener{plan}, p.endpoints(plan)); err != nil {
			return err
		}
	}
	disk, err := p.openDisk()
	if err != nil {
		return err
	}

	scope := sched.NewScope(p.host)
	_, port, _ := config.SplitAddress(plan.Address)
	options := proxy.Options{
		Scope: scope, Logger: p.logger, Settings: values, Disk: disk,
		Seeds: p.options.Upstream.Seeds, Dial: p.dial, NeedsLogin: p.options.Upstream.As != nil, Client: taskClient{p.options.Upstream.Own},
		Timeout:   p.options.Upstream.Timeout,
		Listeners: listeners, Listen: listenLike, HasNoFixedPort: port == 0,
		LookUpHost: p.host.LookUpHost, MaxDescriptors: host.MaxDescriptors(), MemoryBytes: host.MemoryBytes(),
	}
	if p.rules != nil {
		options.Faults = p.rules.Judge
	}
	return host.Run(ctx, scope, func(t *sched.Task) error {
		opened, err := proxy.Open(t, options)
		if err != nil {
			return err
		}
		p.onClose(func() error { return host.Run(context.WithoutCancel(ctx), scope, opened.Close) })
		p.doorway.open(opened, scope.Child())
		p.onClose(p.doorway.close)
		p.logger.Info("serving", "kafka", p.address, "upstream", options.Seeds, "data", disk.Display("."))
		return t.Err()
	})
}

// listenerLike returns a function that binds another port as the first is bound.
func (p *Proxy) listenerLike(ctx context.Context, values config.Values, plan config.Listener, ip netip.Addr) (func(uint16) (sys.Listener, error), error) {
	var encryption *tls.Config
	if plan.UsesTLS() {
		var err error
		if encryption, err = p.tlsConfig(values, plan.Name, values.ClientAuthOf(plan)); err != nil {
			return nil, err
		}
	}
	return func(port uint16) (sys.Listener, error) {
		listener, err := host.Listen(context.WithoutCancel(ctx), net.JoinHostPort(ip.String(), strconv.Itoa(int(port))))
		if err == nil && encryption != nil {
			listener = host.ServeTLS(listener, encryption)
		}
		return listener, err
	}, nil
}

func (p *Proxy) openDisk() (sys.FS, error) {
	if p.options.DataDir == "" {
		return memfs.New(), nil
	}
	dir, unlock, err := lockDirectory(p.options.DataDir, datadir.CheckForProxy)
	if err != nil {
		return nil, err
	}
	p.onClose(unlock)
	return dir, nil
}

// dial connects a client to a broker.
func (p *Proxy) dial(t *sched.Task, address string) (sys.Conn, error) {
	plain, err := p.host.Dial(t, address)
	if err != nil || p.options.Upstream.TLS == nil {
		return plain, err
	}
	name, _, _ := config.SplitAddress(address)
	encrypted := host.ClientTLS(plain, p.options.Upstream.TLS(name))
	abandon := func() { _ = plain.Close() }
	defer t.Scope().OnCancel(abandon)()
	timeout := time.AfterFunc(handshakeTimeout, abandon)
	_, err = encrypted.Handshake(t)
	if !timeout.Stop() {
		err = fmt.Errorf("no answer within %v", handshakeTimeout)
	}
	if err != nil {
		abandon()
		return nil, fmt.Errorf("TLS: %w; check security.protocol and the trust store in --command-config", err)
	}
	return encrypted, nil
}

// advertisedHost is where the console says that clients reach the brokers.
func (p *Proxy) advertisedHost(plan config.Listener) string {
	name, _, _ := config.SplitAddress(bootstrapAddress(p.address, plan))
	return cmp.Or(name, "localhost")
}
