package txn

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/coord"
)

// Enrol adds partitions to the producer's transaction, which it opens if need be.
func (c *Coordinator) Enrol(t *sched.Task, id string, p Producer, protocol Protocol, partitions []event.Partition) error {
	return c.do(t, id, func(m *machine, op *coord.Op, x *Transaction) error {
		if err := checkHolder(x, p); err != nil {
			return err
		}
		return m.enrol(op, *x, protocol, partitions)
	})
}

// Verify tells which of the partitions the producer's open transaction includes.
func (c *Coordinator) Verify(t *sched.Task, id string, p Producer, partitions []event.Partition) ([]bool, error) {
	included := make([]bool, len(partitions))
	err := c.do(t, id, func(m *machine, op *coord.Op, x *Transaction) error {
		if err := checkHolder(x, p); err != nil {
			return err
		}
		var known []event.Partition
		for i, partition := range partitions {
			_, included[i] = x.find(partition)
			if included[i] {
				known = append(known, partition)
			}
		}
		if len(known) == 0 {
			return nil
		}
		// The producer enrols by name, so it may now be writing to a re-created topic.
		return m.enrol(op, *x, x.protocol, known)
	})
	if err != nil {
		return nil, err
	}
	return included, nil
}

func (m *machine) enrol(op *coord.Op, x Transaction, protocol Protocol, partitions []event.Partition) error {
	image := m.coordinator.env.Image()
	var added []Target
	for _, partition := range partitions {
		target := Target{Partition: partition}
		if topic := image.Topic(partition.Topic); topic != nil {
			target.TopicID = topic.ID
		}
		if known, found := x.find(partition); !found || known.TopicID != target.TopicID {
			target.enrolledAt = m.coordinator.env.HighWatermark(target)
			added = append(added, target)
		}
	}
	began := x.State != Ongoing
	if !began && len(added) == 0 {
		return nil
	}
	if err := op.CheckLiveRoom(); err != nil {
		return err
	}
	x.Targets = merge(x.Targets, added)
	if len(x.Targets) > MaxPartitions {
		return errcode.New(kerr.PolicyViolation, "a transaction can write to at most %d partitions", MaxPartitions)
	}
	if began {
		x.StartedAtMillis = op.Now.UnixMilli()
	}
	x.State = Ongoing
	x.protocol = protocol
	x.previousProducerID = batch.NoProducerID
	m.advance(op, x)
	op.Emit(event.TransactionEnrolled{Transactor: x.transactor(), Partitions: partitionsOf(added), Began: began})
	return nil
}

// merge returns the sorted union. A topic takes the id that it has in added.
func merge(targets, added []Target) []Target {
	topicIDs := map[string][16]byte{}
	for _, target := range added {
		topicIDs[target.Topic] = target.TopicID
	}
	merged := slices.Concat(added, targets)
	for i, target := range merged {
		if topicID, found := topicIDs[target.Topic]; found && topicID != target.TopicID {
			merged[i].TopicID, merged[i].enrolledAt = topicID, 0
		}
	}
	slices.SortStableFunc(merged, compareTargets)
	return slices.CompactFunc(merged, func(a, b Target) bool { return a.Partition == b.Partition })
}
