// Package rpc is a client's connection to a broker: it sends kmsg requests as
// protocol bytes from a sched.Task, so it runs on the simulated host and on the
// real one.
package rpc

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

var (
	// ErrDisconnected wraps the end of a connection. A request that fails with it
	// may or may not have been applied.
	ErrDisconnected = errors.New("disconnected")
	// ErrNotServed reports an API that the broker does not offer.
	ErrNotServed = errors.New("the broker does not serve this request")

	errClosed  = errors.New("closed by the client")
	errTimeout = errors.New("no response in time")
)

// Newest asks for the highest version that both sides know.
const Newest int16 = 1<<15 - 1

// Dialer opens connections: a simhost.Process, or the real host.Host.
type Dialer interface {
	Dial(t *sched.Task, address string) (sys.Conn, error)
}

// Tap is a Dialer that is shown each request as it leaves, and its response if one
// comes. It runs under the connection's lock, and may keep neither.
type Tap interface {
	Tap(kmsg.Request) (answered func(body []byte))
}

// Conn is one connection, which any number of tasks may use. Requests leave in
// the order of Send, without waiting for earlier responses.
type Conn struct {
	scope     *sched.Scope
	address   string
	formatter *kmsg.RequestFormatter
	tap       Tap // nil unless the dialer is one

	mu            sched.Mutex
	changed       sched.Watchers
	socket        sys.Conn
	versions      *kmsg.ApiVersionsResponse
	unsent, sent  []*Call
	correlationID int32
	failure       error
	// writingUnanswered is set while a request is written whose success is that write alone.
	writingUnanswered bool
}

// Call is a request and, in time, its outcome.
type Call struct {
	conn          *Conn
	request       kmsg.Request
	maxVersion    int16
	correlationID int32
	tapped        func(body []byte)

	done     bool
	response kmsg.Response
	err      error
}

// Open connects and learns the broker's versions in the background. The
// connection ends with scope.
func Open(scope *sched.Scope, dialer Dialer, address, clientID string) *Conn {
	c := &Conn{scope: scope.Child(), address: address, formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))}
	c.tap, _ = dialer.(Tap)
	c.mu.Init(scope.Host(), sched.RankLeaf)
	c.scope.OnCancel(c.Close)
	c.scope.Go("writer", func(t *sched.Task) { c.fail(c.write(t, dialer, address)) })
	return c
}

// Address is what was dialed.
func (c *Conn) Address() string { return c.address }

// Close fails every call that has no response yet.
func (c *Conn) Close() { c.fail(errClosed) }

func (c *Conn) fail(cause error) {
	c.mu.Lock()
	if c.failure != nil {
		c.mu.Unlock()
		return
	}
	c.failure = fmt.Errorf("%w: %w", ErrDisconnected, cause)
	for _, call := range slices.Concat(c.sent, c.unsent) {
		call.finish(nil, c.failure)
	}
	socket := c.socket
	c.sent, c.unsent = nil, nil
	c.changed.Notify()
	c.mu.Unlock()
	if socket != nil {
		_ = socket.Close() // it has failed already
	}
	c.scope.Cancel()
}

// Err is nil until the connection has ended.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// await waits until the condition, which runs under the lock, holds. Like a Java
// client it gives up the whole connection at the deadline.
func (c *Conn) await(t *sched.Task, deadline time.Time, condition func() bool) error {
	var signal sched.Signal
	var err error
	c.mu.Lock()
	c.changed.Add(&signal)
	for !condition() && (c.failure == nil || c.writingUnanswered) && err == nil {
		c.mu.Unlock()
		err = t.Wait(&signal, deadline)
		c.mu.Lock()
	}
	c.changed.Remove(&signal)
	met := condition()
	c.mu.Unlock()
	switch {
	case met:
		return nil
	case errors.Is(err, sched.ErrCanceled):
		return err
	case err != nil:
		c.fail(errTimeout)
	}
	return c.Err()
}

// Ready waits for the connection, and returns what the broker serves.
func (c *Conn) Ready(t *sched.Task, deadline time.Time) (*kmsg.ApiVersionsResponse, error) {
	if err := c.await(t, deadline, func() bool { return c.versions != nil && c.failure == nil }); err != nil {
		return nil, err
	}
	return c.versions, nil
}

// Send queues a request at the highest common version up to maxVersion. It does
// not wait, and owns the request until the call is done.
func (c *Conn) Send(request kmsg.Request, maxVersion int16) *Call {
	call := &Call{conn: c, request: request, maxVersion: maxVersion}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		call.finish(nil, c.failure)
	} else {
		c.unsent = append(c.unsent, call)
		c.changed.Notify()
	}
	return call
}

func (call *Call) finish(response kmsg.Response, err error) {
	if !call.done {
		call.done = true
		call.response = response
		call.err = err
		call.conn.changed.Notify()
	}
}

// Wait returns the response, which is nil for a Produce with acks=0. If the
// deadline passes first it closes the connection.
func (call *Call) Wait(t *sched.Task, deadline time.Time) (kmsg.Response, error) {
	if err := call.conn.await(t, deadline, func() bool { return call.done }); err != nil {
		return nil, err
	}
	return call.response, call.err
}

// Do sends a request at the newest common version and waits for its response,
// which must be of type R.
func Do[R kmsg.Response](t *sched.Task, c *Conn, request kmsg.Request) (R, error) {
	return DoVersion[R](t, c, request, Newest)
}

// DoVersion is Do at no version above maxVersion.
func DoVersion[R kmsg.Response](t *sched.Task, c *Conn, request kmsg.Request, maxVersion int16) (R, error) {
	response, err := c.Send(request, maxVersion).Wait(t, sched.Forever)
	typed, ok := response.(R)
	if !ok && response != nil {
		err = fmt.Errorf("the response is a %T, not a %T", response, typed)
	}
	return typed, err
}
