package cluster

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
)

// watchRoom tells the other nodes when this one's disk is full, and when it has room again.
func (m *member) watchRoom(t *sched.Task) {
	const looksPerTimeout = 5
	env := &m.node.env
	if total, _ := env.Disk.Space(); total < 0 {
		return
	}
	wasFull := false
	for t.Err() == nil {
		isFull := env.Disk.IsFull(wasFull)
		m.network.Report(peer.DiskFull, isFull)
		switch {
		case isFull && !wasFull:
			env.Logger.Warn("the disk is full, and this node stores no more records; delete a topic, lower retention or make room", "data", env.Disk.Display("."))
			// The journal may hold as much as the segments do. If this fails, its next trim says why.
			env.Background.Go("journal drain", func(t *sched.Task) { _ = m.node.journal.Drain(t) })
		case wasFull && !isFull:
			env.Logger.Info("the disk has room again")
		}
		wasFull = isFull
		_ = t.Wait(&env.Disk.RoomNews, t.Now().Add(m.timeout/looksPerTimeout)) // the loop sees a cancellation
	}
}
