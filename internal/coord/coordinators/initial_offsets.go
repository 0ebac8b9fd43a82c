package coordinators

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

func serveBounds(_ *sched.Task, _ cluster.None, p *partition.Partition) (cluster.Awaited[partition.Bounds], error) {
	return cluster.WhileLeading(p, p.Bounds()), nil
}

// localBounds is a group.LocalBounds.
func (g *Groups) localBounds(topic *meta.Topic) (bounds []partition.Bounds) {
	for index := range topic.Partitions {
		p, err := g.catalog.Partition(cluster.WithID(topic.ID), index)
		if err != nil {
			return nil
		}
		bounds = append(bounds, p.Bounds())
	}
	return bounds
}

// ApplyInitialOffsets does what an operation has left undone under weir.initial.offset, because
// other nodes lead the logs. It comes between the operation and the member's answer.
func (g *Groups) ApplyInitialOffsets(t *sched.Task, id string) error {
	if config.InitialOffset.Get(g.catalog.Image().GroupValues(id)) == config.InitialByClient {
		return nil
	}
	topics, err := InGroup(g, t, id, func(m *group.Machine, _ *coord.Op) ([]*meta.Topic, error) { return m.Unmeasured(id), nil })
	if len(topics) == 0 {
		return err
	}
	var partitions []cluster.PartitionID
	for _, topic := range topics {
		partitions = append(partitions, cluster.PartitionsOf(topic)...)
	}
	bounds, failures := g.readBounds.Ask(t, cluster.None{}, partitions)
	_, err = InGroup(g, t, id, func(m *group.Machine, op *coord.Op) (_ cluster.None, missing error) {
		for _, topic := range topics {
			count := topic.Partitions
			if i := slices.IndexFunc(failures[:count], cluster.IsFailover); i >= 0 {
				missing = errcode.New(kerr.CoordinatorNotAvailable, "%s cannot be applied yet: %s", config.InitialOffset.Name(), failures[i].Error())
			} else if cmp.Or(failures[:count]...) == nil {
				m.Measured(op, id, topic, bounds[:count])
			}
			bounds, failures = bounds[count:], failures[count:]
		}
		return cluster.None{}, missing
	})
	return err
}
