package api

import (
	"slices"

	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// Address is where a client is told to find a node.
type Address struct {
	ID   int32
	Host string
	Port int32
	Rack *string
}

// Addresses finds nodes for clients, each on the listener that the client came through.
type Addresses struct {
	Catalog *cluster.Catalog
	View    cluster.View
}

// Of tells whether a node has an endpoint for the call's listener, and which.
func (a Addresses) Of(c Call, image *meta.Image, id int32) (Address, bool) {
	node := image.Node(id)
	if id == a.View.Self() && (c.IsConnected() || node == nil) {
		host, port := c.Endpoint()
		return Address{id, host, port, rackNamed(config.BrokerRack.Get(image.Values()))}, true
	}
	if node == nil {
		return Address{}, false
	}
	i := endpointFor(c, node)
	if i < 0 {
		return Address{}, false
	}
	return Address{id, node.Endpoints[i].Host, node.Endpoints[i].Port, rackNamed(node.Rack)}, true
}

// Has tells whether Of would find an address.
func (a Addresses) Has(c Call, image *meta.Image, id int32) bool {
	if id == a.View.Self() {
		return true
	}
	node := image.Node(id)
	return node != nil && endpointFor(c, node) >= 0
}

// endpointFor returns the index of a node's endpoint on the call's listener, or -1.
func endpointFor(c Call, node *meta.Node) int {
	return slices.IndexFunc(node.Endpoints, func(e meta.Endpoint) bool { return !c.IsConnected() || e.Listener == c.ListenerName() })
}

func rackNamed(name string) *string {
	if name == "" {
		return nil
	}
	return &name
}

// All lists the nodes that serve, as Kafka does. A node that sees no controller may be the
// one that is cut off, so it also lists those that it cannot reach, or its clients would never find the others again.
func (a Addresses) All(c Call, image *meta.Image, evenDown bool) (list []Address) {
	isLost := a.View.ControllerID() < 0
	for _, id := range a.View.Members(image) {
		node := image.Node(id)
		isDrained := node != nil && node.State == meta.Drained
		isListed := evenDown || !isDrained && (a.View.IsServing(id) || isLost && !a.View.IsAlive(id))
		if address, ok := a.Of(c, image, id); ok && isListed {
			list = append(list, address)
		}
	}
	return list
}

// Controller is where admin requests are to go. Any node serves them, so this one stands in for a controller that the client cannot use.
func (a Addresses) Controller(c Call, image *meta.Image) int32 {
	if id := a.View.ControllerID(); a.Has(c, image, id) && a.View.IsServing(id) {
		return id
	}
	return a.View.Self()
}

// Leader finds the leader that a client should have asked, if one is known.
func (a Addresses) Leader(c Call, ref cluster.TopicRef, index int32) (address Address, epoch int32, ok bool) {
	image := a.Catalog.Image()
	topic := ref.In(image)
	if topic == nil || index < 0 || index >= topic.Partitions {
		return address, -1, false
	}
	leader := a.View.LeaderOf(image, topic, index)
	address, ok = a.Of(c, image, leader.Node)
	return address, leader.Epoch, ok && leader.Serving
}
