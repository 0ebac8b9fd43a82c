// Package assignor divides partitions among the members of a group. Each
// assignor is a pure function, and gives the same answer for the same input.
package assignor

// Topic is a topic that exists, and that some member subscribes to.
type Topic struct {
	ID         [16]byte
	Partitions int32
}

// Member is one member of the group.
type Member struct {
	ID string
	// InstanceID is empty unless the member is static.
	InstanceID string
	// Topics is the subscription, as distinct indexes into the assignor's topics.
	Topics []int
	// Previous is the member's part of the last assignment.
	Previous Set
}

// Func returns one Set for each member, in the members' order.
type Func func(topics []Topic, members []Member) []Set

// Named returns the consumer group assignor with Kafka's name for it, or nil.
func Named(name string) Func {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}
