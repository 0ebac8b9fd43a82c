package event

// This file has what only a proxy reports: that something has happened out of its sight.

// Obstacle is why a proxy cannot see a group.
type Obstacle string

const (
	// Bypassed means that some of its members connect to the cluster directly.
	Bypassed Obstacle = "bypassed"
	// CannotAsk means that the cluster does not answer the proxy's own questions about it.
	CannotAsk Obstacle = "cannot-ask"
	// UnknownProtocol means that its members speak a group protocol that the proxy does not follow.
	UnknownProtocol Obstacle = "unknown-protocol"
	// TooMany means that there are more groups and members than the proxy keeps.
	TooMany Obstacle = "too-many-members"
)

// SightLost says that events of a group may be missing from now on. An empty Group stands for all.
type SightLost struct {
	Group    string
	Obstacle Obstacle
}

// SightRegained ends a SightLost.
type SightRegained struct {
	Group string
	// MissedNothing is set if the members that were thought to bypass the proxy had only not reconnected yet.
	MissedNothing bool
}

// CommitFound is a group's offset in force, which no commit that the proxy saw explains. It is -1 for none.
type CommitFound struct {
	Group string
	Partition
	Offset int64
}

// SharePassedUnseen is offsets that a share group has moved past, and that the proxy never saw it acquire.
type SharePassedUnseen struct {
	SharePartition
	ShareRange
}

func (SightLost) Kind() string         { return "sight-lost" }
func (SightRegained) Kind() string     { return "sight-regained" }
func (CommitFound) Kind() string       { return "commit-found" }
func (SharePassedUnseen) Kind() string { return "share-passed-unseen" }
