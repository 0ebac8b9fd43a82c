package broker

import (
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// maxMetadataVoters keeps the metadata's majority small. Further nodes follow it without a vote.
const maxMetadataVoters = 5

// ClusterOptions makes a node one of several.
type ClusterOptions struct {
	// Peers includes this node. A new cluster forms once all of them are up.
	Peers []peer.Address
	// Listener takes the connections of other nodes. The broker closes it.
	Listener sys.Listener
	Dial     func(*sched.Task, string) (sys.Conn, error)
	// Locks are this node's. It does not join nodes that have more.
	Locks peer.Locks
}

// cluster is a node's part in one.
type cluster struct {
	broker  *Broker
	address string
	timeout time.Duration

	networking, replicating *sched.Scope
	network                 *peer.Network
	replicas                *replica.Node

	identity atomic.Pointer[identity]
	metadata atomic.Pointer[replica.Group] // nil until the node is a member
	joined   atomic.Bool

	// These wake the tasks of control and keepGenerations.
	controllerNews, generationNews sched.Signal
}

// newCluster starts nothing.
func (b *Broker) newCluster(self identity, observer event.Observer) (*cluster, error) {
	options, settings := b.options.Cluster, b.options.Settings
	own := slices.IndexFunc(options.Peers, func(p peer.Address) bool { return p.ID == b.nodeID })
	if own < 0 {
		return nil, fmt.Errorf("--peers lacks this node, whose id is %d; list it there too, or correct --node-id", b.nodeID)
	}
	c := &cluster{
		broker: b, address: options.Peers[own].Address, timeout: config.FailureTimeout.Get(settings),
		networking: b.options.Scope.Child(), replicating: b.options.Scope.Child(),
	}
	c.identity.Store(&self)
	c.network = peer.New(peer.Env{
		Scope: c.networking, Logger: b.logger, Listener: options.Listener, Dial: options.Dial, Timeout: c.timeout, Handler: peerHandler{c},
		GenerationRose: &c.generationNews,
	}, c.hello(false))
	policy := replica.Policy{MaxLag: config.ReplicaLagTimeMax.Get(settings)}
	if config.AutoLeaderRebalance.Get(settings) {
		policy.Rebalance = time.Duration(min(config.LeaderRebalanceSeconds.Get(settings), math.MaxInt32)) * time.Second
	}
	c.replicas = replica.NewNode(replica.Env{
		Scope: c.replicating, Logger: b.logger, Observer: observer, Node: b.nodeID,
		Journal: b.journal, Network: c.network, Timeout: c.timeout, Policy: policy,
	})
	return c, c.loadGenerations()
}

func (c *cluster) hello(hasData bool) peer.Hello {
	self := c.identity.Load()
	return peer.Hello{Node: self.Node, Address: c.address, Cluster: self.Cluster, Disk: self.Disk, HasData: hasData, Locks: c.broker.options.Cluster.Locks}
}

// start connects to the other nodes, once every replica on the disk is open.
func (c *cluster) start() {
	b := c.broker
	if c.hasOwnData() {
		c.network.Introduce(c.hello(true))
	}
	for _, p := range b.options.Cluster.Peers { // before any can connect, so that --peers decides the addresses
		c.network.Add(p)
	}
	c.network.Start()
	c.noteImage(nil, b.Image())
	for _, coordinator := range b.coordinators {
		b.background.Go("leadership", func(t *sched.Task) { b.followLeadership(t, coordinator) })
	}
	b.background.Go("share leadership", b.shares.followLeadership)
	b.background.Go("controller", c.control)
}

// depart takes no new clients, and keeps the present ones long enough to send them to the new
// leaders. franz-go fails a write whose connection closes before it has had any answer.
func (c *cluster) depart(t *sched.Task) {
	const lingersPerTimeout = 4
	b, leaveAt := c.broker, t.Now().Add(c.timeout/lingersPerTimeout)
	b.accepting.Cancel()
	c.replicas.HandOver(t)
	if open, _ := b.connections.count(); open > 0 {
		_ = t.Sleep(leaveAt.Sub(t.Now()))
	}
	b.stop(t, b.serving, c.networking)
}

// hasOwnData tells whether the node has run alone, and belongs to no cluster.
func (c *cluster) hasOwnData() bool {
	return !c.identity.Load().isMember() && c.broker.metadataLog.log.Bounds().End > 0
}

// peerHandler takes what other nodes send.
type peerHandler struct{ *cluster }

func (c peerHandler) Receive(from int32, message []byte) { c.replicas.Receive(from, message) }
func (c peerHandler) Dialed(node int32)                  { c.replicas.Dialed(node) }
func (c peerHandler) Accepted(node int32)                { c.replicas.Accepted(node) }

func (c peerHandler) AliveChanged(node int32) {
	if !c.networking.Canceled() && c.joined.Load() {
		c.broker.logger.Info("a node has come or gone", "node", node, "up", c.network.Alive(node))
	}
	c.replicas.AliveChanged(node)
	if audit := c.broker.audit; audit != nil {
		audit.NodeChanged(node, c.network.Alive(node))
	}
}

// noteImage follows the cluster's members.
func (c *cluster) noteImage(before, image *meta.Image) {
	for _, node := range image.Nodes() {
		// At a start --peers beats what is stored, or nodes that have all moved would never meet.
		given := c.broker.options.Cluster.Peers
		if i := slices.IndexFunc(given, func(p peer.Address) bool { return p.ID == node.ID }); i >= 0 && before == nil {
			c.network.Add(given[i])
		} else {
			c.network.Add(peer.Address{ID: node.ID, Address: node.Address})
		}
	}
	if before != nil {
		for _, node := range before.Nodes() {
			if image.Node(node.ID) == nil && c.joined.Load() {
				c.network.Remove(node.ID)
			}
		}
	}
	if group := c.metadata.Load(); group != nil && (before == nil || before.NodesVersion() != image.NodesVersion()) {
		group.Place(metadataPlacement(image))
	}
	for _, coordinator := range c.broker.coordinators {
		coordinator.changed.Notify()
	}
}

// metadataPlacement has the metadata on every node. Those that are leaving are the last to be given a vote.
func metadataPlacement(image *meta.Image) replica.Placement {
	placement := replica.Placement{Version: image.NodesVersion()}
	for _, state := range []meta.NodeState{meta.Active, meta.Draining} {
		for _, node := range image.Nodes() {
			if id := replica.NewID(node.ID, node.Since); node.State != state {
				continue
			} else if len(placement.Voters) < maxMetadataVoters {
				placement.Voters = append(placement.Voters, id)
			} else {
				placement.Learners = append(placement.Learners, id)
			}
		}
	}
	return placement
}

func groupKeyOf(topic *meta.Topic, index int32) replica.Key {
	return replica.Key{Topic: topic.ID, Index: index}
}

// ownReplica finds this node's place in a partition. Until the image has this disk, it has none.
func (c *cluster) ownReplica(image *meta.Image, topic *meta.Topic, index int32) (meta.Replica, bool) {
	self := c.identity.Load()
	if node := image.Node(self.Node); node == nil || node.Disk != self.Disk || int(index) >= len(topic.Placements) {
		return meta.Replica{}, false
	}
	return topic.Placements[index].On(self.Node)
}

// replicaID is 0 if this node has no replica of the partition.
func (c *cluster) replicaID(image *meta.Image, topic *meta.Topic, index int32) replica.ID {
	if own, ok := c.ownReplica(image, topic, index); ok {
		return replica.NewID(own.Node, image.SerialOf(own))
	}
	return 0
}

// replicate gives each of a topic's logs a Raft group, and each group its placement.
func (b *Broker) replicate(t *sched.Task, image *meta.Image, topic *meta.Topic, held heldTopic) error {
	c := b.cluster
	if c == nil || !c.identity.Load().isMember() {
		return nil
	}
	coordinator := b.coordinatorOf(topic)
	for i, log := range held.logs {
		id := c.replicaID(image, topic, int32(i))
		if id == 0 {
			continue
		}
		stored := &topic.Placements[i]
		placement := replica.Placement{Version: image.VersionOf(stored)}
		for _, r := range stored.Replicas {
			placement.Voters = append(placement.Voters, replica.NewID(r.Node, image.SerialOf(r)))
		}
		if held.groups[i] != nil {
			held.groups[i].Place(placement)
			continue
		}
		spec := replica.Spec{Key: groupKeyOf(topic, int32(i)), ID: id, Partition: log, Placement: placement, LastEpoch: stored.LastEpoch}
		spec.OnTerm = func(leading bool) {
			if coordinator != nil {
				coordinator.changed.Notify()
			}
			b.shares.termChanged.Notify()
			b.auditTerm(log, leading)
		}
		for _, node := range stored.Founders {
			spec.Founders = append(spec.Founders, replica.NewID(node, stored.Born))
		}
		var err error
		if held.groups[i], err = c.replicas.Open(t, spec); err != nil {
			return err
		}
	}
	return nil
}
