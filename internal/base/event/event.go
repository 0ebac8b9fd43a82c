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

// Partition names one partition.
type Partition struct {
	Topic string `json:"Topic"`
	Index int32  `json:"Index"`
}
