package broker

import (
	"errors"
	"path"
	"strings"

	"github.com/tidwall/btree"

	"github.com/weirmq/weir/internal/datadir"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/partition"
	"github.com/weirmq/weir/internal/sched"
)

// openPartitions recovers every partition of the image, and publishes the first catalog.
func (b *Broker) openPartitions(t *sched.Task, image *meta.Image, deleted map[string]bool) error {
	dirs, err := b.options.Disk.List(datadir.Topics)
	if err != nil {
		return err
	}
	unclaimed := map[string]bool{}
	for _, dir := range dirs {
		unclaimed[path.Join(datadir.Topics, dir.Name)] = dir.IsDir
	}

	topics := new(btree.Map[string, []*partition.Partition])
	var recoveries []func(*sched.Task) error
	for topic := range image.Topics() {
		partitions, settings := make([]*partition.Partition, topic.Partitions), b.partitionConfig(image.TopicValues(topic))
		topics.Set(topic.Name, partitions)
		for index := range topic.Partitions {
			spec := partitionSpec(image, topic, index)
			if !unclaimed[spec.Dir] {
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
	if err := errors.Join(failures...); err != nil {
		return err
	}
	b.catalog.Store(&catalog{image: image, partitions: topics.Copy(), next: topics})

	for _, dir := range dirs {
		if name := path.Join(datadir.Topics, dir.Name); unclaimed[name] {
			b.removeIfDeleted(name, deleted)
		}
	}
	return nil
}

// removeIfDeleted finishes a deletion that a crash interrupted. It wants the record of
// that deletion, because metadata from an old backup would disown live data too.
func (b *Broker) removeIfDeleted(dir string, deleted map[string]bool) {
	if !deleted[dir[:max(strings.LastIndexByte(dir, '-'), 0)]] {
		b.logger.Warn("ignoring a directory that belongs to no topic", "path", b.options.Disk.Display(dir))
	} else if err := b.options.Disk.RemoveAll(dir); err != nil {
		b.logger.Warn("cannot remove a deleted topic's partition", "error", err)
	}
}
