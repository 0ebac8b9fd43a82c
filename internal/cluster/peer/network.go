// Package peer carries the traffic between the nodes of a cluster: one-way messages,
// calls, and the pings by which nodes know each other to be alive.
//
// A node dials each other one and only sends on that connection, so a pair has two.
// Within one connection nothing is lost or reordered. Whoever keeps state about the
// other side is told when a connection begins, and starts afresh.
//
// Where the way between two nodes is broken, a third relays their connections (relay.go).
//
// The scripts in testdata show the handshake, its refusals, calls, liveness and relays at work.
package peer

import (
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// Address is where a node listens for other nodes.
type Address struct {
	ID      int32
	Address string
}

// Handler receives what other nodes send. Only Serve may wait.
type Handler interface {
	// Receive is given each message in order, and owns its bytes.
	Receive(from int32, message []byte)
	// Serve answers a call, in a task of its own.
	Serve(t *sched.Task, from int32, method string, request []byte) ([]byte, error)
	// Dialed comes when a connection to a node begins; what was sent before may be lost.
	Dialed(node int32)
	// Accepted comes before the first message of a connection from a node.
	Accepted(node int32)
	// AliveChanged comes after each change in what Alive returns.
	AliveChanged(node int32)
	// ConditionChanged comes when a live node, which may be this one, reports other troubles than before.
	ConditionChanged(node int32)
}

// Env is what a network is made of.
type Env struct {
	Scope    *sched.Scope
	Logger   *slog.Logger
	Listener sys.Listener
	Dial     func(*sched.Task, string) (sys.Conn, error)
	// Timeout is how long a node may be silent before it counts as down.
	Timeout time.Duration
	Handler Handler
	// GenerationRose is notified when [Network.Generations] has changed.
	GenerationRose *sched.Signal
}

// Network is one node's links to the others. It is safe for concurrent use.
//
// It is also the node's one failure detector. Raft groups, the controller and Metadata responses all go
// by Alive, so they agree, and the pings cost the same however many partitions there are.
//
// Invariants:
//   - There is at most one link to a node, and none to this one. A link comes from Add, or from the
//     node's own greeting, and keeps dialing until Remove.
//   - The slice of links is sorted by node id, and is replaced, never changed. Every message looks up
//     its link, and takes no lock for that.
//   - Nothing reaches the handler from a connection whose greeting was refused.
//   - No outbound connection long outlives the Hello that it began with, so the others' Greeting is current.
//   - The generation known of a disk never falls.
type Network struct {
	env            Env
	began          time.Time
	self           atomic.Pointer[Hello]
	links          atomic.Pointer[[]*link]
	handshakes     atomic.Int32 // connections that have not said who they are
	relayed        atomic.Int32 // connections that this node passes on
	condition      atomic.Uint32
	requiredLevel  atomic.Int64
	loggedRefusals atomic.Pointer[[]string] // the latest, newest first

	mu sched.Mutex // for replacing links

	generationsMu sched.Mutex
	generations   Generations
}

// New returns a network that does nothing until it is started.
func New(env Env, self Hello) *Network {
	n := &Network{env: env, began: env.Scope.Host().Now(), generations: Generations{}}
	n.generationsMu.Init(env.Scope.Host(), sched.RankLeaf)
	n.mu.Init(env.Scope.Host(), sched.RankPeer)
	env.Scope.OnCancel(func() { _ = env.Listener.Close() })
	n.self.Store(&self)
	n.links.Store(new([]*link))
	n.loggedRefusals.Store(new([]string))
	return n
}

// Start accepts other nodes until the scope ends, which closes the listener.
func (n *Network) Start() {
	n.env.Scope.Go("peer listener", n.acceptConnections)
	n.env.Scope.Go("pings", n.keepPinging)
}

// RequireLevel refuses, from now on, the nodes that cannot follow a feature level.
func (n *Network) RequireLevel(level int) { n.requiredLevel.Store(int64(level)) }

// Introduce changes what this node says of itself, and has every connection begin again.
func (n *Network) Introduce(self Hello) {
	n.self.Store(&self)
	for _, l := range *n.links.Load() {
		l.redial.Notify()
		l.disconnect()
	}
}

func compareLink(l *link, node int32) int { return int(l.node) - int(node) }

func (n *Network) link(node int32) *link {
	links := *n.links.Load()
	i, found := slices.BinarySearchFunc(links, node, compareLink)
	if found {
		return links[i]
	}
	return nil
}

// Add keeps a link to a node. One that is known already keeps its address, unless the
// node itself says that it has moved.
func (n *Network) Add(peer Address) { n.add(peer) }

func (n *Network) add(peer Address) *link {
	if peer.ID == n.self.Load().Node {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	links := *n.links.Load()
	i, found := slices.BinarySearchFunc(links, peer.ID, compareLink)
	if found {
		return links[i]
	}
	l := newLink(n, peer)
	links = slices.Insert(slices.Clone(links), i, l)
	n.links.Store(&links)
	l.scope.Go("dialer", l.keepDialing)
	return l
}

// Remove ends the link to a node that has left the cluster.
func (n *Network) Remove(node int32) {
	n.mu.Lock()
	l := n.link(node)
	links := slices.Clone(*n.links.Load())
	links = slices.DeleteFunc(links, func(other *link) bool { return other == l })
	n.links.Store(&links)
	n.mu.Unlock()
	if l != nil {
		l.scope.Cancel()
	}
}

// Nodes lists the other nodes, alive or not, in order.
func (n *Network) Nodes() []int32 {
	var nodes []int32
	for _, l := range *n.links.Load() {
		nodes = append(nodes, l.node)
	}
	return nodes
}

// Alive tells whether this node and that one hear each other. A node hears itself.
func (n *Network) Alive(node int32) bool {
	l := n.link(node)
	if l != nil {
		return l.alive.Load()
	}
	return node == n.self.Load().Node
}

// Greeting returns what a live node has said of itself.
func (n *Network) Greeting(node int32) (hello Hello, ok bool) {
	l := n.link(node)
	if l == nil {
		return hello, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hello, l.alive.Load()
}

// Refusal returns why a node last turned this one away, if that still stands.
func (n *Network) Refusal(node int32) string {
	l := n.link(node)
	if l == nil {
		return ""
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}

// Send queues a message made of runs, which must not change afterwards. It is dropped
// if there is no connection.
func (n *Network) Send(node int32, runs ...[]byte) {
	l := n.link(node)
	if l != nil {
		l.send(messageFrame, runs...)
	}
}

// IsCongested tells whether so much waits to be sent to a node that bulk should hold off.
func (n *Network) IsCongested(node int32) bool {
	l := n.link(node)
	return l != nil && l.queuedBytes.Load() > congestedBytes
}

// logRefusal logs a refusal unless it is among the latest, since nodes keep trying.
func (n *Network) logRefusal(message, reason string) {
	const remembered = 16
	latest := *n.loggedRefusals.Load()
	if slices.Contains(latest, reason) {
		return
	}
	kept := latest[:min(len(latest), remembered-1)]
	latest = append([]string{reason}, kept...)
	n.loggedRefusals.Store(&latest)
	n.env.Logger.Warn(message, "reason", reason)
}
