package staterecord

import "github.com/twmb/franz-go/pkg/kbin"

// Weir writes only snapshots. Kafka also writes updates, which lack the state epoch and the times.
const (
	shareSnapshot = 0
	shareUpdate   = 1

	completeCountTag = 0
)

// Shares is the Decoder of __share_group_state.
func Shares(key, value []byte) (Record, error) {
	return decode(key, value, func(found Record) (object, error) {
		if found.Type != shareSnapshot && found.Type != shareUpdate {
			return nil, ErrUnknownType
		}
		in := &kbin.Reader{Src: key[2:]}
		fields := object{"groupId", in.String(), "topicId", topicID(in.Uuid()), "partition", in.Int32()}
		return fields, in.Complete()
	}, func(found Record) (object, error) {
		return shareValue(&kbin.Reader{Src: value[2:]}, found.Type == shareSnapshot)
	})
}

func shareValue(in *kbin.Reader, isSnapshot bool) (object, error) {
	fields := object{"snapshotEpoch", in.Int32()}
	if isSnapshot {
		fields = append(fields, "stateEpoch", in.Int32())
	}
	fields = append(fields, "leaderEpoch", in.Int32(), "startOffset", in.Int64())
	var times object
	if isSnapshot {
		times = object{"createTimestamp", in.Int64(), "writeTimestamp", in.Int64()}
	}
	batches := []object{}
	for count := in.CompactArrayLen(); count > 0 && in.Ok(); count-- {
		batches = append(batches, object{"firstOffset", in.Int64(), "lastOffset", in.Int64(), "deliveryState", in.Int8(), "deliveryCount", in.Int16()})
		readTags(in)
	}
	if tag, present := readTags(in)[completeCountTag]; present {
		fields = append(fields, "deliveryCompleteCount", (&kbin.Reader{Src: tag}).Int32())
	}
	return append(append(fields, times...), "stateBatches", batches), in.Complete()
}

func readTags(in *kbin.Reader) map[uint32][]byte {
	tags := map[uint32][]byte{}
	for count := in.Uvarint(); count > 0 && in.Ok(); count-- {
		tag := in.Uvarint()
		tags[tag] = in.Span(int(in.Uvarint()))
	}
	return tags
}
