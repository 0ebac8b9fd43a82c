package partition_test

import (
	"errors"
	"path"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/storage/partition"
)

// withEachHeaderBitFlipped damages the header of the log's first batch, one bit at a time.
func (r *rig) withEachHeaderBitFlipped(from int, look func(bit int)) {
	var names []string
	for name := range r.files(".log") {
		names = append(names, name)
	}
	name := path.Join(dir, path.Base(slices.Min(names)))
	for bit := 8 * from; bit < 8*batch.HeaderBytes; bit++ {
		r.must(r.disk.FlipBit(name, int64(bit)))
		look(bit)
		r.must(r.disk.FlipBit(name, int64(bit)))
	}
}

func TestADamagedHeaderMakesNoSearchByTimeSkipRecords(t *testing.T) {
	withRig(t, 1, func(r *rig) {
		for _, millis := range []int64{1000, 2000, 3000} {
			_, err := r.tryWrite(batch.Anonymous, batch.Record{Key: []byte("k"), Timestamp: millis})
			r.must(err)
		}
		r.checkpoint()
		r.restart()
		r.withEachHeaderBitFlipped(0, func(bit int) {
			found, ok, err := r.OffsetForTime(r.task, 1000, false)
			if !errors.Is(err, kerr.KafkaStorageError) && (!ok || found.Offset != 0) {
				t.Errorf("with a bit of byte %d flipped, the search gives offset %d, %v, %v", bit/8, found.Offset, ok, err)
			}
		})
	})
}

func TestADamagedHeaderMakesNoReaderOfACompactedSegmentSkipRecords(t *testing.T) {
	const baseOffsetBytes = 8 // which may change and still fit between its neighbours
	withRig(t, 1, func(r *rig) {
		r.config.Compact = true
		_, err := r.tryWrite(batch.Anonymous, record("a=1"), record("b=1"), record("c=1"), record("d=1"))
		r.must(err)
		r.write("e=1", "f=1")
		r.fill(12)
		_, err = r.Compact(r.task, 1<<20)
		r.must(err)
		if r.CompactedBelow() < 6 {
			t.Fatalf("the log is compacted only below %d", r.CompactedBelow())
		}
		r.restart()
		r.withEachHeaderBitFlipped(baseOffsetBytes, func(bit int) {
			fetched, err := r.Read(partition.ReadRequest{Offset: 3, MaxBytes: 1, AtLeastOne: true})
			if errors.Is(err, kerr.KafkaStorageError) {
				return
			}
			r.must(err)
			defer fetched.Release()
			if fetched.Position > 0 {
				t.Errorf("with a bit of byte %d flipped, a read from offset 3 leaves out the batch that has it", bit/8)
			}
		})
	})
}
