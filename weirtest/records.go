package weirtest

import (
	"fmt"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/cluster"
	"github.com/weirmq/weir/internal/meta"
)

// Record is a record to seed a topic with. A nil Key or Value is Kafka's null.
type Record struct {
	Partition  int
	Key, Value []byte
}

// Seed appends values to partition 0 of a topic, which it creates if need be.
func (b *Broker) Seed(topic string, values ...string) {
	b.t.Helper()
	records := make([]Record, len(values))
	for i, value := range values {
		records[i].Value = []byte(value)
	}
	b.SeedRecords(topic, records...)
}

// SeedRecords is [Broker.Seed] with keys and partitions. Each record is a batch of its
// own, and no fault applies to it.
func (b *Broker) SeedRecords(topic string, records ...Record) {
	b.t.Helper()
	b.check(b.running()[0].call(func(node *broker.Broker, t *sched.Task) error {
		if meta.IsInternal(topic) {
			return fmt.Errorf("only the broker writes to %s", topic)
		}
		if err := node.Node.Controller.EnsureTopics(t, []cluster.NewTopic{{Name: topic}}); err != nil {
			return err
		}
		for _, record := range records {
			if err := seed(node, t, topic, record); err != nil {
				return fmt.Errorf("seeding %s: %w", topic, err)
			}
		}
		return nil
	}))
}

func seed(node *broker.Broker, t *sched.Task, topic string, record Record) error {
	logs := node.Partitions(topic)
	if record.Partition < 0 || record.Partition >= len(logs) {
		return fmt.Errorf("there is no partition %d among its %d; give it more with WithTopic", record.Partition, len(logs))
	}
	built := batch.Build(batch.Anonymous, batch.None, batch.Record{Timestamp: t.Now().UnixMilli(), Key: record.Key, Value: record.Value})
	return node.Coordinators.Writer.Write(t, event.Partition{Topic: topic, Index: int32(record.Partition)}, built)
}
