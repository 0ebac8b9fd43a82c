package audit

import (
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/testutil/sample"
)

func TestAPackedParcelUnpacksToWhatItWas(t *testing.T) {
	usual := &event.Committed{
		GroupMember: event.GroupMember{Client: event.Client{Connection: 7, ID: "id", Host: "/::1"}, Group: "g", MemberID: "m", InstanceID: "i"},
		Partition:   event.Partition{Topic: "t", Index: 3},
		Generation:  5, Offset: 1 << 40, Previous: -1, ProducerID: -1,
	}
	// This one has a value in every field, so that a new field cannot be left out unseen.
	whole := new(event.Committed)
	sample.Fill(whole)
	whole.ProducerID = -1
	inTransaction := new(*usual)
	inTransaction.ProducerID = 9

	parcel := Parcel{Mark: 2, Items: []item{{Committed: usual}, {Committed: whole}, {Committed: inTransaction}, {Committed: usual}}}
	packed := parcel.Packed()
	if len(packed.Items) != 2 {
		t.Errorf("%d items are left unpacked, want those from the transaction's on", len(packed.Items))
	}
	if got, err := packed.Unpacked(); err != nil || !reflect.DeepEqual(got, parcel) {
		t.Errorf("got %+v and %v, want %+v", got, err, parcel)
	}
	packed.Advances = packed.Advances[:len(packed.Advances)-1]
	if _, err := packed.Unpacked(); err == nil {
		t.Error("commits that were cut short were read")
	}
}
