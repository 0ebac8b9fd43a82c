package broker

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/datadir"
	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// controller is the metadata as a machine of the coordinator runtime.
type controller struct {
	*meta.State
	broker *Broker
	// deleted holds the directory prefixes of the topics whose deletion was loaded,
	// until the node's start takes it.
	deleted map[string]bool
}

func (c *controller) Replay(e coord.Entry) error {
	record := meta.Record{Key: e.Key, Value: e.Value}
	if name, ok := record.DeletedTopic(); ok && c.deleted != nil {
		c.deleted[dirPrefix(name)] = true
	}
	return c.State.Replay(record)
}

// Loaded publishes what a discarded machine had stored and not yet published. The
// first catalog is the start's to make.
func (c *controller) Loaded(op *coord.Op) {
	published := c.broker.catalog.Load()
	if published == nil {
		return
	}
	image := c.Image()
	var changed []string
	for before := range published.image.Topics() {
		if image.Topic(before.Name) == nil {
			changed = append(changed, before.Name)
		}
	}
	for after := range image.Topics() {
		if !reflect.DeepEqual(published.image.Topic(after.Name), after) {
			changed = append(changed, after.Name)
		}
	}
	op.Then(func() { c.broker.enact(image, changed) })
}

func (c *controller) write(op *coord.Op, draft *meta.Draft) *meta.Image {
	for _, record := range draft.Records() {
		op.Write(record.Key, record.Value)
	}
	return c.Image()
}

// openOwnLog opens a compacted log that is not one of the users' topics.
func (b *Broker) openOwnLog(t *sched.Task, dir string, sync bool) (*partition.Partition, error) {
	env := b.storage
	env.Observer = nil
	logConfig := partition.InternalConfig(sync)
	logConfig.SegmentBytes = cmp.Or(b.options.SegmentBytes, logConfig.SegmentBytes)
	log, err := partition.Open(t, env, partition.Spec{Name: event.Partition{Topic: dir}, Dir: dir}, logConfig)
	b.ownLogs = append(b.ownLogs, log)
	return log, err
}

// openController loads the metadata and counts this start in it.
func (b *Broker) openController(t *sched.Task) (image *meta.Image, deleted map[string]bool, err error) {
	deleted = map[string]bool{}
	log, err := b.openOwnLog(t, datadir.Metadata, true)
	if err != nil {
		return nil, nil, err
	}
	end := log.Bounds().End
	if end == 0 {
		if dirs, err := b.options.Disk.List(datadir.Topics); err == nil && len(dirs) > 0 {
			return nil, nil, fmt.Errorf("%s holds no metadata, but %s holds partitions; restore the former from a backup",
				b.options.Disk.Display(datadir.Metadata), b.options.Disk.Display(datadir.Topics))
		}
	}
	firstLoad := true
	b.controller = coord.NewShard(b.coordinatorEnv(), log, func() *controller {
		c := &controller{State: meta.NewState(b.options.Settings), broker: b}
		if firstLoad {
			c.deleted, firstLoad = deleted, false
		}
		return c
	})
	if err := b.controller.Load(t); err != nil {
		return nil, nil, err
	}
	err = b.controller.Do(t, func(c *controller, op *coord.Op) {
		c.deleted = nil
		draft := c.Draft()
		draft.StartNode(meta.NewID(b.host))
		image = c.write(op, draft)
	})
	if _, failure := log.Committed(); err != nil && failure == nil && end > 0 && log.Bounds().End == end {
		// Only a running node can apply retention or delete records, and so make room.
		b.logger.Error("the metadata cannot be written, so this start keeps the last one's leader epochs; make room on the disk", "error", err)
		image, err = b.awaitController(t)
	}
	return image, deleted, err
}

// awaitController returns the metadata once the controller has reloaded after a failed write.
func (b *Broker) awaitController(t *sched.Task) (image *meta.Image, err error) {
	const retryDelay = 100 * time.Millisecond
	for deadline := t.Now().Add(coord.CommitTimeout); ; {
		err = b.controller.Do(t, func(c *controller, _ *coord.Op) { image = c.Image() })
		if err == nil || t.Now().After(deadline) || t.Sleep(retryDelay) != nil {
			return image, err
		}
	}
}

// ChangeMetadata stores what change drafts, unless it fails. change runs under the
// controller's lock. On success the new image is the one that requests see, new
// partitions take writes, and the hooks on topics have run.
func (b *Broker) ChangeMetadata(t *sched.Task, change func(*meta.Draft) error) error {
	var refusal error
	var followUp *sched.Scope
	err := b.controller.Do(t, func(c *controller, op *coord.Op) {
		draft := c.Draft()
		if refusal = change(draft); refusal != nil || len(draft.Records()) == 0 {
			return
		}
		image, changed := c.write(op, draft), draft.ChangedTopics()
		op.Then(func() { followUp = b.enact(image, changed) })
	})
	if err != nil {
		return err
	}
	if followUp != nil {
		followUp.Join(t)
	}
	return refusal
}

// enact publishes an image, and returns the scope of what must follow, if anything
// must. That belongs to the node, so that it finishes even if the caller has gone.
func (b *Broker) enact(image *meta.Image, changed []string) *sched.Scope {
	changes := b.publish(image, changed)
	if len(changes) == 0 {
		return nil
	}
	scope := b.background.Child()
	scope.Go("topic changes", func(t *sched.Task) {
		defer scope.Cancel()
		b.followUp(t, changes)
	})
	return scope
}

// topicHook is told of a topic that was created, changed or deleted, once the
// change is visible. Hooks of different changes may run at once, and none runs for
// a change that a crash interrupted.
type topicHook func(t *sched.Task, change topicChange)

// topicChange has a nil before for a new topic, and a nil after for a deleted one.
type topicChange struct {
	before, after *meta.Topic
	removed       []*partition.Partition
}

func (b *Broker) followUp(t *sched.Task, changes []topicChange) {
	for _, change := range changes {
		for _, p := range change.removed {
			_ = p.Delete(t) // it fails only if the node is stopping, and the next start finishes it
		}
		if c := b.coordinatorOf(change.after); c != nil && change.before == nil {
			if err := b.lead(t, c); err != nil && t.Err() == nil {
				b.logger.Error("cannot start a coordinator", "error", err)
			}
		}
		for _, hook := range b.topicHooks {
			hook(t, change)
		}
	}
}
