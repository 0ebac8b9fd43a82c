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

// Partition names one partition.
type Partition struct {
	Topic string `json:"Topic"`
	Index int32  `json:"Index"`
}
