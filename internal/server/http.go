package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/weirmq/weir/internal/web"
)

// serveHTTP starts the HTTP endpoints. They answer during recovery too, so that a supervisor can tell slow from dead.
func (s *Server) serveHTTP(ctx context.Context, address string, logger *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("cannot serve HTTP on %s: %w; free that address, or choose another with --http (or --http off)", address, bindCause(err))
	}
	tcp, _ := listener.Addr().(*net.TCPAddr)
	s.httpAddress = displayAddress(tcp.AddrPort())
	httpServer := &http.Server{
		Handler:           web.Handler(web.Node{Ready: s.ready}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP endpoints stopped", "error", err)
		}
	}()
	s.onClose(func() error {
		defer func() { <-stopped }()
		return httpServer.Close()
	})
	return nil
}
