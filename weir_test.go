package weir_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir"
)

const freePort = "127.0.0.1:0"

func start(t *testing.T, config weir.Config) *weir.Broker {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // which must not stop the broker
	broker, err := weir.Start(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := broker.Close(); err != nil {
			t.Error(err)
		}
	})
	return broker
}

func connect(t *testing.T, address string) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(address))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// advertised returns what a client of address is told. It connects nowhere else.
func advertised(t *testing.T, address string) string {
	t.Helper()
	request := kmsg.NewPtrDescribeClusterRequest()
	response, err := request.RequestWith(t.Context(), connect(t, address).SeedBrokers()[0])
	if err != nil {
		t.Fatal(err)
	}
	return net.JoinHostPort(response.Brokers[0].Host, strconv.Itoa(int(response.Brokers[0].Port)))
}

func TestAdvertisedAddress(t *testing.T) {
	for _, c := range []struct{ listen, advertise, listeners, advertisedListeners, want string }{
		{listen: freePort, want: "127.0.0.1:PORT"},
		{listen: freePort, advertise: "localhost:1", advertisedListeners: "PLAINTEXT://localhost:2", want: "localhost:1"},
		{listen: freePort, advertisedListeners: "PLAINTEXT://localhost:2", want: "localhost:2"},
		{listen: freePort, listeners: "PLAINTEXT://:2", advertisedListeners: "PLAINTEXT://localhost:2", want: "localhost:PORT"},
		{listeners: "CONTROLLER://:1,PLAINTEXT://" + freePort, advertisedListeners: "PLAINTEXT://:2", want: "127.0.0.1:2"},
	} {
		settings := map[string]string{"advertised.listeners": c.advertisedListeners}
		if c.listeners != "" {
			settings["listeners"] = c.listeners
		}
		broker := start(t, weir.Config{Memory: true, Listen: c.listen, Advertise: c.advertise, Settings: settings})
		_, port, _ := net.SplitHostPort(broker.Addr())
		if got := advertised(t, broker.Addr()); got != strings.Replace(c.want, "PORT", port, 1) {
			t.Errorf("%+v: clients of port %s are told %s", c, port, got)
		}
	}
}

func TestDescribedSettingsAreTheOnesInUse(t *testing.T) {
	dir := t.TempDir()
	broker := start(t, weir.Config{DataDir: dir, Listen: freePort, Settings: map[string]string{
		"log.dirs": "a,b", "listeners": "IN://:1,OUT://:2", "advertised.listeners": "OUT://localhost:3",
		"listener.security.protocol.map": "IN:PLAINTEXT,OUT:PLAINTEXT",
	}})
	admin := kadm.NewClient(connect(t, broker.Addr()))
	// A change at run time checks all the settings together again.
	if altered, err := admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: "log.roll.ms", Value: new("1")}}); err != nil || altered[0].Err != nil {
		t.Fatal(altered, err)
	}
	described, err := admin.DescribeBrokerConfigs(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, setting := range described[0].Configs {
		got[setting.Key] = setting.MaybeValue()
	}
	if got["log.dirs"] != dir || got["listeners"] != "IN://"+broker.Addr() || got["advertised.listeners"] != "" {
		t.Errorf("got %v", got)
	}
}

func TestEachListenerHasItsOwnAdvertisedAddress(t *testing.T) {
	broker := start(t, weir.Config{Memory: true, Settings: map[string]string{
		"listeners": "IN://" + freePort + ",OUT://" + freePort, "advertised.listeners": "OUT://localhost:2",
		"listener.security.protocol.map": "IN:PLAINTEXT,OUT:PLAINTEXT",
	}})
	described, err := kadm.NewClient(connect(t, broker.Addr())).DescribeBrokerConfigs(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	listeners := described[0].Configs[slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "listeners" })]
	_, outside, _ := strings.Cut(listeners.MaybeValue(), "OUT://")
	if in, out := advertised(t, broker.Addr()), advertised(t, outside); in != broker.Addr() || out != "localhost:2" {
		t.Errorf("clients are told %s inside and %s outside", in, out)
	}
}

func TestLocalhostIsServedOverIPv6Too(t *testing.T) {
	probe, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6")
	}
	defer probe.Close()
	broker := start(t, weir.Config{Memory: true, Listen: "localhost:0"})
	_, port, _ := net.SplitHostPort(broker.Addr())
	if got := advertised(t, "[::1]:"+port); got != broker.Addr() {
		t.Errorf("clients of ::1 are told %s, want %s", got, broker.Addr())
	}
}

func TestTheDataDirectoryIsLockedUntilClose(t *testing.T) {
	config := weir.Config{DataDir: filepath.Join(t.TempDir(), "new", "data"), Listen: freePort, Topics: []weir.Topic{{Name: "a", Partitions: 2}}}
	first := start(t, config)
	if _, err := weir.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("a second start gave %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	config.Topics[0].Partitions = 5
	topics, err := kadm.NewClient(connect(t, start(t, config).Addr())).ListTopics(t.Context())
	if err != nil || len(topics["a"].Partitions) != 2 {
		t.Errorf("the existing topic became %v, %v", topics, err)
	}
}

func TestAFailedStartHoldsNothing(t *testing.T) {
	dir := t.TempDir()
	colliding := weir.Config{DataDir: dir, Listen: freePort, HTTP: freePort, Topics: []weir.Topic{{Name: "a.b"}, {Name: "a_b"}}}
	if _, err := weir.Start(t.Context(), colliding); err == nil || !strings.Contains(err.Error(), "collides") {
		t.Fatalf("got %v", err)
	}
	start(t, weir.Config{DataDir: dir, Listen: freePort})
}

func TestABadConfigCreatesNoDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for want, config := range map[string]weir.Config{
		"choose one":                {Memory: true},
		"is not HOST:PORT":          {Advertise: "localhost"},
		"cannot have -1 partitions": {Topics: []weir.Topic{{Name: "a", Partitions: -1}}},
		"did you mean retention.ms": {Topics: []weir.Topic{{Name: "a", Settings: map[string]string{"retention_ms": "1"}}}},
	} {
		config.DataDir, config.Listen = dir, freePort
		if _, err := weir.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := weir.Start(ended, weir.Config{DataDir: dir, Listen: freePort}); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory: %v", err)
	}
}

func TestATopicSettingWithoutEffectIsWarnedOfOnce(t *testing.T) {
	var log strings.Builder
	config := weir.Config{
		DataDir: t.TempDir(), Listen: freePort, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Topics: []weir.Topic{{Name: "a", Settings: map[string]string{"preallocate": "true", "segment.jitter.ms": "0", "retention.ms": "1"}}},
	}
	for range 2 {
		if err := start(t, config).Close(); err != nil {
			t.Fatal(err)
		}
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, "topic=a settings=[preallocate]\n") {
		t.Errorf("the log is:\n%s", got)
	}
}
