package broker

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/coord"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// coordinator ties a coordinator to the internal topic that holds its state. As in
// Kafka, the topic is created when a client first needs it.
type coordinator struct {
	topic string
	// layout gives the partition count and the settings that the topic is created with.
	layout func(config.Values) (partitions int32, configs config.Overrides)
	// lead is a Runtime's Lead.
	lead func(*sched.Task, []*partition.Partition) error
	// recovered, if it is set, runs at each start of a lone node once every coordinator has loaded,
	// whether or not the topic exists, and before any client is served.
	recovered func(*sched.Task) error

	creating *sched.Semaphore
	ready    atomic.Bool
	// changed wakes, in a cluster, the task that calls lead.
	changed sched.Signal
}

func (b *Broker) addCoordinator(c *coordinator) {
	c.creating = sched.NewSemaphore(1)
	b.coordinators = append(b.coordinators, c)
}

func (b *Broker) coordinatorEnv(memory coord.Memory) coord.Env {
	catchUp := func(t *sched.Task) error { return b.catchUp(t, sched.Forever) }
	return coord.Env{Scope: b.background, Logger: b.logger, Observer: b.options.Observer, CatchUp: catchUp, Memory: memory}
}

func (b *Broker) coordinatorOf(topic *meta.Topic) *coordinator {
	if topic == nil {
		return nil
	}
	return b.coordinatorNamed(topic.Name)
}

func (b *Broker) coordinatorNamed(topic string) *coordinator {
	for _, c := range b.coordinators {
		if c.topic == topic {
			return c
		}
	}
	return nil
}

func (b *Broker) leadCoordinators(t *sched.Task) error {
	for _, c := range b.coordinators {
		if b.Image().Topic(c.topic) != nil {
			if err := b.lead(t, c); err != nil {
				return err
			}
		}
	}
	for _, c := range b.coordinators {
		if c.recovered != nil {
			if err := c.recovered(t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Broker) lead(t *sched.Task, c *coordinator) error {
	err := c.lead(t, b.Partitions(c.topic))
	c.ready.Store(err == nil)
	return err
}

// followLeadership keeps a coordinator's shards to the partitions that this node leads.
func (b *Broker) followLeadership(t *sched.Task, c *coordinator) {
	for t.Wait(&c.changed, sched.Forever) == nil {
		if err := c.lead(t, b.Partitions(c.topic)); err != nil && t.Err() == nil {
			b.logger.Error("cannot start a coordinator", "error", err)
		}
	}
}

func (b *Broker) isReady(c *coordinator) bool {
	return c.ready.Load() || b.cluster != nil && b.Image().Topic(c.topic) != nil
}

// ensureCoordinator creates an internal topic if it is missing. On one node it returns
// once the coordinator takes operations.
func (b *Broker) ensureCoordinator(t *sched.Task, topic string) error {
	c := b.coordinatorNamed(topic)
	if c == nil {
		return kerr.CoordinatorNotAvailable
	}
	if b.isReady(c) {
		return nil
	}
	if err := c.creating.Acquire(t, 1); err != nil {
		return kerr.CoordinatorNotAvailable
	}
	defer c.creating.Release(1)
	err := b.ChangeMetadata(t, func(draft *meta.Draft) error {
		if draft.Topic(topic) != nil {
			return nil
		}
		partitions, configs := c.layout(draft.Values())
		_, err := draft.CreateTopic(topic, meta.NewID(b.host), partitions, configs)
		return err
	})
	if err != nil {
		return errcode.New(kerr.CoordinatorNotAvailable, "%s cannot be created: %s", topic, err.Error())
	}
	if !b.isReady(c) {
		return kerr.CoordinatorNotAvailable
	}
	return nil
}
