package txn

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Records are Kafka's TransactionLogKey and TransactionLogValue. Three facts that Kafka
// does not store are added as tagged fields, which its readers skip.
const (
	keyVersion    = 0
	valueVersion  = 1
	lastEpochTag  = 10000 // on the value: an int16
	topicIDTag    = 10000 // on a topic: a UUID
	enrolledAtTag = 10001 // on a topic: an int64 for each partition
	offsetBytes   = 8
)

func encodeKey(id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return key.AppendTo(nil)
}

func decodeKey(data []byte) (string, error) {
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(data); err != nil {
		return "", err
	}
	if key.Version != keyVersion {
		return "", fmt.Errorf("the key has type %d, which this version of Weir cannot read", key.Version)
	}
	return key.TransactionalID, nil
}

func (x *Transaction) encode() []byte {
	value := kmsg.TxnMetadataValue{
		Version: valueVersion, ProducerID: x.Producer.ID, ProducerEpoch: x.Producer.Epoch,
		TimeoutMillis: x.TimeoutMillis, State: x.State,
		LastUpdateTimestamp: x.updatedAtMillis, StartTimestamp: x.StartedAtMillis,
		PreviousProducerID: x.previousProducerID, NextProducerID: x.nextProducerID, NextProducerEpoch: noEpoch,
		ClientTransactionVersion: int16(x.protocol),
	}
	if x.lastEpoch != noEpoch {
		value.UnknownTags.Set(lastEpochTag, binary.BigEndian.AppendUint16(nil, uint16(x.lastEpoch)))
	}
	if x.State != Empty {
		value.Topics = []kmsg.TxnMetadataValueTopic{} // Kafka's reader takes null only for Empty
	}
	for targets := range x.ByTopic() {
		topic := kmsg.TxnMetadataValueTopic{Topic: targets[0].Topic, Partitions: make([]int32, 0, len(targets))}
		offsets := make([]byte, 0, len(targets)*offsetBytes)
		for _, target := range targets {
			topic.Partitions = append(topic.Partitions, target.Index)
			offsets = binary.BigEndian.AppendUint64(offsets, uint64(target.enrolledAt))
		}
		topic.UnknownTags.Set(topicIDTag, targets[0].TopicID[:])
		topic.UnknownTags.Set(enrolledAtTag, offsets)
		value.Topics = append(value.Topics, topic)
	}
	const usualBytes = 128
	return value.AppendTo(make([]byte, 0, usualBytes))
}

func decodeValue(data []byte) (*Transaction, error) {
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(data); err != nil {
		return nil, err
	}
	if value.Version != valueVersion || value.State < Empty || value.State > CompleteAbort {
		return nil, fmt.Errorf("the value has version %d and state %d, which this version of Weir cannot read", value.Version, value.State)
	}
	x := &Transaction{
		Producer: Producer{value.ProducerID, value.ProducerEpoch}, State: value.State, TimeoutMillis: value.TimeoutMillis,
		StartedAtMillis: value.StartTimestamp, updatedAtMillis: value.LastUpdateTimestamp,
		protocol: Protocol(value.ClientTransactionVersion), lastEpoch: noEpoch,
		nextProducerID: value.NextProducerID, previousProducerID: value.PreviousProducerID,
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == lastEpochTag && len(field) == 2 {
			x.lastEpoch = int16(binary.BigEndian.Uint16(field))
		}
	})
	for _, topic := range value.Topics {
		var target Target
		target.Topic = topic.Topic
		var offsets kbin.Reader
		topic.UnknownTags.Each(func(tag uint32, field []byte) {
			switch tag {
			case topicIDTag:
				copy(target.TopicID[:], field)
			case enrolledAtTag:
				offsets.Src = field
			}
		})
		x.Targets = slices.Grow(x.Targets, len(topic.Partitions))
		for _, target.Index = range topic.Partitions {
			target.enrolledAt = offsets.Int64()
			if !offsets.Ok() {
				target.enrolledAt = UnknownOffset
			}
			x.Targets = append(x.Targets, target)
		}
	}
	return x, nil
}
