package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/httpapi"
	"github.com/weirmq/weir/internal/kafka/conn"
)

// knownHosts lists the names that the operator has given for this node.
func knownHosts(values config.Values, httpAddress string, listeners []config.Listener) []string {
	hosts, addresses := slices.Clone(config.HTTPAllowedHosts.Get(values)), []string{httpAddress}
	for _, listener := range listeners {
		addresses = append(addresses, listener.Address, listener.Advertised)
	}
	for _, address := range addresses {
		if name, _, err := net.SplitHostPort(address); err == nil {
			hosts = append(hosts, name)
		} else if address != "" { // an advertised host may come without a port
			hosts = append(hosts, address)
		}
	}
	return hosts
}

// listenerForHTTPS finds a listener whose TLS the HTTP side must match, or it would carry in the clear what the
// listeners encrypt. That is so if TLS covers every listener that authenticates or, where none does, every listener.
func listenerForHTTPS(values config.Values, listeners []config.Listener) (model config.Listener, found bool) {
	guarded := slices.DeleteFunc(slices.Clone(listeners), func(l config.Listener) bool { return !authenticates(values, []config.Listener{l}) })
	if len(guarded) == 0 {
		guarded = listeners
	}
	return guarded[0], !slices.ContainsFunc(guarded, func(l config.Listener) bool { return !l.UsesTLS() })
}

// httpEndpoints makes them, given the settings as the HTTP side has them. It leaves out what a broker and a proxy have alike.
type httpEndpoints func(config.Values) (node httpapi.Node, takesPasswords bool)

func (s *Server) endpoints(options Options, planned []config.Listener, bound []conn.Listener) httpEndpoints {
	return func(values config.Values) (httpapi.Node, bool) {
		login := s.httpLogin(values, planned, bound, options.AnonymousHTTP)
		internal := s.ConsoleSource(func(context.Context) conn.Caller { return conn.Caller{Internal: true} })
		return httpapi.Node{
			Login: login, Ready: s.asking((*broker.Broker).Ready), Viewable: s.asking((*broker.Broker).Viewable), Collect: s.collect, MayProfile: s.mayProfile,
			Console: s.newConsole(s.ConsoleSource(httpapi.CallerOf), internal), MayInject: s.mayInject, Intervene: s.Intervene,
		}, login.Required || len(options.Users) > 0
	}
}

// serveHTTP starts the HTTP endpoints. They answer during recovery too, so that a supervisor can tell slow from dead.
func (s *process) serveHTTP(ctx context.Context, address string, values config.Values, planned []config.Listener, endpoints httpEndpoints) error {
	hosts := knownHosts(values, address, planned)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve HTTP on %s: %w; free that address, or choose another with --http (or --http off)", address, bindCause(err))
	}
	tcp, _ := listener.Addr().(*net.TCPAddr)
	s.httpAddress = displayAddress(tcp.AddrPort())
	if model, found := listenerForHTTPS(values, planned); found && !tcp.IP.IsLoopback() && !config.HTTPOverTLS.IsSet(values) {
		values = values.WithHTTPSLike(model)
		s.logger.Info("serving HTTPS, as the listeners use TLS", "address", s.httpAddress)
	}
	node, takesPasswords := endpoints(values)
	node.Hosts, node.Bootstrap, node.Rules = hosts, bootstrapAddress(s.address, planned[0]), s.rules
	if config.HTTPOverTLS.Get(values) {
		tlsConfig, err := s.tlsConfig(values, config.HTTPListener, values.HTTPClientAuth(planned))
		if err != nil {
			return errors.Join(err, listener.Close())
		}
		listener = tls.NewListener(listener, tlsConfig)
	} else if !tcp.IP.IsLoopback() && takesPasswords {
		s.logger.Warn("passwords reach the HTTP address in the clear; set weir.http.tls.enable=true, unless a proxy encrypts them")
	}
	httpServer := &http.Server{
		Handler:           httpapi.Handler(node),
		ReadHeaderTimeout: 10 * time.Second,
		ConnState:         new(httpConnections).track,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the HTTP endpoints stopped", "error", err)
		}
	}()
	s.onClose(func() error {
		defer func() { <-stopped }()
		return httpServer.Close()
	})
	return nil
}
