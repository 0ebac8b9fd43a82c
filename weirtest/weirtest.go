// Package weirtest gives a Go test a Kafka-compatible broker of its own, on a
// free loopback port. It starts in milliseconds, and is closed with the test. The test can
// seed it, make it misbehave, and ask what its consumers skipped or were served twice.
package weirtest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/certs/testca"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/memfs"
	"github.com/weirmq/weir/internal/panicwatch"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/server"
)

// Option changes the broker that [New] starts.
type Option struct{ apply func(*Broker) }

// WithTopic creates a topic before New returns.
func WithTopic(name string, partitions int) Option {
	return WithConfiguredTopic(name, partitions, nil)
}

// WithConfiguredTopic is [WithTopic] with topic settings by their Kafka names, such as cleanup.policy.
func WithConfiguredTopic(name string, partitions int, settings map[string]string) Option {
	return Option{func(b *Broker) {
		b.options.Topics = append(b.options.Topics, server.Topic{Name: name, Partitions: partitions, Settings: settings})
	}}
}

// WithSetting gives a broker setting by its Kafka name, such as num.partitions.
func WithSetting(name, value string) Option {
	return Option{func(b *Broker) {
		b.options.Settings = append(b.options.Settings, config.Assignment{Name: name, Value: value})
	}}
}

// WithDataDir keeps the broker's data in a directory, such as t.TempDir(), and not in memory.
func WithDataDir(path string) Option {
	return Option{func(b *Broker) { b.options.DataDir, b.options.Disk = path, nil }}
}

// WithHTTP also serves the HTTP endpoints, faults included, for a program that the test runs. See [Broker.URL].
func WithHTTP() Option {
	return Option{func(b *Broker) { b.options.HTTP = "127.0.0.1:0" }}
}

// WithPatience sets how long the Wait methods wait before they fail the test. The default is a minute.
func WithPatience(patience time.Duration) Option {
	return Option{func(b *Broker) { b.patience = patience }}
}

// Broker is a test's broker. Its methods end the test if they fail, so call them from the
// test's own goroutine. Addr, URL and Advance are safe from any.
type Broker struct {
	t        testing.TB
	options  server.Options
	patience time.Duration
	owners   *owners
	logLevel *slog.LevelVar
	server   *server.Server // nil while it is down

	authority *testca.Authority // nil without TLS
	mutualTLS bool
}

// New starts a broker, or fails the test. The broker's warnings and errors go to the test's log,
// and a panic that the broker survives fails the test.
func New(t testing.TB, options ...Option) *Broker {
	t.Helper()
	b := &Broker{t: t, patience: defaultPatience, options: server.Options{
		Listen: "127.0.0.1:0", Disk: memfs.New(), Host: host.New(), EnableFaults: true,
	}}
	for _, option := range options {
		option.apply(b)
	}
	b.secure()
	b.start()
	t.Cleanup(b.Close)
	// A restart must keep the address, and must not bring back a topic or a user that the test deleted.
	b.options.Users = nil
	b.options.Listen, b.options.HTTP, b.options.Topics = b.server.Addr(), b.server.HTTPAddr(), nil
	return b
}

func (b *Broker) start() {
	b.t.Helper()
	b.owners = &owners{members: map[memberKey]owner{}}
	b.options.Observer = b.owners.observe
	b.logLevel = new(slog.LevelVar)
	b.logLevel.Set(slog.LevelWarn)
	b.options.Logger = slog.New(slog.NewTextHandler(panicwatch.Writer(b.t, b.t.Output()), &slog.HandlerOptions{Level: b.logLevel}))
	started, err := server.Start(context.Background(), b.options)
	b.check(err)
	b.server = started
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("weirtest: %v", err)
	}
}

func (b *Broker) running() *server.Server {
	b.t.Helper()
	if b.server == nil {
		b.t.Fatalf("weirtest: the broker is down; call Restart first")
	}
	return b.server
}

// call runs work as a task of the broker. It does not use the test's context, which has
// ended by the time that cleanups run.
func (b *Broker) call(work func(*broker.Broker, *sched.Task) error) error {
	b.t.Helper()
	_, err := server.Call(context.Background(), b.running(), func(node *broker.Broker, t *sched.Task) (any, error) { return nil, work(node, t) })
	return err
}

// Addr is the HOST:PORT to give to Kafka clients. It stays the same over restarts.
func (b *Broker) Addr() string { return b.options.Listen }

// URL is where the HTTP endpoints are, or empty without [WithHTTP]. It stays the same over restarts.
func (b *Broker) URL() string {
	if b.options.HTTP == "" {
		return ""
	}
	if b.authority != nil {
		return "https://" + b.options.HTTP
	}
	return "http://" + b.options.HTTP
}

// Advance moves the broker's clock forward, so that a test can skip a timeout or
// a retention period. What falls due happens soon after it returns.
func (b *Broker) Advance(d time.Duration) { b.options.Host.Advance(d) }

// Crash ends the broker as kill -9 would: nothing more reaches its disk, and the next
// start must recover. It stays down until [Broker.Restart]. It needs the in-memory disk.
func (b *Broker) Crash() {
	b.t.Helper()
	dying := b.running()
	disk, inMemory := b.options.Disk.(*memfs.FS)
	if !inMemory {
		b.t.Fatalf("weirtest: Crash needs the in-memory disk; leave out WithDataDir")
	}
	// Its goroutines must still be ended, and what they say of the lost disk is no news.
	b.logLevel.Set(slog.LevelError + 1)
	b.options.Disk, b.server = disk.Kill(), nil
	_ = dying.Close()
}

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
