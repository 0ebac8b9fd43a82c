package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/weirmq/weir/internal/base/bufpool"
)

// Codec is a batch's compression.
type Codec int8

// The codecs, by their number on the wire.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// MaxDecompressedBytes bounds the records of one batch once they are inflated.
const MaxDecompressedBytes = 128 << 20

// ErrInflatesTooFar reports a batch past MaxDecompressedBytes, or past its caller's lower bound.
var ErrInflatesTooFar = errors.New("the records inflate too far")

var codecNames = []string{"none", "gzip", "snappy", "lz4", "zstd"}

func (c Codec) String() string {
	if int(c) < len(codecNames) {
		return codecNames[c]
	}
	return fmt.Sprintf("codec %d", int8(c))
}

// CodecNamed finds a codec by the name that String gives it.
func CodecNamed(name string) (Codec, bool) {
	i := slices.Index(codecNames, name)
	return Codec(max(i, 0)), i >= 0
}

// Pooled and single-threaded, as a simulation allows no background goroutines.
// The constructors fail only on invalid options.
var (
	gzipReaders  = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers   = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	zstdDecoders = sync.Pool{New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxDecompressedBytes), zstd.WithDecodeAllCapLimit(true))
		return d
	}}
	gzipWriters  = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	zstdEncoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
		return e
	}}
	lz4Writers = sync.Pool{New: func() any {
		w := lz4.NewWriter(nil)
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
		return w
	}}
)

// decompress trusts no length that the data declares. It starts with room to spare, which
// costs nothing in a pooled buffer, and starts again with more if that runs out.
func (c Codec) decompress(src []byte, maxBytes int) (body []byte, release func(), err error) {
	if c == None {
		return src, func() {}, nil
	}
	const generousRatio, leastBytes = 32, 256 << 10
	for room := max(min(len(src), OrdinaryBytes/generousRatio)*generousRatio, leastBytes); ; room = moreRoom(room) {
		buffer, release := takeRoom(min(bufpool.Capacity(room), maxBytes))
		room = min(cap(buffer), maxBytes)
		body, err = c.inflate(buffer[:0:room], src)
		if err == nil {
			return body, release, nil
		}
		release()
		if !errors.Is(err, ErrInflatesTooFar) {
			return nil, nil, fmt.Errorf("decompressing %s: %w", c, err)
		} else if room == maxBytes {
			return nil, nil, fmt.Errorf("%w, past %d bytes; send smaller batches", err, maxBytes)
		}
	}
}

// inflate fills dst, and fails with ErrInflatesTooFar at its capacity.
func (c Codec) inflate(dst, src []byte) ([]byte, error) {
	switch c {
	case Gzip:
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(src)); err != nil {
			return nil, err
		}
		return fill(dst, r)
	case Snappy:
		return unsnappy(dst, src)
	case LZ4:
		r := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(r)
		r.Reset(bytes.NewReader(src))
		return fill(dst, r)
	case Zstd:
		return unzstd(dst, src)
	default:
		return nil, errors.New("no such compression exists")
	}
}

func unzstd(dst, src []byte) ([]byte, error) {
	// No block yields more than this, from four bytes, so a larger claim is not worth more room.
	const maxBlockBytes, maxRatio = 128 << 10, 32 << 10
	var header zstd.Header
	if header.Decode(src) == nil && header.FrameContentSize/maxRatio > uint64(len(src)) {
		return nil, zstd.ErrFrameSizeMismatch
	}
	d := zstdDecoders.Get().(*zstd.Decoder)
	defer zstdDecoders.Put(d)
	body, err := d.DecodeAll(src, dst)
	// Within a block of the end, the library reports a lack of room as if it were damage.
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || err != nil && cap(dst)-len(body) <= maxBlockBytes {
		err = ErrInflatesTooFar
	}
	return body, err
}

func fill(dst []byte, r io.Reader) ([]byte, error) {
	for {
		room, full := dst[len(dst):cap(dst)], len(dst) == cap(dst)
		if full {
			room = make([]byte, 1) // to learn whether there is more
		}
		n, err := r.Read(room)
		if full && n > 0 {
			return nil, ErrInflatesTooFar
		}
		dst = dst[:len(dst)+n]
		if errors.Is(err, io.EOF) {
			return dst, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// Java clients frame snappy blocks as the xerial library does; others send one bare block.
var xerialMagic = []byte("\x82SNAPPY\x00")

func unsnappy(dst, src []byte) ([]byte, error) {
	const xerialHeaderBytes, lengthBytes = 16, 4
	if len(src) < xerialHeaderBytes || !bytes.HasPrefix(src, xerialMagic) {
		return unsnappyBlock(dst, src)
	}
	var err error
	for src = src[xerialHeaderBytes:]; len(src) > 0 && err == nil; {
		if len(src) < lengthBytes || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-lengthBytes) {
			return nil, io.ErrUnexpectedEOF
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(src))
		dst, err = unsnappyBlock(dst, src[lengthBytes:end])
		src = src[end:]
	}
	return dst, err
}

func unsnappyBlock(dst, block []byte) ([]byte, error) {
	// No snappy element yields more than 64 bytes from 3, so a larger claim is not worth an allocation.
	const maxRatio = 22
	length, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return nil, err
	case length > maxRatio*len(block):
		return nil, snappy.ErrCorrupt
	case length > cap(dst)-len(dst):
		return nil, ErrInflatesTooFar
	}
	start := len(dst)
	dst = dst[:start+length]
	// Strictly, because the library's own extensions would be unreadable to other clients.
	_, err = snappy.DecodeStrict(dst[start:], block)
	return dst, err
}

// compress appends to dst. Writers into memory cannot fail.
func (c Codec) compress(dst, src []byte) []byte {
	stream := func(pool *sync.Pool) []byte {
		w := pool.Get().(interface {
			io.WriteCloser
			Reset(io.Writer)
		})
		defer pool.Put(w)
		out := bytes.NewBuffer(dst)
		w.Reset(out)
		_, _ = w.Write(src)
		_ = w.Close()
		return out.Bytes()
	}
	switch c {
	case Gzip:
		return stream(&gzipWriters)
	case Snappy:
		return append(dst, xerial.Encode(nil, src)...)
	case LZ4:
		return stream(&lz4Writers)
	case Zstd:
		e := zstdEncoders.Get().(*zstd.Encoder)
		defer zstdEncoders.Put(e)
		return e.EncodeAll(src, dst)
	default:
		return append(dst, src...)
	}
}
