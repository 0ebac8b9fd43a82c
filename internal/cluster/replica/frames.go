package replica

import (
	"slices"

	"github.com/weirmq/weir/internal/base/bufpool"
)

// frame is the memory of a large message from the leader, which its entries point into.
//
// A follower gives it back to the pool once it has applied those entries and let them go. It only ever
// copies from them, in its own rounds. A leader's entries may wait in a connection's queue for any time,
// so a replica that becomes one leaves its frames to the collector.
type frame struct {
	bytes     []byte
	lastIndex uint64
}

// recycleFrames is a follower's duty in each round, after Raft has had the messages that arrived with new ones.
func (g *Group) recycleFrames(arrived []frame) {
	const maxFrames = 2 * maxInflightMessages
	if len(g.frames) < maxFrames {
		g.frames = append(g.frames, arrived...)
	}
	g.frames = slices.DeleteFunc(g.frames, func(f frame) bool {
		isSpent := f.lastIndex <= g.log.compactedIndex
		if isSpent {
			(&bufpool.Buffer{Bytes: f.bytes}).Release()
		}
		return isSpent || f.lastIndex > g.log.lastIndex() // the latter were refused, or have been replaced
	})
}
