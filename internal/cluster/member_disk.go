package cluster

import (
	"math"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/storage/journal"
)

// watchRoom tells the other nodes when this one's disk is full, and when it has room again.
func (m *member) watchRoom(t *sched.Task) {
	const looksPerTimeout = 5
	env := &m.node.env
	if total, _ := env.Disk.Space(); total < 0 {
		return
	}
	var wantsRoom sched.Signal
	env.Background.Go("journal drain", func(t *sched.Task) { m.drainJournal(t, &wantsRoom) })
	wasFull := false
	for t.Err() == nil {
		isFull := env.Disk.IsFull(wasFull)
		m.network.Report(peer.DiskFull, isFull)
		m.network.Report(peer.DiskExhausted, isFull && env.Disk.IsExhausted(m.node.Catalog.Image().PartitionCount()))
		switch {
		case isFull && !wasFull:
			env.Logger.Warn("the disk is full, and this node stores no more records; delete a topic, lower retention or make room", "data", env.Disk.Display("."))
		case wasFull && !isFull:
			env.Logger.Info("the disk has room again")
		}
		if isFull {
			wantsRoom.Notify()
		}
		wasFull = isFull
		_ = t.Wait(&env.Disk.RoomNews, t.Now().Add(m.timeout/looksPerTimeout)) // the loop sees a cancellation
	}
}

// drainJournal keeps the journal small while the disk is full. It may hold as much as the segments do, and
// offset commits would let it grow through the margin and the reserve before its usual trim. What it frees refills the reserve.
func (m *member) drainJournal(t *sched.Task, wantsRoom *sched.Signal) {
	const bytesPerPartition = 512 // twice what a drain writes
	n := m.node
	drainedAt := journal.Position(math.MinInt32) // the journal may have much from before the start
	for t.Wait(wantsRoom, sched.Forever) == nil {
		partitions := n.Catalog.Image().PartitionCount()
		worthwhileBytes := max(n.env.Disk.WantedReserveBytes(0)/4, int64(partitions)*bytesPerPartition)
		if int64(n.journal.Synced()-drainedAt) > worthwhileBytes && n.journal.Drain(t) == nil {
			drainedAt = n.journal.Synced()
		}
		_ = n.env.Disk.Refill(partitions) // the next round tries again
		_ = t.Sleep(m.timeout)            // the next wait sees a cancellation too
	}
}
