package batch

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
)

// Rules is what a topic demands of a producer's batch.
type Rules struct {
	MaxBytes int64
	// MaxInflatedBytes, unless it is 0, replaces MaxDecompressedBytes.
	MaxInflatedBytes int
	// MaxRecordBytes, unless it is 0, bounds each record of a compressed batch.
	MaxRecordBytes int
	RequireKeys    bool
	// LogAppendTime is whether the topic stamps records with the broker's time.
	LogAppendTime bool
	// The range of timestamps that a record may carry, besides NoTimestamp.
	MinTimestamp, MaxTimestamp int64
}

// RecordFault is the reason that one record was refused.
type RecordFault struct {
	Index   int32
	Message string
}

// RecordFaults is in the chain of a refusal that particular records caused. It
// holds at most MaxRecordFaults of them.
type RecordFaults []RecordFault

// MaxRecordFaults bounds the size of a refusal.
const MaxRecordFaults = 1000

func (f RecordFaults) Error() string {
	return fmt.Sprintf("the whole batch is refused because record %d %s", f[0].Index, f[0].Message)
}

// FromProduce finds the one batch that a Produce request may hold for a
// partition. Like Kafka, it ignores trailing bytes too short to be a batch.
func FromProduce(data []byte) (Batch, error) {
	size, err := framedSize(data)
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, errcode.New(kerr.InvalidRecord, "the request holds no whole record batch for this partition")
	case data[atMagic] != magic:
		return nil, errcode.New(kerr.InvalidRecord, "the batch has format version %d; only version %d is accepted", data[atMagic], magic)
	}
	if second, err := framedSize(data[size:]); err != nil {
		return nil, err
	} else if second > 0 {
		return nil, errcode.New(kerr.InvalidRecord, "the request holds more than one record batch for this partition")
	}
	if size < HeaderBytes {
		return nil, errcode.New(kerr.CorruptMessage, "the batch is %d bytes, less than its own header", size)
	}
	return data[:size:size], nil
}

// framedSize is the size of a whole batch, of any format, at the front of data, or 0.
func framedSize(data []byte) (int64, error) {
	const smallestOfAnyFormat = 26
	if len(data) < atLeaderEpoch {
		return 0, nil
	}
	size := Batch(data).Size()
	switch {
	case size < smallestOfAnyFormat:
		return 0, errcode.New(kerr.CorruptMessage, "the batch declares an impossible size of %d bytes", size)
	case len(data) > atMagic && data[atMagic] > magic:
		return 0, errcode.New(kerr.CorruptMessage, "the batch has the unknown format version %d", int8(data[atMagic]))
	case size > int64(len(data)):
		return 0, nil
	}
	return size, nil
}

// Validate checks a producer's batch down to each record, so that no consumer is
// ever served one that it cannot read. It corrects the header's largest
// timestamp, which some clients leave unset.
func (b Batch) Validate(rules Rules) error {
	if err := b.validateHeader(rules); err != nil {
		return err
	}
	if b.LogAppendTime() && !rules.LogAppendTime { // as a tool that copies batches between topics sends them
		b[atAttributes+1] &^= flagLogAppendTime
		b.seal()
	}
	var faults RecordFaults
	code := kerr.InvalidRecord
	largest := int64(NoTimestamp)
	index := int32(0)
	refuse := func(format string, args ...any) {
		faults = append(faults, RecordFault{Index: index, Message: fmt.Sprintf(format, args...)})
	}
	maxRecordBytes := math.MaxInt
	if b.Codec() != None && rules.MaxRecordBytes > 0 {
		maxRecordBytes = rules.MaxRecordBytes
	}
	err := b.each(cmp.Or(rules.MaxInflatedBytes, MaxDecompressedBytes), maxRecordBytes, func(r *Record) bool {
		switch {
		case r.Offset != int64(index):
			refuse("has the offset delta %d", r.Offset)
		case r.Key == nil && rules.RequireKeys:
			refuse("has no key, which a compacted topic needs")
		case b.LogAppendTime():
			code = kerr.InvalidTimestamp
			refuse("is marked LogAppendTime, which only a broker may set")
		case r.Timestamp != NoTimestamp && (r.Timestamp < rules.MinTimestamp || r.Timestamp > rules.MaxTimestamp):
			code = kerr.InvalidTimestamp
			refuse("has the timestamp %d, outside the %d to %d that the topic accepts now", r.Timestamp, rules.MinTimestamp, rules.MaxTimestamp)
		}
		largest = max(largest, r.Timestamp)
		index++
		return len(faults) < MaxRecordFaults
	})
	switch {
	case errors.Is(err, ErrInflatesTooFar):
		return errcode.New(kerr.MessageTooLarge, "%w", err)
	case err != nil:
		return errcode.New(kerr.InvalidRecord, "%w", err)
	case faults != nil:
		return errcode.New(code, "%w", faults)
	case largest != b.MaxTimestamp():
		b.setMaxTimestamp(largest)
	}
	return nil
}

func (b Batch) validateHeader(rules Rules) error {
	if b.BaseOffset() != 0 {
		return errcode.New(kerr.InvalidRecord, "the batch has base offset %d; a producer must send 0", b.BaseOffset())
	}
	if b.Size() > rules.MaxBytes {
		return errcode.New(kerr.MessageTooLarge, "the batch is %d bytes, and the topic's max.message.bytes is %d", b.Size(), rules.MaxBytes)
	}
	if err := b.CheckCRC(); err != nil {
		return errcode.New(kerr.CorruptMessage, "%w", err)
	}
	switch {
	case b.Count() <= 0 || int64(b.Count()) != b.NextOffset():
		return errcode.New(kerr.InvalidRecord, "the batch declares %d records but %d offsets", b.Count(), b.NextOffset())
	case b.Control():
		return errcode.New(kerr.InvalidRecord, "only a broker may write a control batch")
	case b.HasProducer() && b.BaseSequence() < 0:
		return errcode.New(kerr.InvalidRecord, "the batch of producer %d has the negative sequence %d", b.ProducerID(), b.BaseSequence())
	case b.Transactional() && !b.HasProducer():
		return errcode.New(kerr.InvalidRecord, "the batch is transactional but has no producer id")
	}
	return nil
}
