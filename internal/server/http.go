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

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/web"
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

// serveHTTP starts the HTTP endpoints. They answer during recovery too, so that a supervisor can tell slow from dead.
func (s *Server) serveHTTP(ctx context.Context, options Options, values config.Values, planned []config.Listener) error {
	address, hosts := options.HTTP, knownHosts(values, options.HTTP, planned)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve HTTP on %s: %w; free that address, or choose another with --http (or --http off)", address, bindCause(err))
	}
	tcp, _ := listener.Addr().(*net.TCPAddr)
	s.httpAddress = displayAddress(tcp.AddrPort())
	login := s.httpLogin(values, planned, options.AnonymousHTTP)
	if config.HTTPOverTLS.Get(values) {
		tlsConfig, err := s.tlsConfig(values, config.HTTPListener, values.HTTPClientAuth(planned))
		if err != nil {
			return errors.Join(err, listener.Close())
		}
		listener = tls.NewListener(listener, tlsConfig)
	} else if !tcp.IP.IsLoopback() && (login.Required || len(options.Users) > 0) {
		s.logger.Warn("passwords reach the HTTP address in the clear; set weir.http.tls.enable=true, unless a proxy encrypts them")
	}
	httpServer := &http.Server{
		Handler: web.Handler(web.Node{
			Login: login, Ready: s.ready, Collect: s.collect, MayProfile: s.mayProfile, Hosts: hosts,
			Console: s.newConsole(), Bootstrap: bootstrapAddress(s.address, planned[0]), Rules: s.rules, MayInject: s.mayInject, Intervene: s.Intervene,
		}),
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
