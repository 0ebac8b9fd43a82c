package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirmq/weir/internal/console"
	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/weirproc"
)

// flipInSecondSegment damages a node's copy of partition 0, and returns the file with what it held.
func flipInSecondSegment(t *testing.T, node *weirproc.Server, topic string) (name string, sound []byte) {
	t.Helper()
	fixture.Eventually(t, func() error {
		names, err := filepath.Glob(filepath.Join(node.DataDir(), "topics", topic+"-0.*", "*.log"))
		if err != nil || len(names) < 3 {
			return errors.Join(err, fmt.Errorf("the segments are %v", names))
		}
		name = names[1]
		return nil
	})
	file, err := os.OpenFile(filepath.Clean(name), os.O_RDWR, 0)
	fixture.Must(t, err)
	sound, err = os.ReadFile(filepath.Clean(name))
	fixture.Must(t, err)
	middle := len(sound) / 2
	_, err = file.WriteAt([]byte{sound[middle] ^ 1}, int64(middle))
	fixture.Must(t, errors.Join(err, file.Close()))
	return name, sound
}

// awaitMended waits until the console of one node shows that another has mended its one damaged log.
func awaitMended(t *testing.T, cluster *weirproc.Cluster, id int) {
	t.Helper()
	fixture.Eventually(t, func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+cluster.Node(id%3+1).HTTPAddr()+"/api/v1/cluster", nil)
		fixture.Must(t, err)
		response, err := http.DefaultClient.Do(request)
		fixture.Must(t, err)
		defer response.Body.Close()
		var shown console.Cluster
		fixture.Must(t, json.NewDecoder(response.Body).Decode(&shown))
		if state := shown.Nodes[id-1].Integrity; state == nil || state.Damaged != 0 || state.Mended != 1 {
			return fmt.Errorf("the console shows %+v for node %d", state, id)
		}
		return nil
	})
}

func TestAFlippedBitIsMendedFromAnotherReplica(t *testing.T) {
	t.Parallel()
	const records, valueBytes = 40, 80_000
	cluster := weirproc.StartCluster(t, 3, "--http", "127.0.0.1:0")
	broker := fixture.Attach(t, cluster.Addr())
	topic := broker.CreateTopic(1, "segment.bytes=1048576")
	producer := broker.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	valueAt := func(offset int) []byte { return bytes.Repeat([]byte{byte(offset)}, valueBytes) }
	for offset := range records {
		fixture.Must(t, producer.ProduceSync(fixture.Context(t), &kgo.Record{Topic: topic, Value: valueAt(offset)}).FirstErr())
	}
	expectAll := func() {
		t.Helper()
		read := fixture.Attach(t, cluster.Addr()).ReadAll(topic)
		for offset := range records {
			if len(read) != records || !bytes.Equal(read[offset].Value, valueAt(offset)) {
				t.Fatalf("of %d records that were read, number %d is not as it was written", len(read), offset)
			}
		}
	}
	topics, err := broker.Admin.ListTopics(fixture.Context(t), topic)
	fixture.Must(t, err)
	leader := int(topics[topic].Partitions[0].Leader)

	name, sound := flipInSecondSegment(t, cluster.Node(leader), topic)
	expectAll()
	awaitMended(t, cluster, leader)
	if mended, err := os.ReadFile(filepath.Clean(name)); err != nil || !bytes.Equal(mended, sound) {
		t.Errorf("%s is not as it was: %v", name, err)
	}
	if log := cluster.Node(leader).Log(); !strings.Contains(log, name) || strings.Contains(log, "backup") || strings.Contains(log, "salvage") {
		t.Errorf("the leader logged:\n%s", log)
	}

	// Without its checkpoint, a start reads the whole log and meets the damage itself.
	cluster.Node(leader).Stop()
	name, _ = flipInSecondSegment(t, cluster.Node(leader), topic)
	fixture.Must(t, os.Remove(filepath.Join(filepath.Dir(name), "checkpoint")))
	cluster.Restart(leader)
	awaitMended(t, cluster, leader)
	awaitReplicas(t, broker, 1, 2, 3)
	expectAll()
}
