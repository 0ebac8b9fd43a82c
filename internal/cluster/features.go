package cluster

import (
	"fmt"

	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
)

// The feature levels. A cluster's level is in its metadata, and rises only when every node can follow.
// A record, a message or a call that an earlier release would misread must wait for the level that has it.
const (
	// levelFirst is that of the first release, which knows of no levels.
	levelFirst = 1
	// levelLeases adds the record of the level itself, and the calls by which a change holds on every node.
	levelLeases = 2
	// levelStaging lets the journal point to batches that are staged in segments.
	levelStaging = 2
	// levelFollowerReads adds the call by which a follower tells the leader what it serves.
	levelFollowerReads = 2
	// LevelPackedCommits lets the audit relay commits in a binary form.
	LevelPackedCommits = 2

	// MaxFeatureLevel is the highest that this release can follow.
	MaxFeatureLevel = levelLeases
)

// formatAtLevel is the data directory's format from the moment that a node has the level's record.
var formatAtLevel = [MaxFeatureLevel + 1]int{levelFirst: 1, levelLeases: 2}

func checkLevel(image *meta.Image) error {
	if image.FeatureLevel() > MaxFeatureLevel {
		return fmt.Errorf("the cluster is at feature level %d, and this Weir can follow only level %d; run a newer one", image.FeatureLevel(), MaxFeatureLevel)
	}
	return nil
}

// offeredLevel is what this node tells the others that it can follow.
func (m *member) offeredLevel() int {
	offered := MaxFeatureLevel
	if settings := m.node.env.Settings; config.MaxFeatureLevel.IsSet(settings) {
		offered = min(offered, config.MaxFeatureLevel.Get(settings))
	}
	if m.node.Catalog.IsLoaded() { // the setting cannot take a level back
		offered = max(offered, m.node.Catalog.Image().FeatureLevel())
	}
	return offered
}

// commonLevel is the highest that every node can follow. One that is down may be of any release.
func (m *member) commonLevel(image *meta.Image) int {
	if _, awaited := image.Forming(); len(awaited) > 0 {
		return levelFirst
	}
	level := m.offeredLevel()
	for _, node := range image.Nodes() {
		hello, isAlive := m.network.Greeting(node.ID)
		switch {
		case node.ID == m.node.id:
		case isAlive:
			level = min(level, hello.MaxLevel())
		default:
			return levelFirst
		}
	}
	return level
}
