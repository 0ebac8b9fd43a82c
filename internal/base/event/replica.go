package event

// ReplicaMoved is a change in how much of a partition one node of a cluster holds.
type ReplicaMoved struct {
	Node int32
	Partition
	// End counts records that are not committed yet, and falls if a new leader lacks them.
	End, Committed int64
}

// LeaderChanged is a node's beginning or ceasing to lead a partition, or a change in its state as the leader.
type LeaderChanged struct {
	Node int32
	Partition
	Epoch   int32
	Leading bool
	InSync  []int32
}

func (ReplicaMoved) Kind() string  { return "replica-moved" }
func (LeaderChanged) Kind() string { return "leader-changed" }
