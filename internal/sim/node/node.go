// Package node runs the real broker as a process of a simulated world, where it
// can be killed, lose power, stop and start again on the same disk and address. It
// runs alone or in a Cluster.
package node

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/fault"
	"github.com/weirmq/weir/internal/host/simhost"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/sim/client"
	"github.com/weirmq/weir/internal/sim/rpc"
)

const port = 9092

// ErrCrashed reports a broker that crashed while it was starting or stopping.
var ErrCrashed = errors.New("the broker crashed")

// Options describe a node.
type Options struct {
	// Settings are broker settings, by their Kafka names.
	Settings map[string]string
	NoFsync  bool
	// Racks has the rack of each of a cluster's nodes, by id.
	Racks map[int32]string
	// SegmentBytes, if it is above 0, is every log's segment size.
	SegmentBytes int64
	// MemoryBytes, if it is above 0, is what the broker sets its limits by.
	MemoryBytes int64
	// Observer gets the events of the broker, of its faults and of every client made
	// from Spawn's Env, but none from a process that has crashed.
	Observer event.Observer
	// Log gets the broker's log.
	Log io.Writer
}

// Node is a broker's machine. Its disk and its fault rules outlive the broker.
type Node struct {
	// ID is set in a cluster.
	ID     int32
	World  *simhost.World
	Disk   *simhost.Disk
	Faults *fault.Rules
	// ListenerName names the broker's only listener, from its next start.
	ListenerName string
	// Front, unless it is empty, is the address at which new clients reach the broker.
	Front string
	// Process is the broker's present or latest one.
	Process *simhost.Process
	// Broker is nil unless it is serving.
	Broker *broker.Broker
	// Opened is set from when the broker has recovered its disk, which is before it joins its cluster.
	Opened bool

	name     string
	cluster  *Cluster // nil for a node on its own
	options  Options
	settings config.Values
}

// New returns a node that has not been started.
func New(w *simhost.World, options Options) (*Node, error) { return newNode(w, "broker", options) }

func newNode(w *simhost.World, name string, options Options) (*Node, error) {
	n := &Node{World: w, name: name, options: options}
	if err := n.Configure(options.Settings); err != nil {
		return nil, err
	}
	n.Disk = w.NewDisk()
	n.Process = w.Start(name)
	n.Faults = fault.NewRules(n.Process, options.Observer)
	n.Process.Kill() // it has only claimed the address
	return n, nil
}

// Configure replaces the settings with which the broker next starts.
func (n *Node) Configure(settings map[string]string) error {
	var assignments []config.Assignment
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		assignments = append(assignments, config.Assignment{Name: name, Value: settings[name], Origin: "the broker's settings"})
	}
	values, ignored, err := config.Load(assignments)
	if err != nil {
		return err
	}
	if len(ignored) > 0 {
		return fmt.Errorf("these broker settings would have no effect: %v", ignored)
	}
	n.settings = values
	return nil
}

// Play runs test in a new world, once a node has started there.
func Play(world simhost.Options, options Options, test func(*sched.Task, *Node)) error {
	w := simhost.New(world)
	n, err := New(w, options)
	if err != nil {
		return err
	}
	return w.Run(func(t *sched.Task) {
		if err := n.Start(t); err != nil {
			w.Fail(err)
			return
		}
		test(t, n)
	})
}

// Addr is the address for clients.
func (n *Node) Addr() string { return netip.AddrPortFrom(n.Process.IP(), port).String() }

// Start recovers the broker from the disk and returns once it serves. One that is
// running is killed first. In a cluster it may have to wait for other nodes.
func (n *Node) Start(t *sched.Task) error { return n.Launch()(t) }

// Launch is Start, but leaves the waiting to its result.
func (n *Node) Launch() (await func(*sched.Task) error) {
	n.Kill()
	p := n.World.Start(n.name)
	n.Process = p
	p.OnCrash(func() { n.Broker, n.Opened = nil, false })
	serving := inProcess(p, func(t *sched.Task) error {
		membership, err := n.cluster.membership(p)
		if err != nil {
			return err
		}
		b, err := broker.Open(t, broker.Options{
			Scope: p.Scope(), Disk: n.Disk.Mount(p), Settings: n.settings, Faults: n.Faults.Judge,
			NoFsync: n.options.NoFsync, SegmentBytes: n.options.SegmentBytes, MemoryBytes: n.options.MemoryBytes,
			Logger: n.logger(p), Observer: n.observer(p), Cluster: membership,
		})
		if err != nil {
			return err
		}
		n.Opened = true
		listener, err := p.Listen(port)
		if err == nil {
			listener = conn.TurnAwayUntilServed(p.Scope(), listener)
			err = b.Join(t, conn.Listener{Listener: listener, Name: n.ListenerName})
		}
		if err == nil {
			b.Serve(conn.Listener{Listener: listener, Name: n.ListenerName})
			n.Broker = b
		}
		return err
	})
	return func(t *sched.Task) error {
		err := serving(t)
		if err != nil {
			p.Kill()
		}
		return err
	}
}

// Kill is kill -9. Like PowerOff and Stop, it does nothing to a broker that is down.
func (n *Node) Kill() { n.Process.Kill() }

// PowerOff loses a part of what was not synced. Disk.LosePowerAt picks the moment.
func (n *Node) PowerOff() { n.Process.PowerOff() }

// Stop is SIGTERM. It fails if the broker leaves a task or an open file behind.
func (n *Node) Stop(t *sched.Task) error {
	b, p := n.Broker, n.Process
	defer p.Kill()
	if b == nil {
		return nil
	}
	n.Broker = nil
	return inProcess(p, func(t *sched.Task) error {
		if err := errors.Join(b.Close(t), t.Sleep(time.Nanosecond)); err != nil {
			return err
		} else if tasks, files := p.Tasks()-1, n.Disk.Files().OpenFiles(); tasks > 0 || files > 0 {
			return fmt.Errorf("the broker stopped with %d tasks running and %d files open", tasks, files)
		}
		return nil
	})(t)
}

// inProcess runs work as a task of a process.
func inProcess(p *simhost.Process, work func(*sched.Task) error) (await func(*sched.Task) error) {
	var done sched.Signal
	var outcome error
	p.OnCrash(done.Notify)
	p.Go("main", func(t *sched.Task) {
		outcome = work(t)
		done.Notify()
	})
	return func(t *sched.Task) error {
		if err := t.Wait(&done, sched.Forever); err != nil {
			return err
		} else if p.Dead() {
			return ErrCrashed
		}
		return outcome
	}
}

// Spawn starts a process for clients of the node, and returns what they need. To
// restart one that has crashed, spawn its name again.
func (n *Node) Spawn(name string) (*simhost.Process, client.Env) {
	p := n.World.Start(name)
	return p, client.Env{Dialer: p, Bootstrap: n.bootstrap(), Actor: name, Observer: n.observer(p)}
}

// Connect opens a bare connection from the process that t belongs to.
func (n *Node) Connect(t *sched.Task, clientID string) *rpc.Conn {
	return rpc.Open(t.Scope(), n.Env(t).Dialer, n.Addr(), clientID)
}

// Env is for clients in the process that t belongs to. They are not observed.
func (n *Node) Env(t *sched.Task) client.Env {
	p, _ := t.Scope().Host().(*simhost.Process)
	return client.Env{Dialer: p, Bootstrap: n.bootstrap(), Actor: p.Name()}
}

func (n *Node) observer(p *simhost.Process) event.Observer {
	if n.options.Observer == nil {
		return nil
	}
	return func(at time.Time, e event.Event) {
		if !p.Dead() {
			n.options.Observer(at, e)
		}
	}
}

func (n *Node) logger(p *simhost.Process) *slog.Logger {
	if n.options.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	virtualTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Duration("at", n.World.Elapsed())
		}
		return a
	}
	logger := slog.New(slog.NewTextHandler(whileAlive{p, n.options.Log}, &slog.HandlerOptions{ReplaceAttr: virtualTime}))
	if n.cluster != nil {
		return logger.With("on", n.name)
	}
	return logger
}

type whileAlive struct {
	process *simhost.Process
	out     io.Writer
}

func (w whileAlive) Write(line []byte) (int, error) {
	if w.process.Dead() {
		return len(line), nil
	}
	return w.out.Write(line)
}
