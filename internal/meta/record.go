package meta

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/config"
)

// Record is one entry of the metadata log. A nil Value deletes its key.
//
// A key is an int16 record type followed by a name, and a value is an int16
// version followed by that type's fields, in Kafka's compact encoding.
type Record struct{ Key, Value []byte }

type recordType int16

// The record types. Configs is an array of (name string, value string).
const (
	clusterRecord      recordType = 0 // no name: cluster id string, starts int32
	producerIDsRecord  recordType = 1 // no name: the first id never handed out, int64
	topicRecord        recordType = 2 // topic name: id uuid, array of (partitions int32, start int32), configs, placements
	brokerConfigRecord recordType = 3 // broker id in decimal, or empty for all: configs
	groupConfigRecord  recordType = 4 // group id: configs
	aclRecord          recordType = 5 // the whole ACL, as aclKey has it: no fields
	userRecord         recordType = 6 // user name: array of (mechanism int8, iterations int32, salt, stored key and server key bytes)
	nodeRecord         recordType = 7 // node id in decimal: disk int64, since int32, state int8, address, rack, array of (listener, host, port int32)
	rosterRecord       recordType = 8 // no name: last serial int32, nodes' version int32, forming bool, array of awaited node int32
	featureLevelRecord recordType = 9 // no name: level int32
)

const recordVersion = 0

var errDamaged = errors.New("a metadata record is damaged; `weir check` says what to do")

func key(kind recordType, name string) []byte {
	return append(kbin.AppendInt16(nil, int16(kind)), name...)
}

func newValue() []byte { return kbin.AppendInt16(nil, recordVersion) }

func encodeCluster(id string, starts int32) Record {
	return Record{key(clusterRecord, ""), kbin.AppendInt32(kbin.AppendCompactString(newValue(), id), starts)}
}

func encodeProducerIDs(next int64) Record {
	return Record{key(producerIDsRecord, ""), kbin.AppendInt64(newValue(), next)}
}

func encodeTopic(topic Topic) Record {
	value := kbin.AppendCompactArrayLen(kbin.AppendUuid(newValue(), topic.ID), len(topic.growth))
	for _, step := range topic.growth {
		value = kbin.AppendInt32(kbin.AppendInt32(value, step.partitions), step.start)
	}
	return Record{key(topicRecord, topic.Name), appendPlacements(appendConfigs(value, topic.Configs), topic.Placements)}
}

func encodeConfigs(resource Resource, overrides config.Overrides) Record {
	record := Record{Key: key(brokerConfigRecord, resource.Name)}
	if resource.Scope == config.Group {
		record.Key = key(groupConfigRecord, resource.Name)
	}
	if overrides.Len() > 0 {
		record.Value = appendConfigs(newValue(), overrides)
	}
	return record
}

func appendConfigs(value []byte, overrides config.Overrides) []byte {
	value = kbin.AppendCompactArrayLen(value, overrides.Len())
	for name, text := range overrides.All() {
		value = kbin.AppendCompactString(kbin.AppendCompactString(value, name), text)
	}
	return value
}

// apply changes an image that nobody else holds. It keeps none of the record's bytes.
func (im *Image) apply(record Record) error {
	keyReader, value := kbin.Reader{Src: record.Key}, &kbin.Reader{Src: record.Value}
	kind, deleted := recordType(keyReader.Int16()), record.Value == nil
	if !keyReader.Ok() {
		return errDamaged
	}
	name := string(keyReader.Src)
	var version int16
	if !deleted {
		version = value.Int16()
	}
	if kind < 0 || kind > featureLevelRecord || version != recordVersion {
		return fmt.Errorf("metadata record type %d, version %d, is from a newer Weir; run that version or a later one", kind, version)
	}
	switch kind {
	case clusterRecord:
		im.clusterID, im.starts = value.CompactString(), value.Int32()
	case producerIDsRecord:
		im.nextProducerID = value.Int64()
	case topicRecord:
		im.removeTopic(name)
		if !deleted {
			im.addTopic(readTopic(name, value))
		}
	case userRecord:
		im.setUser(name, value)
	case nodeRecord:
		if err := im.setNode(name, value); err != nil {
			return err
		}
	case rosterRecord:
		im.roster = readRoster(value)
	case featureLevelRecord:
		im.featureLevel = value.Int32()
	case brokerConfigRecord:
		im.setConfigs(Resource{config.Broker, name}, value)
	case groupConfigRecord:
		im.setConfigs(Resource{config.Group, name}, value)
	case aclRecord:
		if err := im.applyACL(&keyReader, deleted); err != nil {
			return err
		}
	}
	if !value.Ok() || len(value.Src) > 0 {
		return errDamaged
	}
	return nil
}

func readTopic(name string, value *kbin.Reader) *Topic {
	topic := &Topic{Name: name, ID: value.Uuid()}
	for range value.CompactArrayLen() {
		topic.Partitions = value.Int32()
		topic.growth = append(topic.growth, growthStep{topic.Partitions, value.Int32()})
	}
	topic.Configs = readConfigs(config.Topic, value)
	if len(value.Src) > 0 {
		topic.Placements = readPlacements(value)
	}
	return topic
}

func readConfigs(scope config.Scope, value *kbin.Reader) config.Overrides {
	var overrides config.Overrides
	for range value.CompactArrayLen() {
		overrides = overrides.With(scope, value.CompactString(), value.CompactString())
	}
	return overrides
}

func (im *Image) addTopic(topic *Topic) {
	im.byName.Set(topic.Name, topic)
	im.byID.Set(string(topic.ID[:]), topic)
	im.byFoldedName.Set(foldName(topic.Name), topic)
	im.partitions += int(topic.Partitions)
	im.tableBytes.Settings += settingsBytes(topic.Name, topic.Configs)
	im.moving += topic.movingPartitions()
}

func (im *Image) removeTopic(name string) {
	topic, found := im.byName.Delete(name)
	if !found {
		return
	}
	im.byID.Delete(string(topic.ID[:]))
	im.byFoldedName.Delete(foldName(name))
	im.partitions -= int(topic.Partitions)
	im.tableBytes.Settings -= settingsBytes(topic.Name, topic.Configs)
	im.moving -= topic.movingPartitions()
}

func (im *Image) setConfigs(resource Resource, value *kbin.Reader) {
	im.tableBytes.Settings -= settingsBytes(resource.Name, im.Configs(resource))
	var overrides config.Overrides
	if value.Src == nil {
		im.configTree(resource.Scope).Delete(resource.Name)
	} else {
		overrides = readConfigs(resource.Scope, value)
		im.configTree(resource.Scope).Set(resource.Name, overrides)
		im.tableBytes.Settings += settingsBytes(resource.Name, overrides)
	}
	if resource.Scope == config.Broker {
		im.values = im.valuesWith(resource, overrides)
	}
}
