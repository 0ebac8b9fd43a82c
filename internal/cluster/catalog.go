package cluster

import (
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/cluster/replica"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/meta"
	"github.com/weirmq/weir/internal/storage/partition"
)

// Catalog has the metadata as last committed, and the logs that match it. It takes no lock: the
// task that follows the metadata publishes both together, and what it has published never changes.
type Catalog struct{ current atomic.Pointer[snapshot] }

type snapshot struct {
	image  *meta.Image
	topics ordered.Map[heldTopic]
	// next is the copy that is changed, since copying writes to its source.
	next ordered.Map[heldTopic]
}

func (c *Catalog) publish(image *meta.Image, topics ordered.Map[heldTopic]) {
	c.current.Store(&snapshot{image: image, topics: ordered.CopyMap(topics), next: topics})
}

// heldTopic is what this node keeps of a topic, by partition, with nil where it has no replica.
type heldTopic struct {
	logs []*partition.Partition
	// groups is nil if the logs are not replicated, and so are always led here.
	groups []*replica.Group
}

func resized[T any](list []T, length int32) []T {
	copied := make([]T, length)
	copy(copied, list)
	return copied
}

// led returns a partition if this node serves it, or else nil.
func (h heldTopic) led(index int32) *partition.Partition {
	if h.groups == nil {
		return h.logs[index]
	}
	if group := h.groups[index]; group != nil {
		return group.Leading()
	}
	return nil
}

// Present returns a copy of a list of logs without its nils.
func Present(logs []*partition.Partition) []*partition.Partition {
	return slices.DeleteFunc(slices.Clone(logs), func(p *partition.Partition) bool { return p == nil })
}

// IsLoaded is false until the node has recovered. No other method may be called before then.
func (c *Catalog) IsLoaded() bool { return c.current.Load() != nil }

// Image is the metadata.
func (c *Catalog) Image() *meta.Image { return c.current.Load().image }

// Settings are the broker's, with what has been changed since its start.
func (c *Catalog) Settings() config.Values { return c.Image().Values() }

// Partitions returns a topic's partitions by index, with nil for each that another node
// leads, or nil if there is no such topic. The caller must not change the slice.
func (c *Catalog) Partitions(topic string) []*partition.Partition {
	held, _ := c.current.Load().topics.Get(topic)
	if held.groups == nil {
		return held.logs
	}
	led := make([]*partition.Partition, len(held.logs))
	for index := range led {
		led[index] = held.led(int32(index))
	}
	return led
}

// Replicas is Partitions for every copy that this node keeps, whoever leads. They are for reading only.
func (c *Catalog) Replicas(topic string) []*partition.Partition {
	held, _ := c.current.Load().topics.Get(topic)
	return held.logs
}

// Replica returns this node's copy of a partition, or nil. led gives the partition while this node leads it, and otherwise nil.
func (c *Catalog) Replica(name event.Partition) (log *partition.Partition, led func() *partition.Partition) {
	held, err := c.holding(Named(name.Topic), name.Index)
	if err != nil {
		return nil, nil
	}
	return held.logs[name.Index], func() *partition.Partition { return held.led(name.Index) }
}

func (c *Catalog) logs() []*partition.Partition {
	var logs []*partition.Partition
	for _, held := range c.current.Load().topics.Values() {
		logs = append(logs, held.logs...)
	}
	return Present(logs)
}

// TopicRef is how a request names a topic: by id in newer versions, else by name.
type TopicRef struct {
	Name string
	ID   [16]byte
	ByID bool
}

// Named refers to a topic by its name.
func Named(name string) TopicRef { return TopicRef{Name: name} }

// WithID refers to a topic by its id.
func WithID(id [16]byte) TopicRef { return TopicRef{ID: id, ByID: true} }

// In returns the topic, or nil if the image lacks it.
func (r TopicRef) In(image *meta.Image) *meta.Topic {
	if r.ByID {
		return image.TopicByID(r.ID)
	}
	return image.Topic(r.Name)
}

// holding finds the topic of a partition, or refuses as Kafka does one that does not exist.
func (c *Catalog) holding(topic TopicRef, index int32) (heldTopic, error) {
	current := c.current.Load()
	if topic.ByID {
		found := current.image.TopicByID(topic.ID)
		if found == nil {
			return heldTopic{}, kerr.UnknownTopicID
		}
		topic.Name = found.Name
	}
	held, _ := current.topics.Get(topic.Name)
	if index < 0 || int(index) >= len(held.logs) {
		return heldTopic{}, kerr.UnknownTopicOrPartition
	}
	return held, nil
}

// CheckExists refuses a partition that no node has.
func (c *Catalog) CheckExists(topic TopicRef, index int32) error {
	_, err := c.holding(topic, index)
	return err
}

// Partition finds a partition that this node leads, or refuses as Kafka does.
func (c *Catalog) Partition(topic TopicRef, index int32) (*partition.Partition, error) {
	held, err := c.holding(topic, index)
	if err != nil {
		return nil, err
	}
	if p := held.led(index); p != nil {
		return p, nil
	}
	return nil, kerr.NotLeaderForPartition
}

// PartitionAt is Partition for a request that names a leader epoch.
func (c *Catalog) PartitionAt(topic TopicRef, index, leaderEpoch int32) (*partition.Partition, error) {
	p, err := c.Partition(topic, index)
	if err != nil {
		return nil, err
	}
	return p, p.CheckLeaderEpoch(leaderEpoch)
}

// TopicName is empty for a topic that does not exist.
func (c *Catalog) TopicName(id [16]byte) string {
	if topic := c.Image().TopicByID(id); topic != nil {
		return topic.Name
	}
	return ""
}

// TopicID is zero for a topic that does not exist.
func (c *Catalog) TopicID(name string) [16]byte {
	if topic := c.Image().Topic(name); topic != nil {
		return topic.ID
	}
	return [16]byte{}
}
