package state

import (
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/coord/share/window"
)

func TestRecordsReadBackAndDamageIsRefused(t *testing.T) {
	key := Key{Group: "jobs", TopicID: [16]byte{7}, Partition: 3}
	if got, err := decodeKey(key.encode()); got != key || err != nil {
		t.Errorf("the key reads back as %v, %v", got, err)
	}
	snapshot := Snapshot{StateEpoch: 4, Version: 9, LeaderEpoch: 2, Start: 10, createdAtMillis: 5, writtenAtMillis: 6, Ranges: []window.Stored{
		{First: 10, Last: 11, State: window.Archiving, Deliveries: 5}, {First: 14, Last: 16, State: window.Acknowledged, Deliveries: 1},
	}}
	value := snapshot.encode()
	if got, err := decodeSnapshot(value); !reflect.DeepEqual(got, snapshot) || err != nil {
		t.Errorf("the value reads back as %+v, %v", got, err)
	}
	const tagBytes = 7
	for size := range len(value) - tagBytes {
		if _, err := decodeSnapshot(value[:size]); err == nil {
			t.Errorf("a value cut to %d bytes was read", size)
		}
	}
	for _, bad := range []window.Stored{{First: 11, Last: 20}, {First: 20, Last: 19}, {First: 20, Last: 20, State: window.Acquired}, {First: 20, Last: 20, State: 5}} {
		snapshot.Ranges[1] = bad
		if _, err := decodeSnapshot(snapshot.encode()); err == nil {
			t.Errorf("%+v was read", bad)
		}
	}
}
