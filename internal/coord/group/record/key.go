// Package record encodes and decodes the records of __consumer_offsets in Kafka's
// formats, so that Kafka's formatters and lag monitors can read the topic.
package record

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

// MaxStringBytes is the longest string that a key or a value can hold.
const MaxStringBytes = math.MaxInt16

// Type is the first field of every key, and decides the layout of key and value.
type Type int16

// Kafka's record types.
const (
	TypeOffset              Type = 1
	TypeClassicGroup        Type = 2
	TypeConsumerEpoch       Type = 3
	TypeConsumerMember      Type = 5
	TypeConsumerTargetEpoch Type = 6
	TypeConsumerTarget      Type = 7
	TypeConsumerCurrent     Type = 8
	TypeShareMember         Type = 10
	TypeShareEpoch          Type = 11
	TypeShareTargetEpoch    Type = 12
	TypeShareTarget         Type = 13
	TypeShareCurrent        Type = 14
	TypeConsumerRegex       Type = 16
)

// keyLayout is what follows the type in a key.
type keyLayout int

const (
	groupOnly keyLayout = iota + 1
	groupAndName
	groupNameAndPartition
)

var keyLayouts = map[Type]keyLayout{
	TypeOffset:              groupNameAndPartition,
	TypeClassicGroup:        groupOnly,
	TypeConsumerEpoch:       groupOnly,
	TypeConsumerMember:      groupAndName,
	TypeConsumerTargetEpoch: groupOnly,
	TypeConsumerTarget:      groupAndName,
	TypeConsumerCurrent:     groupAndName,
	TypeShareMember:         groupAndName,
	TypeShareEpoch:          groupOnly,
	TypeShareTargetEpoch:    groupOnly,
	TypeShareTarget:         groupAndName,
	TypeShareCurrent:        groupAndName,
	TypeConsumerRegex:       groupAndName,
}

// Key is the key of a record of any type.
type Key struct {
	Type  Type
	Group string
	// Name is a topic, a member id or a regular expression, if the type has one.
	Name      string
	Partition int32
}

// Encode returns the stored form. No string may be longer than MaxStringBytes.
func (k Key) Encode() []byte {
	const fixedBytes = 10
	data := make([]byte, 0, fixedBytes+len(k.Group)+len(k.Name))
	data = kbin.AppendString(kbin.AppendInt16(data, int16(k.Type)), k.Group)
	layout := keyLayouts[k.Type]
	if layout >= groupAndName {
		data = kbin.AppendString(data, k.Name)
	}
	if layout == groupNameAndPartition {
		data = kbin.AppendInt32(data, k.Partition)
	}
	return data
}

// DecodeKey parses a key. Of a type that it does not know, it returns only the type.
func DecodeKey(data []byte) (Key, error) {
	in := kbin.Reader{Src: data}
	key := Key{Type: Type(in.Int16())}
	layout := keyLayouts[key.Type]
	if layout >= groupOnly {
		key.Group = in.String()
	}
	if layout >= groupAndName {
		key.Name = in.String()
	}
	if layout == groupNameAndPartition {
		key.Partition = in.Int32()
	}
	if !in.Ok() {
		return Key{}, fmt.Errorf("a key of record type %d is cut short", key.Type)
	}
	return key, nil
}
