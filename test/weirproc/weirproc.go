// Package weirproc builds the real weir binary, and runs `weir serve` or `weir proxy` as a
// process that a test can kill and restart.
//
// Go's test cache does not see the binary's sources, so run tests that use this
// package with -count=1.
package weirproc

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testutil/panicwatch"
	"github.com/weirmq/weir/test/child"
	"github.com/weirmq/weir/test/workspace"
)

const startTimeout = time.Minute

// binaryVariable names a binary to test in place of building one.
const binaryVariable = "WEIR_TEST_BINARY"

var readyLine = regexp.MustCompile(`^weir ready kafka=(\S+)(?: http=(\S+))?\n$`)

var build = sync.OnceValues(func() (string, error) {
	if built := os.Getenv(binaryVariable); built != "" {
		return built, nil
	}
	ctx := context.Background()
	// Checkouts may share a .cache, and each must test its own broker.
	checkout := fmt.Sprintf("%.4x", sha256.Sum256([]byte(workspace.Path())))
	binary := workspace.Path(".cache", "bin", checkout, executableName())
	return binary, workspace.Locked(ctx, "weir-"+checkout, func() error {
		command := exec.CommandContext(ctx, "go", "build", "-o", binary, "./cmd/weir")
		command.Dir = workspace.Path()
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("building weir: %w\n%s", err, output)
		}
		return nil
	})
})

func executableName() string {
	if runtime.GOOS == "windows" {
		return "weir.exe"
	}
	return "weir"
}

// Binary returns the path of a weir binary built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	binary, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return binary
}

// Server is a `weir serve` or `weir proxy` process. Call Kill, Stop and Restart from the test's
// own goroutine; Addr and DataDir are safe from any.
type Server struct {
	t           testing.TB
	binary      string
	subcommand  string
	flags       []string
	launcher    []string
	dataDir     string
	address     string
	httpAddress string
	process     *child.Process // nil while the test has it down
	earlier     string         // the end of what earlier processes logged
}

// Start runs `weir serve` on a free loopback port, with HTTP off and a new data
// directory, and returns once it is ready. The flags come last, so they beat
// those. The process ends with the test, which fails if it ended by itself or logged a panic.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartThrough(t, nil, flags...)
}

// StartThrough is Start through a command that executes its last arguments, as env does.
func StartThrough(t testing.TB, launcher []string, flags ...string) *Server {
	t.Helper()
	server := prepare(t, "127.0.0.1:0", flags)
	server.launcher = launcher
	server.launch()()
	return server
}

// StartProxy is Start for `weir proxy`, in front of the brokers at some addresses, with commas between.
func StartProxy(t testing.TB, upstream string, flags ...string) *Server {
	t.Helper()
	server := prepare(t, "127.0.0.1:0", append([]string{"--upstream", upstream}, flags...))
	server.subcommand = "proxy"
	server.launch()()
	return server
}

func prepare(t testing.TB, address string, flags []string) *Server {
	server := &Server{t: t, binary: Binary(t), subcommand: "serve", address: address, flags: flags}
	if !slices.Contains(flags, "--memory") {
		server.dataDir = filepath.Join(t.TempDir(), "data")
	}
	t.Cleanup(func() {
		if server.Kill(); t.Failed() {
			t.Logf("the log of weir at %s:\n%s", server.address, server.earlier)
		}
	})
	return server
}

// Addr returns the HOST:PORT for Kafka clients. It stays the same over restarts.
func (s *Server) Addr() string { return s.address }

// HTTPAddr returns what the latest ready line gave for http, or what ServeHTTP chose.
func (s *Server) HTTPAddr() string { return s.httpAddress }

// DataDir returns the data directory, which is empty under --memory.
func (s *Server) DataDir() string { return s.dataDir }

// ProcessID returns the id of the running process.
func (s *Server) ProcessID() int { return s.process.ID() }

// Log returns the end of what the running process wrote to standard error.
func (s *Server) Log() string { return s.process.Log() }

// Kill ends the process as `kill -9` does. It does nothing when it is down.
func (s *Server) Kill() {
	s.t.Helper()
	if s.process == nil {
		return
	}
	select {
	case <-s.process.Exited():
		s.t.Errorf("weir ended by itself (%v):\n%s", s.process.Wait(), s.Log())
	default:
		s.process.Kill()
	}
	s.retire()
}

func (s *Server) retire() {
	const keptBytes = 64 << 10
	log := s.earlier + s.Log() + "(the process ended)\n"
	s.earlier, s.process = log[max(0, len(log)-keptBytes):], nil
}

// Stop sends SIGTERM, and fails the test unless the process ends cleanly.
func (s *Server) Stop() {
	s.t.Helper()
	if err := s.process.Stop(); err != nil {
		s.t.Errorf("stopping weir: %v\n%s", err, s.Log())
	}
	s.retire()
}

// Restart kills the process if it is up, and starts another with the same
// address, data directory and flags.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.launch()()
}

// Launch is Restart for a node that may be unable to become ready. It leaves the wait for that to the caller.
func (s *Server) Launch() (awaitReady func()) {
	s.t.Helper()
	s.Kill()
	return s.launch()
}

// ServeHTTP gives the server an address for HTTP from its next start, which HTTPAddr knows before it is ready.
func (s *Server) ServeHTTP() {
	s.t.Helper()
	s.httpAddress = freeAddress(s.t)
	s.flags = append(slices.Clone(s.flags), "--http", s.httpAddress)
}

// Upgrade is Restart with the binary of this checkout, for a node that has run another.
func (s *Server) Upgrade() {
	s.t.Helper()
	s.binary = Binary(s.t)
	s.Restart()
}

// launch starts the process, and leaves the wait to the caller: a node is not ready without others.
func (s *Server) launch() (awaitReady func()) {
	s.t.Helper()
	arguments := []string{s.subcommand, "--http", "off"}
	// The flag would replace a test's own listeners.
	if !slices.ContainsFunc(s.flags, func(flag string) bool { return strings.HasPrefix(flag, "listeners=") }) {
		arguments = append(arguments, "--listen", s.address)
	}
	if s.dataDir != "" {
		arguments = append(arguments, "--data-dir", s.dataDir)
	}
	arguments = slices.Concat(s.launcher, []string{s.binary}, arguments, s.flags)
	command := exec.CommandContext(context.Background(), arguments[0], arguments[1:]...)
	output, outputWriter := io.Pipe()
	command.Stdout, command.Stderr = outputWriter, panicwatch.Writer(s.t, io.Discard)
	process, err := child.Start(command)
	if err != nil {
		s.t.Fatal(err)
	}
	go func() { outputWriter.CloseWithError(errors.Join(errors.New("it exited"), process.Wait())) }()
	s.process = process
	return func() {
		s.t.Helper()
		s.readReadyLine(output, outputWriter)
	}
}

func (s *Server) readReadyLine(output io.Reader, outputWriter *io.PipeWriter) {
	s.t.Helper()
	timeout := time.AfterFunc(startTimeout, func() { outputWriter.CloseWithError(errors.New("timed out")) })
	line, err := bufio.NewReader(output).ReadString('\n')
	timeout.Stop()
	go func() { _, _ = io.Copy(io.Discard, output) }() // a full pipe would stall the process
	fields := readyLine.FindStringSubmatch(line)
	if fields == nil {
		s.process.Kill()
		s.retire()
		s.t.Fatalf("weir at %s printed %q in place of its ready line (%v)", s.address, line, err)
	}
	if s.httpAddress = fields[2]; strings.HasSuffix(s.address, ":0") {
		s.address = fields[1]
	}
}
