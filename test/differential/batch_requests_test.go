package differential

import (
	"bytes"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/differential/probe"
)

const (
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

// batch is a record batch that a script can spoil in any way before it is encoded.
type batch struct {
	kmsg.RecordBatch
	records []kmsg.Record
	codec   *kgo.CompressionCodec
}

// newBatch makes a batch of records one millisecond apart. An entry is "value",
// "key=value", or "key=" for a tombstone.
func newBatch(s *session, afterOrigin time.Duration, entries ...string) *batch {
	count := int32(len(entries))
	b := &batch{RecordBatch: kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, LastOffsetDelta: count - 1, NumRecords: count,
		FirstTimestamp: s.Timestamp(afterOrigin), MaxTimestamp: s.Timestamp(afterOrigin) + int64(count) - 1,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}}
	for i, entry := range entries {
		record := kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: []byte(entry)}
		if key, value, keyed := strings.Cut(entry, "="); keyed {
			record.Key, record.Value = []byte(key), nil
			if value != "" {
				record.Value = []byte(value)
			}
		}
		b.records = append(b.records, record)
	}
	return b
}

// plain is an encoded batch at the origin of time.
func plain(s *session, entries ...string) []byte { return newBatch(s, 0, entries...).bytes() }

func (b *batch) from(p producer, sequence int32) *batch {
	b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence
	if p.transactionalID != "" {
		b.Attributes |= transactionalBit
	}
	return b
}

func (b *batch) compressed(codec kgo.CompressionCodec) *batch {
	b.codec = &codec
	return b
}

func (b *batch) with(edit func(*batch)) *batch {
	edit(b)
	return b
}

func (b *batch) bytes() []byte {
	encoded := b.RecordBatch
	for _, record := range b.records {
		body := record.AppendTo(nil)[1:] // less the length, which is still zero and so one byte
		encoded.Records = append(kbin.AppendVarint(encoded.Records, int32(len(body))), body...)
	}
	encoded.Records = append(encoded.Records[len(b.Records):], b.Records...)
	if b.codec != nil {
		compressor, err := kgo.DefaultCompressor(*b.codec)
		if err != nil {
			panic(err)
		}
		compressed, codecType := compressor.Compress(new(bytes.Buffer), encoded.Records)
		encoded.Records, encoded.Attributes = compressed, encoded.Attributes|int16(codecType)
	}
	return probe.Seal(encoded)
}

var codecs = []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

// batchFaults are the ways in which a well-formed batch of three records is spoilt.
var batchFaults = []struct {
	name  string
	spoil func(*batch)
}{
	{"base offset not zero", func(b *batch) { b.FirstOffset = 7 }},
	{"count too high", func(b *batch) { b.NumRecords++ }},
	{"count too low", func(b *batch) { b.NumRecords-- }},
	{"count and range too high", func(b *batch) { b.NumRecords++; b.LastOffsetDelta++ }},
	{"count and range too low", func(b *batch) { b.NumRecords--; b.LastOffsetDelta-- }},
	{"negative count", func(b *batch) { b.NumRecords, b.LastOffsetDelta = -1, -2 }},
	{"no records", func(b *batch) { b.records, b.NumRecords, b.LastOffsetDelta = nil, 0, -1 }},
	{"range too wide", func(b *batch) { b.LastOffsetDelta++ }},
	{"bytes after the records", func(b *batch) { b.Records = []byte{1, 2, 3} }},
	{"control batch", func(b *batch) { b.Attributes |= controlBit }},
	{"log append time set by the client", func(b *batch) { b.Attributes |= logAppendTimeBit }},
	{"largest timestamp too low", func(b *batch) { b.MaxTimestamp -= 2 }},
	{"largest timestamp too high", func(b *batch) { b.MaxTimestamp += 1000 }},
	{"timestamps far ahead", func(b *batch) {
		b.FirstTimestamp += 3 * time.Hour.Milliseconds()
		b.MaxTimestamp += 3 * time.Hour.Milliseconds()
	}},
	{"producer id without a sequence", func(b *batch) { b.ProducerID, b.ProducerEpoch = unissuedProducerID, 0 }},
	{"transactional without an id", func(b *batch) { b.from(producer{id: unissuedProducerID}, 0).Attributes |= transactionalBit }},
	{"leader epoch set by the client", func(b *batch) { b.PartitionLeaderEpoch = 9 }},
}
