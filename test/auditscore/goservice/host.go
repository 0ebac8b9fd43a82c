// Package goservice has the services on Go's clients. Package auditscore describes how they are driven.
package goservice

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	batchSize         = 5
	heartbeatInterval = 500 * time.Millisecond
	fetchWait         = 500 * time.Millisecond
)

// A library runs a service until the context ends.
var libraries = map[string]func(context.Context, instance) error{
	"franz-go":     runFranzGo,
	"kafka-go":     runKafkaGo,
	"sarama":       runSarama,
	"sarama-plain": runSarama,
}

// Main starts an instance for each line of standard input, and returns once SIGTERM has stopped them all.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var running sync.WaitGroup
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			settings := instance{}
			for word := range strings.FieldsSeq(lines.Text()) {
				key, value, _ := strings.Cut(word, "=")
				settings[key] = value
			}
			running.Go(func() { settings.run(ctx) })
		}
	}()
	<-ctx.Done()
	running.Wait()
}

// instance is the settings of one running service.
type instance map[string]string

func (i instance) run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		i.tell("running")
		stop()
	}()
	if err := libraries[i["library"]](ctx, i); err != nil {
		i.tell("failed %q", err)
		return
	}
	i.tell("stopped")
}

// tell sends the test a line and returns its answer, which is empty if the test has ended.
func (i instance) tell(format string, arguments ...any) string {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", "127.0.0.1:"+i["control"])
	if err != nil {
		return ""
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, format+"\n", arguments...); err != nil {
		return ""
	}
	answer := bufio.NewScanner(conn)
	answer.Scan()
	return answer.Text()
}

func (i instance) handle(partition int32, offset int64) string {
	return i.tell("handed %d %d", partition, offset)
}

// note logs an error that the service outlives, such as a refused commit.
func (i instance) note(err error) {
	if err != nil {
		i.tell("note %q", err)
	}
}

func (i instance) duration(key string) time.Duration {
	milliseconds, err := strconv.Atoi(i[key])
	if err != nil {
		panic(err)
	}
	return time.Duration(milliseconds) * time.Millisecond
}
