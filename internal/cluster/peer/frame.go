package peer

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// A frame is its kind in 1 byte, the length of its body in 4, and the body.
type frameKind byte

const (
	helloFrame   frameKind = 'W' // JSON; the first in each direction
	pingFrame    frameKind = 'p' // see ping
	messageFrame frameKind = 'm'
	callFrame    frameKind = 'c' // id:8, method, request
	replyFrame   frameKind = 'r' // id:8, error code:2, the response or the error's text

	frameHeaderBytes = 5
	maxHelloBytes    = 4 << 10
	maxFrameBytes    = 256 << 20
	readAheadBytes   = 32 << 10
)

// PooledBytes is the size from which a message's memory is from package bufpool. Its owner may give it back.
const PooledBytes = 8 << 10

func frameHeader(kind frameKind, runs [][]byte) (header []byte, bodyBytes int) {
	for _, run := range runs {
		bodyBytes += len(run)
	}
	header = make([]byte, frameHeaderBytes)
	header[0] = byte(kind)
	binary.BigEndian.PutUint32(header[1:], uint32(bodyBytes))
	return header, bodyBytes
}

// frameReader reads the frames of one connection, in one task.
type frameReader struct {
	t      *sched.Task
	conn   sys.Conn
	onRead func() // is called whenever bytes have come
	in     *bufio.Reader
}

func newFrameReader(t *sched.Task, conn sys.Conn) *frameReader {
	r := &frameReader{t: t, conn: conn, onRead: func() {}}
	r.in = bufio.NewReaderSize(r, readAheadBytes)
	return r
}

func (r *frameReader) Read(p []byte) (int, error) {
	n, err := r.conn.Read(r.t, p)
	if n > 0 {
		r.onRead()
	}
	return n, err
}

func (r *frameReader) next(maxBytes int) (frameKind, []byte, error) {
	header, err := r.in.Peek(frameHeaderBytes)
	if err != nil {
		return 0, nil, err
	}
	kind := frameKind(header[0])
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > int64(maxBytes) {
		return 0, nil, fmt.Errorf("%w: a frame declares %d bytes", errNotAPeer, size)
	}
	_, _ = r.in.Discard(frameHeaderBytes) // they have been read
	var body []byte
	if kind == messageFrame && size >= PooledBytes {
		body = bufpool.Get(int(size)).Bytes
	} else {
		body = make([]byte, size)
	}
	_, err = io.ReadFull(r.in, body)
	return kind, body, err
}
