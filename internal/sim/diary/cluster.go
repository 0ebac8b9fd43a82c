package diary

import (
	"time"

	"github.com/weirmq/weir/internal/base/event"
)

// NodeChanged is a new status of a node of a cluster.
type NodeChanged struct {
	Node   int32
	Status Status
}

// LinksChanged is how a node now stands with the other nodes.
type LinksChanged struct {
	Node   int32
	CutOff bool
	Delay  time.Duration
}

// LinkChanged says that the link between two nodes has been cut, or is sound again.
type LinkChanged struct {
	Nodes [2]int32
	Cut   bool
}

// Coordinated says which partition's leader is the coordinator of a group, or else of
// a transactional id.
type Coordinated struct {
	event.Partition
	Group, TransactionalID string
}

func (NodeChanged) Kind() string  { return "node" }
func (LinksChanged) Kind() string { return "links" }
func (LinkChanged) Kind() string  { return "link" }
func (Coordinated) Kind() string  { return "coordinated" }
