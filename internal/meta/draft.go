package meta

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
	"github.com/weirmq/weir/internal/config"
)

const (
	// ProducerIDBlock is how many producer ids one record reserves.
	ProducerIDBlock = 1000
	// MaxConfigBytes bounds the names and values that are set on one resource.
	MaxConfigBytes = 128 << 10
	// MaxConfiguredGroups bounds the groups that have settings of their own.
	MaxConfiguredGroups = 100_000
)

// Draft collects changes that are to be written as one batch. Each change sees
// those before it, as does the embedded image, and a refused one leaves no trace.
// Refusals carry Kafka's error codes.
type Draft struct {
	*Image
	records            []Record
	topics             []string
	mustHoldEverywhere bool
}

// HoldEverywhere marks a change without which a node could skip, delete or expose records. Those of settings,
// ACLs and users call it, and the deletion of a topic. They do so even if they find nothing to change,
// as that may be the work of an earlier try which some node has yet to hear of.
func (d *Draft) HoldEverywhere() { d.mustHoldEverywhere = true }

// MustHoldEverywhere tells whether HoldEverywhere has been called.
func (d *Draft) MustHoldEverywhere() bool { return d.mustHoldEverywhere }

// Records returns what must be appended to the log and replayed.
func (d *Draft) Records() []Record { return d.records }

// ChangedTopics returns the names of the topics that were created, deleted, grown or configured, sorted.
func (d *Draft) ChangedTopics() []string {
	return slices.Compact(slices.Sorted(slices.Values(d.topics)))
}

// Discard drops the changes, for a request that only asks whether they would succeed. It must be the draft's last use.
func (d *Draft) Discard() { *d = Draft{Image: d.Image} }

func (d *Draft) write(record Record) {
	if err := d.apply(record); err != nil {
		panic(fmt.Sprintf("meta: cannot read back its own record: %v", err))
	}
	d.records = append(d.records, record)
}

func (d *Draft) writeTopic(topic Topic) {
	d.write(encodeTopic(topic))
	d.topics = append(d.topics, topic.Name)
}

// StartNode counts a start of the node, which raises every leader epoch. The
// first start takes newClusterID as the cluster's id.
func (d *Draft) StartNode(newClusterID string) {
	d.write(encodeCluster(cmp.Or(d.clusterID, newClusterID), d.starts+1))
}

// ReserveProducerIDs returns the first of [ProducerIDBlock] ids that nobody else will be given.
func (d *Draft) ReserveProducerIDs() (first int64) {
	first = d.nextProducerID
	d.write(encodeProducerIDs(first + ProducerIDBlock))
	return first
}

// SkipAhead is for metadata that has lost records. It counts that many starts at once,
// and gives up every producer id below the given one.
func (d *Draft) SkipAhead(newClusterID [16]byte, starts int32, producerID int64) {
	d.write(encodeCluster(cmp.Or(d.clusterID, FormatID(newClusterID)), d.starts+starts))
	d.write(encodeProducerIDs(max(d.nextProducerID, producerID)))
}

// CheckNewTopic refuses a name that is illegal or taken.
func (im *Image) CheckNewTopic(name string) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	if im.Topic(name) != nil {
		// Kafka Streams and scripts match on this wording.
		return errcode.New(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	}
	other, collides := im.byFoldedName.Get(foldName(name))
	if collides {
		return errcode.New(kerr.InvalidTopicException, "topic %s collides with topic %s, as names may not differ only in '.' and '_'", name, other.Name)
	}
	// A coordinator must always be able to create its topic.
	if IsInternal(foldName(name)) && !IsInternal(name) {
		return errcode.New(kerr.InvalidTopicException, "topic %s collides with the internal topic %s", name, foldName(name))
	}
	return nil
}

// CreateTopic adds a topic with an id from [NewID].
func (d *Draft) CreateTopic(name string, id [16]byte, partitions int32, configs config.Overrides) (*Topic, error) {
	if err := d.CheckNewTopic(name); err != nil {
		return nil, err
	}
	if err := d.CheckConfigs(Resource{config.Topic, name}, configs); err != nil {
		return nil, err
	}
	if partitions < 1 {
		return nil, errcode.New(kerr.InvalidPartitions, "a topic needs at least 1 partition, not %d", partitions)
	}
	if err := d.checkRoom(name, partitions); err != nil {
		return nil, err
	}
	d.writeTopic(Topic{Name: name, ID: id, Configs: configs, growth: []growthStep{{partitions, d.starts}}})
	return d.Topic(name), nil
}

// GrowTopic raises a topic's partition count to total.
func (d *Draft) GrowTopic(name string, total int32) error {
	topic, err := d.existing(name)
	if err != nil {
		return err
	}
	if total <= topic.Partitions {
		return errcode.New(kerr.InvalidPartitions, "topic %s already has %d partitions, and the count can only rise", name, topic.Partitions)
	}
	if err := d.checkRoom(name, total-topic.Partitions); err != nil {
		return err
	}
	grown := *topic
	// Steps within one run merge, but the first stays, as it tells the added partitions from the rest.
	earlier := slices.DeleteFunc(slices.Clone(topic.growth[1:]), func(step growthStep) bool { return step.start == d.starts })
	grown.growth = slices.Concat(topic.growth[:1], earlier, []growthStep{{total, d.starts}})
	d.writeTopic(grown)
	return nil
}

// DeleteTopic removes a topic and its settings.
func (d *Draft) DeleteTopic(name string) error {
	d.HoldEverywhere()
	if _, err := d.existing(name); err != nil {
		return err
	}
	d.write(Record{Key: key(topicRecord, name)})
	d.topics = append(d.topics, name)
	return nil
}

// SetConfigs replaces everything that is set on a resource.
func (d *Draft) SetConfigs(resource Resource, configs config.Overrides) error {
	if err := d.CheckConfigs(resource, configs); err != nil {
		return err
	}
	d.HoldEverywhere()
	if resource.Scope == config.Topic {
		topic, err := d.existing(resource.Name)
		if err != nil {
			return err
		}
		configured := *topic
		configured.Configs = configs
		d.writeTopic(configured)
		return nil
	}
	isNew := configs.Len() > 0 && d.Configs(resource).Len() == 0
	if resource.Scope == config.Group && isNew && d.groups.Len() >= MaxConfiguredGroups {
		return errcode.New(kerr.PolicyViolation, "%d groups have settings of their own, which is the limit; delete those of unused groups", d.groups.Len())
	}
	d.write(encodeConfigs(resource, configs))
	return nil
}

// CheckConfigs refuses settings that a resource could not be given.
func (im *Image) CheckConfigs(resource Resource, configs config.Overrides) error {
	// Kafka checks a broker's settings in another place, which answers with another code.
	code := kerr.InvalidConfig
	if resource.Scope == config.Broker {
		code = kerr.InvalidRequest
	}
	size := 0
	for name, text := range configs.All() {
		if err := config.CheckDynamic(resource.Scope, name, text); err != nil {
			return errcode.New(code, "%w", err)
		}
		size += len(name) + len(text)
	}
	if size > MaxConfigBytes {
		return errcode.New(kerr.InvalidConfig, "these settings take %d bytes, and the limit for one %s is %d", size, resource.Scope, MaxConfigBytes)
	}
	if err := im.valuesWith(resource, configs).Validate(resource.Scope); err != nil {
		return errcode.New(code, "%w", err)
	}
	// A setting that exists may gain a few digits, and the coordinators must get their topics.
	const slackBytes = 64
	grows := settingsBytes(resource.Name, configs) > settingsBytes(resource.Name, im.Configs(resource))+slackBytes
	if grows && (resource.Scope != config.Topic || !IsInternal(resource.Name)) {
		return im.checkTableRoom(im.tableBytes.Settings, "settings of topics and groups")
	}
	return nil
}

func (im *Image) existing(name string) (*Topic, error) {
	if topic := im.Topic(name); topic != nil {
		return topic, nil
	}
	return nil, errcode.New(kerr.UnknownTopicOrPartition, "topic %.300q does not exist", name)
}

func (im *Image) checkRoom(name string, added int32) error {
	limit := config.MaxPartitions.Get(im.values)
	// A full broker must still be able to start a coordinator, so an internal topic is measured alone.
	used := im.partitions
	if IsInternal(name) && im.Topic(name) == nil {
		const mostInternalPartitions = 10_000
		used, limit = 0, max(limit, mostInternalPartitions)
	}
	if int(added) > limit-used {
		return errcode.New(kerr.PolicyViolation, "%d more partitions beside the present %d would pass the limit of %d; delete topics or raise %s",
			added, used, limit, config.MaxPartitions.Name())
	}
	return nil
}
