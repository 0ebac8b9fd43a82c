package witness

import (
	"maps"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/proxy/upstream"
)

// This file keeps groups within Env.MemoryBytes. All of it needs the lock.
//
// What a client can name at will is charged before it is kept: groups, members and topics. The state of partitions
// is bounded by the cluster's own, and is weighed at each sweep. While there is no room, no more deliveries are kept.

const (
	// entryBytes allows for a group, a member, a group's topic or a transactional id, without its names.
	entryBytes = 1 << 10
	// These allow for a commit, a share partition, and a range of its records.
	commitBytes, sharePartitionBytes, deliveryBytes = 32, 512, 128
)

func costOf(names ...string) int64 {
	cost := int64(entryBytes)
	for _, name := range names {
		cost += int64(len(name))
	}
	return cost
}

// makeRoom charges for something, unless it does not fit.
func (w *Witness) makeRoom(costBytes int64) bool {
	if w.trackedBytes+costBytes > w.env.MemoryBytes {
		w.overflow()
		return false
	}
	w.trackedBytes += costBytes
	return true
}

func (w *Witness) overflow() {
	if !w.hasOverflowed {
		w.hasOverflowed = true
		w.env.Logger.Warn("the audit is blind, as there are more groups and members than the proxy's memory holds", "bytes", w.env.MemoryBytes)
		w.emit(event.SightLost{Obstacle: event.TooMany})
	}
}

// makeRoomForTopics adds to a group the topics that it lacks, if they all fit. The cluster may yet refuse
// the request that names them, so a lack of room is no overflow so far.
func (w *Witness) makeRoomForTopics(g *group, names []string) bool {
	var costBytes int64
	for _, name := range names {
		if g.topics[name] == nil {
			costBytes += costOf(name)
		}
	}
	if costBytes > 0 && w.trackedBytes+costBytes > w.env.MemoryBytes {
		return false
	}
	w.trackedBytes += costBytes
	g.topicBytes += costBytes
	for _, name := range names {
		g.topic(name)
	}
	return true
}

// weighTopics brings the charge for a group's topics up to date.
func (w *Witness) weighTopics(g *group) {
	w.trackedBytes -= g.topicBytes
	g.topicBytes = 0
	for name, topic := range g.topics { // unordered: they are added up
		g.topicBytes += costOf(name) + int64(len(topic.commits))*commitBytes
		for _, s := range topic.shares { // unordered: they are added up
			g.topicBytes += sharePartitionBytes + int64(len(s.deliveries)+len(s.repeats)+len(s.contested)+len(s.heldBack))*deliveryBytes
		}
	}
	w.trackedBytes += g.topicBytes
}

// sweepTopics forgets those that were subscribed to, and have not come to exist. One that does later is found when it is assigned.
func (w *Witness) sweepTopics(now time.Time, g *group) {
	if g.joins == 0 {
		maps.DeleteFunc(g.topics, func(name string, topic *groupTopic) bool {
			return !topic.absentAt.IsZero() && now.Sub(topic.absentAt) > forgetAfter && w.env.Cluster.Topic(upstream.Ref{Name: name}) == nil
		})
	}
	w.weighTopics(g)
}
