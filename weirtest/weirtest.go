// Package weirtest gives a Go test a Kafka-compatible broker or cluster of its own, on
// free loopback ports. It starts in milliseconds, and is closed with the test. The test can
// seed it, make it misbehave, and ask what its consumers skipped or were served twice.
package weirtest

import (
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/security/certs/testca"
	"github.com/weirmq/weir/internal/server"
)

// Option changes the broker that [New] or [NewCluster] starts.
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
	options  server.Options // what its nodes have in common
	patience time.Duration
	owners   *owners
	nodes    []*node // by id, from 1

	authority *testca.Authority // nil without TLS
	mutualTLS bool
}

// New starts a broker, or fails the test. The broker's warnings and errors go to the test's log,
// and a panic that the broker survives fails the test.
func New(t testing.TB, options ...Option) *Broker {
	t.Helper()
	b := configure(t, options)
	b.nodes = []*node{{options: b.options}}
	b.open()
	return b
}

func configure(t testing.TB, options []Option) *Broker {
	b := &Broker{t: t, patience: defaultPatience, options: server.Options{Listen: "127.0.0.1:0", Disk: memfs.New(), Host: host.New()}}
	for _, option := range options {
		option.apply(b)
	}
	b.secure()
	return b
}

func (b *Broker) open() {
	b.t.Helper()
	b.t.Cleanup(b.Close)
	b.Restart()
	// A restart must keep the address, and must not bring back a topic or a user that the test deleted.
	for _, n := range b.nodes {
		n.options.Listen = n.server.Addr()
		n.options.HTTP = n.server.HTTPAddr()
		n.options.Topics = nil
		n.options.Users = nil
	}
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("weirtest: %v", err)
	}
}

// running returns the nodes that are up, of which there is at least one.
func (b *Broker) running() []*node {
	b.t.Helper()
	up := slices.DeleteFunc(slices.Clone(b.nodes), func(n *node) bool { return n.server == nil })
	if len(up) == 0 {
		b.t.Fatalf("weirtest: the broker is down; call Restart first")
	}
	return up
}

// Addr is the HOST:PORT to give to Kafka clients. It stays the same over restarts.
func (b *Broker) Addr() string { return b.nodes[0].options.Listen }

// URL is where the HTTP endpoints are, or empty without [WithHTTP]. It stays the same over restarts.
func (b *Broker) URL() string {
	if b.options.HTTP == "" {
		return ""
	}
	if b.authority != nil {
		return "https://" + b.nodes[0].options.HTTP
	}
	return "http://" + b.nodes[0].options.HTTP
}

// Advance moves the broker's clock forward, so that a test can skip a timeout or
// a retention period. What falls due happens soon after it returns.
func (b *Broker) Advance(d time.Duration) { b.options.Host.Advance(d) }

// Crash ends the broker as kill -9 would: nothing more reaches its disk, and the next
// start must recover. It stays down until [Broker.Restart]. It needs the in-memory disk.
func (b *Broker) Crash() {
	b.t.Helper()
	b.crash(b.running()...)
}

// Restart stops the broker if it runs, and starts it again with the same address and data.
func (b *Broker) Restart() {
	b.t.Helper()
	b.Close()
	b.owners, b.options.Rules = &owners{members: map[memberKey]owner{}}, fault.NewRules(b.options.Host, nil)
	b.start(b.nodes...)
}

// Close stops the broker before the test ends. A second call does nothing.
func (b *Broker) Close() {
	b.t.Helper()
	b.stop(b.nodes...)
}
