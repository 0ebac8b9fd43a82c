package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// metadataRetryDelay is the pause after the metadata's log could not be read or synced.
const metadataRetryDelay = 100 * time.Millisecond

// followMetadata runs for as long as the node does.
func (n *Node) followMetadata(t *sched.Task) {
	m := n.metadata
	var moved sched.Signal
	m.log.Watch(&moved)
	defer m.log.Unwatch(&moved)
	for t.Err() == nil {
		if m.log.Bounds().HighWatermark <= m.enacted {
			_ = t.Wait(&moved, sched.Forever)
			continue
		}
		changes, err := m.replay(t)
		if err != nil && !errors.Is(err, errUnreadableMetadata) {
			_ = t.Sleep(metadataRetryDelay) // the partition has said why
			continue
		}
		if err == nil {
			err = n.membership.acceptImage(t, changes.image)
		}
		if err != nil {
			n.retire(t, err)
			return
		}
		removed := n.enact(t, changes)
		needsCleanUp := len(removed.topics) > 0 || len(removed.logs) > 0
		m.noteEnacted(changes.end, needsCleanUp)
		if needsCleanUp {
			n.env.Background.Go("topic changes", func(t *sched.Task) {
				n.cleanUp(t, removed)
				m.noteCleanedUp(changes.end)
			})
		}
	}
}

// retire sends clients away from a node that can no longer follow its cluster.
func (n *Node) retire(t *sched.Task, reason error) {
	if t.Err() != nil {
		return // it is stopping anyway
	}
	n.env.Logger.Error("this node no longer serves clients", "reason", reason)
	n.membership.handOver(t)
	n.env.Serving.Cancel()
}

// removals is what a change leaves to be cleaned up.
type removals struct {
	topics []*meta.Topic
	// logs are those that this node no longer keeps.
	logs []*partition.Partition
}

// enact makes an image and its partitions visible.
func (n *Node) enact(t *sched.Task, changes metadataChanges) removals {
	old := n.Catalog.current.Load()
	image := changes.image
	names := changes.topics
	concernsAll := changes.all || old.image.NodesVersion() != image.NodesVersion() || *n.LogConfig(old.image.Values()) != *n.LogConfig(image.Values())
	if concernsAll {
		names = slices.Concat(names, old.topics.Keys())
	}

	var removed removals
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		before, after := old.image.Topic(name), image.Topic(name)
		held, _ := old.next.Delete(name)
		if before != nil && (after == nil || after.ID != before.ID) {
			n.membership.dropTopic(t, before, held)
			removed.topics = append(removed.topics, before)
			removed.logs = append(removed.logs, Present(held.logs)...)
			n.env.Observer.Emit(t.Now(), event.TopicDeleted{Topic: name})
			held = heldTopic{}
		}
		if after != nil {
			held = n.membership.resize(held, after.Partitions)
			removed.logs = append(removed.logs, n.membership.dropMoved(t, image, after, held)...)
			n.matchTopic(t, image, after, held)
			old.next.Set(name, held)
		}
	}
	n.Catalog.publish(image, old.next)
	n.membership.noteImage(old.image, image)
	n.listeners.imageChanged()
	return removed
}

// matchTopic gives a topic's logs its settings, and adds those that this node lacks.
func (n *Node) matchTopic(t *sched.Task, image *meta.Image, topic *meta.Topic, held heldTopic) {
	settings := n.LogConfig(image.TopicValues(topic))
	var added []*partition.Partition
	for index := range topic.Partitions {
		if log := held.logs[index]; log != nil {
			log.Configure(settings)
		} else if spec, isKept := n.partitionSpec(image, topic, index); isKept {
			held.logs[index] = partition.New(n.env.Storage, spec, settings)
			added = append(added, held.logs[index])
		}
	}
	if err := n.membership.leadTopic(t, image, topic, held, added); err != nil {
		n.env.Logger.Error("cannot start a replica", "error", err)
	}
}

func (n *Node) cleanUp(t *sched.Task, removed removals) {
	for _, log := range removed.logs {
		_ = log.Delete(t) // it fails only if the node is stopping, and the next start finishes it
	}
	if len(removed.topics) > 0 {
		n.listeners.topicsDeleted(t, removed.topics)
	}
}
