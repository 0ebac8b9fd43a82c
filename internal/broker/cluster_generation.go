package broker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/datadir"
	"github.com/weirmq/weir/internal/peer"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
)

// generationInterval is how old a copy of a running node's directory may be, and still pass for the directory itself.
const generationInterval = time.Minute

// loadGenerations takes a file that is missing or damaged for the oldest copy, which the other nodes then refuse.
func (c *cluster) loadGenerations() error {
	data, err := sys.ReadFile(c.broker.options.Disk, datadir.GenerationsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s: %w", datadir.GenerationsFile, err)
	}
	var stored peer.Generations
	_ = json.Unmarshal(data, &stored) // what is no JSON leaves it empty
	for _, disk := range slices.Sorted(maps.Keys(stored)) {
		c.network.NoteGeneration(disk, stored[disk])
	}
	return nil
}

// raiseGenerations runs once the node has joined. If it ran before, an old copy could catch up by being started again.
func (c *cluster) raiseGenerations(t *sched.Task) {
	disk := c.identity.Load().Disk
	for {
		generations := c.network.Generations()
		generations[disk]++
		text, _ := json.Marshal(generations) // numbers cannot fail
		// A disk that cannot be written keeps its generation. The logs report that fault.
		if sys.ReplaceFile(t, c.broker.options.Disk, datadir.GenerationsFile, append(text, '\n')) == nil {
			c.network.NoteGeneration(disk, generations[disk])
		}
		if t.Sleep(generationInterval) != nil {
			return
		}
	}
}

// checkNotRestored fails once another node has found that this one's directory is an old copy.
func (c *cluster) checkNotRestored() error {
	reason := peer.Restored(c.broker.nodeID)
	if slices.ContainsFunc(c.network.Nodes(), func(node int32) bool { return c.network.Refusal(node) == reason }) {
		return errors.New(reason)
	}
	return nil
}
