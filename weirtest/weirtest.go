// Package weirtest gives a Go test a Kafka-compatible broker of its own, on a
// free loopback port. It starts in milliseconds, and is closed with the test.
package weirtest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/memfs"
	"github.com/weirmq/weir/internal/server"
)

// Option changes the broker that [New] starts.
type Option struct{ apply func(*server.Options) }

// WithTopic creates a topic before New returns.
func WithTopic(name string, partitions int) Option {
	return WithConfiguredTopic(name, partitions, nil)
}

// WithConfiguredTopic is [WithTopic] with topic settings by their Kafka names, such as cleanup.policy.
func WithConfiguredTopic(name string, partitions int, settings map[string]string) Option {
	return Option{func(o *server.Options) {
		o.Topics = append(o.Topics, server.Topic{Name: name, Partitions: partitions, Settings: settings})
	}}
}

// WithSetting gives a broker setting by its Kafka name, such as num.partitions.
func WithSetting(name, value string) Option {
	return Option{func(o *server.Options) { o.Settings = append(o.Settings, config.Assignment{Name: name, Value: value}) }}
}

// WithDataDir keeps the broker's data in a directory, such as t.TempDir(), and not in memory.
func WithDataDir(path string) Option {
	return Option{func(o *server.Options) { o.DataDir, o.Disk = path, nil }}
}

// Broker is a test's broker. Call Close and Restart from the test's own goroutine.
type Broker struct {
	t       testing.TB
	options server.Options
	server  *server.Server
	address string
}

// New starts a broker, or fails the test. The broker's warnings and errors go to the test's log.
func New(t testing.TB, options ...Option) *Broker {
	t.Helper()
	b := &Broker{t: t, options: server.Options{
		Listen: "127.0.0.1:0", Disk: memfs.New(), Host: host.New(),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}}
	for _, option := range options {
		option.apply(&b.options)
	}
	b.start()
	t.Cleanup(b.Close)
	b.address = b.server.Addr()
	// A restart must keep the address, and must not bring back a topic that the test deleted.
	b.options.Listen, b.options.Topics = b.address, nil
	return b
}

func (b *Broker) start() {
	b.t.Helper()
	started, err := server.Start(context.Background(), b.options)
	if err != nil {
		b.t.Fatalf("weirtest: %v", err)
	}
	b.server = started
}

// Addr is the HOST:PORT to give to Kafka clients. It stays the same over restarts.
func (b *Broker) Addr() string { return b.address }

// Advance moves the broker's clock forward, so that a test can skip a timeout or
// a retention period. What falls due happens soon after it returns.
func (b *Broker) Advance(d time.Duration) { b.options.Host.Advance(d) }

// Restart stops the broker if it runs, and starts it again with the same address and data.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Close()
	b.start()
}

// Close stops the broker before the test ends. A second call does nothing.
func (b *Broker) Close() {
	b.t.Helper()
	if b.server == nil {
		return
	}
	if err := b.server.Close(); err != nil {
		b.t.Errorf("weirtest: %v", err)
	}
	b.server = nil
}
