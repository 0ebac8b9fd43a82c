package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Record is one record of a batch. A nil Key or Value is null; an empty one is not.
type Record struct {
	Offset    int64
	Timestamp int64 // Unix milliseconds
	Key       []byte
	Value     []byte
	Headers   Headers
}

// Header is one header of a record.
type Header struct {
	Key   string
	Value []byte
}

// Headers is a record's headers in their encoded form, which most readers skip.
// The zero value has none.
type Headers []byte

// NewHeaders encodes headers.
func NewHeaders(headers ...Header) Headers {
	encoded := binary.AppendVarint(nil, int64(len(headers)))
	for _, h := range headers {
		encoded = binary.AppendVarint(encoded, int64(len(h.Key)))
		encoded = appendNullable(append(encoded, h.Key...), h.Value)
	}
	return encoded
}

// List decodes the headers. Their values alias h.
func (h Headers) List() []Header {
	var list []Header
	for count, at := varintAt(h, 0); count > 0 && at != failed; count-- {
		var key, value []byte
		key, at = nullableAt(h, at)
		value, at = nullableAt(h, at)
		list = append(list, Header{Key: string(key), Value: value})
	}
	return list
}

// Each calls visit on every record until it returns false. The record and its
// slices are valid only during the call.
// A broker calls it on a compressed batch only within a turn of its Pool.
func (b Batch) Each(visit func(*Record) bool) error { return b.EachWithin(MaxDecompressedBytes, visit) }

// EachWithin is Each with a lower bound. Past it, it visits nothing and returns ErrInflatesTooFar.
func (b Batch) EachWithin(maxInflatedBytes int, visit func(*Record) bool) error {
	return b.each(maxInflatedBytes, math.MaxInt, visit)
}

func (b Batch) each(maxInflatedBytes, maxRecordBytes int, visit func(*Record) bool) error {
	if b.Count() == 0 && len(b) == HeaderBytes {
		return nil
	}
	body, release, err := b.Codec().decompress(b[HeaderBytes:], maxInflatedBytes)
	if err != nil {
		return err
	}
	defer release()

	baseOffset, baseTimestamp := b.BaseOffset(), b.int64At(atBaseTimestamp)
	var r Record
	at, logAppendTime := 0, b.LogAppendTime()
	for i := range b.Count() {
		var encoded []byte
		encoded, at = nullableAt(body, at)
		if len(encoded) > maxRecordBytes {
			return fmt.Errorf("record %d is %d bytes once decompressed, and the topic's max.decompressed.message.bytes is %d", i, len(encoded), maxRecordBytes)
		}
		if err := r.decode(encoded); err != nil {
			return fmt.Errorf("record %d of %d %w", i, b.Count(), err)
		}
		r.Offset += baseOffset
		r.Timestamp += baseTimestamp
		if logAppendTime {
			r.Timestamp = b.MaxTimestamp()
		}
		if !visit(&r) {
			return nil
		}
	}
	if at < len(body) {
		return fmt.Errorf("%d bytes follow the last of %d records", len(body)-at, b.Count())
	}
	return nil
}

var (
	errRecordMissing = errors.New("is missing or cut short")
	errRecordShape   = errors.New("has fields that do not add up to its length")
)

// decode leaves the offset and timestamp as deltas.
func (r *Record) decode(data []byte) error {
	if len(data) == 0 {
		return errRecordMissing
	}
	at := 1 // the attributes byte is unused
	r.Timestamp, at = varlongAt(data, at)
	r.Offset, at = varintAt(data, at)
	r.Key, at = nullableAt(data, at)
	r.Value, at = nullableAt(data, at)
	if at >= len(data) {
		return errRecordShape
	}
	r.Headers = data[at:]
	count, at := varintAt(data, at)
	for ; count > 0 && at != failed; count-- {
		var key []byte
		key, at = nullableAt(data, at)
		if key == nil {
			return errRecordShape
		}
		_, at = nullableAt(data, at)
	}
	if count < 0 || at != len(data) {
		return errRecordShape
	}
	return nil
}

// The functions below read one field, and return the position after it. That is failed if the field is
// malformed, and stays so. They work on values, which stay in registers, as every record passes through them.
const failed = math.MaxInt - 8

func varlongAt(data []byte, at int) (int64, int) {
	if at >= len(data) {
		return 0, failed
	}
	if first := int64(data[at]); first < 0x80 {
		return unzigzag(first), at + 1
	}
	value, n := binary.Varint(data[at:])
	if n <= 0 {
		return 0, failed
	}
	return value, at + n
}

func unzigzag(value int64) int64 { return value>>1 ^ -(value & 1) }

// varintAt takes no more than the five bytes that a client would.
func varintAt(data []byte, at int) (int64, int) {
	if at+1 < len(data) {
		if first, second := int64(data[at]), int64(data[at+1]); first < 0x80 {
			return unzigzag(first), at + 1
		} else if second < 0x80 {
			return unzigzag(first&0x7f | second<<7), at + 2
		}
	}
	value, next := varlongAt(data, at)
	if next-at > binary.MaxVarintLen32 || value > math.MaxInt32 || value < math.MinInt32 {
		return 0, failed
	}
	return value, next
}

func nullableAt(data []byte, at int) ([]byte, int) {
	length, at := varintAt(data, at)
	switch {
	case length < 0:
		return nil, at
	case length > int64(len(data)-at):
		return nil, failed
	}
	end := at + int(length)
	return data[at:end:end], end
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
