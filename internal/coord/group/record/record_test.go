package record

import (
	"encoding/hex"
	"reflect"
	"testing"
)

// The stored forms in this file were printed by Apache Kafka 4.4.0's own encoders.

var topicID = [16]byte{15: 7}

func TestKeysAreKafkas(t *testing.T) {
	for stored, key := range map[string]Key{
		"000100016700017400000003": {Type: TypeOffset, Group: "g", Name: "t", Partition: 3},
		"0003000167":               {Type: TypeConsumerEpoch, Group: "g"},
		"00100001670003742e2a":     {Type: TypeConsumerRegex, Group: "g", Name: "t.*"},
	} {
		data := key.Encode()
		if got, err := DecodeKey(data); hex.EncodeToString(data) != stored || got != key || err != nil {
			t.Errorf("%+v is stored as %x, and read as %+v, %v; want %s", key, data, got, err, stored)
		}
		if _, err := DecodeKey(data[:len(data)-1]); err == nil {
			t.Errorf("%+v was read without its last byte", key)
		}
	}
}

func TestValuesAreKafkas(t *testing.T) {
	for stored, value := range map[string]Value{
		"0000000000020100080000000000000009": &ConsumerEpoch{Epoch: 2, TopicsHash: 9},
		"00000269000263032f68020274010000012c00010010010000002d020672616e676502010000": &ConsumerMember{
			InstanceID: new("i"), ClientID: "c", ClientHost: "/h", Topics: []string{"t"}, Regex: new(""), RebalanceTimeoutMillis: 300,
			Classic: &ClassicMember{SessionTimeoutMillis: 45, Protocols: []Protocol{{"range", []byte{1}}}},
		},
		"0000000000020100080000000000000008":                           &TargetEpoch{Epoch: 2, ComputedAtMillis: 8},
		"000002000000000000000000000000000000070300000000000000010000": &Target{[]TopicPartitions{{TopicID: topicID, Partitions: []int32{0, 1}}}},
		"00000000000300000002010200000000000000000000000000000007020000000001000502000000020100": &ConsumerCurrent{
			Epoch: 3, PreviousEpoch: 2, State: 1, Assigned: []TopicPartitions{{topicID, []int32{0}, []int32{2}}},
		},
		"00000202740000000000000004000000000000000900": &ConsumerRegex{Topics: []string{"t"}, MetadataVersion: 4, ResolvedAtMillis: 9},
	} {
		zero := func() Value { return reflect.New(reflect.TypeOf(value).Elem()).Interface().(Value) }
		data, got := Encode(value), zero()
		if err := Decode(data, got); hex.EncodeToString(data) != stored || !reflect.DeepEqual(got, value) || err != nil {
			t.Errorf("%+v is stored as %x, and read as %+v, %v; want %s", value, data, got, err, stored)
		}
		for length := range data {
			if Decode(data[:length], zero()) == nil {
				t.Errorf("%T was read from %d of its %d bytes", value, length, len(data))
			}
		}
		if data[1] = 1; Decode(data, zero()) == nil {
			t.Errorf("%T was read in an unknown version", value)
		}
	}
}

func TestOffsetIsKafkasAndKeepsItsOwnExpiry(t *testing.T) {
	const stored = "0004000000000000000500000002026d000000000000000901001000000000000000000000000000000007"
	offset := Offset{Offset: 5, LeaderEpoch: 2, Metadata: "m", CommittedAtMillis: 9, TopicID: topicID}
	if got := hex.EncodeToString(offset.Encode()); got != stored {
		t.Errorf("stored as %s, want %s", got, stored)
	}
	offset.ExpiresAtMillis = 12
	if got, err := DecodeOffset(offset.Encode()); got != offset || err != nil {
		t.Errorf("read %+v, %v; want %+v", got, err, offset)
	}
}
