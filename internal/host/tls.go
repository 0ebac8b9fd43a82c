package host

import (
	"crypto/tls"
	"fmt"

	"github.com/weirmq/weir/internal/base/bufpool"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

// ServeTLS makes a listener from [Listen] speak TLS. Its connections are [sys.EncryptedConn].
func ServeTLS(plain sys.Listener, config *tls.Config) sys.Listener { return tlsListener{plain, config} }

// ClientTLS makes a connection from [Host.Dial] speak TLS. The handshake comes with its first use.
func ClientTLS(plain sys.Conn, config *tls.Config) sys.EncryptedConn {
	return tlsConn{plain, tls.Client(plain.(conn).tcp, config)}
}

type tlsListener struct {
	sys.Listener
	config *tls.Config
}

func (l tlsListener) Accept(t *sched.Task) (sys.Conn, error) {
	plain, err := l.Listener.Accept(t)
	if err != nil {
		return nil, err
	}
	return tlsConn{plain, tls.Server(plain.(conn).tcp, l.config)}, nil
}

// tlsConn closes as the socket does, without TLS's last message: sending that could wait
// for the peer, and a frame's length already shows whether it was cut short.
type tlsConn struct {
	sys.Conn
	tls *tls.Conn
}

func (c tlsConn) Handshake(*sched.Task) ([]byte, error) {
	if err := c.tls.Handshake(); err != nil {
		return nil, err
	}
	if chains := c.tls.ConnectionState().VerifiedChains; len(chains) > 0 {
		return chains[0][0].RawSubject, nil
	}
	return nil, nil
}

func (c tlsConn) ResetOnClose() { c.Conn.(conn).ResetOnClose() }

// Read holds back an error that comes with the last bytes. The next read gets it again.
func (c tlsConn) Read(_ *sched.Task, p []byte) (int, error) {
	n, err := c.tls.Read(p)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// recordBytes is the most that one TLS record holds.
const recordBytes = 16 << 10

// Write joins short runs, each of which would be a record and a system call.
func (c tlsConn) Write(_ *sched.Task, runs ...[]byte) error {
	buffer := bufpool.Get(recordBytes)
	defer buffer.Release()
	joined := buffer.Bytes[:0]
	for _, run := range runs {
		taken := min(len(run), recordBytes-len(joined))
		joined = append(joined, run[:taken]...)
		if taken == len(run) {
			continue
		}
		if _, err := c.tls.Write(joined); err != nil {
			return err
		}
		if _, err := c.tls.Write(run[taken:]); err != nil {
			return err
		}
		joined = joined[:0]
	}
	_, err := c.tls.Write(joined)
	return err
}

// SendFile copies through a small buffer, which is all that a client that stops reading can hold.
func (c tlsConn) SendFile(_ *sched.Task, file sys.File, position, length int64) error {
	buffer := bufpool.Get(4 * recordBytes)
	defer buffer.Release()
	for end := position + length; position < end; {
		chunk := buffer.Bytes[:min(end-position, int64(len(buffer.Bytes)))]
		if n, err := file.ReadAt(chunk, position); n < len(chunk) {
			return fmt.Errorf("reading records to send: %w", err)
		}
		if _, err := c.tls.Write(chunk); err != nil {
			return err
		}
		position += int64(len(chunk))
	}
	return nil
}
