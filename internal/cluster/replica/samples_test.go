package replica

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// These samples are what released versions send. During a rolling upgrade they must be understood.
// They are binary, so each field has a value of its own, and two that change places fail a test.

var sampleKey = Key{Topic: [16]byte{0: 0xaa, 15: 0xbb}, Index: 12}

const recordedKey = "aa0000000000000000000000000000bb 0000000c "

func expectBytes(t *testing.T, got []byte, recorded string) {
	t.Helper()
	if want := strings.ReplaceAll(recorded, " ", ""); hex.EncodeToString(got) != want {
		t.Fatalf("it is sent as\n%x, want\n%s", got, want)
	}
}

func TestARaftMessageTravelsAsRecorded(t *testing.T) {
	state := snapshot{index: 0x21, term: 0x22, start: 0x23, end: 0x24, placement: 0x25, voters: []uint64{0x26}, learners: []uint64{0x27}}
	sent := &pb.Message{
		Type: pb.MsgSnap.Enum(), To: new(uint64(1)), From: new(uint64(2)), Term: new(uint64(3)), LogTerm: new(uint64(4)),
		Index: new(uint64(5)), Commit: new(uint64(6)), RejectHint: new(uint64(7)), Reject: new(true), Context: []byte{8},
		Snapshot: state.toRaft(),
		Entries:  []*pb.Entry{{Index: new(uint64(0x31)), Term: new(uint64(0x32)), Type: pb.EntryConfChange.Enum(), Data: []byte{0x33}}},
	}
	encoded := bytes.Join(encodeMessage(sampleKey, sent), nil)
	expectBytes(t, encoded, "72"+recordedKey+"07"+ // 'r', the group, the type
		"0000000000000001 0000000000000002 0000000000000003 0000000000000004"+ // to, from, term, log term
		"0000000000000005 0000000000000006 0000000000000007 01 00000001 08"+ // index, commit, reject hint, reject, context
		"0000003c 0000000000000021 0000000000000022 0000000000000023 0000000000000024"+ // the snapshot: index, term, start, end,
		"00000025 00000001 0000000000000026 00000001 0000000000000027"+ // placement, voters, learners
		"00000001 0000000000000031 0000000000000032 01 00000001 33") // the entries: index, term, type, size; their data
	key, received, err := decodeMessage(encoded)
	if err != nil || key != sampleKey || !proto.Equal(received, sent) {
		t.Errorf("it is read as %v, %v (%v)", key, received, err)
	}
}

func TestAClaimTravelsAsRecorded(t *testing.T) {
	sent := claim{node: 9, term: 3, leading: true, serving: false, settled: 4, inSync: []int32{5, 6}}
	encoded := sent.encode(sampleKey)
	expectBytes(t, encoded, "63"+recordedKey+"0000000000000003 01 00 00000004 00000002 00000005 00000006")
	key, received, err := decodeClaim(sent.node, encoded)
	if diff := cmp.Diff(sent, received, cmp.AllowUnexported(claim{})); err != nil || key != sampleKey || diff != "" {
		t.Errorf("it is misread for %v (%v):\n%s", key, err, diff)
	}
}

func TestCallsAndKindsAreAsRecorded(t *testing.T) {
	expectBytes(t, encodeCopyRequest(sampleKey, 7), recordedKey+"0000000000000007")
	methods := []string{readMethod, exportMethod, chunkMethod, releaseMethod}
	if want := []string{"replica.read", "replica.export", "replica.chunk", "replica.release"}; !slices.Equal(methods, want) {
		t.Errorf("the methods are %v, want %v", methods, want)
	}
	if got := string([]byte{departureMessage, batchEntry, trimEntry, placementEntry, pointerEntry}); got != "dbtps" {
		t.Errorf("the first bytes of a departure and of the entries are %q, want dbtps", got)
	}
}

func TestAPointerIsStoredAsRecorded(t *testing.T) {
	staged := batch.Build(batch.Anonymous, batch.None, batch.Record{Value: []byte("v")})
	place := seglog.Place{SegmentBase: 0x11, Position: 0x12}
	e := pointerTo(&pb.Entry{Data: append([]byte{batchEntry}, staged...)}, place)
	expectBytes(t, e.Data, "73 0000000000000011 0000000000000012"+hex.EncodeToString(staged[:61]))
	if read := pointerOf(e); !isPointer(e) || read.Place != place || read.Header.Size() != staged.Size() {
		t.Errorf("it is read as %+v", read)
	}
}
