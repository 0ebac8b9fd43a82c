package broker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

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

// openMetadata loads the metadata. On one node it counts this start in it.
func (b *Broker) openMetadata(t *sched.Task) (loaded metadataChanges, err error) {
	m, disk := &b.metadataLog, b.options.Disk
	m.turns = sched.NewSemaphore(1)
	m.mu.Init(b.host, sched.RankShard)
	if m.log, err = b.openOwnLog(t, datadir.Metadata, true); err != nil {
		return loaded, err
	}
	if dirs, err := disk.List(datadir.Topics); err == nil && len(dirs) > 0 && m.log.Bounds().End == 0 {
		return loaded, fmt.Errorf("%s holds no metadata, but %s holds partitions; restore the former from a backup, or see `weir salvage`", disk.Display(datadir.Metadata), disk.Display(datadir.Topics))
	}
	if loaded, err = b.replayMetadata(t); err != nil {
		return loaded, err
	}
	if err := b.checkClusterID(disk.Display("."), loaded.image.ClusterID()); err != nil {
		return loaded, err
	}
	if b.cluster != nil {
		m.enacted = loaded.end
		return loaded, cmp.Or(b.cluster.checkMembership(loaded.image), m.log.Sync(t))
	} else if loaded.image.IsCluster() {
		return loaded, fmt.Errorf("%s belongs to a node of a cluster; start it with --node-id and --peers", disk.Display("."))
	}
	err = b.writeOwnMetadata(t, func(draft *meta.Draft) { draft.StartNode(b.newClusterID()) })
	if _, failure := m.log.Committed(); err != nil && (failure != nil || loaded.end == 0 || m.log.Bounds().End > loaded.end) {
		return loaded, err
	} else if err != nil {
		// Only a running node can apply retention or delete records, and so make room.
		b.logger.Error("the metadata cannot be written, so this start keeps the last one's leader epochs; make room on the disk", "error", err)
	}
	started, err := b.replayMetadata(t)
	loaded.image, m.enacted = started.image, started.end
	return loaded, err
}

// openPartitions recovers every partition of the image, and publishes the first catalog.
func (b *Broker) openPartitions(t *sched.Task, image *meta.Image, deleted map[string]bool) error {
	unclaimed, err := b.storedPartitions(t, image)
	if err != nil {
		return err
	}

	topics := new(btree.Map[string, heldTopic])
	var recoveries []func(*sched.Task) error
	for topic := range image.Topics() {
		held := heldTopic{}.resized(topic.Partitions, b.cluster != nil)
		partitions, settings := held.logs, b.partitionConfig(image.TopicValues(topic))
		topics.Set(topic.Name, held)
		for index := range topic.Partitions {
			spec, kept := b.partitionSpec(image, topic, index)
			if !kept {
				continue
			}
			if !unclaimed[spec.Dir] && !b.storage.Journal.Holds(spec) {
				partitions[index] = partition.New(b.storage, spec, settings)
				continue
			}
			delete(unclaimed, spec.Dir)
			recoveries = append(recoveries, func(t *sched.Task) (err error) {
				partitions[index], err = partition.Open(t, b.storage, spec, settings)
				return err
			})
		}
	}
	failures := make([]error, len(recoveries))
	sched.FanOut(t, "recover", len(recoveries), diskWidth, func(t *sched.Task, i int) { failures[i] = recoveries[i](t) })
	if err := joinFirst(failures); err != nil {
		return err
	}
	b.catalog.Store(&catalog{image: image, topics: topics.Copy(), next: topics})

	for _, dir := range slices.Sorted(maps.Keys(unclaimed)) {
		b.removeIfDeleted(dir, deleted)
	}
	return nil
}

// storedPartitions returns the partitions' directories that exist, and those that should.
func (b *Broker) storedPartitions(t *sched.Task, image *meta.Image) (map[string]bool, error) {
	disk := b.options.Disk
	entries, err := disk.List(datadir.Topics)
	if errors.Is(err, fs.ErrNotExist) {
		if image.HasTopics() {
			return nil, fmt.Errorf("%s is missing, and with it the records of every topic; restore the data directory from a backup, or see `weir check` and `weir salvage`",
				disk.Display(datadir.Topics))
		}
		err = errors.Join(disk.MkdirAll(datadir.Topics), disk.SyncDir(t, "."))
	}
	if err != nil {
		return nil, err
	}
	dirs, err := datadir.InventoriedPartitions(disk)
	stored := map[string]bool{}
	for _, dir := range dirs {
		stored[dir] = true
	}
	for _, entry := range entries {
		if entry.IsDir {
			stored[path.Join(datadir.Topics, entry.Name)] = true
		}
	}
	return stored, err
}

// joinFirst is errors.Join for what may be thousands of failures.
func joinFirst(results []error) error {
	const shown = 10
	failures := slices.DeleteFunc(results, func(err error) bool { return err == nil })
	if len(failures) > shown {
		return errors.Join(errors.Join(failures[:shown]...), fmt.Errorf("%d more partitions cannot be opened", len(failures)-shown))
	}
	return errors.Join(failures...)
}

// removeIfDeleted finishes a deletion that a crash interrupted. It wants the record of
// that deletion, because metadata from an old backup would disown live data too. In
// a cluster the metadata is synced before any directory is made.
func (b *Broker) removeIfDeleted(dir string, deleted map[string]bool) {
	if isMember := b.cluster != nil && b.cluster.identity.Load().isMember(); !isMember && !deleted[dir[:max(strings.LastIndexByte(dir, '-'), 0)]] {
		b.logger.Warn("ignoring a directory that belongs to no topic", "path", b.options.Disk.Display(dir))
	} else if err := errors.Join(b.options.Disk.RemoveAll(datadir.InventoryFile(dir)), b.options.Disk.RemoveAll(dir)); err != nil {
		b.logger.Warn("cannot remove a deleted topic's partition", "error", err)
	}
}
