package wire

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	// A region up to this size is copied, which is cheaper than a system call of its own.
	maxCopiedRegionBytes = 16 << 10
	// maxGatheredBytes bounds the memory that such copies take.
	maxGatheredBytes = 128 << 10
)

// Spliced is a response whose records are regions of files. kmsg would copy them,
// so these are encoded by hand.
type Spliced interface {
	kmsg.Response
	// Encode appends the body to f, which takes over the regions.
	Encode(f *Frame)
}

// Frame is an encoded response: bytes, and the regions that belong between them.
type Frame struct {
	Bytes    []byte
	flexible bool
	splices  []splice
	buffer   *bufpool.Buffer
}

type splice struct {
	at     int
	region sys.Region
}

// NewFrame encodes a response whose version is set, in a buffer that starts with room
// bytes: its Estimate, or 0. The frame must be released.
func NewFrame(correlationID int32, response kmsg.Response, room int) *Frame {
	f := &Frame{buffer: bufpool.Get(max(room, SizeBytes)), flexible: response.IsFlexible()}
	f.Bytes = kbin.AppendInt32(f.buffer.Bytes[:SizeBytes], correlationID)
	// A client reads this one header before it knows which versions the broker has.
	if response.Key() != int16(kmsg.ApiVersions) {
		f.NoTags()
	}
	if spliced, ok := response.(Spliced); ok {
		spliced.Encode(f)
	} else {
		f.Bytes = response.AppendTo(f.Bytes)
	}
	size := int64(len(f.Bytes) - SizeBytes)
	for _, s := range f.splices {
		size += s.region.Length
	}
	binary.BigEndian.PutUint32(f.Bytes, uint32(size))
	return f
}

func (f *Frame) Int16(v int16)    { f.Bytes = kbin.AppendInt16(f.Bytes, v) }
func (f *Frame) Int32(v int32)    { f.Bytes = kbin.AppendInt32(f.Bytes, v) }
func (f *Frame) Int64(v int64)    { f.Bytes = kbin.AppendInt64(f.Bytes, v) }
func (f *Frame) UUID(v [16]byte)  { f.Bytes = append(f.Bytes, v[:]...) }
func (f *Frame) Uvarint(v uint32) { f.Bytes = kbin.AppendUvarint(f.Bytes, v) }

// Length appends the length of an array or of bytes; -1 is null.
func (f *Frame) Length(n int) {
	if f.flexible {
		f.Uvarint(uint32(n + 1))
	} else {
		f.Int32(int32(n))
	}
}

// Text appends a nullable string.
func (f *Frame) Text(s *string) {
	if f.flexible {
		f.Bytes = kbin.AppendCompactNullableString(f.Bytes, s)
	} else {
		f.Bytes = kbin.AppendNullableString(f.Bytes, s)
	}
}

// NoTags ends a structure that has no tagged fields.
func (f *Frame) NoTags() {
	if f.flexible {
		f.Uvarint(0)
	}
}

// Tag appends one tagged field, whose content encode appends. It may hold no records.
func (f *Frame) Tag(tag uint32, encode func(*Frame)) {
	content := Frame{flexible: true}
	encode(&content)
	f.Uvarint(tag)
	f.Uvarint(uint32(len(content.Bytes)))
	f.Bytes = append(f.Bytes, content.Bytes...)
}

// Records appends one field of records that is made of the regions, and takes them over.
func (f *Frame) Records(regions ...sys.Region) {
	var length int64
	for _, region := range regions {
		length += region.Length
	}
	f.Length(int(length))
	for _, region := range regions {
		if region.Source != nil {
			f.splices = append(f.splices, splice{len(f.Bytes), region})
		}
	}
}

// Size is the frame's length on the wire.
func (f *Frame) Size() int64 { return SizeBytes + int64(binary.BigEndian.Uint32(f.Bytes)) }

// HeldBytes is the memory that the frame takes while it waits for a client to read it.
func (f *Frame) HeldBytes() int64 {
	const spliceBytes = 48
	held := int64(cap(f.Bytes) + cap(f.splices)*spliceBytes)
	if len(f.splices) > 0 {
		held += int64(max(bufpool.Capacity(f.gatheredBytes()), len(f.Bytes))) + min(f.Size(), sys.CopyChunkBytes)
	}
	return held
}

func (f *Frame) gatheredBytes() int {
	total := len(f.Bytes)
	for _, s := range f.splices {
		if s.region.Length <= maxCopiedRegionBytes {
			total += int(s.region.Length)
		}
	}
	return min(total, maxGatheredBytes)
}

// Send writes the frame. progress is called after each large region.
func (f *Frame) Send(t *sched.Task, conn sys.Conn, progress func()) error {
	if len(f.splices) == 0 {
		return conn.Write(t, f.Bytes)
	}
	gathered := bufpool.Get(f.gatheredBytes())
	defer gathered.Release()
	gathered.Bytes = gathered.Bytes[:0]
	flush := func() error {
		err := conn.Write(t, gathered.Bytes)
		gathered.Bytes = gathered.Bytes[:0]
		return err
	}
	sent := 0
	for _, s := range f.splices {
		gathered.Bytes, sent = append(gathered.Bytes, f.Bytes[sent:s.at]...), s.at
		var err error
		if s.region.Length <= maxCopiedRegionBytes {
			gathered.Bytes, err = s.region.AppendTo(gathered.Bytes)
			if err == nil && len(gathered.Bytes) > maxGatheredBytes-2*maxCopiedRegionBytes {
				err = flush()
			}
		} else if err = flush(); err == nil {
			err = s.region.Use(func(file sys.File) error { return conn.SendFile(t, file, s.region.Position, s.region.Length) })
			progress()
		}
		if err != nil {
			return err
		}
	}
	gathered.Bytes = append(gathered.Bytes, f.Bytes[sent:]...)
	if len(gathered.Bytes) == 0 {
		return nil
	}
	return flush()
}

// Release lets go of the frame's regions and memory.
func (f *Frame) Release() {
	for _, s := range f.splices {
		s.region.Release()
	}
	f.buffer.Bytes = f.Bytes
	f.buffer.Release()
}
