package weirtest

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/testutil/panicwatch"
)

// node is the one server of a broker, or one of a cluster's.
type node struct {
	id       int // 0 unless it is in a cluster
	options  server.Options
	logLevel *slog.LevelVar
	server   *server.Server // nil while it is down
}

// call runs work as a task of the node. It does not use the test's context, which has
// ended by the time that cleanups run.
func (n *node) call(work func(*broker.Broker, *sched.Task) error) error {
	_, err := server.Call(context.Background(), n.server, func(node *broker.Broker, t *sched.Task) (any, error) { return nil, work(node, t) })
	return err
}

// together is how nodes start and stop, since one may wait for another.
func together(nodes []*node, work func(*node) error) error {
	failures := make([]error, len(nodes))
	var group sync.WaitGroup
	for i, n := range nodes {
		group.Go(func() { failures[i] = work(n) })
	}
	group.Wait()
	return errors.Join(failures...)
}

func (b *Broker) start(nodes ...*node) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), max(b.patience, defaultPatience))
	defer cancel()
	b.check(together(nodes, func(n *node) (err error) {
		n.logLevel = new(slog.LevelVar)
		n.logLevel.Set(slog.LevelWarn)
		options := n.options
		options.Observer, options.Rules = b.owners.observe, b.options.Rules
		options.Logger = slog.New(slog.NewTextHandler(panicwatch.Writer(b.t, b.t.Output()), &slog.HandlerOptions{Level: n.logLevel}))
		if n.id > 0 {
			options.Logger = options.Logger.With("on_node", n.id)
		}
		n.server, err = server.Start(ctx, options)
		if err != nil {
			cancel() // the others would wait for it
		}
		return err
	}))
}

func (n *node) close() (err error) {
	if n.server != nil {
		err, n.server = n.server.Close(), nil
	}
	return err
}

func (b *Broker) stop(nodes ...*node) {
	b.t.Helper()
	if err := together(nodes, (*node).close); err != nil {
		b.t.Errorf("weirtest: %v", err)
	}
}

func (b *Broker) crash(nodes ...*node) {
	b.t.Helper()
	for _, n := range nodes {
		disk, inMemory := n.options.Disk.(*memfs.FS)
		if !inMemory {
			b.t.Fatalf("weirtest: Crash needs the in-memory disk; leave out WithDataDir")
		}
		// Its goroutines must still be ended, and what they say of the lost disk is no news.
		n.logLevel.Set(slog.LevelError + 1)
		n.options.Disk = disk.Kill()
	}
	_ = together(nodes, (*node).close)
}
