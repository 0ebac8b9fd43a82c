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

	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
)

const (
	sizeBytes = 4
	// readAheadBytes lets one read fetch a small request, or several, with its size.
	readAheadBytes = 4 << 10
)

// Reader takes frames off a connection.
type Reader struct {
	conn     sys.Conn
	buffer   [readAheadBytes]byte
	buffered []byte
	// OnRead, if it is set, is called whenever bytes arrive.
	OnRead func()
}

// NewReader returns a reader of conn.
func NewReader(conn sys.Conn) *Reader { return &Reader{conn: conn} }

// Next waits for a frame to begin, and returns its size and its API key. It has
// allocated nothing for the frame, which must then be read with Fill.
func (r *Reader) Next(t *sched.Task, maxBytes int) (size int, key kmsg.Key, err error) {
	const keyBytes, smallestHeaderBytes = 2, 8
	if err := r.await(t, sizeBytes); err != nil {
		return 0, 0, err
	}
	size = int(int32(binary.BigEndian.Uint32(r.buffered)))
	if size < smallestHeaderBytes || size > maxBytes {
		return 0, 0, &ProtocolError{describeSize(r.buffered[:sizeBytes], size, maxBytes)}
	}
	if err := r.await(t, sizeBytes+keyBytes); err != nil {
		return 0, 0, err
	}
	r.buffered = r.buffered[sizeBytes:]
	if key = kmsg.Key(binary.BigEndian.Uint16(r.buffered)); key != kmsg.Produce && size > MaxRecordlessBytes {
		return 0, 0, &ProtocolError{fmt.Sprintf("a %s request declares %d bytes, and only a Produce may pass %d; split it", key.Name(), size, MaxRecordlessBytes)}
	}
	return size, key, nil
}

func describeSize(first []byte, size, maxBytes int) string {
	switch text := string(first); {
	case first[0] == 0x16 && first[1] == 0x03:
		return "the client began a TLS handshake, and this listener is plaintext"
	case text == "GET " || text == "POST" || text == "HEAD" || text == "PUT ":
		return "the client sent HTTP to the port for Kafka's protocol"
	case size > maxBytes:
		return fmt.Sprintf("a request declares %d bytes, and socket.request.max.bytes is %d", size, maxBytes)
	default:
		return fmt.Sprintf("a request declares the impossible size of %d bytes", size)
	}
}

func (r *Reader) await(t *sched.Task, count int) error {
	for len(r.buffered) < count {
		kept := copy(r.buffer[:], r.buffered)
		n, err := r.read(t, r.buffer[kept:])
		if r.buffered = r.buffer[:kept+n]; err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) read(t *sched.Task, p []byte) (int, error) {
	n, err := r.conn.Read(t, p)
	if n > 0 && r.OnRead != nil {
		r.OnRead()
	}
	return n, err
}

// Fill reads the frame that Next announced.
func (r *Reader) Fill(t *sched.Task, frame []byte) error {
	filled := copy(frame, r.buffered)
	r.buffered = r.buffered[filled:]
	for filled < len(frame) {
		n, err := r.read(t, frame[filled:])
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		filled += n
	}
	return nil
}

// ProtocolError is a client's breach of the protocol, which ends its connection.
type ProtocolError struct{ Reason string }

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
	// Elements is no less than the count of the body's array elements and tagged fields.
	Elements int
}

// Decode reads what follows the header, for a key and version that are known. The
// request's byte slices alias rest.
func (h Header) Decode(rest []byte) (Request, error) {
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
	if err == nil {
		request.Elements, err = decodeBody(request.Body, in.Src)
	}
	switch {
	case err != nil:
		return Request{}, &ProtocolError{fmt.Sprintf("a %s v%d request cannot be decoded: %v", h.Key.Name(), h.Version, err)}
	case request.Elements > MaxElements:
		return Request{}, &ProtocolError{fmt.Sprintf("a %s request lists more than %d topics, partitions and other elements; split it", h.Key.Name(), MaxElements)}
	}
	return request, nil
}

// decodeBody may leave a request undecoded that has more than MaxElements.
func decodeBody(request kmsg.Request, body []byte) (elements int, err error) {
	if request.Key() == int16(kmsg.Produce) {
		if elements, err = countProduceElements(request, body); err != nil || elements > MaxElements {
			return elements, err
		}
		return elements, request.ReadFrom(body)
	}
	if err := request.ReadFrom(body); err != nil || len(body) <= SmallRequestBytes {
		return len(body), err
	}
	return countElements(reflect.ValueOf(request)), nil
}
