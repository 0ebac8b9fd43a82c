package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/batch"
	"github.com/weirmq/weir/internal/sim/node"
)

func TestMaxDecompressedMessageBytesBoundsEachRecordOfACompressedBatch(t *testing.T) {
	withData(t, node.Options{}, func(r *dataRig) {
		r.create("bounded", 1, map[string]string{"max.decompressed.message.bytes": "100"})
		// A value of 93 bytes makes a record of 100.
		for size, want := range map[int]*kerr.Error{93: nil, 94: kerr.InvalidRecord, 5000: kerr.InvalidRecord} {
			record := batch.Record{Timestamp: -1, Value: make([]byte, size)}
			request := r.produceRequest("bounded", 0, -1, "a")
			request.Topics[0].Partitions[0].Records = batch.Build(batch.Anonymous, batch.Gzip, record, record)
			wantCode(t, "a gzip batch", r.do(request).(*kmsg.ProduceResponse).Topics[0].Partitions[0].ErrorCode, want)
		}
	})
}

func TestFlushMessagesBoundsWhatAPowerCutTakesUnderFsyncNever(t *testing.T) {
	const written, synced = 25, 21 // the first record, and every tenth after it
	withData(t, node.Options{NoFsync: true}, func(r *dataRig) {
		write := func(topic string) (offset int64) {
			part := r.do(r.produceRequest(topic, 0, -1, "a")).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
			wantCode(t, "writing", part.ErrorCode, nil)
			return part.BaseOffset
		}
		r.create("flushed", 1, map[string]string{"flush.messages": "10"})
		for range written {
			write("flushed")
			write("t")
		}
		r.node.PowerOff()
		r.restart()
		if flushed, other := write("flushed"), write("t"); flushed < synced || other >= synced {
			t.Errorf("%d records are left with the setting, and %d without it", flushed, other)
		}
	})
}
