// Command kafka runs the reference Apache Kafka until it is interrupted, or for
// as long as another command runs:
//
//	go run ./cmd/kafka -listen 127.0.0.1:19092
//	go run ./cmd/kafka -- go test ./...
//	go run ./cmd/kafka -nodes 3 -- go test ./clients
//
// That command finds the broker in WEIR_TEST_KAFKA. If the variable is set
// already, the command runs against that broker and none is started.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/weirmq/weir/test/kafka"
)

func main() {
	var options kafka.Options
	flag.StringVar(&options.Listen, "listen", "", "`HOST:PORT` for clients (default: a free loopback port)")
	flag.Func("set", "one broker setting as `KEY=VALUE`; repeatable", func(setting string) error {
		options.Settings = append(options.Settings, setting)
		return nil
	})
	nodes := flag.Int("nodes", 1, "run a cluster of this size, with as many replicas, for a command; only on Linux")
	flag.Parse()
	if err := run(options, *nodes, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "kafka:", err)
		os.Exit(1)
	}
}

func run(options kafka.Options, nodes int, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if running := os.Getenv(kafka.AddressVariable); running != "" && len(command) > 0 {
		return runAgainst(ctx, running, command)
	}
	if nodes > 1 && (len(command) == 0 || options.Listen != "") {
		return errors.New("-nodes needs a command, and takes no -listen")
	}
	if nodes > 1 {
		return runAgainstCluster(ctx, nodes, options.Settings, command)
	}
	if len(command) == 0 {
		options.Log = os.Stderr
	}
	server, err := kafka.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	if len(command) > 0 {
		return runAgainst(ctx, server.Addr(), command)
	}
	fmt.Printf("export %s=%s\n", kafka.AddressVariable, server.Addr())
	select {
	case <-ctx.Done():
		return nil
	case <-server.Exited():
		return errors.New("the broker exited")
	}
}

func runAgainst(ctx context.Context, address string, arguments []string) error {
	command := exec.CommandContext(ctx, arguments[0], arguments[1:]...)
	command.Env = append(os.Environ(), kafka.AddressVariable+"="+address)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return command.Run()
}
