package dumplog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/seglog"
)

// sample returns a transaction of two records at offset 7, and its abort marker.
func sample() (records, marker batch.Batch) {
	records = batch.Build(batch.Producer{ID: 3, BaseSequence: 10, Transactional: true}, batch.None,
		batch.Record{Timestamp: 1000, Key: []byte("k"), Headers: batch.NewHeaders(batch.Header{Key: "a"}, batch.Header{Key: "b"})},
		batch.Record{Timestamp: 1001, Value: []byte("v")})
	records.Stamp(7, 0)
	marker = batch.Marker{ProducerID: 3, CoordinatorEpoch: 2}.Batch(1002)
	marker.Stamp(9, 0)
	return records, marker
}

func save(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func dump(t *testing.T, arguments ...string) (string, error) {
	var printed strings.Builder
	cmd := New()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&printed)
	cmd.SetArgs(arguments)
	err := cmd.ExecuteContext(t.Context())
	return printed.String(), err
}

func TestPrintsBatchesAndRecords(t *testing.T) {
	records, marker := sample()
	path := save(t, "00000000000000000007.log", slices.Concat(records, marker))
	want := fmt.Sprintf(`Dumping %s
Log starting offset: 7
baseOffset: 7 lastOffset: 8 count: 2 baseSequence: 10 lastSequence: 11 producerId: 3 producerEpoch: 0 partitionLeaderEpoch: 0 `+
		`isTransactional: true isControl: false deleteHorizonMs: OptionalLong.empty position: 0 CreateTime: 1001 size: 83 magic: 2 `+
		`compresscodec: none crc: %d isvalid: true
| offset: 7 CreateTime: 1000 keySize: 1 valueSize: -1 sequence: 10 headerKeys: [a,b] key: k
| offset: 8 CreateTime: 1001 keySize: -1 valueSize: 1 sequence: 11 headerKeys: [] payload: v
`, path, records.CRC())
	got, err := dump(t, "--print-data-log", "--files", path)
	if err != nil || !strings.HasPrefix(got, want) || !strings.HasSuffix(got, "sequence: -1 headerKeys: [] endTxnMarker: ABORT coordinatorEpoch: 2\n") {
		t.Errorf("got %v and\n%s", err, got)
	}
	if got, err := dump(t, "--print-data-log", "--max-bytes", "100", path); err != nil || got != want {
		t.Errorf("with --max-bytes, got %v and\n%s", err, got)
	}
}

func TestReportsDamageAndPrintsTheRest(t *testing.T) {
	records, marker := sample()
	flipped := slices.Clone(records)
	flipped[len(flipped)-2] ^= 1
	for _, test := range []struct {
		name, printed, failure string
		data                   []byte
	}{
		{"torn.log", "Found 70 invalid bytes at the end of torn.log", "unreadable from position 83", slices.Concat(records, marker[:70])},
		{"zeros.log", "Found 99 invalid bytes", "unreadable from position 83", slices.Concat(records, make([]byte, 99))},
		{"flipped.log", "isvalid: false\nbaseOffset: 9", "the batch at position 0 is damaged", slices.Concat(flipped, marker)},
		{"foreign.index", "Dumping", "one of Kafka's indexes", make([]byte, 800)},
		{"notes.txt", "Dumping", "give .log, .index or .txnindex files", nil},
	} {
		got, err := dump(t, save(t, test.name, test.data))
		if err == nil || !strings.Contains(err.Error(), test.failure) || !strings.Contains(got, test.printed) {
			t.Errorf("%s: got %v and\n%s", test.name, err, got)
		}
	}
}

func TestIndexMustAgreeWithItsLog(t *testing.T) {
	records, marker := sample()
	path := save(t, "7.log", slices.Concat(records, marker))
	end := records.Size() + marker.Size()
	if err := verifyIndex([]seglog.Mark{{Offset: 9, Position: 83}, {Offset: 10, Position: end}}, path); err != nil {
		t.Error(err)
	}
	for _, wrong := range []seglog.Mark{{Offset: 8, Position: 83}, {Offset: 9, Position: 80}, {Offset: 11, Position: end + 1}} {
		if verifyIndex([]seglog.Mark{wrong}, path) == nil {
			t.Errorf("%+v was accepted", wrong)
		}
	}
}
