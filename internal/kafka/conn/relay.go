package conn

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// Relayed is a response that another server has encoded. A Finisher may return one.
type Relayed struct {
	// Response is what it says, or one without content if it could not be read.
	kmsg.Response
	// Frame is what is sent, with its size.
	Frame []byte
	// Release is called once the frame is no longer needed. It is not if the connection closes first.
	Release func()
}

func (c *connection) sendRelayed(t *sched.Task, j *job, response *Relayed) bool {
	defer response.Release()
	counts := &c.server.counts.byAPI[j.header.Key]
	if !j.arrived.IsZero() { // or it is a bare token
		counts.countErrors(response.Response)
		counts.responseBytes.Add(int64(len(response.Frame)))
	}
	if j.BeforeSend != nil && !j.BeforeSend(t, response.Response) {
		return false
	}
	if t.Err() == nil && c.socket.Write(t, response.Frame) != nil {
		_ = c.socket.Close() // the reader then fails, once it has queued what it had read
	}
	return !j.IsLast
}

// Attach keeps something with the connection. onClose is called after its last response, and must not wait.
func (c *Call) Attach(attachment any, onClose func()) {
	c.connection.attachment = attachment
	c.connection.onClose = onClose
}

// Attachment is nil until Attach. Only Begin may call either.
func (c *Call) Attachment() any { return c.connection.attachment }

// Header is that of the request.
func (c *Call) Header() wire.Header {
	header, _ := wire.ParseHeader(c.frame)
	return header
}

// Reencode has Forward send a request that the handler has changed. The header stays as it came.
func (c *Call) Reencode(request kmsg.Request) {
	_, rest := wire.ParseHeader(c.frame)
	in := kbin.Reader{Src: rest}
	in.NullableString()
	if request.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	c.frame = request.AppendTo(slices.Clone(c.frame[:len(c.frame)-len(in.Src)]))
}

// Forward writes a pipelined request to another server, as it came. If that stalls, the client
// is treated as one that is slow to send, and the socket is closed with its connection.
func (c *Call) Forward(t *sched.Task, socket sys.Conn) error {
	client := c.connection
	defer client.scope.OnCancel(func() { _ = socket.Close() })()
	client.touch()
	client.claim.expectProgress(t.Now())
	defer client.claim.excuse()
	client.receiving.Store(true)
	defer client.receiving.Store(false)
	return WriteFrame(t, socket, c.frame)
}

// WriteFrame sends bytes after their size.
func WriteFrame(t *sched.Task, socket sys.Conn, frame []byte) error {
	return socket.Write(t, binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame)
}

// TokenRelay begins to pass on one of SASL's bare tokens.
type TokenRelay func(t *sched.Task, token []byte) Finisher

// RelayBareTokens is for a SaslHandshake of version 0, after which so many frames hold a token and no request.
func (c *Call) RelayBareTokens(count int, relay TokenRelay) {
	l := &c.connection.login
	l.stage = loginBareTokens
	l.tokensToRelay = count
	l.relayToken = relay
}

func (c *connection) relayBareToken(t *sched.Task, token []byte) *job {
	c.login.tokensToRelay--
	if c.login.tokensToRelay == 0 {
		c.login.stage = loginDone
	}
	return &job{Reply: Reply{Finish: c.login.relayToken(t, token)}}
}

// Downstream is a client's connection, for a task that reads another server's responses on its behalf.
type Downstream struct{ connection *connection }

// Downstream may be kept beyond the call.
func (c *Call) Downstream() Downstream { return Downstream{c.connection} }

// Hold charges working memory, which may close the connection. Release as much afterwards, whatever has become of it.
func (d Downstream) Hold(t *sched.Task, bytes int64) { d.connection.hold(t, bytes) }

// Release undoes Hold.
func (d Downstream) Release(bytes int64) { d.connection.release(bytes) }

// IsOpen is false once the connection has begun to close.
func (d Downstream) IsOpen() bool { return !d.connection.scope.Canceled() }

// HangUp closes the connection once the responses so far have been sent.
func (d Downstream) HangUp(t *sched.Task) {
	d.connection.unanswered.Add(1)
	_ = d.connection.queue.Push(t, lastJob()) // it fails only if the connection has closed already
}

// Reset closes the connection at once, in the way that looks most like a refusal of it.
func (d Downstream) Reset() {
	if socket, canReset := d.connection.socket.(sys.ResettableConn); canReset {
		socket.ResetOnClose()
	}
	d.connection.scope.Cancel()
}
