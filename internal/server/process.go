package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host"
)

var errNotServing = errors.New("the broker is starting or stopping")

// process is what a broker and a proxy have alike on the real host: sockets, certificates, HTTP, and the order in which they end.
type process struct {
	address, httpAddress string
	logger               *slog.Logger
	host                 *host.Host
	rules                *fault.Rules // nil if faults are off

	closers   []func() error // run last to first
	closeOnce sync.Once
	closeErr  error
}

// newProcess takes nil for the default logger, and for a host of its own.
func newProcess(logger *slog.Logger, machine *host.Host, enableFaults bool) *process {
	s := &process{logger: cmp.Or(logger, slog.Default()), host: cmp.Or(machine, host.New())}
	if enableFaults {
		s.rules = fault.NewRules(s.host, logInjections(s.logger))
	}
	return s
}

// Addr is the HOST:PORT of the first listener.
func (s *process) Addr() string { return s.address }

// HTTPAddr is the HOST:PORT of the HTTP endpoints, or empty if there are none.
func (s *process) HTTPAddr() string { return s.httpAddress }

func (s *process) onClose(closer func() error) { s.closers = append(s.closers, closer) }

// Close frees all that the process holds. Later calls return the first one's result.
func (s *process) Close() error {
	s.closeOnce.Do(func() {
		for _, closer := range slices.Backward(s.closers) {
			s.closeErr = errors.Join(s.closeErr, closer())
		}
	})
	return s.closeErr
}

// doorway lets ordinary goroutines into a broker or a proxy, and has them all out before it closes.
type doorway[Node any] struct {
	mu    sync.RWMutex
	node  *Node // nil unless it is open
	scope *sched.Scope
}

func (d *doorway[Node]) open(node *Node, scope *sched.Scope) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.node, d.scope = node, scope
}

func (d *doorway[Node]) close() error {
	d.scope.Cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.node = nil
	return nil
}

// enter runs work as a task. The end of ctx, or the doorway's closing, cancels it.
func enter[Node, R any](ctx context.Context, d *doorway[Node], work func(*Node, *sched.Task) (R, error)) (result R, err error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if d.node == nil {
		return result, errNotServing
	}
	err = host.Run(ctx, d.scope, func(t *sched.Task) (err error) {
		result, err = work(d.node, t)
		return err
	})
	return result, err
}
