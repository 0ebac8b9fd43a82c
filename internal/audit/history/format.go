package history

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/weirmq/weir/internal/base/checksum"
)

// A segment is a sequence of blocks, one for each time that the pending runs were stored. Numbers are
// Kafka's varlongs unless a size is given, times are Unix milliseconds, and strings are compact strings.
//
//	block       length of the body (4 bytes), CRC-32C of the body (4 bytes), body
//	body        version (1 byte), last (1 byte), time, count, gaps, count, definitions, and chunks up to the end
//	gap         from, until, cause
//	definition  length, topic id (16 bytes), partition, and the fields that appendDefinition lists
//	chunk       the number of a definition, length, lowest offset, highest offset - lowest, runs
//	run         first offset - the previous run's last, last offset - first, first time - the previous
//	            run's last, last time - first time
//
// Definitions are numbered from 0 through the segment, so a client's names are stored once in each.
// Before a chunk's first run, the previous offset is the chunk's lowest and the previous time is the block's.
const (
	formatVersion    = 1
	blockHeaderBytes = 8
)

var errMalformed = errors.New("a block of the history is malformed")

// block is a body whose definitions and chunks are still encoded.
type block struct {
	// last marks the block that a node stored as it stopped in order.
	last        bool
	millis      int64
	gaps        []Gap
	definitions [][]byte
	chunks      []byte
}

func (b *block) encode() []byte {
	data := make([]byte, blockHeaderBytes, blockHeaderBytes+len(b.chunks)+64)
	data = kbin.AppendBool(append(data, formatVersion), b.last)
	data = kbin.AppendVarlong(data, b.millis)
	data = kbin.AppendVarlong(data, int64(len(b.gaps)))
	for _, gap := range b.gaps {
		data = kbin.AppendVarlong(data, gap.From.UnixMilli())
		data = kbin.AppendVarlong(data, gap.Until.UnixMilli())
		data = kbin.AppendCompactString(data, string(gap.Cause))
	}
	data = kbin.AppendVarlong(data, int64(len(b.definitions)))
	for _, definition := range b.definitions {
		data = kbin.AppendVarintBytes(data, definition)
	}
	data = append(data, b.chunks...)
	body := data[blockHeaderBytes:]
	binary.BigEndian.PutUint32(data, uint32(len(body)))
	binary.BigEndian.PutUint32(data[4:], checksum.Of(body))
	return data
}

// cutBlock decodes the block at the start of data. The block aliases data.
func cutBlock(data []byte) (b block, rest []byte, err error) {
	frame := kbin.Reader{Src: data}
	length := frame.Int32()
	stored := frame.Uint32()
	body := kbin.Reader{Src: frame.Span(int(length))}
	if !frame.Ok() || checksum.Of(body.Src) != stored || body.Int8() != formatVersion {
		return b, nil, errMalformed
	}
	b.last = body.Bool()
	b.millis = body.Varlong()
	for count := body.Varlong(); count > 0 && body.Ok(); count-- {
		b.gaps = append(b.gaps, Gap{From: timeOf(body.Varlong()), Until: timeOf(body.Varlong()), Cause: GapCause(body.CompactString())})
	}
	for count := body.Varlong(); count > 0 && body.Ok(); count-- {
		b.definitions = append(b.definitions, body.VarintBytes())
	}
	if !body.Ok() {
		return b, nil, errMalformed
	}
	b.chunks = body.Src
	return b, frame.Src, nil
}

func appendDefinition(data []byte, key *seriesKey) []byte {
	data = append(data, key.topicID[:]...)
	data = kbin.AppendVarint(data, key.partition)
	for _, text := range [...]string{
		string(key.Kind), key.group, key.ClientID, key.Host, key.MemberID, key.TransactionalID, key.Cause, key.State, key.LetterTopic,
	} {
		data = kbin.AppendCompactString(data, text)
	}
	data = kbin.AppendVarlong(data, key.ProducerID)
	data = kbin.AppendVarint(data, int32(key.Attempt))
	data = kbin.AppendVarint(data, key.LetterPartition)
	return kbin.AppendBool(data, key.Inferred)
}

// decodeDefinition returns nil for a partition that is not wanted.
func decodeDefinition(data []byte, wanted func(topicID [16]byte, partition int32) bool) (*seriesKey, error) {
	r := kbin.Reader{Src: data}
	topicID := r.Uuid()
	partition := r.Varint()
	if r.Ok() && !wanted(topicID, partition) {
		return nil, nil
	}
	key := &seriesKey{topicID: topicID, partition: partition}
	key.Kind = Kind(r.CompactString())
	for _, text := range [...]*string{
		&key.group, &key.ClientID, &key.Host, &key.MemberID, &key.TransactionalID, &key.Cause, &key.State, &key.LetterTopic,
	} {
		*text = r.CompactString()
	}
	key.ProducerID = r.Varlong()
	key.Attempt = int16(r.Varint())
	key.LetterPartition = r.Varint()
	key.Inferred = r.Bool()
	if !r.Ok() {
		return nil, errMalformed
	}
	return key, nil
}

func appendRuns(data []byte, blockMillis int64, runs []run) []byte {
	lowest, highest := runs[0].first, runs[0].last
	for _, r := range runs {
		lowest = min(lowest, r.first)
		highest = max(highest, r.last)
	}
	data = kbin.AppendVarlong(data, lowest)
	data = kbin.AppendVarlong(data, highest-lowest)
	previous := run{last: lowest, lastMillis: blockMillis}
	for _, r := range runs {
		data = kbin.AppendVarlong(data, r.first-previous.last)
		data = kbin.AppendVarlong(data, r.last-r.first)
		data = kbin.AppendVarlong(data, r.firstMillis-previous.lastMillis)
		data = kbin.AppendVarlong(data, r.lastMillis-r.firstMillis)
		previous = r
	}
	return data
}

func appendChunk(chunks []byte, definition int, runs []byte) []byte {
	return kbin.AppendVarintBytes(kbin.AppendVarlong(chunks, int64(definition)), runs)
}

// runVisitor is given the runs of the chunks that it wants.
type runVisitor interface {
	wantsChunk(key *seriesKey, lowest, highest int64) bool
	addRun(key *seriesKey, r run)
}

// eachRun visits the block's runs. keys has the segment's definitions so far, with nil for those to pass over.
func (b *block) eachRun(keys []*seriesKey, visitor runVisitor) error {
	for chunks := (kbin.Reader{Src: b.chunks}); len(chunks.Src) > 0; {
		number := chunks.Varlong()
		runs := kbin.Reader{Src: chunks.VarintBytes()}
		if !chunks.Ok() || number < 0 || number >= int64(len(keys)) {
			return errMalformed
		}
		key := keys[number]
		if key == nil {
			continue
		}
		lowest := runs.Varlong()
		if !visitor.wantsChunk(key, lowest, lowest+runs.Varlong()) {
			continue
		}
		for r := (run{last: lowest, lastMillis: b.millis}); len(runs.Src) > 0; {
			r.first = r.last + runs.Varlong()
			r.last = r.first + runs.Varlong()
			r.firstMillis = r.lastMillis + runs.Varlong()
			r.lastMillis = r.firstMillis + runs.Varlong()
			if !runs.Ok() {
				return errMalformed
			}
			visitor.addRun(key, r)
		}
	}
	return nil
}
