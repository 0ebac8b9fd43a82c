package server_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/weirtest"
)

// bare is a connection that sends what the test says, and nothing else.
type bare struct {
	*testing.T
	socket net.Conn
}

func dial(t *testing.T, b *weirtest.Broker) bare {
	socket := must(new(net.Dialer).DialContext(t.Context(), "tcp", b.Addr()))
	t.Cleanup(func() { _ = socket.Close() })
	must(0, socket.SetDeadline(time.Now().Add(patience)))
	return bare{t, socket}
}

func frame(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 1)
}

func token(text []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
}

func (c bare) send(frames ...[]byte) { must(c.socket.Write(slices.Concat(frames...))) }

func (c bare) receive() []byte {
	c.Helper()
	var size uint32
	if err := binary.Read(c.socket, binary.BigEndian, &size); err != nil {
		c.Fatalf("no answer: %v", err)
	}
	body := make([]byte, size)
	must(io.ReadFull(c.socket, body))
	return body
}

// expect reads a response, of a version that is not flexible, that begins with an error code.
func (c bare) expect(want *kerr.Error) []byte {
	c.Helper()
	body := c.receive()[4:]
	if got := kerr.TypedErrorForCode(int16(binary.BigEndian.Uint16(body))); got != want {
		c.Fatalf("got %v, want %v", got, want)
	}
	return body
}

func (c bare) expectClosed(after string) {
	c.Helper()
	if _, err := c.socket.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.Errorf("the connection is still served after %s", after)
	}
}

func handshake(mechanism string) []byte {
	return frame(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism})
}

func authenticate(message string) []byte {
	return frame(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte(message)})
}

var listGroups = frame(new(kmsg.ListGroupsRequest))

func withUsers(t *testing.T, options ...weirtest.Option) *weirtest.Broker {
	return weirtest.New(t, append([]weirtest.Option{
		weirtest.WithUser("ann", "a"), weirtest.WithUser("bob", "b"),
		weirtest.WithSetting("connection.failed.authentication.delay.ms", "0"), weirtest.WithSetting("weir.authentication.timeout.ms", "300000"),
	}, options...)...)
}

// logIn returns how long the session lasts.
func (c bare) logIn(message string) time.Duration {
	c.Helper()
	c.send(handshake("PLAIN"), authenticate(message))
	c.expect(nil)
	response := kmsg.SASLAuthenticateResponse{Version: 1}
	must(0, response.ReadFrom(c.expect(nil)))
	return time.Duration(response.SessionLifetimeMillis) * time.Millisecond
}

func TestNoAPIIsServedBeforeAuthentication(t *testing.T) {
	t.Parallel()
	b := withUsers(t)
	for _, api := range broker.APIs() {
		request := api.Key.Request()
		request.SetVersion(api.MaxVersion)
		if api.Key != kmsg.ApiVersions && api.Key != kmsg.SASLHandshake {
			c := dial(t, b)
			c.send(frame(request))
			c.expectClosed(api.Key.Name() + " came first")
		}
		if api.Key != kmsg.SASLAuthenticate && api.Key != kmsg.SASLHandshake {
			c := dial(t, b)
			c.send(handshake("PLAIN"), frame(request))
			c.expect(nil)
			c.expectClosed(api.Key.Name() + " followed the handshake")
		}
	}
}

func TestARequestSentBehindALoginSharesItsFate(t *testing.T) {
	t.Parallel()
	b := withUsers(t)
	for message, want := range map[string]*kerr.Error{
		"\x00ann\x00a": nil, "ann\x00ann\x00a": nil,
		"\x00ann\x00b": kerr.SaslAuthenticationFailed, "bob\x00ann\x00a": kerr.SaslAuthenticationFailed,
		"\x00ann\x00": kerr.SaslAuthenticationFailed, "\x00ann\x00a\x00": kerr.SaslAuthenticationFailed, "": kerr.SaslAuthenticationFailed,
	} {
		c := dial(t, b)
		c.send(handshake("PLAIN"), authenticate(message), listGroups)
		c.expect(nil)
		if c.expect(want); want == nil {
			c.expect(nil)
		} else {
			c.expectClosed("a failure")
		}
	}
	c := dial(t, b)
	c.send(handshake("SCRAM-SHA-256"), authenticate("n,,n=ann,r=nonce"), listGroups)
	c.expect(nil)
	c.expect(nil)
	c.expectClosed("half of SCRAM")
}

func TestTokensTravelBareAfterTheOldestHandshake(t *testing.T) {
	t.Parallel()
	b := withUsers(t)
	begin := func(mechanism string) bare {
		c := dial(t, b)
		c.send(frame(&kmsg.SASLHandshakeRequest{Mechanism: mechanism}))
		c.expect(nil)
		return c
	}
	c := begin("PLAIN")
	c.send(token([]byte("\x00ann\x00a")), listGroups)
	if reply := c.receive(); len(reply) > 0 {
		t.Errorf("PLAIN was answered with %q", reply)
	}
	c.expect(nil)

	c = begin("SCRAM-SHA-512")
	session, message, err := scram.Auth{User: "ann", Pass: "a"}.AsSha512Mechanism().Authenticate(t.Context(), "")
	for done := false; !done && err == nil; done, message, err = session.Challenge(c.receive()) {
		c.send(token(message))
	}
	c.send(must(listGroups, err))
	c.expect(nil)

	for name, sent := range map[string][]byte{"a wrong password": token([]byte("\x00ann\x00b")), "a huge token": {0, 1, 0, 0}, "a negative size": {255, 255, 255, 255}} {
		c = begin("PLAIN")
		c.send(sent)
		c.expectClosed(name)
	}
}

func TestStrangersGetLittleRoomAndTime(t *testing.T) {
	t.Parallel()
	b := withUsers(t)
	c := dial(t, b)
	c.send(binary.BigEndian.AppendUint32(nil, 16385), []byte{0, byte(kmsg.ApiVersions)})
	c.expectClosed("a request declared more than sasl.server.max.receive.size")

	known, stranger := dial(t, b), dial(t, b)
	known.logIn("\x00ann\x00a")
	stranger.send(handshake("PLAIN"))
	stranger.expect(nil)
	b.Advance(6 * time.Minute)
	stranger.expectClosed("the deadline")
	known.send(listGroups)
	known.expect(nil)

	dial(t, weirtest.New(t, weirtest.WithTLS(), weirtest.WithSetting("weir.authentication.timeout.ms", "1"))).expectClosed("the deadline, within TLS's handshake")
}

func TestASessionExpiresUnlessItIsRenewed(t *testing.T) {
	t.Parallel()
	b := withUsers(t, weirtest.WithSetting("connections.max.idle.ms", "-1"),
		weirtest.WithSetting("connections.max.reauth.ms", "1"), weirtest.WithSetting("listener.name.sasl_plaintext.plain.connections.max.reauth.ms", "3600000"))
	renewed, lapsed, impostor, switcher := dial(t, b), dial(t, b), dial(t, b), dial(t, b)
	for _, c := range []bare{renewed, lapsed, impostor, switcher} {
		if lifetime := c.logIn("\x00ann\x00a"); lifetime != time.Hour {
			t.Fatalf("the session lasts %v", lifetime)
		}
	}
	b.Advance(40 * time.Minute)
	renewed.logIn("\x00ann\x00a")
	impostor.send(handshake("PLAIN"), authenticate("\x00bob\x00b"))
	impostor.expect(nil)
	impostor.expect(kerr.SaslAuthenticationFailed)
	impostor.expectClosed("it became another user")
	switcher.send(handshake("SCRAM-SHA-256"))
	switcher.expect(nil)
	switcher.expectClosed("it changed its mechanism")

	b.Advance(40 * time.Minute)
	renewed.send(listGroups)
	renewed.expect(nil)
	lapsed.send(listGroups)
	lapsed.expectClosed("its session expired")
}
