package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/child"
)

// AddressVariable names the environment variable that points tests at a
// reference that is already running, as `make kafka` starts it.
const AddressVariable = "WEIR_TEST_KAFKA"

const (
	clusterID         = "d2Vpci1yZWZlcmVuY2UwMQ"
	startTimeout      = 3 * time.Minute
	readyPollInterval = 100 * time.Millisecond
)

// Options adjust a reference broker. The zero value is ready to use.
type Options struct {
	Listen   string    // HOST:PORT; a free loopback port when empty
	Settings []string  // KEY=VALUE; these beat Settings()
	Log      io.Writer // receives the broker's warnings and errors
}

// Server is one Kafka node in KRaft mode, both broker and controller. Beside the
// listener at Addr, whose clients may do everything, it has one for SASL, where ACLs apply.
type Server struct {
	address   string
	directory string
	log       io.Writer
	process   *child.Process // nil when someone else runs the broker
}

// New returns Open's broker, and closes it with the test. Other tests may share
// it, so use topic and group names of your own.
func New(t testing.TB) *Server {
	t.Helper()
	server, err := Open(t.Context())
	return closedWithTest(t, server, err)
}

// NewPrivate starts a broker that only this test uses, and closes it with the test.
func NewPrivate(t testing.TB, settings ...string) *Server {
	t.Helper()
	server, err := Start(t.Context(), Options{Settings: settings})
	return closedWithTest(t, server, err)
}

func closedWithTest(t testing.TB, server *Server, err error) *Server {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

// Open returns the broker that WEIR_TEST_KAFKA names, or else starts one.
func Open(ctx context.Context) (*Server, error) {
	if address := os.Getenv(AddressVariable); address != "" {
		return &Server{address: address}, nil
	}
	return Start(ctx, Options{})
}

// Start runs a new, empty broker, and returns once it serves. The context bounds
// only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	directory, err := os.MkdirTemp("", "weir-reference-kafka-")
	if err != nil {
		return nil, err
	}
	server := &Server{directory: directory, log: options.Log}
	if err := server.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the reference Kafka: %w", err), server.Close())
	}
	return server, nil
}

// Addr returns the HOST:PORT for clients.
func (s *Server) Addr() string { return s.address }

// Exited is closed once a broker that this process started has ended.
func (s *Server) Exited() <-chan struct{} {
	if s.process == nil {
		return nil
	}
	return s.process.Exited()
}

// Restart stops a broker that this process started, cleanly, and starts it again.
func (s *Server) Restart(ctx context.Context) error {
	var signalled *exec.ExitError // a JVM's status after SIGTERM is never zero
	if err := s.process.Stop(); !errors.As(err, &signalled) && err != nil {
		return err
	}
	return s.launch(ctx)
}

// Close ends a broker that this process started, and deletes its data.
func (s *Server) Close() error {
	if s.process != nil {
		s.process.Kill()
	}
	return os.RemoveAll(s.directory)
}

func (s *Server) start(ctx context.Context, options Options) error {
	if err := s.writeProperties(ctx, options); err != nil {
		return err
	}
	if err := Format(ctx, s.propertiesPath()); err != nil {
		return err
	}
	return s.launch(ctx)
}

// Format prepares the storage of the node that a properties file describes.
func Format(ctx context.Context, properties string) error {
	format, err := Java(ctx, "kafka.tools.StorageTool", "format", "--cluster-id", clusterID, "--config", properties)
	if err != nil {
		return err
	}
	if output, err := format.CombinedOutput(); err != nil {
		return fmt.Errorf("formatting its storage: %w\n%s", err, output)
	}
	return nil
}

func (s *Server) launch(ctx context.Context) error {
	broker, err := Java(context.WithoutCancel(ctx), "kafka.Kafka", s.propertiesPath())
	if err != nil {
		return err
	}
	broker.Stderr = s.log
	if s.process, err = child.Start(broker); err != nil {
		return err
	}
	if err := s.awaitReady(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, s.process.Log())
	}
	return nil
}

func (s *Server) propertiesPath() string { return filepath.Join(s.directory, "server.properties") }

func (s *Server) writeProperties(ctx context.Context, options Options) error {
	addresses, err := FreeAddresses(ctx, 3)
	if err != nil {
		return err
	}
	controller := addresses[1]
	if s.address = options.Listen; s.address == "" {
		s.address = addresses[0]
	}
	lines := slices.Concat(singleNodeSettings(), QuickSettings(), OneReplicaSettings(), saslSettings(), Settings(), AuthorizerSettings(), []string{
		"listeners=PLAINTEXT://" + s.address + ",SASL_PLAINTEXT://" + addresses[2] + ",CONTROLLER://" + controller,
		"controller.quorum.voters=1@" + controller,
		"log.dirs=" + filepath.ToSlash(filepath.Join(s.directory, "data")),
	}, options.Settings)
	return os.WriteFile(s.propertiesPath(), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
}

// awaitReady waits until the broker lists itself, which it does once its
// controller has unfenced it.
func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.address))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
		if err == nil && len(reply.Brokers) > 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-s.process.Exited():
			return errors.Join(errors.New("it exited"), s.process.Wait())
		case <-time.After(readyPollInterval):
		}
	}
}

// FreeAddresses returns loopback addresses that nothing listens on. It holds every port until all are chosen, so that they differ.
func FreeAddresses(ctx context.Context, count int) (addresses []string, err error) {
	for range count {
		listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
