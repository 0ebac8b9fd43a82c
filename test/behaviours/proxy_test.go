package behaviours

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/fixture"
	"github.com/weirmq/weir/test/frames"
)

// verdict is what becomes of one request. The zero value passes it on.
type verdict struct {
	answer       kmsg.Response   // reply with this, and do not pass the request on
	dropResponse bool            // pass it on, and close the connection in place of the reply
	holdResponse <-chan struct{} // reply only once this is closed
}

// proxy stands between one client and its brokers, on loopback.
type proxy struct {
	ctx      context.Context
	cut      context.CancelFunc // ends every connection for good, as the client's death does
	listener net.Listener
	judge    func(kmsg.Request) verdict // may block, which holds the request
}

func newProxy(t *testing.T, judge func(kmsg.Request) verdict) *proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	fixture.Must(t, err)
	p := &proxy{listener: listener, judge: judge}
	p.ctx, p.cut = context.WithCancel(t.Context())
	closeWhenDone(p.ctx, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// dialer sends all of a client's connections through the proxy. The first
// frame of each says which broker the client wanted.
func (p *proxy) dialer() kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, broker string) (net.Conn, error) {
		if err := p.ctx.Err(); err != nil {
			return nil, err // the port may be someone else's by now
		}
		connection, err := new(net.Dialer).DialContext(ctx, network, p.listener.Addr().String())
		if err != nil {
			return nil, err
		}
		if err := frames.Write(connection, []byte(broker)); err != nil {
			return nil, errors.Join(err, connection.Close())
		}
		return connection, nil
	})
}

type exchange struct {
	verdict
	correlationID int32
}

func (p *proxy) serve(client net.Conn) {
	ctx, hangUp := context.WithCancel(p.ctx)
	defer hangUp()
	closeWhenDone(ctx, client)
	address, err := frames.Read(client)
	if err != nil {
		return
	}
	broker, err := new(net.Dialer).DialContext(ctx, "tcp", string(address))
	if err != nil {
		return
	}
	closeWhenDone(ctx, broker)

	pending := make(chan exchange, 64) // more than any client here has in flight
	defer close(pending)
	go func() {
		defer hangUp()
		relayResponses(ctx, pending, broker, client)
	}()
	for {
		frame, err := frames.Read(client)
		if err != nil {
			return
		}
		request, correlationID, err := frames.DecodeRequest(frame)
		if err != nil {
			return
		}
		next := exchange{p.judge(request), correlationID}
		pending <- next
		if next.answer == nil && frames.Write(broker, frame) != nil {
			return
		}
	}
}

func relayResponses(ctx context.Context, pending <-chan exchange, broker io.Reader, client io.Writer) {
	for next := range pending {
		if next.holdResponse != nil {
			select {
			case <-next.holdResponse:
			case <-ctx.Done():
				return
			}
		}
		frame, err := next.response(broker)
		if err != nil || next.dropResponse || frames.Write(client, frame) != nil {
			return
		}
	}
}

func (e exchange) response(broker io.Reader) ([]byte, error) {
	if e.answer == nil {
		return frames.Read(broker)
	}
	frame := kbin.AppendInt32(nil, e.correlationID)
	if e.answer.IsFlexible() {
		frame = append(frame, 0) // no tagged fields
	}
	return e.answer.AppendTo(frame), nil
}

func closeWhenDone(ctx context.Context, closer io.Closer) {
	context.AfterFunc(ctx, func() { _ = closer.Close() })
}
