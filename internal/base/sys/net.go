package sys

import (
	"net/netip"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
)

// Listener accepts connections.
type Listener interface {
	// Accept fails only once the listener is closed.
	Accept(t *sched.Task) (Conn, error)
	Addr() netip.AddrPort
	Close() error
}

// Conn is a byte stream, with one reading and one writing task at a time.
// Canceling a task need not interrupt its read or write; Close does.
type Conn interface {
	// Read returns at least one byte, or an error: io.EOF if the peer closed.
	Read(t *sched.Task, p []byte) (int, error)
	// Write sends every run, in order, and keeps none of them.
	Write(t *sched.Task, runs ...[]byte) error
	// SendFile sends length bytes of file, without a copy where the host can.
	SendFile(t *sched.Task, file File, position, length int64) error
	LocalAddr() netip.AddrPort
	RemoteAddr() netip.AddrPort
	Close() error
}

// EncryptedConn is a Conn that speaks TLS.
type EncryptedConn interface {
	Conn
	// Handshake returns the encoded subject of the peer's verified certificate, or nil if it showed none.
	Handshake(t *sched.Task) (subject []byte, err error)
}

// ResettableConn is a Conn that can end with an error for its peer. Clients retry after one, where some
// take an orderly close before the first response to mean that they lack TLS or SASL.
type ResettableConn interface {
	Conn
	ResetOnClose()
}

// CopyChunkBytes is the memory that CopyFile holds while it waits for a client.
const CopyChunkBytes = 64 << 10

// CopyFile is SendFile for a connection that has no shorter way.
func CopyFile(t *sched.Task, conn Conn, file File, position, length int64) error {
	buffer := bufpool.Get(int(min(length, CopyChunkBytes)))
	defer buffer.Release()
	for length > 0 {
		chunk := buffer.Bytes[:min(length, CopyChunkBytes)]
		if n, err := file.ReadAt(chunk, position); n < len(chunk) {
			return err
		}
		if err := conn.Write(t, chunk); err != nil {
			return err
		}
		position += int64(len(chunk))
		length -= int64(len(chunk))
	}
	return nil
}
