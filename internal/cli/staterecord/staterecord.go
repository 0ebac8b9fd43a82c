// Package staterecord shows the records of __consumer_offsets, __transaction_state and __share_group_state as JSON, under
// the field names that Kafka's tools print. It does the same for the logs that only Kafka has: its cluster metadata, and tiered storage's.
package staterecord

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// ErrUnknownType is a record of a type for which there is no decoder.
var ErrUnknownType = errors.New("unknown record type")

// Record is a decoded record. Value is nil for a tombstone.
type Record struct {
	Type, Version int16
	Key, Value    json.RawMessage
}

// Decoder decodes the records of one internal topic.
type Decoder func(key, value []byte) (Record, error)

// decode reads the type and the version, which start the key and the value in each topic.
func decode(key, value []byte, decodeKey func(Record) (object, error), decodeValue func(Record) (object, error)) (decoded Record, err error) {
	if len(key) < 2 || value != nil && len(value) < 2 {
		return decoded, errors.New("the record is too short to hold a type and a version")
	}
	decoded.Type = int16(binary.BigEndian.Uint16(key))
	fields, err := decodeKey(decoded)
	if err != nil {
		return decoded, err
	}
	decoded.Key, err = fields.MarshalJSON()
	if err != nil || value == nil {
		return decoded, err
	}
	decoded.Version = int16(binary.BigEndian.Uint16(value))
	fields, err = decodeValue(decoded)
	if err != nil {
		return decoded, err
	}
	decoded.Value, err = fields.MarshalJSON()
	return decoded, err
}

// object is a JSON object that keeps its order: a name, its value, the next name, and so on.
type object []any

// with adds a field that some versions or values leave out.
func (o object) with(present bool, name string, value any) object {
	if present {
		return append(o, name, value)
	}
	return o
}

func (o object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i := 0; i+1 < len(o); i += 2 {
		var value bytes.Buffer
		encoder := json.NewEncoder(&value)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(o[i+1]); err != nil {
			return nil, err
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, "%q:%s", o[i], bytes.TrimSpace(value.Bytes()))
	}
	return append(text, '}'), nil
}

// list keeps an empty list from being printed as null.
func list[T any](values []T) []T { return append([]T{}, values...) }

func objects[T any](values []T, convert func(T) object) []object {
	converted := make([]object, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func topicID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }
