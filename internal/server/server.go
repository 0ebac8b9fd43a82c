// Package server runs one broker, or one proxy, on the real host: it loads the settings, binds the
// sockets, locks the data directory, and undoes all that in order. Packages weir
// and weirtest are its public faces.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// Options describes a server. The fields that weir.Config also has are explained there.
type Options struct {
	DataDir, Listen, Advertise, HTTP string
	NoFsync, EnableFaults            bool
	Topics                           []Topic
	Logger                           *slog.Logger
	Users                            []cluster.User
	Peers                            map[int32]string
	ClusterSecret                    string
	AnonymousHTTP                    bool

	// Settings has the weakest first.
	Settings []config.Assignment
	// Disk, unless it is nil, is used in place of a data directory.
	Disk sys.FS
	// Host, unless it is nil, lets the caller move the clock.
	Host *host.Host
	// Rules, unless it is nil, enables faults with rules that other servers may share.
	Rules *fault.Rules
	// Faults, unless it is nil, judges every request in place of any rules.
	Faults fault.Hook
	// Observer may be nil.
	Observer event.Observer
}

// Topic is a topic to create if it is missing.
type Topic struct {
	Name       string
	Partitions int
	Settings   map[string]string
}

// Server is a running broker.
type Server struct {
	*process
	listeners []config.Listener // with the addresses that they bound
	serving   atomic.Bool
	doorway   doorway[broker.Broker]

	inMemory bool
	clockMu  sync.Mutex
}

// Start returns once the server takes clients. The end of ctx abandons the start, and has no effect afterwards.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{process: newProcess(options.Logger, options.Host, options.EnableFaults), inMemory: options.Disk != nil}
	s.rules = cmp.Or(options.Rules, s.rules)
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// start checks everything that it can before it touches the disk.
func (s *Server) start(ctx context.Context, options Options) error {
	logger := s.logger
	values, ignored, err := config.Load(options.Settings)
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		logger.Warn("ignoring settings that have no effect in Weir", "settings", strings.Join(ignored, ", "))
	}
	loginImplied := impliesLogin(values, options)
	if loginImplied {
		values = values.WithLogin()
	}
	peers, peerAddress, err := findPeers(ctx, values, options)
	if err != nil {
		return err
	}
	options.Peers = peers
	topics, topicsErr := checkTopics(options.Topics)
	planned, planErr := planListeners(values, options.Listen, options.Advertise)
	if err := cmp.Or(topicsErr, planErr, checkUsers(options.Users), ctx.Err()); err != nil {
		return err
	}
	listeners, err := s.listen(ctx, values, planned)
	if err != nil {
		return err
	}
	cluster, err := s.listenForPeers(ctx, values, planned, listeners, peerAddress, options)
	if err != nil {
		return err
	}
	s.address = displayAddress(listeners[0].Addr())
	if options.HTTP != "" {
		if err := s.serveHTTP(ctx, options.HTTP, values, planned, s.endpoints(options, planned, listeners)); err != nil {
			return err
		}
	}
	disk, err := s.openDisk(options, values)
	if err != nil {
		return err
	}
	for i := range planned {
		planned[i].Address = displayAddress(listeners[i].Addr())
	}
	openByDefault := !values.ChoosesProtocol()
	s.listeners, values = planned, values.AsServed(planned, disk.Display("."))

	faults := options.Faults
	if faults == nil && s.rules != nil {
		faults = s.rules.Judge
	}
	scope := sched.NewScope(s.host)
	for i := range listeners {
		listeners[i].Listener = conn.TurnAwayUntilServed(scope, listeners[i].Listener)
	}
	err = host.Run(ctx, scope, func(t *sched.Task) error {
		node, err := broker.Open(t, broker.Options{
			Scope: scope, Disk: disk, Settings: values, NoFsync: options.NoFsync, Logger: logger, Faults: faults, Cluster: cluster, Observer: options.Observer,
			MaxDescriptors: host.MaxDescriptors(), MemoryBytes: host.MemoryBytes(), LookUpHost: s.host.LookUpHost,
		})
		if err != nil {
			return err
		}
		s.onClose(func() error { return host.Run(context.WithoutCancel(ctx), scope, node.Close) })
		if loginImplied {
			if err := rememberLogin(t, disk); err != nil {
				return err
			}
		}
		if err := node.Join(t, listeners...); err != nil {
			return err
		}
		if err := values.CheckCopies(max(len(peers), node.Image().ActiveNodeCount())); err != nil {
			return err
		}
		if openByDefault && protectsPeers(values, options) {
			if err := checkNotTheOpenDoor(node); err != nil {
				return err
			}
		}
		if err := node.Node.Controller.EnsureTopics(t, topics); err != nil {
			return err
		}
		if err := node.Node.Controller.EnsureUsers(t, options.Users); err != nil {
			return err
		}
		s.warnOfGaps(values, planned, len(options.Users), node.Image().UserCount())
		s.doorway.open(node, scope.Child())
		s.onClose(s.doorway.close)
		node.Serve(listeners...)
		s.serving.Store(true)
		logger.Info("serving", "kafka", s.address, "data", disk.Display("."), "cluster", node.Image().ClusterID(), "topics", node.Image().TopicCount())
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the start was abandoned: %w", ctx.Err())
	}
	return err
}

func (s *Server) openDisk(options Options, values config.Values) (disk sys.FS, err error) {
	if options.Disk != nil {
		return options.Disk, nil
	}
	path, err := dataDirOf(options, values)
	if err != nil {
		return nil, err
	}
	dir, unlock, err := lockDirectory(path, datadir.Check)
	if err != nil {
		return nil, err
	}
	s.onClose(unlock)
	return dir, nil
}

func dataDirOf(options Options, values config.Values) (string, error) {
	if options.DataDir != "" {
		return options.DataDir, nil
	}
	return values.DataDir()
}

func checkTopics(topics []Topic) ([]cluster.NewTopic, error) {
	checked := make([]cluster.NewTopic, len(topics))
	for i, topic := range topics {
		if err := meta.CheckTopicName(topic.Name); err != nil {
			return nil, err
		}
		if topic.Partitions < 0 || topic.Partitions > math.MaxInt32 {
			return nil, fmt.Errorf("topic %s cannot have %d partitions; give a count, or 0 for num.partitions", topic.Name, topic.Partitions)
		}
		checked[i].Name, checked[i].Partitions = topic.Name, int32(topic.Partitions)
		for _, name := range slices.Sorted(maps.Keys(topic.Settings)) {
			if err := config.Check(config.Topic, name, topic.Settings[name]); err != nil {
				return nil, fmt.Errorf("topic %s: %w", topic.Name, err)
			}
			checked[i].Configs = checked[i].Configs.With(config.Topic, name, topic.Settings[name])
		}
	}
	return checked, nil
}

// asking returns a function that puts a question to the broker, once that serves.
func (s *Server) asking(question func(*broker.Broker) error) func() error {
	return func() error {
		s.doorway.mu.RLock()
		defer s.doorway.mu.RUnlock()
		if !s.serving.Load() || s.doorway.node == nil {
			return errNotServing
		}
		return question(s.doorway.node)
	}
}

// Close stops the server and frees what it holds. Later calls return the first one's result.
func (s *Server) Close() error {
	s.serving.Store(false)
	return s.process.Close()
}
