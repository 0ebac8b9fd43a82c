package broker

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
)

// leaderOf is what this node knows of who leads a partition that exists.
func (b *Broker) leaderOf(image *meta.Image, topic *meta.Topic, index int32) replica.Leader {
	if b.cluster == nil {
		return replica.Leader{Node: b.nodeID, Epoch: image.LeaderEpoch(topic, index), Serving: true, InSync: b.onlyNode}
	}
	return b.cluster.replicas.Leader(groupKeyOf(topic, index))
}

// replicasOf lists a partition's nodes: those that it should be on, then those that it is leaving.
func (b *Broker) replicasOf(topic *meta.Topic, index int32) []int32 {
	return meta.NodesOf(b.placementOf(topic, index).Holders())
}

// placementOf is a partition's, or what it amounts to on one node.
func (b *Broker) placementOf(topic *meta.Topic, index int32) *meta.Placement {
	if int(index) >= len(topic.Placements) {
		return &meta.Placement{Replicas: []meta.Replica{{Node: b.nodeID}}}
	}
	return &topic.Placements[index]
}

// partitionState is a partition as clients are shown it.
type partitionState struct {
	leader, epoch             int32
	replicas, inSync, offline []int32
	errorCode                 int16
}

func (b *Broker) describePartition(image *meta.Image, topic *meta.Topic, index int32) partitionState {
	leader := b.leaderOf(image, topic, index)
	state := partitionState{leader: leader.Node, epoch: leader.Epoch, replicas: b.replicasOf(topic, index), inSync: leader.InSync}
	if b.cluster == nil {
		return state
	}
	// A leader that this node has no address for is of no use to a client.
	if image.Node(leader.Node) == nil {
		state.leader, state.errorCode = -1, kerr.LeaderNotAvailable.Code
	}
	state.inSync = slices.DeleteFunc(slices.Clone(state.replicas), func(node int32) bool { return !slices.Contains(leader.InSync, node) })
	state.offline = slices.DeleteFunc(slices.Clone(state.replicas), b.cluster.network.Alive)
	return state
}

// awaitLeader tells whether a partition's leader is as wanted by the deadline.
func (b *Broker) awaitLeader(t *sched.Task, topic *meta.Topic, index int32, deadline time.Time, wanted func(replica.Leader) bool) bool {
	isSo := func() bool { return wanted(b.leaderOf(b.Image(), topic, index)) }
	if so := isSo(); so || b.cluster == nil {
		return so
	}
	var news sched.Signal
	b.cluster.replicas.Watch(&news)
	defer b.cluster.replicas.Unwatch(&news)
	for !isSo() {
		if t.Wait(&news, deadline) != nil {
			return false
		}
	}
	return true
}

func isServing(leader replica.Leader) bool { return leader.Serving }

// electionDeadline is when an election that begins now has had time enough.
func (b *Broker) electionDeadline(t *sched.Task) time.Time {
	return t.Now().Add(b.failoverPatience())
}

// awaitTopicLeaders gives new partitions the moment that they need to elect, which spares clients a back-off.
func (b *Broker) awaitTopicLeaders(t *sched.Task, name string, deadline time.Time) {
	if topic := b.Image().Topic(name); topic != nil {
		for index := range int32(len(topic.Placements)) {
			b.awaitLeader(t, topic, index, deadline, isServing)
		}
	}
}

// coordinatorNode returns the node whose shard of an internal topic owns key. It creates the topic if need be.
func (b *Broker) coordinatorNode(t *sched.Task, topicName, key string) (int32, error) {
	if err := b.ensureCoordinator(t, topicName); err != nil {
		return -1, err
	}
	topic := b.Image().Topic(topicName)
	index := coord.PartitionFor(key, int(topic.Partitions))
	b.awaitLeader(t, topic, index, b.electionDeadline(t), isServing)
	if leader := b.leaderOf(b.Image(), topic, index); leader.Serving {
		return leader.Node, nil
	}
	return -1, kerr.CoordinatorNotAvailable
}

// nodeAddress is where a client is told to find a node.
type nodeAddress struct {
	id   int32
	host string
	port int32
	rack *string
}

// addressOf gives a node's endpoint for the listener that the call came through.
func (b *Broker) addressOf(c *call, image *meta.Image, id int32) (nodeAddress, bool) {
	node := image.Node(id)
	if id == b.nodeID && (c.connection != nil || node == nil) {
		host, port := c.endpoint()
		return nodeAddress{id, host, port, rack(image)}, true
	} else if node == nil {
		return nodeAddress{}, false
	}
	i := slices.IndexFunc(node.Endpoints, func(e meta.Endpoint) bool { return c.connection == nil || e.Listener == c.connection.listener.Name })
	if i < 0 {
		return nodeAddress{}, false
	}
	address := nodeAddress{id: id, host: node.Endpoints[i].Host, port: node.Endpoints[i].Port}
	if node.Rack != "" {
		address.rack = &node.Rack
	}
	return address, true
}

// addresses lists the live nodes, as Kafka does. A node that sees no controller may be the
// one that is cut off, so it lists all, or its clients would never find the others again.
func (b *Broker) addresses(c *call, image *meta.Image, evenDown bool) (list []nodeAddress) {
	ids := b.onlyNode
	if b.cluster != nil {
		isLost := b.controllerID() < 0
		ids = nil
		for _, node := range image.Nodes() {
			if evenDown || node.State != meta.Drained && (isLost || b.cluster.network.Alive(node.ID)) {
				ids = append(ids, node.ID)
			}
		}
	}
	for _, id := range ids {
		if address, ok := b.addressOf(c, image, id); ok {
			list = append(list, address)
		}
	}
	return list
}

// controllerForClients is where admin requests are to go. Any node serves them.
func (b *Broker) controllerForClients(image *meta.Image) int32 {
	if id := b.controllerID(); image.Node(id) != nil {
		return id
	}
	return b.nodeID
}

// redirect finds the leader that a client should have asked, if one is known.
func (b *Broker) redirect(c *call, ref topicRef, index int32) (address nodeAddress, epoch int32, ok bool) {
	image := b.Image()
	topic := ref.in(image)
	if topic == nil || index < 0 || index >= topic.Partitions {
		return address, -1, false
	}
	leader := b.leaderOf(image, topic, index)
	address, ok = b.addressOf(c, image, leader.Node)
	return address, leader.Epoch, ok && leader.Serving
}
