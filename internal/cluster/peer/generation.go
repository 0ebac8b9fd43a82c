package peer

import (
	"fmt"
	"maps"
)

// Generations has, by the id of a node's disk, the highest generation that the node is known to have reached.
//
// A node raises its own generation as it writes, stores it, and only then announces it, in greetings and pings. So a
// node that greets with a lower one than it has announced runs on an old copy of its disk. It has forgotten votes and
// entries that others count on, and is refused before it can send a message.
type Generations map[int64]int64

// Restored is the reason given to a node whose disk has gone back in time.
func Restored(node int32) string {
	return fmt.Sprintf("the data directory of node %d is an older copy of the one that it last ran on, and has forgotten what it promised; "+
		"empty it, and the node will copy everything from the others", node)
}

// Generations returns a copy of what this node knows.
func (n *Network) Generations() Generations {
	n.generationsMu.Lock()
	defer n.generationsMu.Unlock()
	return maps.Clone(n.generations)
}

// NoteGeneration records that a disk has reached a generation.
func (n *Network) NoteGeneration(disk, generation int64) {
	n.generationsMu.Lock()
	defer n.generationsMu.Unlock()
	if generation > n.generations[disk] {
		n.generations[disk] = generation
		n.env.GenerationRose.Notify()
	}
}

// AnnounceGeneration tells the other nodes at once of a generation that this node has stored.
func (n *Network) AnnounceGeneration(generation int64) {
	n.NoteGeneration(n.self.Load().Disk, generation)
	n.pingAll()
}

func (n *Network) generationOf(disk int64) int64 {
	n.generationsMu.Lock()
	defer n.generationsMu.Unlock()
	return n.generations[disk]
}

func (n *Network) ownGeneration() int64 { return n.generationOf(n.self.Load().Disk) }
