package hostile

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/test/differential/probe"
)

type bomb struct {
	codec batch.Codec
	batch []byte
}

// bombs repeats the compressed form of a few megabytes of zeros, which every codec allows.
// Snappy shrinks nothing below a 22nd, so the largest request holds only 600 MB of it.
func bombs(t *testing.T) (all []bomb) {
	const pieceBytes, xerialHeaderBytes, lz4HeaderBytes, lz4TrailerBytes = 4 << 20, 16, 7, 4
	for codec, inflatedBytes := range []int64{batch.Gzip: 4 << 30, batch.Snappy: 600e6, batch.LZ4: 2 << 30, batch.Zstd: 64 << 30} {
		if inflatedBytes == 0 {
			continue
		}
		piece := []byte(batch.Build(batch.Anonymous, batch.Codec(codec), batch.Record{Value: make([]byte, pieceBytes)})[batch.HeaderBytes:])
		var header, trailer int
		switch batch.Codec(codec) {
		case batch.Snappy:
			header = xerialHeaderBytes
		case batch.LZ4:
			header, trailer = lz4HeaderBytes, lz4TrailerBytes
		default:
		}
		count, end := int32(inflatedBytes/pieceBytes), len(piece)-trailer
		body := slices.Concat(piece[:header], bytes.Repeat(piece[header:end], int(count)), piece[end:])
		t.Logf("%d bytes of %s inflate to %d", len(body), batch.Codec(codec), inflatedBytes)
		all = append(all, bomb{batch.Codec(codec), probe.Seal(kmsg.RecordBatch{
			Magic: 2, Attributes: int16(codec), LastOffsetDelta: count - 1, NumRecords: count, ProducerID: -1, FirstSequence: -1, Records: body,
		})})
	}
	return all
}
