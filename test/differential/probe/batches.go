package probe

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a record batch, as far as it is needed to frame and check one.
const (
	batchLengthAt   = 8
	batchPrefixSize = 12
	batchChecksumAt = 17
	batchCheckedAt  = 21
	codecMask       = 0x07
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Seal encodes a batch with its length and checksum filled in.
func Seal(batch kmsg.RecordBatch) []byte {
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[batchLengthAt:], uint32(len(data)-batchPrefixSize))
	binary.BigEndian.PutUint32(data[batchChecksumAt:], crc32.Checksum(data[batchCheckedAt:], castagnoli))
	return data
}

// Batches splits fetched bytes into whole batches, and what is left after them.
func Batches(data []byte) (batches []kmsg.RecordBatch, rest []byte) {
	for {
		var batch kmsg.RecordBatch
		if batch.ReadFrom(data) != nil || batch.Length <= 0 || batchPrefixSize+int(batch.Length) > len(data) {
			return batches, data
		}
		batches, data = append(batches, batch), data[batchPrefixSize+int(batch.Length):]
	}
}

func (n *normaliser) batchFacts(path string, data []byte) (facts []Fact) {
	batches, rest := Batches(data)
	for _, batch := range batches {
		prefix := fmt.Sprintf("%s[%d].", path, batch.FirstOffset)
		checksum := binary.BigEndian.Uint32(Seal(batch)[batchChecksumAt:])
		facts = append(facts,
			Fact{prefix + "LeaderEpoch", strconv.Itoa(int(batch.PartitionLeaderEpoch))},
			Fact{prefix + "Header", fmt.Sprintf("magic %d, attributes %#x, last delta %d, count %d, checksum holds %t",
				batch.Magic, batch.Attributes, batch.LastOffsetDelta, batch.NumRecords, checksum == uint32(batch.CRC))},
			Fact{prefix + "Times", n.timestamp(batch.FirstTimestamp) + " to " + n.timestamp(batch.MaxTimestamp)},
			Fact{prefix + "Producer", fmt.Sprintf("%s epoch %d sequence %d", n.producer(batch.ProducerID), batch.ProducerEpoch, batch.FirstSequence)},
			Fact{prefix + "Records", n.records(batch)},
		)
	}
	if len(rest) > 0 {
		facts = append(facts, Fact{path + ".PartialBatch", fmt.Sprintf("%d bytes", len(rest))})
	}
	return facts
}

func (n *normaliser) records(batch kmsg.RecordBatch) string {
	data, err := kgo.DefaultDecompressor().Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&codecMask))
	if err != nil {
		return "undecodable"
	}
	var shown []string
	for len(data) > 0 {
		length, lengthSize := kbin.Varint(data)
		size := lengthSize + int(length)
		var record kmsg.Record
		if lengthSize <= 0 || length < 0 || size > len(data) || record.ReadFrom(data[:size]) != nil {
			return strings.Join(append(shown, "undecodable"), " ")
		}
		data = data[size:]
		text := fmt.Sprintf("{+%d %s %s=%s", record.OffsetDelta, n.timestamp(batch.FirstTimestamp+record.TimestampDelta64),
			n.bytes(record.Key), n.bytes(record.Value))
		for _, header := range record.Headers {
			text += fmt.Sprintf(" %s:%s", header.Key, n.bytes(header.Value))
		}
		shown = append(shown, text+"}")
	}
	return strings.Join(shown, " ")
}
