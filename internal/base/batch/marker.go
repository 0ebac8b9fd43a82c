package batch

import (
	"encoding/binary"
	"errors"
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID       int64 `json:"ProducerID"`
	ProducerEpoch    int16 `json:"ProducerEpoch"`
	Commit           bool  `json:"Commit"`
	CoordinatorEpoch int32 `json:"CoordinatorEpoch"`
}

// A control record's key is a version and a type; a marker's value is a version
// and the coordinator's epoch.
const (
	markerKeyBytes   = 4
	markerValueBytes = 6
	typeAbort        = 0
	typeCommit       = 1
)

var errNotMarker = errors.New("the control batch holds no transaction marker")

// Batch encodes the marker as a control batch.
func (m Marker) Batch(millis int64) Batch {
	key := make([]byte, markerKeyBytes)
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], typeCommit)
	}
	value := binary.BigEndian.AppendUint32(make([]byte, 2), uint32(m.CoordinatorEpoch))
	producer := Producer{ID: m.ProducerID, Epoch: m.ProducerEpoch, BaseSequence: -1, Transactional: true}
	b := Build(producer, None, Record{Timestamp: millis, Key: key, Value: value})
	b[atAttributes+1] |= flagControl
	b.seal()
	return b
}

// Marker decodes a control batch. It fails on one that compaction has emptied.
func (b Batch) Marker() (Marker, error) {
	m := Marker{ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch()}
	found := false
	err := b.Each(func(r *Record) bool {
		if len(r.Key) >= markerKeyBytes && len(r.Value) >= markerValueBytes {
			kind := binary.BigEndian.Uint16(r.Key[2:])
			found, m.Commit = kind == typeAbort || kind == typeCommit, kind == typeCommit
			m.CoordinatorEpoch = int32(binary.BigEndian.Uint32(r.Value[2:]))
		}
		return false
	})
	if err == nil && (!found || !b.Control()) {
		err = errNotMarker
	}
	return m, err
}
