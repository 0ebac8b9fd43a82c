package state

import "encoding/json"

// Keys and entries pass between nodes in their stored form, since a group's id need not be UTF-8.

// MarshalJSON implements json.Marshaler.
func (k Key) MarshalJSON() ([]byte, error) { return json.Marshal(k.encode()) }

// UnmarshalJSON implements json.Unmarshaler.
func (k *Key) UnmarshalJSON(data []byte) error {
	var stored []byte
	err := json.Unmarshal(data, &stored)
	if err == nil {
		*k, err = decodeKey(stored)
	}
	return err
}

type storedEntry struct {
	Key   Key    `json:"Key"`
	Value []byte `json:"Value"`
}

// MarshalJSON implements json.Marshaler.
func (e Entry) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedEntry{e.Key, e.Snapshot.encode()})
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *Entry) UnmarshalJSON(data []byte) error {
	var stored storedEntry
	err := json.Unmarshal(data, &stored)
	e.Key = stored.Key
	if err == nil {
		e.Snapshot, err = decodeSnapshot(stored.Value)
	}
	return err
}
