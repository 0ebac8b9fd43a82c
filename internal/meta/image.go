// Package meta is the cluster's metadata: topics, dynamic settings, producer id
// blocks and the cluster id.
//
// It is a pure state machine. A [Draft] decides records, [State.Replay] applies
// them, and readers hold an immutable [Image]. Each record carries the whole
// value of its key and depends on no other key, so the log can be compacted.
package meta

import (
	"iter"
	"strconv"

	"github.com/weirmq/weir/internal/base/ordered"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/security/acl"
	"github.com/weirmq/weir/internal/security/credential"
)

// Image is the metadata at one moment. It never changes, so any task may read it.
type Image struct {
	clusterID      string
	starts         int32
	nextProducerID int64
	partitions     int
	values         config.Values

	featureLevel int32
	roster       roster
	nodes        []*Node // by id; replaced whole
	moving       int

	// The trees are copy-on-write, so that the next image costs O(log n).
	byName, byID, byFoldedName ordered.Map[*Topic]
	brokers, groups            ordered.Map[config.Overrides]

	users ordered.Map[[]credential.Credential]
	acls  acl.Set

	tableBytes    TableBytes
	maxTableBytes int64 // 0 for no limit
}

func newImage(static config.Values) *Image {
	return &Image{
		values: static, acls: acl.NewSet(),
		users:  ordered.NewMap[[]credential.Credential](),
		byName: ordered.NewMap[*Topic](), byID: ordered.NewMap[*Topic](), byFoldedName: ordered.NewMap[*Topic](),
		brokers: ordered.NewMap[config.Overrides](), groups: ordered.NewMap[config.Overrides](),
	}
}

// fork returns a copy that can be changed. It marks the trees as shared, so only the image's owner may call it.
func (im *Image) fork() *Image {
	next := *im
	next.users, next.acls = ordered.CopyMap(im.users), im.acls.Copy()
	next.byName = ordered.CopyMap(im.byName)
	next.byID = ordered.CopyMap(im.byID)
	next.byFoldedName = ordered.CopyMap(im.byFoldedName)
	next.brokers, next.groups = ordered.CopyMap(im.brokers), ordered.CopyMap(im.groups)
	return &next
}

// ClusterID is empty until the first [Draft.StartNode].
func (im *Image) ClusterID() string { return im.clusterID }

// Starts is the number of times that the node has started.
func (im *Image) Starts() int32 { return im.starts }

// Topic returns the topic of that name, or nil.
func (im *Image) Topic(name string) *Topic {
	topic, _ := im.byName.Get(name)
	return topic
}

// TopicByID returns the topic with that id, or nil.
func (im *Image) TopicByID(id [16]byte) *Topic {
	topic, _ := ordered.GetByID(im.byID, id)
	return topic
}

// Topics yields every topic, sorted by name.
func (im *Image) Topics() iter.Seq[*Topic] { return im.TopicsFrom("") }

// HasTopics tells whether there is any topic.
func (im *Image) HasTopics() bool { return im.byName.Len() > 0 }

// TopicsFrom yields the topics from a name onwards, sorted by name.
func (im *Image) TopicsFrom(name string) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) {
		im.byName.Ascend(name, func(_ string, topic *Topic) bool { return yield(topic) })
	}
}

// TopicCount is the number of topics.
func (im *Image) TopicCount() int { return im.byName.Len() }

// PartitionCount is the number of partitions in all topics.
func (im *Image) PartitionCount() int { return im.partitions }

// LeaderEpoch, on one node, is the number of its starts since a partition was created, or -1 if the topic lacks it.
func (im *Image) LeaderEpoch(topic *Topic, partition int32) int32 {
	for _, step := range topic.growth {
		if partition >= 0 && partition < step.partitions {
			return im.starts - step.start
		}
	}
	return -1
}

// Values returns the broker's settings, static and dynamic.
func (im *Image) Values() config.Values { return im.values }

// TopicValues returns a topic's settings.
func (im *Image) TopicValues(topic *Topic) config.Values { return im.values.For(topic.Configs) }

// GroupValues returns a group's settings. The group need not exist.
func (im *Image) GroupValues(id string) config.Values {
	return im.values.For(im.Configs(Resource{config.Group, id}))
}

// ConfiguredGroups returns the ids of the groups that have settings of their own, sorted.
func (im *Image) ConfiguredGroups() []string { return im.groups.Keys() }

// Resource is something that has dynamic settings. A broker is named by its id
// in decimal, and the empty name stands for every broker.
type Resource struct {
	Scope config.Scope
	Name  string
}

// Configs returns the settings that were set on a resource itself.
func (im *Image) Configs(resource Resource) config.Overrides {
	if resource.Scope != config.Topic {
		overrides, _ := im.configTree(resource.Scope).Get(resource.Name)
		return overrides
	}
	if topic := im.Topic(resource.Name); topic != nil {
		return topic.Configs
	}
	return config.Overrides{}
}

func (im *Image) configTree(scope config.Scope) ordered.Map[config.Overrides] {
	if scope == config.Group {
		return im.groups
	}
	return im.brokers
}

func (im *Image) nodeName() string { return strconv.Itoa(config.NodeID.Get(im.values)) }

// valuesWith returns what a resource's values would be if it had these overrides.
func (im *Image) valuesWith(resource Resource, overrides config.Overrides) config.Values {
	switch {
	case resource.Scope != config.Broker:
		return im.values.For(overrides)
	case resource.Name == "":
		return im.values.WithDynamic(overrides, im.Configs(Resource{config.Broker, im.nodeName()}))
	case resource.Name == im.nodeName():
		return im.values.WithDynamic(im.Configs(Resource{config.Broker, ""}), overrides)
	default:
		return im.values
	}
}
