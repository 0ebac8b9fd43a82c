// Package event is what the broker core tells its observer: the facts from which
// a trace, an audit or a metric is made. Each area of the broker keeps its
// events in a file of its own.
package event

import "time"

// Event is one fact. It owns everything that it refers to.
type Event interface {
	// Kind is a stable lower-case name, such as "served".
	Kind() string
}

// Observer receives events, from many tasks at once and sometimes under a
// coordinator's lock. It must not wait or call back into the broker.
type Observer func(at time.Time, e Event)

// Emit passes e on. A nil Observer discards it.
func (o Observer) Emit(at time.Time, e Event) {
	if o != nil {
		o(at, e)
	}
}

// Client says where a request came from.
type Client struct {
	// Connection is unique within one run of a node.
	Connection uint64 `json:"Connection"`
	ID         string `json:"ID"`
	// Host is the client's address as Kafka shows it, such as "/127.0.0.1".
	Host string `json:"Host"`
}

// followersConnections is the first number of those that a leader gives to its followers' connections.
const followersConnections = 1 << 62

// AtFollower returns the client as a leader names it, if it has the nth connection that followers have reported.
func (c Client) AtFollower(n uint64) Client {
	c.Connection = followersConnections + n
	return c
}

// IsAtFollower tells whether the client reads from a follower, which has reported it to this node.
func (c Client) IsAtFollower() bool { return c.Connection/followersConnections == 1 }

// The number of a proxy's connection has this bit set, and the broker that it leads to above brokerShift.
const proxiedConnections, brokerShift = 1 << 61, 40

// AtBroker returns the client as a proxy names it, if its connection leads to the nth broker that the proxy has known.
func (c Client) AtBroker(n uint16) Client {
	c.Connection |= proxiedConnections | uint64(n)<<brokerShift
	return c
}

// IsAtOtherBroker tells whether a proxy has passed the two clients on to different brokers.
func (c Client) IsAtOtherBroker(other Client) bool {
	return c.Connection/proxiedConnections == 1 && c.Connection>>brokerShift != other.Connection>>brokerShift
}

// Partition names one partition.
type Partition struct {
	Topic string `json:"Topic"`
	Index int32  `json:"Index"`
}

// AppendPartitions adds some of a topic's partitions to a list.
func AppendPartitions(to []Partition, topic string, indexes []int32) []Partition {
	for _, index := range indexes {
		to = append(to, Partition{topic, index})
	}
	return to
}
