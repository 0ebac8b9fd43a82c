package verify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/server"
)

// Each instance of the application has a listener of its own, which is how the broker knows
// whose a request is. The commands for setup and effects have a third.
const (
	firstInstance = iota
	secondInstance
	tools
)

var listenerNames = []string{firstInstance: "FIRST", secondInstance: "SECOND", tools: "TOOLS"}

// node is a run's broker. Its disk is in memory, and outlasts a restart, as its addresses do.
type node struct {
	options   server.Options
	settings  []config.Assignment
	addresses []string // by listener
	disk      *meteredDisk
	server    *server.Server
}

func startNode(ctx context.Context, options *Options, w *watch) (*node, error) {
	n := &node{settings: options.Settings, disk: &meteredDisk{FS: memfs.New()}}
	intercept := func(request fault.Request) fault.Verdict {
		if n.disk.full() {
			return fault.Verdict{DropRequest: true}
		}
		return w.intercept(request)
	}
	n.options = server.Options{Disk: n.disk, NoFsync: true, Logger: slog.New(slog.DiscardHandler), Observer: w.observe, Faults: intercept}
	for _, topic := range append([]string{options.Topic}, options.EffectsTopics...) {
		n.options.Topics = append(n.options.Topics, server.Topic{Name: topic, Partitions: options.Partitions})
	}
	return n, n.startOnNewPorts(ctx)
}

func (n *node) startOnNewPorts(ctx context.Context) error {
	const anyPort = "127.0.0.1:0"
	n.addresses = slices.Repeat([]string{anyPort}, len(listenerNames))
	n.options.HTTP = anyPort
	return n.start(ctx)
}

// resume starts a broker that was closed, at the addresses that it had. Another program may have
// taken one of them meanwhile. If that lasts, the broker moves, so that the run can still be wound up.
func (n *node) resume(ctx context.Context) (moved bool, err error) {
	const tries, pause = 10, 100 * time.Millisecond
	for range tries {
		if n.start(ctx) == nil {
			return false, nil
		}
		time.Sleep(pause)
	}
	return true, n.startOnNewPorts(ctx)
}

func (n *node) start(ctx context.Context) error {
	var listeners, protocols []string
	for i, name := range listenerNames {
		listeners = append(listeners, name+"://"+n.addresses[i])
		protocols = append(protocols, name+":PLAINTEXT")
	}
	n.options.Settings = append(slices.Clone(n.settings),
		config.Assignment{Name: "listeners", Value: strings.Join(listeners, ",")},
		config.Assignment{Name: "listener.security.protocol.map", Value: strings.Join(protocols, ",")})
	started, err := server.Start(ctx, n.options)
	if err != nil {
		return fmt.Errorf("cannot start the broker: %w", err)
	}
	n.server = started
	n.options.HTTP = started.HTTPAddr()
	for i, name := range listenerNames {
		n.addresses[i] = started.ListenerAddr(name)
	}
	return nil
}

// call runs work as a task of the broker.
func (n *node) call(ctx context.Context, work func(*broker.Broker, *sched.Task) error) error {
	_, err := server.Call(ctx, n.server, func(b *broker.Broker, t *sched.Task) (struct{}, error) {
		return struct{}{}, work(b, t)
	})
	return err
}

// appendBatch writes entries of one partition as one batch.
func (n *node) appendBatch(ctx context.Context, topic string, entries entryList) error {
	return n.call(ctx, func(b *broker.Broker, t *sched.Task) error {
		records := make([]batch.Record, len(entries))
		for i, e := range entries {
			records[i] = batch.Record{Timestamp: t.Now().UnixMilli(), Key: e.Key, Value: e.Value, Headers: batch.NewHeaders(e.Headers...)}
		}
		to := event.Partition{Topic: topic, Index: entries[0].partition}
		return b.Coordinators.Writer.Write(t, to, batch.Build(batch.Anonymous, batch.None, records...))
	})
}

func (n *node) growTopic(ctx context.Context, topic string, partitions int) error {
	const timeoutMillis = 30_000
	request := &kmsg.CreatePartitionsRequest{
		TimeoutMillis: timeoutMillis,
		Topics:        []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: int32(partitions)}},
	}
	return n.call(ctx, func(b *broker.Broker, t *sched.Task) error {
		response, err := b.Ask(t, conn.Caller{Internal: true}, b.NodeID(), request)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode)
	})
}
