// Package witness stands between one client and a broker, and notes what passes.
//
// A Fetch names no group, so the audit must deduce whose it is. The witness need not: each client
// has a relay of its own, which puts its own port wherever the broker gives its address. It is for
// a broker of one node, from which one topic is read.
package witness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/test/frames"
)

// maxInFlight is more requests than any client here sends ahead on one connection.
const maxInFlight = 256

// Relay is the address through which one client reaches the broker.
type Relay struct {
	t      testing.TB
	broker string
	port   int32
	logf   func(format string, arguments ...any)

	mutex             sync.Mutex
	seen              observations
	hold              *hold // nil unless reading is held back
	hasAskedForCommit bool
}

type hold struct {
	noteReached func()
	released    chan struct{}
}

// exchange is a request that awaits its response. The request is nil if the witness has no use for it.
type exchange struct {
	request kmsg.Request
}

// Start opens a relay to the broker, which lasts as long as the test. Logf gets a line for each
// request and response that bears on delivery.
func Start(t testing.TB, broker string, logf func(format string, arguments ...any)) *Relay {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	relay := &Relay{t: t, broker: broker, port: int32(listener.Addr().(*net.TCPAddr).Port), logf: logf, seen: newObservations()}
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for number := 1; ; number++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			tasks.Go(func() { relay.serve(client, number) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close() // it can only have been closed already
		tasks.Wait()
	})
	return relay
}

// Addr returns the HOST:PORT for the client.
func (r *Relay) Addr() string { return fmt.Sprintf("127.0.0.1:%d", r.port) }

// HoldReading holds back ListOffsets and Fetch requests until release is called. To the broker,
// the client is slow to start reading. Reached is closed when the first request is held.
// Those before the client's first OffsetFetch pass, as they are not its group's.
func (r *Relay) HoldReading() (reached <-chan struct{}, release func()) {
	first := make(chan struct{})
	held := &hold{noteReached: sync.OnceFunc(func() { close(first) }), released: make(chan struct{})}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.hold = held
	return first, func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.hold = nil
		close(held.released)
	}
}

func (r *Relay) awaitRelease(request kmsg.Request) {
	key := kmsg.Key(request.Key())
	r.mutex.Lock()
	r.hasAskedForCommit = r.hasAskedForCommit || key == kmsg.OffsetFetch
	isReading := r.hasAskedForCommit && (key == kmsg.Fetch || key == kmsg.ListOffsets)
	held := r.hold
	r.mutex.Unlock()
	if held == nil || !isReading {
		return
	}
	held.noteReached()
	select {
	case <-held.released:
	case <-r.t.Context().Done():
	}
}

// connection is one of the client's connections, and the relay's to the broker.
type connection struct {
	*Relay
	number       int
	client       net.Conn
	upstream     *net.TCPConn
	pending      chan exchange
	fetchOffsets map[int32]int64 // by partition, since a Fetch in a session names only those that moved
}

func (r *Relay) serve(client net.Conn, number int) {
	defer client.Close()
	upstream, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.broker)
	if err != nil {
		return
	}
	defer upstream.Close()
	hangUp := func() { _ = errors.Join(client.Close(), upstream.Close()) }
	defer context.AfterFunc(r.t.Context(), hangUp)()

	c := &connection{
		Relay: r, number: number, client: client, upstream: upstream.(*net.TCPConn),
		pending: make(chan exchange, maxInFlight), fetchOffsets: map[int32]int64{},
	}
	var responses sync.WaitGroup
	responses.Go(func() {
		c.passResponses()
		hangUp()
	})
	c.passRequests()
	c.log("closed")
	// The broker sees the client go, and what it had already sent is still counted as served.
	_ = c.upstream.CloseWrite() // fails only if the broker hung up first
	responses.Wait()
}

func (c *connection) log(text string) {
	if text != "" {
		c.logf("#%d %s", c.number, text)
	}
}

func (c *connection) passRequests() {
	for {
		frame, err := frames.Read(c.client)
		if err != nil {
			return
		}
		request, err := decodeRequest(frame)
		if err != nil {
			c.t.Errorf("the witness cannot read a request: %v", err)
			return
		}
		if request != nil {
			c.awaitRelease(request)
			c.log(describeRequest(request))
		}
		c.pending <- exchange{request}
		if frames.Write(c.upstream, frame) != nil {
			return
		}
	}
}

func (c *connection) passResponses() {
	for {
		frame, err := frames.Read(c.upstream)
		if err != nil {
			return
		}
		next := <-c.pending
		if next.request != nil {
			frame, err = c.inspect(next.request, frame)
		}
		if err != nil {
			c.t.Errorf("the witness cannot read a response: %v", err)
			return
		}
		_ = frames.Write(c.client, frame) // a client that has gone was served all the same
	}
}

// inspect notes a response, and returns the frame that the client is to get.
func (c *connection) inspect(request kmsg.Request, frame []byte) ([]byte, error) {
	response := request.ResponseKind()
	reader := kbin.Reader{Src: frame}
	reader.Int32() // the correlation id
	if response.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if err := response.ReadFrom(reader.Src); err != nil {
		return nil, err
	}
	c.log(c.observe(request, response))
	c.log(describeResponse(response))
	if !c.redirect(response) {
		return frame, nil
	}
	headerSize := len(frame) - len(reader.Src)
	return response.AppendTo(frame[:headerSize:headerSize]), nil
}

// redirect puts the relay's port in place of the broker's, and reports whether the response has one.
func (r *Relay) redirect(response kmsg.Response) bool {
	switch response := response.(type) {
	case *kmsg.MetadataResponse:
		for i := range response.Brokers {
			response.Brokers[i].Port = r.port
		}
	case *kmsg.FindCoordinatorResponse:
		response.Port = r.port
		for i := range response.Coordinators {
			response.Coordinators[i].Port = r.port
		}
	default:
		return false
	}
	return true
}

// decodeRequest returns nil for a request that bears neither on delivery nor on addresses.
func decodeRequest(frame []byte) (kmsg.Request, error) {
	switch frames.RequestKey(frame) {
	case kmsg.Metadata, kmsg.FindCoordinator, kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.OffsetFetch,
		kmsg.OffsetCommit, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.ConsumerGroupHeartbeat:
		request, _, err := frames.DecodeRequest(frame)
		return request, err
	default:
		return nil, nil
	}
}
