package cluster

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
)

// callTimeout lets a call outlast the commit that it waits for. One to a node that goes down ends sooner.
const callTimeout = coord.CommitTimeout + 5*time.Second

// Options makes a node one of several.
type Options struct {
	// Peers includes this node. A new cluster forms once all of them are up.
	Peers []peer.Address
	// Listener takes the connections of other nodes. The broker closes it.
	Listener sys.Listener
	Dial     func(*sched.Task, string) (sys.Conn, error)
	// Locks are this node's. It does not join nodes that have more.
	Locks peer.Locks
}

// member is the membership of a node that is one of several. network links it to the others, and
// replicas runs its Raft groups: one for the metadata, and one for each partition that it keeps.
//
// A node becomes a member once, when the cluster gives its disk a serial. Until then it has no Raft group.
type member struct {
	node    *Node
	address string
	timeout time.Duration

	networking, replicating *sched.Scope
	network                 *peer.Network
	replicas                *replica.Node

	identity      atomic.Pointer[identity]
	metadataGroup atomic.Pointer[replica.Group] // nil until the node is a member
	joined        atomic.Bool
	leases        leases
	// These wake the tasks of control and keepGenerations.
	controllerNews, generationNews sched.Signal

	registerNode   Call[registration, admission]
	askMetadataEnd Call[None, int64]
	askLease       Call[None, leaseTerms]
	awaitEnactedOn Call[int64, None]
}

func newMember(n *Node, self identity) (*member, error) {
	peers := n.env.Peers.Peers
	own := slices.IndexFunc(peers, func(p peer.Address) bool { return p.ID == n.id })
	if own < 0 {
		return nil, fmt.Errorf("--peers lacks this node, whose id is %d; list it there too, or correct --node-id", n.id)
	}
	m := &member{
		node: n, address: peers[own].Address, timeout: config.FailureTimeout.Get(n.env.Settings),
		networking: n.env.Scope.Child(), replicating: n.env.Scope.Child(),
	}
	m.identity.Store(&self)
	m.registerNode = Declare(n.Calls, "cluster.register", m.admitNode)
	m.askMetadataEnd = Declare(n.Calls, "metadata.end", m.serveMetadataEnd)
	m.askLease = Declare(n.Calls, "metadata.lease", m.serveLease)
	m.awaitEnactedOn = Declare(n.Calls, "metadata.enacted", m.serveAwaitEnacted)
	m.leases.mu.Init(n.env.Scope.Host(), sched.RankLeaf)
	m.leases.grantedAt = map[int32]time.Time{}
	n.env.Disk.GuardReplicas()
	return m, nil
}

func (m *member) Self() int32                   { return m.node.id }
func (m *member) Serial() int32                 { return m.identity.Load().Serial }
func (m *member) IsAlive(node int32) bool       { return m.network.Alive(node) }
func (m *member) HasJoined() bool               { return m.joined.Load() }
func (m *member) ControllerID() int32           { return m.replicas.Leader(replica.Key{}).Node }
func (m *member) Watch(s *sched.Signal)         { m.replicas.Watch(s) }
func (m *member) Unwatch(s *sched.Signal)       { m.replicas.Unwatch(s) }
func (m *member) FailureTimeout() time.Duration { return m.timeout }

func (m *member) IsMember(image *meta.Image, node int32) bool { return image.Node(node) != nil }

func (m *member) Members(image *meta.Image) (ids []int32) {
	for _, node := range image.Nodes() {
		ids = append(ids, node.ID)
	}
	return ids
}

func (m *member) LeaderOf(_ *meta.Image, topic *meta.Topic, index int32) replica.Leader {
	return m.replicas.Leader(groupKeyOf(topic, index))
}

// open starts nothing.
func (m *member) open() error {
	env := &m.node.env
	m.network = peer.New(peer.Env{
		Scope: m.networking, Logger: env.Logger, Listener: env.Peers.Listener, Dial: env.Peers.Dial, Timeout: m.timeout,
		Handler: peerHandler{m}, GenerationRose: &m.generationNews,
	}, m.hello(false))
	policy := replica.Policy{MaxLag: config.ReplicaLagTimeMax.Get(env.Settings)}
	if config.AutoLeaderRebalance.Get(env.Settings) {
		policy.Rebalance = time.Duration(min(config.LeaderRebalanceSeconds.Get(env.Settings), math.MaxInt32)) * time.Second
	}
	m.replicas = replica.NewNode(replica.Env{
		Scope: m.replicating, Logger: env.Logger, Observer: env.RaftObserver, Node: m.node.id,
		Journal: m.node.journal, Network: m.network, Timeout: m.timeout, Policy: policy,
		UncommittedBytes: env.UncommittedBytes, MaxJournaledBytes: env.maxJournaledBytes(),
		Sending:   m.throttleBy(config.LeaderThrottledRate, config.LeaderThrottledReplicas),
		Receiving: m.throttleBy(config.FollowerThrottledRate, config.FollowerThrottledReplicas),
	})
	m.network.Report(peer.NotServing, true) // until its first lease
	return m.loadGenerations()
}

func (m *member) acceptStored(t *sched.Task, stored metadataChanges) (metadataChanges, error) {
	if err := checkMember(stored.image, *m.identity.Load()); err != nil {
		return stored, err
	}
	if err := checkLevel(stored.image); err != nil {
		return stored, err
	}
	if err := m.node.metadata.log.Sync(t); err != nil {
		return stored, err
	}
	return stored, m.raiseFormat(t, stored.image)
}

func (m *member) leadStored(t *sched.Task) error {
	if !m.identity.Load().isMember() {
		return nil
	}
	return m.openReplicas(t)
}

func (m *member) endRecovery() { m.replicas.Started() }

// start connects to the other nodes, once every replica on the disk is open.
func (m *member) start() {
	m.network.Introduce(m.hello(m.hasOwnData()))
	for _, p := range m.node.env.Peers.Peers { // before any can connect, so that --peers decides the addresses
		m.network.Add(p)
	}
	m.network.Start()
	m.noteImage(nil, m.node.Catalog.Image())
	m.node.env.Background.Go("controller", m.control)
	m.node.env.Background.Go("room", m.watchRoom)
}

func (m *member) handOver(t *sched.Task)   { m.replicas.HandOver(t) }
func (m *member) disconnect(t *sched.Task) { m.networking.Stop(t) }

func (m *member) stopReplicas(t *sched.Task) {
	m.networking.Stop(t)
	m.replicating.Stop(t)
}

func (m *member) releaseJournal(t *sched.Task) error { return m.replicas.Release(t) }
func (m *member) syncsBeforeCreating() bool          { return m.identity.Load().isMember() }

func (m *member) send(t *sched.Task, node int32, method string, request []byte) ([]byte, error) {
	return m.network.Call(t, node, method, request, t.Now().Add(callTimeout))
}

func (m *member) hello(hasData bool) peer.Hello {
	self := m.identity.Load()
	return peer.Hello{
		Node: self.Node, Address: m.address, Cluster: self.Cluster, Disk: self.Disk, HasData: hasData,
		Locks: m.node.env.Peers.Locks, Level: m.offeredLevel(),
	}
}

// hasOwnData tells whether the node has run alone, and belongs to no cluster.
func (m *member) hasOwnData() bool {
	return !m.identity.Load().isMember() && m.node.metadata.log.Bounds().End > 0
}

// peerHandler takes what other nodes send.
type peerHandler struct{ *member }

func (h peerHandler) Receive(from int32, message []byte) { h.replicas.Receive(from, message) }
func (h peerHandler) Dialed(node int32)                  { h.replicas.Dialed(node) }
func (h peerHandler) Accepted(node int32)                { h.replicas.Accepted(node) }
func (h peerHandler) ConditionChanged(node int32)        { h.replicas.NodeChanged(node) }

func (h peerHandler) AliveChanged(node int32) {
	if !h.networking.Canceled() && h.joined.Load() {
		h.node.env.Logger.Info("a node has come or gone", "node", node, "up", h.network.Alive(node))
	}
	h.replicas.NodeChanged(node)
	h.node.listeners.nodeChanged(node, h.network.Alive(node))
}

func (h peerHandler) Serve(t *sched.Task, from int32, method string, request []byte) ([]byte, error) {
	if replica.Serves(method) {
		return h.replicas.Serve(t, from, method, request)
	}
	return h.node.Calls.serve(t, from, method, request)
}
