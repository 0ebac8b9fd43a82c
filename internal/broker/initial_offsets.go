package broker

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/coord/group"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

var readBounds = declareLeadersCall("partition.bounds", repeatable, func(_ *Broker, _ *sched.Task, _ none, p *partition.Partition) (awaited[partition.Bounds], error) {
	return whileLeading(p, p.Bounds()), nil
})

func partitionsOfTopic(topic *meta.Topic) []partitionID {
	partitions := make([]partitionID, topic.Partitions)
	for index := range topic.Partitions {
		partitions[index] = partitionID{topic.ID, index}
	}
	return partitions
}

// localBounds is a group.LocalBounds.
func (b *Broker) localBounds(topic *meta.Topic) (bounds []partition.Bounds) {
	for index := range topic.Partitions {
		p, err := b.partition(topicWithID(topic.ID), index)
		if err != nil {
			return nil
		}
		bounds = append(bounds, p.Bounds())
	}
	return bounds
}

// measureForGroup does what an operation has left undone under weir.initial.offset, because
// other nodes lead the logs. It comes between the operation and the member's answer.
func (b *Broker) measureForGroup(t *sched.Task, id string) error {
	if config.InitialOffset.Get(b.Image().GroupValues(id)) == config.InitialByClient {
		return nil
	}
	topics, err := inGroup(b, t, id, func(m *group.Machine, _ *coord.Op) ([]*meta.Topic, error) { return m.Unmeasured(id), nil })
	if len(topics) == 0 {
		return err
	}
	var partitions []partitionID
	for _, topic := range topics {
		partitions = append(partitions, partitionsOfTopic(topic)...)
	}
	bounds, failures := readBounds.ask(b, t, none{}, partitions)
	_, err = inGroup(b, t, id, func(m *group.Machine, op *coord.Op) (_ none, missing error) {
		for _, topic := range topics {
			count := topic.Partitions
			if i := slices.IndexFunc(failures[:count], isFailover); i >= 0 {
				missing = errcode.New(kerr.CoordinatorNotAvailable, "%s cannot be applied yet: %s", config.InitialOffset.Name(), failures[i].Error())
			} else if cmp.Or(failures[:count]...) == nil {
				m.Measured(op, id, topic, bounds[:count])
			}
			bounds, failures = bounds[count:], failures[count:]
		}
		return none{}, missing
	})
	return err
}
