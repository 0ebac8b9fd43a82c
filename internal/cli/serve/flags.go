package serve

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirmq/weir"
	"github.com/weirmq/weir/internal/cli/command"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

const httpOff = "off"

type flags struct {
	dataDir, listen, advertise, http, fsync, configFile, nodeID, peers string
	memory, enableFaults                                               bool
	topics, settings                                                   []string

	users         []string
	usersFile     string
	anonymousHTTP bool

	clusterSecretFile string

	logFormat, logLevel string

	// variables names, by flag, the environment variable that stood in for it.
	variables map[string]string
}

func (f *flags) declare(cmd *cobra.Command) {
	set := cmd.Flags()
	set.SortFlags = false
	set.StringVar(&f.dataDir, "data-dir", "", "keep everything in `DIR`, which is locked while in use (default weir-data)")
	set.BoolVar(&f.memory, "memory", false, "keep nothing: run on an in-memory disk")
	f.declareShared(cmd)
	set.StringVar(&f.fsync, "fsync", "always", "`WHEN` to sync a write before it is acknowledged: always, or never (survives a killed process, not a power cut)")
	set.StringArrayVar(&f.topics, "topic", nil, "create `NAME[:PARTITIONS]` if it is missing; repeatable")
	set.StringArrayVar(&f.users, "user", nil, "give a user a password, as `NAME:PASSWORD`, and have clients log in; repeatable")
	set.StringVar(&f.usersFile, "users-file", "", "do that for each NAME:PASSWORD line of `FILE`, which other programs cannot see as they can a flag")
	set.StringVar(&f.nodeID, "node-id", "", "be node `N` (default 1)")
	set.StringVar(&f.peers, "peers", "", "be one of a cluster of the nodes `ID@HOST:PORT,...`, this one included; the addresses are for traffic between nodes")
	set.StringVar(&f.clusterSecretFile, "cluster-secret-file", "", "admit only nodes that have the secret in `FILE`, and encrypt; or give the secret as "+secretVariable)
	cobra.CheckErr(cmd.MarkFlagDirname("data-dir"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("fsync", cobra.FixedCompletions([]string{"always", "never"}, cobra.ShellCompDirectiveNoFileComp)))
}

// declareShared declares those that a proxy has too.
func (f *flags) declareShared(cmd *cobra.Command) {
	set := cmd.Flags()
	set.StringVar(&f.listen, "listen", "", "serve Kafka clients on `HOST:PORT`; port 0 picks a free one (default 127.0.0.1:9092)")
	set.StringVar(&f.advertise, "advertise", "", "tell clients to use `HOST:PORT` (default: the address that each connected to)")
	set.StringVar(&f.http, "http", "127.0.0.1:9192", "serve HTTP on `HOST:PORT`, or off")
	set.StringVar(&f.configFile, "config", "", "read settings from `FILE`, a Kafka server.properties")
	set.StringArrayVar(&f.settings, "set", nil, "give a broker setting by its Kafka name, as `KEY=VALUE`; repeatable")
	set.BoolVar(&f.enableFaults, "enable-faults", false, "allow 'weir fault', to whoever may use the HTTP address")
	set.BoolVar(&f.anonymousHTTP, "http-anonymous", false, "serve HTTP requests that have no credentials, from anywhere")
	set.StringVar(&f.logFormat, "log-format", "text", "write the log as `FORMAT`: text or json")
	set.StringVar(&f.logLevel, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
}

// config turns the command line and the environment into a broker's configuration.
func (f *flags) config(cmd *cobra.Command) (weir.Config, error) {
	if err := cmp.Or(refuseEmpty(cmd), refuseSlips(cmd), f.fillFromEnvironment(cmd), command.AtMostOne(cmd, "memory", "data-dir"), f.checkValues()); err != nil {
		return weir.Config{}, err
	}
	result := weir.Config{
		DataDir: f.dataDir, Memory: f.memory, Listen: f.listen, Advertise: f.advertise, NoFsync: f.fsync == "never",
		EnableFaults: f.enableFaults, ConfigFile: f.configFile, Environment: os.Environ(),
	}
	if f.http != httpOff {
		result.HTTP = f.http
	}
	result.AnonymousHTTP = f.anonymousHTTP
	var topicsErr, settingsErr, usersErr, peersErr, secretErr error
	result.ClusterSecret, secretErr = f.clusterSecret()
	result.Peers, peersErr = f.parsePeers()
	result.Users, usersErr = f.parseUsers()
	result.Topics, topicsErr = f.parseTopics()
	result.Settings, settingsErr = f.parseSettings()
	return result, cmp.Or(topicsErr, settingsErr, usersErr, peersErr, secretErr)
}

// refuseEmpty catches --data-dir "$UNSET", which would otherwise quietly mean the default.
func refuseEmpty(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = command.Usagef("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

// rivals lists, by flag, the other flags and the settings that decide the same
// thing. One of them on the command line beats the flag's environment variable.
var rivals = map[string][]string{
	"memory":    {"data-dir", "log.dirs", "log.dir"},
	"data-dir":  {"memory", "log.dirs", "log.dir"},
	"listen":    {"listeners"},
	"advertise": {"advertised.listeners"},
	"node-id":   {"node.id", "broker.id"},
}

func (f *flags) fillFromEnvironment(cmd *cobra.Command) (err error) {
	var onCommandLine []string
	cmd.Flags().Visit(func(flag *pflag.Flag) { onCommandLine = append(onCommandLine, flag.Name) })
	for _, pair := range f.settings {
		name, _, _ := strings.Cut(pair, "=")
		onCommandLine = append(onCommandLine, name)
	}
	f.variables = map[string]string{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := "WEIR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		beaten := slices.ContainsFunc(rivals[flag.Name], func(rival string) bool { return slices.Contains(onCommandLine, rival) })
		switch {
		case value == "" || beaten || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil:
		case flag.Name == "set":
			// Each key is a setting of its own, so the command line's replace only their namesakes.
			f.settings = append(strings.Fields(value), f.settings...)
		case !flag.Changed:
			f.variables[flag.Name] = variable
			if flag.Value.Set(value) != nil {
				err = command.Usagef("%s must be true or false, not %q", variable, value)
			}
		}
	})
	// An image may set WEIR_DATA_DIR for everybody, and its user add WEIR_MEMORY.
	if f.memory && f.variables["data-dir"] != "" {
		f.dataDir = ""
	}
	return err
}

// refuse reports a bad value under the name by which it was given.
func (f *flags) refuse(flag string, cause error) error {
	if cause == nil {
		return nil
	}
	return command.Usagef("%s: %w", cmp.Or(f.variables[flag], "--"+flag), cause)
}

func (f *flags) checkValues() error {
	var fsyncErr, listenErr, advertiseErr, httpErr, nodeErr error
	if f.fsync != "always" && f.fsync != "never" {
		fsyncErr = fmt.Errorf("must be always or never, not %q", f.fsync)
	}
	if f.listen != "" {
		_, _, listenErr = config.SplitAddress(f.listen)
	}
	if f.advertise != "" {
		_, _, advertiseErr = config.SplitAdvertised(f.advertise)
	}
	if f.http != httpOff {
		_, _, httpErr = config.SplitAddress(f.http)
	}
	if f.nodeID != "" {
		nodeErr = config.Check(config.Broker, config.NodeID.Name(), f.nodeID)
	}
	return cmp.Or(f.refuse("fsync", fsyncErr), f.refuse("listen", listenErr), f.refuse("advertise", advertiseErr),
		f.refuse("http", httpErr), f.refuse("node-id", nodeErr))
}

func (f *flags) parseTopics() ([]weir.Topic, error) {
	var topics []weir.Topic
	for _, list := range f.topics {
		for entry := range strings.SplitSeq(list, ",") {
			name, count, counted := strings.Cut(strings.TrimSpace(entry), ":")
			if err := meta.CheckTopicName(name); err != nil {
				return nil, f.refuse("topic", err)
			}
			partitions, err := strconv.ParseInt(count, 10, 32)
			if counted && (err != nil || partitions < 1) {
				return nil, f.refuse("topic", fmt.Errorf("%q is not NAME:PARTITIONS with at least 1 partition, such as orders:3", entry))
			}
			topics = append(topics, weir.Topic{Name: name, Partitions: int(partitions)})
		}
	}
	return topics, nil
}

func (f *flags) parsePeers() (map[int32]string, error) {
	peers := map[int32]string{}
	for entry := range strings.SplitSeq(f.peers, ",") {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		number, address, _ := strings.Cut(entry, "@")
		id, idErr := strconv.ParseUint(number, 10, 31)
		if host, port, err := config.SplitAdvertised(address); idErr != nil || err != nil || host == "" || port == 0 {
			return nil, f.refuse("peers", fmt.Errorf("%.100q is not ID@HOST:PORT with an address that other nodes can reach, such as 1@10.0.0.1:9093", entry))
		}
		if _, twice := peers[int32(id)]; twice {
			return nil, f.refuse("peers", fmt.Errorf("node %d is listed twice", id))
		}
		peers[int32(id)] = address
	}
	if f.peers != "" && len(peers) == 0 {
		return nil, f.refuse("peers", fmt.Errorf("%.100q names no node; list them as ID@HOST:PORT, or leave it out to run alone", f.peers))
	}
	return peers, nil
}

func (f *flags) parseSettings() (map[string]string, error) {
	settings := map[string]string{}
	for _, pair := range f.settings {
		name, value, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if !found || name == "" {
			return nil, f.refuse("set", fmt.Errorf("%q is not KEY=VALUE, such as num.partitions=3", pair))
		}
		if name == "weir.fsync" {
			return nil, command.Usagef("weir.fsync is not a setting; use --fsync")
		}
		if config.Lookup(config.Broker, name) != nil {
			if err := config.Check(config.Broker, name, value); err != nil {
				return nil, f.refuse("set", err)
			}
		}
		settings[name] = value
	}
	if f.nodeID != "" {
		settings[config.NodeID.Name()] = f.nodeID
	}
	return settings, nil
}
