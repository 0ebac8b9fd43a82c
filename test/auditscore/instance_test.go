package auditscore

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weirmq/weir/test/auditscore/witness"
	"github.com/weirmq/weir/test/fixture"
)

// Timeouts. The long one is never reached, even on a busy machine.
const (
	longTimeout       = 2 * time.Minute
	shortSession      = 3 * time.Second
	shortPollInterval = 4 * time.Second
)

// options are how one instance differs from the usual.
type options struct {
	group       string // the default is the cell's own
	assignor    string
	latest      bool
	static      bool // only the JVM's services heed it
	ownProcess  bool
	session     time.Duration
	poll        time.Duration
	metadataAge time.Duration
	pause       time.Duration
}

// instance is one running copy of a service.
type instance struct {
	cell    *cell
	name    string
	options options
	relay   *witness.Relay
	host    *host

	stopRequested chan struct{}
	ended         chan struct{}

	// These are guarded by the cell's mutex.
	handed map[record]int
	peeked map[record]int
}

// prepare makes an instance that has yet to be launched.
func (c *cell) prepare(o options) *instance {
	o.group = cmp.Or(o.group, subjectGroup)
	i := &instance{
		cell: c, name: fmt.Sprintf("%s-%d", o.group, len(c.instancesOf(o.group))+1), options: o,
		stopRequested: make(chan struct{}), ended: make(chan struct{}), handed: map[record]int{}, peeked: map[record]int{},
	}
	i.relay = witness.Start(c.t, c.server.Addr(), i.logf)
	c.instances = append(c.instances, i)
	return i
}

func (c *cell) start(o options) *instance {
	i := c.prepare(o)
	i.launch()
	return i
}

func (i *instance) launch() {
	t := i.cell.t
	client := i.cell.client
	if i.options.ownProcess {
		i.host = client.runtime.startHost(t)
		t.Cleanup(i.host.Kill)
	} else {
		i.host = client.runtime.sharedHost(t, client.library)
	}
	i.cell.startCompany(i.options.metadataAge)
	i.logf("starts")
	_, err := fmt.Fprintln(i.host.input, i.settings(i.listen()))
	fixture.Must(t, err)
}

// settings returns the line that has a host start the instance.
func (i *instance) settings(controlPort int) string {
	client := i.cell.client
	reset := "earliest"
	if i.options.latest {
		reset = "latest"
	}
	milliseconds := func(d time.Duration) string { return fmt.Sprint(cmp.Or(d, longTimeout).Milliseconds()) }
	return strings.Join([]string{
		"library=" + client.library,
		"protocol=" + client.protocol,
		"assignor=" + cmp.Or(i.options.assignor, client.assignors[0]),
		"bootstrap=" + i.relay.Addr(),
		"topic=" + i.cell.named(topic),
		"group=" + i.cell.named(i.options.group),
		"client-id=" + clientID,
		"reset=" + reset,
		"static=" + fmt.Sprint(i.options.static),
		"session-ms=" + milliseconds(i.options.session),
		"poll-ms=" + milliseconds(i.options.poll),
		"metadata-ms=" + milliseconds(i.options.metadataAge),
		"pause-ms=" + milliseconds(i.options.pause),
		"control=" + fmt.Sprint(controlPort),
	}, " ")
}

// listen answers the instance's calls until the cell ends, and returns the port.
func (i *instance) listen() int {
	t := i.cell.t
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	fixture.Must(t, err)
	var calls sync.WaitGroup
	calls.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			calls.Go(func() {
				defer conn.Close()
				line, err := bufio.NewReader(conn).ReadString('\n')
				if err == nil {
					_, _ = fmt.Fprintln(conn, i.answer(strings.TrimSpace(line))) // it may have been killed meanwhile
				}
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close() // it is closed only here
		calls.Wait()
	})
	return listener.Addr().(*net.TCPAddr).Port
}

func (i *instance) answer(line string) string {
	verb, rest, _ := strings.Cut(line, " ")
	if verb != "running" {
		i.logf("%s", line)
	}
	switch verb {
	case "handed":
		return i.cell.handle(i, i.count(i.handed, rest))
	case "peeked":
		i.count(i.peeked, rest)
	case "running":
		select {
		case <-i.stopRequested:
		case <-i.cell.t.Context().Done():
		}
	case "failed":
		i.cell.t.Errorf("%s failed: %s", i.name, rest)
		close(i.ended)
	case "stopped":
		close(i.ended)
	}
	return "ok"
}

// count adds the record "PARTITION OFFSET" to counts.
func (i *instance) count(counts map[record]int, words string) record {
	var r record
	if _, err := fmt.Sscan(words, &r.Partition, &r.Offset); err != nil {
		i.cell.t.Errorf("%s names the record %q: %v", i.name, words, err)
	}
	i.cell.mutex.Lock()
	defer i.cell.mutex.Unlock()
	counts[r]++
	return r
}

func (i *instance) logf(format string, arguments ...any) {
	i.cell.logf("%-10s %s", i.name, fmt.Sprintf(format, arguments...))
}

func (i *instance) wasHanded(r record) bool {
	i.cell.mutex.Lock()
	defer i.cell.mutex.Unlock()
	return i.handed[r] > 0
}

func (i *instance) wasHandedAny() bool {
	i.cell.mutex.Lock()
	defer i.cell.mutex.Unlock()
	return len(i.handed) > 0
}

func (i *instance) hasEnded() bool { return isClosed(i.ended) }

// stop ends the instance in order, as its SIGTERM handler does.
func (i *instance) stop() {
	i.logf("is told to stop")
	close(i.stopRequested)
	i.awaitEnd()
}

func (i *instance) awaitEnd() { i.cell.await(i.name+" has stopped", i.hasEnded) }

func (i *instance) terminate() {
	i.logf("gets SIGTERM")
	process, err := os.FindProcess(i.host.ID())
	fixture.Must(i.cell.t, err)
	fixture.Must(i.cell.t, process.Signal(syscall.SIGTERM))
}

func (i *instance) kill() {
	i.logf("gets SIGKILL")
	i.host.Kill()
	close(i.ended)
}

// awaitPositions waits until an instance that starts at the end has done so in every partition.
func (i *instance) awaitPositions() {
	i.cell.await(i.name+" reads from the end", func() bool { return i.relay.PartitionsReadFromEnd() == len(i.cell.ends) })
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
