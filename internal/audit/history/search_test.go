package history

import (
	"fmt"
	"testing"

	"github.com/weirmq/weir/internal/base/batch"
)

// scanOf visits count batches of the same records, from the one that reaches from.
func scanOf(from, count int64, codec batch.Codec, records ...batch.Record) func(func(batch.Batch) error) error {
	b, size := batch.Build(batch.Anonymous, codec, records...), int64(len(records))
	return func(visit func(batch.Batch) error) error {
		for i := from / size; i < count; i++ {
			b.Stamp(i*size, 0)
			if err := visit(b); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestASearchMatchesWholeKeysWithinItsOffsets(t *testing.T) {
	records := []batch.Record{{Key: []byte("a")}, {Key: []byte("ab"), Value: []byte("a")}, {Key: []byte{}}, {}}
	for key, want := range map[string]string{"a": "{[{{0 32} 0} {{0 36} 0}] 8 40}", "": "{[{{0 34} 0} {{0 38} 0}] 9 40}", "A": "{[] 0 40}"} {
		found, err := KeySearch{From: 5, Before: 40, Key: []byte(key), Limit: 2}.Run(scanOf(5, 100, batch.None, records...))
		if err != nil || fmt.Sprint(found) != want {
			t.Errorf("key %q: got %v, %v; want %s", key, found, err, want)
		}
	}
}

func TestASearchPaysForWhatBatchesInflateTo(t *testing.T) {
	large := batch.Record{Key: []byte("a"), Value: make([]byte, 8<<20)}
	found, err := KeySearch{Before: 1000, Key: large.Key, Limit: 1}.Run(scanOf(0, 1000, batch.Zstd, large))
	if err != nil || found.Next != 8 || found.Count != 8 {
		t.Errorf("got %v, %v; want it to stop after 64 MiB", found, err)
	}
}
