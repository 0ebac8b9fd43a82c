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
	in := cursor{data: h}
	for count := in.varint(); count > 0 && !in.failed; count-- {
		list = append(list, Header{Key: string(in.nullable()), Value: in.nullable()})
	}
	return list
}

// Each calls visit on every record until it returns false. The record and its
// slices are valid only during the call.
func (b Batch) Each(visit func(*Record) bool) error { return b.each(MaxDecompressedBytes, visit) }

func (b Batch) each(maxInflatedBytes int, visit func(*Record) bool) error {
	if b.Count() == 0 && len(b) == HeaderBytes {
		return nil
	}
	body, release, err := b.Codec().decompress(b[HeaderBytes:], maxInflatedBytes)
	if err != nil {
		return err
	}
	defer release()

	baseOffset, baseTimestamp := b.BaseOffset(), b.int64At(atBaseTimestamp)
	in := cursor{data: body}
	var r Record
	for i := range b.Count() {
		if err := r.decode(in.nullable()); err != nil {
			return fmt.Errorf("record %d of %d %w", i, b.Count(), err)
		}
		r.Offset += baseOffset
		r.Timestamp += baseTimestamp
		if b.LogAppendTime() {
			r.Timestamp = b.MaxTimestamp()
		}
		if !visit(&r) {
			return nil
		}
	}
	if len(in.data) > 0 {
		return fmt.Errorf("%d bytes follow the last of %d records", len(in.data), b.Count())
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
	in := cursor{data: data[1:]} // the attributes byte is unused
	r.Timestamp = in.varlong()
	r.Offset = in.varint()
	r.Key = in.nullable()
	r.Value = in.nullable()
	r.Headers = in.data
	count := in.varint()
	for ; count > 0 && !in.failed; count-- {
		if in.nullable() == nil {
			return errRecordShape
		}
		in.nullable()
	}
	if in.failed || count < 0 || len(in.data) > 0 {
		return errRecordShape
	}
	return nil
}

// cursor reads varint-framed fields. After a failure it yields only zeros.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

func (c *cursor) varlong() int64 {
	value, n := binary.Varint(c.data)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[n:]
	return value
}

// varint takes no more than the five bytes that a client would.
func (c *cursor) varint() int64 {
	if len(c.data) > 0 && c.data[0] < 0x80 {
		zigzag := int64(c.data[0])
		c.data = c.data[1:]
		return zigzag>>1 ^ -(zigzag & 1)
	}
	before := len(c.data)
	value := c.varlong()
	if before-len(c.data) > binary.MaxVarintLen32 || value > math.MaxInt32 || value < math.MinInt32 {
		c.fail()
		return 0
	}
	return value
}

func (c *cursor) nullable() []byte {
	length := c.varint()
	if length > int64(len(c.data)) {
		c.fail()
	}
	if length < 0 || c.failed {
		return nil
	}
	field := c.data[:length:length]
	c.data = c.data[length:]
	return field
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}
