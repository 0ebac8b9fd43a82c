package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/journal"
)

// generationInterval is the least time between two writes of the generations. A copy of a busy
// node's directory from so shortly before its end can still pass for the directory itself.
const generationInterval = time.Second

// loadGenerations takes a file that is missing or damaged for the oldest copy, which the other nodes then refuse.
func (m *member) loadGenerations() error {
	data, err := sys.ReadFile(m.node.env.Disk, datadir.GenerationsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s: %w", datadir.GenerationsFile, err)
	}
	var stored peer.Generations
	_ = json.Unmarshal(data, &stored) // what is no JSON leaves it empty
	for _, disk := range slices.Sorted(maps.Keys(stored)) {
		m.network.NoteGeneration(disk, stored[disk])
	}
	return nil
}

// keepGenerations raises this node's generation at its start and whenever its journal has taken a vote
// or an entry, and stores what it has heard of the others'. An idle cluster writes nothing.
//
// It runs once the node has joined. If it ran before, an old copy could catch up by being started again.
func (m *member) keepGenerations(t *sched.Task) {
	n, disk := m.node, m.identity.Load().Disk
	n.journal.WatchSyncs(&m.generationNews)
	m.generationNews.Notify()
	var stored peer.Generations
	raisedAt := journal.Position(-1)
	for t.Wait(&m.generationNews, sched.Forever) == nil {
		generations, synced := m.network.Generations(), n.journal.Synced()
		if synced > raisedAt {
			generations[disk]++
		}
		if maps.Equal(generations, stored) {
			continue
		}
		text, _ := json.Marshal(generations) // numbers cannot fail
		if sys.ReplaceFile(t, n.env.Disk, datadir.GenerationsFile, append(text, '\n')) == nil {
			stored, raisedAt = generations, synced
			m.network.AnnounceGeneration(generations[disk])
		} else {
			m.generationNews.Notify() // the logs report the disk's fault
		}
		_ = t.Sleep(generationInterval) // the next wait sees a cancellation too
	}
}

// checkNotRestored fails once another node has found that this one's directory is an old copy.
func (m *member) checkNotRestored() error {
	reason := peer.Restored(m.node.id)
	if slices.ContainsFunc(m.network.Nodes(), func(node int32) bool { return m.network.Refusal(node) == reason }) {
		return errors.New(reason)
	}
	return nil
}
