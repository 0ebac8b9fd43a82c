// Package weir runs a Kafka-compatible broker inside a Go program. It is the
// broker that `weir serve` runs. For tests, package weirtest is shorter.
package weir

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/host/memfs"
	"github.com/weirmq/weir/internal/server"
	"github.com/weirmq/weir/internal/server/setup"
)

// Config describes a broker. The zero value keeps its data in ./weir-data, and
// serves Kafka clients on 127.0.0.1:9092.
type Config struct {
	// DataDir is where everything is kept. It is created if it is missing, and locked
	// while in use. It beats the setting log.dirs.
	DataDir string
	// Memory keeps nothing: the broker runs on an in-memory disk. It excludes DataDir.
	Memory bool
	// Listen is the HOST:PORT for Kafka clients; port 0 picks a free one. It beats the setting listeners.
	Listen string
	// Advertise is the HOST:PORT that metadata gives to clients. Without it, or the
	// setting advertised.listeners, each is given the address that it connected to.
	Advertise string
	// HTTP is the HOST:PORT for the HTTP endpoints. Empty serves none.
	HTTP string
	// NoFsync acknowledges writes before they are on disk. They then survive a
	// killed process, but not a power cut.
	NoFsync bool
	// EnableFaults lets whoever may use HTTP inject faults, as `weir fault` does.
	EnableFaults bool
	// Topics are created at the start, if they are missing.
	Topics []Topic
	// Users are given these passwords at the start, and are created if they are missing. Kafka
	// clients and HTTP must then log in, unless the settings choose the listeners' protocol.
	Users []User
	// AnonymousHTTP serves HTTP requests that have no credentials, from anywhere. Otherwise they are
	// served only from loopback, and only while no listener authenticates its clients.
	AnonymousHTTP bool

	// Peers makes this one node of a cluster. It has, by id, the HOST:PORT at which each
	// node takes traffic from the others, this one included. Its own id is the setting node.id.
	Peers map[int32]string
	// ClusterSecret, of at least 16 bytes, lets the nodes that share it know each other and encrypt their traffic.
	// A node needs it, or the setting weir.cluster.tls.enable, wherever clients are restricted.
	ClusterSecret string

	// Settings are broker settings by their Kafka names. They beat Environment.
	Settings map[string]string
	// Environment holds NAME=VALUE pairs, as from os.Environ, of which
	// KAFKA_NUM_PARTITIONS and the other variables of Kafka's images are read. It beats ConfigFile.
	Environment []string
	// ConfigFile is the path of a Kafka server.properties.
	ConfigFile string

	// Logger receives the broker's log. Nil is slog.Default().
	Logger *slog.Logger
}

// Topic is a topic to create at the start. One that exists is left as it is.
type Topic struct {
	Name string
	// Partitions is the setting num.partitions if it is 0.
	Partitions int
	// Settings are topic settings by their Kafka names.
	Settings map[string]string
}

// User is a user for SASL and HTTP. Only salted hashes of the password are kept.
type User struct{ Name, Password string }

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct{ server *server.Server }

// Start returns once the broker serves clients. The end of ctx abandons the
// start, and has no effect afterwards: call [Broker.Close].
func Start(ctx context.Context, config Config) (*Broker, error) {
	described, err := setup.Read(setup.Sources{
		File: config.ConfigFile, Environment: config.Environment, Settings: config.Settings, HasListenFlag: config.Listen != "",
	})
	if err != nil {
		return nil, err
	}
	options := server.Options{
		DataDir: config.DataDir, Listen: config.Listen, Advertise: config.Advertise, HTTP: config.HTTP,
		NoFsync: config.NoFsync, EnableFaults: config.EnableFaults, Settings: described.Settings, Logger: config.Logger,
		Peers: config.Peers, ClusterSecret: config.ClusterSecret,
	}
	if config.Memory {
		if config.DataDir != "" {
			return nil, fmt.Errorf("both Memory and DataDir (%s) are set; choose one", config.DataDir)
		}
		options.Disk = memfs.New()
	}
	for _, topic := range config.Topics {
		options.Topics = append(options.Topics, server.Topic(topic))
	}
	options.AnonymousHTTP = config.AnonymousHTTP
	for _, user := range config.Users {
		options.Users = append(options.Users, cluster.User(user))
	}
	for _, user := range described.Users {
		if !slices.ContainsFunc(config.Users, func(given User) bool { return given.Name == user.Name }) {
			options.Users = append(options.Users, user)
		}
	}
	started, err := server.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Broker{started}, nil
}

// Addr is the HOST:PORT on which the broker listens for Kafka clients.
func (b *Broker) Addr() string { return b.server.Addr() }

// ListenerAddr is the HOST:PORT of one of the setting listeners, by its name in upper case. It is empty if there is none.
func (b *Broker) ListenerAddr(name string) string { return b.server.ListenerAddr(name) }

// HTTPAddr is the HOST:PORT of the HTTP endpoints, or empty if there are none.
func (b *Broker) HTTPAddr() string { return b.server.HTTPAddr() }

// Close disconnects clients, syncs what was written and unlocks the data
// directory. Later calls return the first one's result.
func (b *Broker) Close() error { return b.server.Close() }
