// Package batch reads, checks and builds Kafka's v2 record batches, the form in
// which records travel and are stored. docs/storage.md has the byte layout.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/weirmq/weir/internal/base/checksum"
)

// Positions of the header's fields.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atBaseSequence    = 53
	atCount           = 57

	// HeaderBytes is the size of a batch without records.
	HeaderBytes = 61
)

// Bits of the attributes field.
const (
	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20
	flagDeleteHorizon = 0x40
)

const (
	magic = 2
	// NoProducerID is the producer id of a batch written without idempotence.
	NoProducerID = -1
	// NoTimestamp is the timestamp of a record that has none.
	NoTimestamp = -1
)

// ErrIncomplete reports bytes that end inside a batch.
var ErrIncomplete = errors.New("the data ends inside a batch")

// Batch is a view of one encoded batch. The accessors of header fields need only
// its first HeaderBytes.
type Batch []byte

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b Batch) has(flag byte) bool   { return b[atAttributes+1]&flag != 0 }

func (b Batch) BaseOffset() int64    { return b.int64At(atBaseOffset) }
func (b Batch) LastOffset() int64    { return b.BaseOffset() + int64(b.int32At(atLastOffsetDelta)) }
func (b Batch) NextOffset() int64    { return b.LastOffset() + 1 }
func (b Batch) LeaderEpoch() int32   { return b.int32At(atLeaderEpoch) }
func (b Batch) CRC() uint32          { return uint32(b.int32At(atCRC)) }
func (b Batch) Codec() Codec         { return Codec(b[atAttributes+1] & codecMask) }
func (b Batch) MaxTimestamp() int64  { return b.int64At(atMaxTimestamp) }
func (b Batch) ProducerID() int64    { return b.int64At(atProducerID) }
func (b Batch) ProducerEpoch() int16 { return b.int16At(atProducerEpoch) }
func (b Batch) BaseSequence() int32  { return b.int32At(atBaseSequence) }
func (b Batch) HasProducer() bool    { return b.ProducerID() > NoProducerID }
func (b Batch) LogAppendTime() bool  { return b.has(flagLogAppendTime) }
func (b Batch) Transactional() bool  { return b.has(flagTransactional) }
func (b Batch) Control() bool        { return b.has(flagControl) }

// Count is the number of records, which compaction may have left below the
// number of offsets.
func (b Batch) Count() int32 { return b.int32At(atCount) }

// Size is the length of the whole batch, as its header declares it.
func (b Batch) Size() int64 { return int64(b.int32At(atLength)) + atLeaderEpoch }

// LastSequence is the sequence number of the last offset, or -1 if there is none.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return AddSequence(b.BaseSequence(), b.int32At(atLastOffsetDelta))
}

// AddSequence advances a sequence number; 0 follows the largest.
func AddSequence(sequence, steps int32) int32 { return (sequence + steps) & math.MaxInt32 }

// DeleteHorizon is the time, in Unix milliseconds, from which compaction may drop
// the batch's tombstones or marker. Compaction sets it on its first pass.
func (b Batch) DeleteHorizon() (millis int64, ok bool) {
	return b.int64At(atBaseTimestamp), b.has(flagDeleteHorizon)
}

// Stamp gives the batch its place in a log. The checksum covers neither field.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	binary.BigEndian.PutUint64(b[atBaseOffset:], uint64(baseOffset))
	binary.BigEndian.PutUint32(b[atLeaderEpoch:], uint32(leaderEpoch))
}

// SetLogAppendTime gives every record the broker's time.
func (b Batch) SetLogAppendTime(millis int64) {
	b[atAttributes+1] |= flagLogAppendTime
	b.setMaxTimestamp(millis)
}

func (b Batch) setMaxTimestamp(millis int64) {
	binary.BigEndian.PutUint64(b[atMaxTimestamp:], uint64(millis))
	b.seal()
}

func (b Batch) seal() { binary.BigEndian.PutUint32(b[atCRC:], b.checksum()) }

func (b Batch) checksum() uint32 { return checksum.Of(b[atAttributes:]) }

// MayBegin is the quickest sign of a header, for a search among bad bytes.
func (b Batch) MayBegin() bool { return b[atMagic] == magic && b.Size() >= HeaderBytes }

// CheckHeader reports a header that no stored batch could have.
func (b Batch) CheckHeader() error {
	switch {
	case len(b) < HeaderBytes:
		return ErrIncomplete
	case b[atMagic] != magic:
		return fmt.Errorf("the batch has format version %d, not %d", int8(b[atMagic]), magic)
	case b.Size() < HeaderBytes:
		return fmt.Errorf("the batch declares %d bytes, less than its own header", b.Size())
	case b.BaseOffset() < 0 || b.LastOffset() < b.BaseOffset():
		return fmt.Errorf("the batch declares offsets %d to %d", b.BaseOffset(), b.LastOffset())
	}
	return nil
}

// CheckCRC reports a whole batch whose content is not what was sealed.
func (b Batch) CheckCRC() error {
	if sum := b.checksum(); sum != b.CRC() {
		return fmt.Errorf("the batch has checksum %d but its content gives %d", b.CRC(), sum)
	}
	return nil
}

// Split cuts the first batch off data, having checked its header.
func Split(data []byte) (first Batch, rest []byte, err error) {
	if err := Batch(data).CheckHeader(); err != nil {
		return nil, data, err
	}
	size := Batch(data).Size()
	if size > int64(len(data)) {
		return nil, data, ErrIncomplete
	}
	return data[:size:size], data[size:], nil
}
