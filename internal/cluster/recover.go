package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/datadir"
	"github.com/weirmq/weir/internal/storage/partition"
)

// OpenOwnLog opens a compacted log that is not one of the users' topics.
func (n *Node) OpenOwnLog(t *sched.Task, dir string, sync bool) (*partition.Partition, error) {
	env := n.env.Storage
	env.Observer = nil
	logConfig := partition.InternalConfig(sync)
	logConfig.SegmentBytes = cmp.Or(n.env.SegmentBytes, logConfig.SegmentBytes)
	log, err := partition.Open(t, env, partition.Spec{Name: event.Partition{Topic: dir}, Dir: dir}, logConfig)
	n.ownLogs = append(n.ownLogs, log)
	return log, err
}

func (n *Node) openMetadata(t *sched.Task) (stored metadataChanges, err error) {
	m, disk := n.metadata, n.env.Disk
	m.log, err = n.OpenOwnLog(t, datadir.Metadata, true)
	if err != nil {
		return stored, err
	}
	if dirs, err := disk.List(datadir.Topics); err == nil && len(dirs) > 0 && m.log.Bounds().End == 0 {
		return stored, fmt.Errorf("%s holds no metadata, but %s holds partitions; %s", disk.Display(datadir.Metadata), disk.Display(datadir.Topics),
			datadir.Remedy(disk, "restore the former from a backup, or see `weir salvage`"))
	}
	stored, err = m.replay(t)
	if err != nil {
		return stored, err
	}
	if err := n.checkClusterID(disk.Display("."), stored.image.ClusterID()); err != nil {
		return stored, err
	}
	stored, err = n.membership.acceptStored(t, stored)
	m.enacted = stored.end
	return stored, err
}

// openPartitions recovers every partition of the image, and publishes the first catalog.
func (n *Node) openPartitions(t *sched.Task, image *meta.Image, deleted map[string]bool) error {
	unclaimed, err := n.storedPartitions(t, image)
	if err != nil {
		return err
	}

	open := partition.Open
	if n.env.Storage.Store.InCluster.Load() {
		open = partition.OpenReplica
	}
	topics := ordered.NewMap[heldTopic]()
	var recoveries []func(*sched.Task) error
	for topic := range image.Topics() {
		held := n.membership.resize(heldTopic{}, topic.Partitions)
		partitions, settings := held.logs, n.LogConfig(image.TopicValues(topic))
		topics.Set(topic.Name, held)
		for index := range topic.Partitions {
			spec, kept := n.partitionSpec(image, topic, index)
			if !kept {
				continue
			}
			if !unclaimed[spec.Dir] && !n.env.Storage.Journal.Holds(spec) {
				partitions[index] = partition.New(n.env.Storage, spec, settings)
				continue
			}
			delete(unclaimed, spec.Dir)
			recoveries = append(recoveries, func(t *sched.Task) (err error) {
				partitions[index], err = open(t, n.env.Storage, spec, settings)
				return err
			})
		}
	}
	failures := make([]error, len(recoveries))
	sched.FanOut(t, "recover", len(recoveries), DiskWidth, func(t *sched.Task, i int) { failures[i] = recoveries[i](t) })
	if err := joinFirst(failures); err != nil {
		return err
	}
	n.Catalog.publish(image, topics)

	for _, dir := range slices.Sorted(maps.Keys(unclaimed)) {
		n.removeIfDeleted(dir, deleted)
	}
	return nil
}

// storedPartitions returns the partitions' directories that exist, and those that should.
func (n *Node) storedPartitions(t *sched.Task, image *meta.Image) (map[string]bool, error) {
	disk := n.env.Disk
	entries, err := disk.List(datadir.Topics)
	if errors.Is(err, fs.ErrNotExist) {
		if image.HasTopics() {
			return nil, fmt.Errorf("%s is missing, and with it the records of every topic; %s",
				disk.Display(datadir.Topics), datadir.Remedy(disk, datadir.RestoreOrSalvage))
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
func (n *Node) removeIfDeleted(dir string, deleted map[string]bool) {
	topicPrefix := dir[:max(strings.LastIndexByte(dir, '-'), 0)]
	if !n.membership.syncsBeforeCreating() && !deleted[topicPrefix] {
		n.env.Logger.Warn("ignoring a directory that belongs to no topic", "path", n.env.Disk.Display(dir))
	} else if err := errors.Join(n.env.Disk.RemoveAll(datadir.InventoryFile(dir)), n.env.Disk.RemoveAll(dir)); err != nil {
		n.env.Logger.Warn("cannot remove a deleted topic's partition", "error", err)
	}
}
