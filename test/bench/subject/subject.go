//go:build linux

// Package subject runs the brokers that the benchmark measures, each node as a process, and reads what they cost.
package subject

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/internal/testutil/freeport"
	"github.com/weirmq/weir/test/child"
)

// Kind is a broker with its settings.
type Kind struct {
	Name  string
	Nodes int
	// topicSettings are for each topic that a load creates.
	topicSettings map[string]*string
	// prepare makes what a node needs on disk, and returns the command that serves.
	prepare func(ctx context.Context, nodes []*Node, id int) ([]string, error)
}

// Node is one process. Its id is its index.
type Node struct {
	Address string
	// HTTPAddress is served only by Weir.
	HTTPAddress string
	*child.Process
	peerAddress, directory string
	command                []string
	warmed                 bool
}

// Broker is the nodes of one Kind.
type Broker struct {
	Kind
	Nodes []*Node
	// Started is just before the latest start of a process.
	Started   time.Time
	directory string
}

// With runs use against new brokers, and then removes them.
func With(ctx context.Context, kinds []Kind, use func([]*Broker) error) (err error) {
	var brokers []*Broker
	defer func() {
		for _, b := range brokers {
			err = b.close(err)
		}
	}()
	for _, kind := range kinds {
		b := &Broker{Kind: kind}
		brokers = append(brokers, b)
		if err := b.open(ctx); err != nil {
			return fmt.Errorf("starting %s: %w", kind.Name, err)
		}
	}
	return use(brokers)
}

// WithOne is With for one broker.
func WithOne(ctx context.Context, kind Kind, use func(*Broker) error) error {
	return With(ctx, []Kind{kind}, func(brokers []*Broker) error { return use(brokers[0]) })
}

func (b *Broker) open(ctx context.Context) (err error) {
	if b.directory, err = os.MkdirTemp("", "weir-bench-"); err != nil {
		return err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(b.directory, &disk); err != nil || disk.Type == unix.TMPFS_MAGIC {
		return errors.Join(err, fmt.Errorf("%s is not on a disk; point TMPDIR at one", os.TempDir()))
	}
	for id := range b.Kind.Nodes {
		address, addressErr := freeport.Address()
		peer, peerErr := freeport.Address()
		httpAddress, httpErr := freeport.Address()
		if err := errors.Join(addressErr, peerErr, httpErr); err != nil {
			return err
		}
		b.Nodes = append(b.Nodes, &Node{
			Address: address, HTTPAddress: httpAddress, peerAddress: peer, directory: filepath.Join(b.directory, strconv.Itoa(id)),
		})
	}
	for id, node := range b.Nodes {
		if node.command, err = b.prepare(ctx, b.Nodes, id); err != nil {
			return err
		}
	}
	return b.Start(ctx, b.Nodes...)
}

// close adds the nodes' logs to an error.
func (b *Broker) close(err error) error {
	for id, node := range b.Nodes {
		if node.Process == nil {
			continue
		}
		if node.Kill(); err != nil {
			log := node.Log()
			err = fmt.Errorf("%w\nnode %d of %s logged:\n%s", err, id, b.Name, log[max(0, len(log)-2000):])
		}
	}
	return errors.Join(err, os.RemoveAll(b.directory))
}

// Start starts nodes that are down, and returns once each accepts connections.
func (b *Broker) Start(ctx context.Context, nodes ...*Node) (err error) {
	for _, node := range nodes {
		// The load must not go to whatever may have taken the port meanwhile.
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", node.Address)
		if err != nil {
			return err
		} else if err := listener.Close(); err != nil {
			return err
		}
	}
	b.Started = time.Now()
	for _, node := range nodes {
		if node.Process, err = child.Start(exec.CommandContext(ctx, node.command[0], node.command[1:]...)); err != nil {
			return err
		}
	}
	for _, node := range nodes {
		for {
			if conn, err := new(net.Dialer).DialContext(ctx, "tcp", node.Address); err == nil {
				_ = conn.Close() // nothing was written
				break
			}
			select {
			case <-node.Exited():
				return errors.Join(errors.New("it exited"), node.Wait())
			default:
				// Not Go's timers, which round up to a millisecond. The pause grows, so as not to slow a long start.
				pause := unix.NsecToTimespec(int64(200*time.Microsecond + time.Since(b.Started)/100))
				_ = unix.Nanosleep(&pause, nil) // an interruption only shortens it
			}
		}
	}
	return nil
}

// WithTopicSetting is the same processes under another name, for topics that have one more setting.
func (b Broker) WithTopicSetting(name, key, value string) *Broker {
	b.Name, b.topicSettings = name, map[string]*string{key: &value}
	return &b
}

// TopicSettings are what a load must give its topics.
func (b *Broker) TopicSettings() map[string]*string { return b.topicSettings }

// Addresses returns each node's HOST:PORT for clients.
func (b *Broker) Addresses() (addresses []string) {
	for _, node := range b.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// CPUTime is the user and system time of all nodes. It leaves out the kernel's own threads, such as writeback.
func (b *Broker) CPUTime() (total time.Duration) {
	for _, node := range b.Nodes {
		total += node.CPUTime()
	}
	return total
}

// CPUTime is the user and system time of the node's process, or 0 once that is gone.
func (n *Node) CPUTime() time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^n.ID()<<3|schedulerClock), &used) // fails only for a process that is gone
	return time.Duration(used.Nano())
}

// PeakResidentMB is the most resident memory that any one node has had since it started.
func (b *Broker) PeakResidentMB() (peak float64, err error) {
	for id, node := range b.Nodes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.ID()))
		if err != nil {
			return 0, err
		}
		var kibibytes float64
		_, value, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(value, &kibibytes); err != nil {
			return 0, fmt.Errorf("reading the peak memory of node %d of %s: %w", id, b.Name, err)
		}
		peak = max(peak, kibibytes*1024/1e6)
	}
	return peak, nil
}

// ResidentMB is the resident memory of the first node.
func (b *Broker) ResidentMB() (float64, error) { return b.Nodes[0].ResidentMB() }

// ResidentMB is the resident memory of the node's process.
func (n *Node) ResidentMB() (float64, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", n.ID()))
	if err != nil {
		return 0, err
	}
	var totalPages, residentPages int
	_, err = fmt.Sscan(string(data), &totalPages, &residentPages)
	return float64(residentPages*os.Getpagesize()) / 1e6, err
}
