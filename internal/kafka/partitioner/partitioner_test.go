package partitioner

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKeysGoWhereAnotherClientPutsThem(t *testing.T) {
	other := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	for length := range 40 {
		key := []byte(strings.Repeat("k\xe9y-", 10)[:length])
		if got, want := ForKey(key, 1009), other.Partition(&kgo.Record{Key: key}, 1009); int(got) != want {
			t.Errorf("key %q goes to %d, want %d", key, got, want)
		}
	}
}
