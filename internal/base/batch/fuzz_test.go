package batch

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FuzzBatches holds that any stored batch can be walked, and that whatever a producer
// gets accepted is read back alike by Weir, by a client, and after it is rewritten.
func FuzzBatches(f *testing.F) {
	records := sample()
	records[0].Value = records[0].Value[:40]
	for _, codec := range codecs {
		f.Add([]byte(Build(Anonymous, codec, records...)))
		f.Add([]byte(Build(Producer{ID: 7, Transactional: true}, codec, records[1])))
	}
	f.Add([]byte(Marker{ProducerID: 7, Commit: true}.Batch(1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if stored, _, err := Split(data); err == nil {
			if _, err := stored.Marker(); err == nil && !stored.Control() {
				t.Error("a batch of data was taken for a marker")
			}
		}
		b, err := FromProduce(slices.Clone(data))
		if err != nil {
			return
		}
		if b.seal(); b.Validate(anything) != nil {
			return
		}
		own := recordsOf(t, b)
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
		if fetched.Err != nil || len(fetched.Records) != int(b.Count()) || len(own) != int(b.Count()) {
			t.Fatalf("of %d records Weir read %d and franz-go %d: %v", b.Count(), len(own), len(fetched.Records), fetched.Err)
		}
		for i, r := range fetched.Records {
			if !slices.Equal(r.Key, own[i].Key) || !slices.Equal(r.Value, own[i].Value) || len(r.Headers) != len(own[i].Headers.List()) {
				t.Errorf("franz-go read %+v, and Weir %+v", r, own[i])
			}
		}
		rewritten, err := b.Recompress(None, MaxDecompressedBytes, 1<<31)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(own, recordsOf(t, rewritten)); diff != "" {
			t.Error(diff)
		}
	})
}
