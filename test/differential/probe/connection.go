package probe

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	patience       = 45 * time.Second // for anything that must happen
	maxReplyBytes  = 64 << 20
	sizePrefixSize = 4
)

var errClosed = errors.New("the broker closed the connection")

// connection frames requests and replies, and does nothing else that a client
// would: no negotiation, retry or routing.
type connection struct {
	socket        net.Conn
	reader        *bufio.Reader
	formatter     *kmsg.RequestFormatter
	correlationID int32
}

// reply is a decoded response. It is canonical if encoding it gives back the
// bytes that came, which rules out trailing bytes and a null where none may be.
type reply struct {
	kmsg.Response
	canonical bool
}

func dial(address, clientID string) (*connection, error) {
	dialer := net.Dialer{Timeout: patience}
	socket, err := dialer.DialContext(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	return &connection{socket: socket, reader: bufio.NewReader(socket), formatter: formatter}, nil
}

func (c *connection) close() {
	_ = c.socket.Close() // nothing is buffered, so nothing can be lost
}

func (c *connection) frame(request kmsg.Request) (frame []byte, correlationID int32) {
	c.correlationID++
	return c.formatter.AppendRequest(nil, request, c.correlationID), c.correlationID
}

// write reports no error: the read that follows finds a closed connection.
func (c *connection) write(frame []byte) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(patience))
	_, _ = c.socket.Write(frame)
}

// silentFor reports whether the broker neither answers nor closes for that long.
func (c *connection) silentFor(duration time.Duration) bool {
	_ = c.socket.SetReadDeadline(time.Now().Add(duration))
	_, err := c.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *connection) read(request kmsg.Request, correlationID int32) (reply, error) {
	frame, err := c.readFrame()
	if err != nil {
		return reply{}, err
	}
	header := kbin.Reader{Src: frame}
	if got := header.Int32(); got != correlationID {
		return reply{}, fmt.Errorf("the reply has correlation id %d, not %d", got, correlationID)
	}
	response := request.ResponseKind()
	if request.Key() == kmsg.ApiVersions.Int16() {
		// Its header never has tags, and its refusal of a version is always a v0 body.
		if peek := header; peek.Int16() == kerr.UnsupportedVersion.Code {
			response.SetVersion(0)
		}
	} else if request.IsFlexible() {
		kmsg.SkipTags(&header)
	}
	if err := errors.Join(header.Complete(), response.ReadFrom(header.Src)); err != nil {
		return reply{}, fmt.Errorf("the reply does not decode: %w", err)
	}
	return reply{response, bytes.Equal(response.AppendTo(nil), header.Src)}, nil
}

func (c *connection) readFrame() ([]byte, error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	prefix := make([]byte, sizePrefixSize)
	if _, err := io.ReadFull(c.reader, prefix); errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, fmt.Errorf("no reply within %v", patience)
	} else if err != nil {
		return nil, errClosed
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > maxReplyBytes {
		return nil, fmt.Errorf("the reply claims %d bytes", size)
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.reader, frame); err != nil {
		return nil, fmt.Errorf("the reply is cut short: %w", err)
	}
	return frame, nil
}
