package record

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Value is a record's value in version 0 of a flexible schema, as all of
// KIP-848's are.
type Value interface {
	// fields names each field to c in stored order, ending with c.tags.
	fields(c *codec)
}

// Encode returns v's stored form.
func Encode(v Value) []byte {
	c := codec{out: kbin.AppendInt16(nil, 0)}
	v.fields(&c)
	return c.out
}

// Decode fills v, which must be zero, from data. It keeps no reference to data.
func Decode(data []byte, v Value) error {
	c := codec{in: &kbin.Reader{Src: data}}
	if version := c.in.Int16(); version != 0 {
		return fmt.Errorf("the value has version %d, which this version of Weir cannot read", version)
	}
	v.fields(&c)
	if !c.ok() {
		return errors.New("the value is cut short")
	}
	return nil
}

// codec reads fields if in is set, and otherwise writes them, so that a schema
// is stated once for both directions.
type codec struct {
	in        *kbin.Reader
	out       []byte
	brokenTag bool
}

func (c *codec) ok() bool { return c.in.Ok() && !c.brokenTag }

func field[T any](c *codec, v *T, read func(*kbin.Reader) T, write func([]byte, T) []byte) {
	if c.in != nil {
		*v = read(c.in)
	} else {
		c.out = write(c.out, *v)
	}
}

func (c *codec) int8(v *int8)     { field(c, v, (*kbin.Reader).Int8, kbin.AppendInt8) }
func (c *codec) int32(v *int32)   { field(c, v, (*kbin.Reader).Int32, kbin.AppendInt32) }
func (c *codec) int64(v *int64)   { field(c, v, (*kbin.Reader).Int64, kbin.AppendInt64) }
func (c *codec) uuid(v *[16]byte) { field(c, v, (*kbin.Reader).Uuid, kbin.AppendUuid) }

func (c *codec) string(v *string) {
	field(c, v, (*kbin.Reader).CompactString, kbin.AppendCompactString)
}

func (c *codec) nullableString(v **string) {
	field(c, v, (*kbin.Reader).CompactNullableString, kbin.AppendCompactNullableString)
}

func (c *codec) bytes(v *[]byte) {
	field(c, v, func(in *kbin.Reader) []byte { return bytes.Clone(in.CompactBytes()) }, kbin.AppendCompactBytes)
}

// array handles a list whose elements each take at least one byte. Empty and
// null lists both read as nil.
func array[T any](c *codec, v *[]T, element func(*codec, *T)) {
	if c.in == nil {
		c.out = kbin.AppendCompactArrayLen(c.out, len(*v))
	} else if length := c.in.CompactArrayLen(); length > 0 {
		*v = make([]T, length)
	}
	for i := range *v {
		element(c, &(*v)[i])
	}
}

// noTags ends a struct that has no tagged field.
func (c *codec) noTags() { c.tags(false, func(*codec) {}) }

// tags ends a struct whose only tagged field has tag 0, and is written if
// present. Reading skips the tags that later versions add.
func (c *codec) tags(present bool, tagged func(*codec)) {
	if c.in == nil {
		if !present {
			c.out = append(c.out, 0)
			return
		}
		var inner codec
		tagged(&inner)
		const count, tag = 1, 0
		c.out = kbin.AppendUvarint(append(c.out, count, tag), uint32(len(inner.out)))
		c.out = append(c.out, inner.out...)
		return
	}
	for count := c.in.Uvarint(); count > 0 && c.ok(); count-- {
		tag := c.in.Uvarint()
		inner := codec{in: &kbin.Reader{Src: c.in.Span(int(c.in.Uvarint()))}}
		if tag == 0 {
			tagged(&inner)
			c.brokenTag = !inner.ok()
		}
	}
}
