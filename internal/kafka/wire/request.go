// Package wire is the framing of Kafka's protocol: requests in, and responses out
// with their records left in the files until they are sent.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

const (
	// SizeBytes is the prefix that gives a frame's length.
	SizeBytes = 4
	// ReadAheadBytes lets one read fetch a small request, or several, with its size.
	ReadAheadBytes = 4 << 10
)

// Reader takes frames off a connection.
type Reader struct {
	conn     sys.Conn
	buffer   [ReadAheadBytes]byte
	buffered []byte
	// OnRead, if it is set, is called whenever bytes arrive.
	OnRead func(count int)
}

// NewReader returns a reader of conn.
func NewReader(conn sys.Conn) *Reader { return &Reader{conn: conn} }

// Next waits for a frame to begin, and returns its size and its API key. It has
// allocated nothing for the frame, which must then be read with Fill.
func (r *Reader) Next(t *sched.Task, limits Limits) (size int, key kmsg.Key, err error) {
	const keyBytes, smallestHeaderBytes = 2, 8
	if err := r.await(t, SizeBytes); err != nil {
		return 0, 0, err
	}
	size = int(int32(binary.BigEndian.Uint32(r.buffered)))
	if size < smallestHeaderBytes || size > limits.RequestBytes {
		return 0, 0, refuseSize(r.buffered[:SizeBytes], size, limits.RequestBytes)
	}
	if err := r.await(t, SizeBytes+keyBytes); err != nil {
		return 0, 0, err
	}
	r.buffered = r.buffered[SizeBytes:]
	key = kmsg.Key(binary.BigEndian.Uint16(r.buffered))
	if key != kmsg.Produce && size > limits.RecordlessBytes {
		return 0, 0, breach(TooManyBytes, "a %s request declares %d bytes, and only a Produce may pass %d; split it", key.Name(), size, limits.RecordlessBytes)
	}
	return size, key, nil
}

// NextSize waits for a frame that is no request to begin, and returns its size, which may be any number.
func (r *Reader) NextSize(t *sched.Task) (int, error) {
	if err := r.await(t, SizeBytes); err != nil {
		return 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(r.buffered)))
	r.buffered = r.buffered[SizeBytes:]
	return size, nil
}

// AwaitStart waits until a frame has filled the reader's own buffer, or is whole in it.
// Only then is it worth any memory.
func (r *Reader) AwaitStart(t *sched.Task, size int) error {
	return cutShort(r.await(t, min(size, ReadAheadBytes)))
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func refuseSize(first []byte, size, maxBytes int) error {
	switch text := string(first); {
	case first[0] == 0x16 && first[1] == 0x03:
		return breach(NoExcess, "the client began a TLS handshake, and this listener is plaintext")
	case text == "GET " || text == "POST" || text == "HEAD" || text == "PUT ":
		return breach(NoExcess, "the client sent HTTP to the port for Kafka's protocol")
	case size > maxBytes:
		return breach(TooManyBytes, "a request declares %d bytes, and socket.request.max.bytes and the broker's memory allow %d", size, maxBytes)
	default:
		return breach(NoExcess, "a request declares the impossible size of %d bytes", size)
	}
}

func (r *Reader) await(t *sched.Task, count int) error {
	for len(r.buffered) < count {
		kept := copy(r.buffer[:], r.buffered)
		n, err := r.read(t, r.buffer[kept:])
		r.buffered = r.buffer[:kept+n]
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) read(t *sched.Task, p []byte) (int, error) {
	n, err := r.conn.Read(t, p)
	if n > 0 && r.OnRead != nil {
		r.OnRead(n)
	}
	return n, err
}

// Fill reads the frame that Next announced.
func (r *Reader) Fill(t *sched.Task, frame []byte) error {
	filled := copy(frame, r.buffered)
	r.buffered = r.buffered[filled:]
	for filled < len(frame) {
		n, err := r.read(t, frame[filled:])
		if err != nil {
			return cutShort(err)
		}
		filled += n
	}
	return nil
}

// ProtocolError is a client's breach of the protocol, which ends its connection.
type ProtocolError struct {
	Reason string
	Excess Excess
}

// Excess is the limit that a request passed, if that is all that is wrong with it.
type Excess int

// The kinds of excess.
const (
	NoExcess Excess = iota
	TooManyBytes
	TooManyElements
)

func breach(excess Excess, format string, args ...any) error {
	return &ProtocolError{Reason: fmt.Sprintf(format, args...), Excess: excess}
}

func (e *ProtocolError) Error() string { return e.Reason }

// Header is the start of every request.
type Header struct {
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
}

// ParseHeader splits a frame that Next announced.
func ParseHeader(frame []byte) (Header, []byte) {
	in := kbin.Reader{Src: frame}
	return Header{Key: kmsg.Key(in.Int16()), Version: in.Int16(), CorrelationID: in.Int32()}, in.Src
}

// Request is what follows a header.
type Request struct {
	Body     kmsg.Request
	ClientID string
	// Bytes allows for the memory that the request takes until it is answered. It leaves
	// out the frame of a Produce, which is let go before that.
	Bytes int64
}

// Decode reads what follows the header, for a key and version that are known. The
// request's byte slices alias rest. Before it allocates, it gives admit the most that it
// may take, and stops if that fails.
func (h Header) Decode(rest []byte, limits Limits, admit func(bytes int64) error) (Request, error) {
	request := Request{Body: h.Key.Request()}
	request.Body.SetVersion(h.Version)
	in := kbin.Reader{Src: rest}
	if id := in.NullableString(); id != nil {
		request.ClientID = *id
	}
	if request.Body.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	err := in.Complete()
	elements := 0
	flatBytes := 2 * len(rest)
	mostBytes := worstGrowth * int64(len(rest)) // the frame, and its strings
	if h.Key == kmsg.Produce && err == nil {
		elements, flatBytes, err = measureProduce(request.Body, in.Src)
		flatBytes, mostBytes = flatBytes+len(request.ClientID), int64(flatBytes)+int64(elements)*ElementBytes
	}
	if err == nil && elements <= limits.Elements {
		if err := admit(mostBytes); err != nil {
			return Request{}, err
		}
		err = request.Body.ReadFrom(in.Src)
		if err == nil && h.Key != kmsg.Produce {
			elements = countElements(reflect.ValueOf(request.Body))
		}
	}
	switch {
	case err != nil:
		return Request{}, breach(NoExcess, "a %s v%d request cannot be decoded: %v", h.Key.Name(), h.Version, err)
	case elements > limits.Elements:
		return Request{}, breach(TooManyElements, "a %s request lists more than %d topics, partitions and other elements; split it", h.Key.Name(), limits.Elements)
	}
	request.Bytes = int64(flatBytes) + int64(1+elements)*ElementBytes
	return request, nil
}
