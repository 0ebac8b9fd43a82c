package broker

import (
	"slices"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// deletionHook is told of the topics that a change has deleted, once that is visible. Hooks
// of different changes may run at once, and none runs for a change that a crash interrupted.
type deletionHook func(t *sched.Task, deleted []*meta.Topic)

// topicChange has a nil before for a new topic, and a nil after for a deleted one.
type topicChange struct {
	before, after *meta.Topic
	// removed are the logs that this node no longer keeps.
	removed []*partition.Partition
}

// enact makes an image and its partitions visible, and returns the scope of what must
// follow, if anything must.
func (b *Broker) enact(t *sched.Task, changes metadataChanges) *sched.Scope {
	old, image := b.catalog.Load(), changes.image
	names := changes.topics
	if changes.all || old.image.NodesVersion() != image.NodesVersion() || *b.partitionConfig(old.image.Values()) != *b.partitionConfig(image.Values()) {
		names = slices.Concat(names, old.topics.Keys())
	}
	var done []topicChange
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		before, after := old.image.Topic(name), image.Topic(name)
		held, _ := old.next.Delete(name)
		if before != nil && (after == nil || after.ID != before.ID) {
			done = append(done, topicChange{before: before, removed: b.dropTopic(t, before, held)})
			b.emit(event.TopicDeleted{Topic: name})
			before, held = nil, heldTopic{}
		}
		if after != nil {
			held, removed := b.matchTopic(t, image, after, held)
			if old.next.Set(name, held); before != after || len(removed) > 0 {
				done = append(done, topicChange{before: before, after: after, removed: removed})
			}
		}
	}
	b.catalog.Store(&catalog{image: image, topics: old.next.Copy(), next: old.next})
	if b.cluster != nil {
		b.cluster.noteImage(old.image, image)
	}
	if len(done) == 0 {
		return nil
	}
	scope := b.background.Child()
	scope.Go("topic changes", func(t *sched.Task) {
		defer scope.Cancel()
		b.followUp(t, done)
	})
	return scope
}

func (b *Broker) dropTopic(t *sched.Task, topic *meta.Topic, held heldTopic) []*partition.Partition {
	for index, group := range held.groups {
		if group != nil {
			group.Stop(t)
		}
		b.cluster.replicas.Forget(groupKeyOf(topic, int32(index)))
	}
	return present(held.logs)
}

// matchTopic gives a topic's logs its settings, adds those that this node lacks, and takes
// out those that have moved away.
func (b *Broker) matchTopic(t *sched.Task, image *meta.Image, topic *meta.Topic, old heldTopic) (held heldTopic, removed []*partition.Partition) {
	held = old.resized(topic.Partitions, b.cluster != nil)
	settings := b.partitionConfig(image.TopicValues(topic))
	for index := range topic.Partitions {
		spec, wanted := b.partitionSpec(image, topic, index)
		if b.cluster != nil && held.groups[index] != nil && held.groups[index].ID() != b.cluster.replicaID(image, topic, index) {
			held.groups[index].Stop(t)
			removed = append(removed, held.logs[index])
			held.logs[index], held.groups[index] = nil, nil
		}
		if log := held.logs[index]; log != nil {
			log.Configure(settings)
		} else if wanted {
			held.logs[index] = partition.New(b.storage, spec, settings)
		}
	}
	if err := b.replicate(t, image, topic, held); err != nil {
		b.logger.Error("cannot start a replica", "error", err)
	}
	return held, removed
}

func (b *Broker) followUp(t *sched.Task, changes []topicChange) {
	var deleted []*meta.Topic
	for _, change := range changes {
		for _, p := range change.removed {
			_ = p.Delete(t) // it fails only if the node is stopping, and the next start finishes it
		}
		if c := b.coordinatorOf(change.after); c != nil && change.before == nil && b.cluster == nil {
			if err := b.lead(t, c); err != nil && t.Err() == nil {
				b.logger.Error("cannot start a coordinator", "error", err)
			}
		}
		if change.after == nil {
			deleted = append(deleted, change.before)
		}
	}
	if len(deleted) > 0 {
		for _, hook := range b.deletionHooks {
			hook(t, deleted)
		}
	}
}
