package crash

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

const tornTailWarning = "torn tail"

// segments returns the data files of partition 0 of a topic, in order.
func segments(t *testing.T, dataDir, topic string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dataDir, "topics", topic+"-0.*", "*.log"))
	fixture.Must(t, err)
	if len(paths) == 0 {
		t.Fatalf("%s has no segment of %s", dataDir, topic)
	}
	return paths
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Clean(path))
	fixture.Must(t, err)
	return content
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	fixture.Must(t, os.WriteFile(path, content, 0o600))
}

// smallLog is a broker with one segment, of three batches of the same size.
type smallLog struct {
	*weirproc.Server
	t           *testing.T
	topic, file string
	content     []byte
}

var smallLogValues = []string{"record-0", "record-1", "record-2"}

func newSmallLog(t *testing.T) *smallLog {
	t.Helper()
	l := &smallLog{Server: weirproc.Start(t), t: t}
	broker := fixture.Attach(t, l.Addr())
	l.topic = broker.CreateTopic(1)
	for _, value := range smallLogValues {
		broker.Write(l.topic, value)
	}
	l.file = segments(t, l.DataDir(), l.topic)[0]
	l.content = readFile(t, l.file)
	return l
}

// expectSound checks that the log has its three records, and takes one more.
func (l *smallLog) expectSound() {
	l.t.Helper()
	broker := fixture.Attach(l.t, l.Addr())
	broker.Write(l.topic, "record-3")
	want := append(slices.Clone(smallLogValues), "record-3")
	if diff := cmp.Diff(want, fixture.Values(broker.ReadAll(l.topic))); diff != "" {
		l.t.Fatalf("the log (-want +got):\n%s", diff)
	}
}

func awaitLogged(t *testing.T, server *weirproc.Server, phrases ...string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		for line := range strings.Lines(server.Log()) {
			if !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) }) {
				return nil
			}
		}
		return fmt.Errorf("no line of the log has all of %q", phrases)
	})
}

func TestTornTailIsCut(t *testing.T) {
	t.Parallel()
	for name, tear := range map[string]func(next []byte) []byte{
		"part of a header":     func(next []byte) []byte { return next[:10] },
		"all but a byte":       func(next []byte) []byte { return next[:len(next)-1] },
		"a header, then zeros": func(next []byte) []byte { clear(next[61:]); return next },
		"a page of zeros":      func([]byte) []byte { return make([]byte, 4096) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newSmallLog(t)
			l.Kill()
			next := slices.Clone(l.content[len(l.content)*2/3:])
			next[7]++ // a copy of the last batch, with the next base offset
			writeFile(t, l.file, slices.Concat(l.content, tear(next)))

			l.Restart()
			awaitLogged(t, l.Server, tornTailWarning, l.file)
			if got := readFile(t, l.file); !bytes.Equal(got, l.content) {
				t.Errorf("the segment has %d bytes, want the %d that were acknowledged", len(got), len(l.content))
			}
			l.expectSound()
		})
	}
}

func TestDamageRefusesTheStart(t *testing.T) {
	t.Parallel()
	// Without its checkpoint a start scans a log that the journal no longer covers.
	forEachDamage(t, (*weirproc.Server).Stop, func(l *smallLog) {
		fixture.Must(l.t, os.Remove(filepath.Join(filepath.Dir(l.file), "checkpoint")))
		expectRefusal(l.t, l.DataDir(), l.file, "damaged")
	})
}

func TestTheJournalMendsWhatItStillHolds(t *testing.T) {
	t.Parallel()
	l := newSmallLog(t)
	l.Kill()
	writeFile(t, l.file, bytes.Replace(l.content, []byte("record-0"), []byte("damaged!"), 1))
	l.Restart()
	l.expectSound()
}

// After a clean stop recovery has nothing to scan, so a read is first to meet the damage.
func TestDamageFailsTheRead(t *testing.T) {
	t.Parallel()
	forEachDamage(t, (*weirproc.Server).Stop, func(l *smallLog) {
		l.Restart()
		l.expectReadToFail()
		awaitLogged(l.t, l.Server, l.file, "damaged")
		l.Stop()
	})
}

// forEachDamage ends the broker and flips a bit of what it acknowledged. After
// meet, the file must be as damaged, and restoring it must mend the log.
func forEachDamage(t *testing.T, end func(*weirproc.Server), meet func(*smallLog)) {
	t.Helper()
	for place, locate := range map[string]func(content []byte) int{
		"first record": func(content []byte) int { return bytes.Index(content, []byte("record-0")) },
		"last record":  func(content []byte) int { return bytes.Index(content, []byte("record-2")) },
		"batch offset": func(content []byte) int { return len(content)/3 + 7 },
		"batch length": func(content []byte) int { return len(content)/3 + 10 },
	} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			l := newSmallLog(t)
			end(l.Server)
			damaged := slices.Clone(l.content)
			damaged[locate(damaged)] ^= 0x10
			writeFile(t, l.file, damaged)

			meet(l)
			if !bytes.Equal(readFile(t, l.file), damaged) {
				t.Fatal("the damaged file was changed")
			}

			writeFile(t, l.file, l.content)
			l.Restart()
			l.expectSound()
		})
	}
}

// expectReadToFail checks that fetching each batch in turn ends in a storage error.
func (l *smallLog) expectReadToFail() {
	l.t.Helper()
	client := fixture.Attach(l.t, l.Addr()).Client(kgo.MaxVersions(kversion.V3_0_0())) // Fetch by topic name
	batchSize := len(l.content) / len(smallLogValues)
	for offset := range smallLogValues {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.FetchOffset, partition.PartitionMaxBytes = int64(offset), 1
		request := kmsg.NewPtrFetchRequest()
		request.Topics = []kmsg.FetchRequestTopic{{Topic: l.topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		response, err := request.RequestWith(fixture.Context(l.t), client.SeedBrokers()[0])
		fixture.Must(l.t, err)
		fetched := response.Topics[0].Partitions[0]
		if err = kerr.ErrorForCode(fetched.ErrorCode); errors.Is(err, kerr.KafkaStorageError) {
			return
		}
		fixture.Must(l.t, err)
		if !bytes.Equal(fetched.RecordBatches, l.content[offset*batchSize:][:batchSize]) {
			l.t.Fatalf("offset %d was served, and not as it was written: %q", offset, fetched.RecordBatches)
		}
	}
	l.t.Fatal("every fetch succeeded")
}
