package conn

import (
	"net/netip"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// Handler serves requests. Many connections call it at once.
type Handler interface {
	// Begin is called on a connection's reader, so while it waits no later request is read.
	// For a pipelined API it calls AwaitTurn and does the first half of the work, and the request's bytes are
	// recycled when it returns. For any other it leaves all the work to the reply, which may keep parts of the request.
	Begin(t *sched.Task, call *Call, request kmsg.Request) Reply
}

// API is one kind of request that a handler serves.
type API struct {
	Key                    kmsg.Key
	MinVersion, MaxVersion int16
	// IsPipelined lets a request begin while earlier ones of such APIs await their responses.
	IsPipelined bool
}

// Serves tells whether a version is among the API's.
func (a API) Serves(version int16) bool { return a.MinVersion <= version && version <= a.MaxVersion }

// Finisher completes a request, when every earlier one of its connection has been answered. Its task is
// canceled when the connection closes. It returns the response, whose version the connection sets;
// nil to close the connection; or NoResponse.
type Finisher func(*sched.Task) kmsg.Response

// NoResponse is the answer to a request that takes none.
var NoResponse kmsg.Response = new(kmsg.ProduceResponse)

// Reply is what is left to do for a request that has begun.
type Reply struct {
	Finish Finisher
	// BeforeSend, unless it is nil, runs once the response is encoded. If it returns false, the connection closes instead.
	BeforeSend func(*sched.Task, kmsg.Response) bool
	// IsLast has the connection read no more, and close after this request.
	IsLast bool
	// IsBrief promises that Finish will not wait for long, so the reader may run it.
	IsBrief bool
}

// HangUp closes the connection in its turn, with no response.
func HangUp() Reply {
	return Reply{Finish: func(*sched.Task) kmsg.Response { return nil }, IsLast: true}
}

// Respond is the reply whose response is ready.
func Respond(response kmsg.Response) Reply {
	return Reply{Finish: func(*sched.Task) kmsg.Response { return response }}
}

// Anonymous is the principal of a client that has not authenticated.
const Anonymous = "User:ANONYMOUS"

// Caller is whom a request is served for.
type Caller struct {
	// Principal has Kafka's form, as in "User:alice".
	Principal string     `json:"Principal"`
	Address   netip.Addr `json:"Address"`
	// Internal marks the broker's own work, on this node or another, which ACLs do not restrict.
	Internal bool `json:"Internal"`
}

// Call is what a handler knows of a request besides its body. One that is made outside this package came over no connection.
type Call struct {
	Caller Caller
	Client event.Client
	// Arrived is when the request was read. Its deadlines count from then.
	Arrived time.Time

	connection *connection
	frame      []byte
}

// IsConnected is false for the broker's own requests and the console's, which no observer is told of.
func (c *Call) IsConnected() bool { return c.connection != nil }

// ListenerName names the listener that took the connection.
func (c *Call) ListenerName() string {
	if c.connection == nil {
		return ""
	}
	return c.connection.listener.Name
}

// Endpoint is the address at which this client is told to find the node.
func (c *Call) Endpoint() (host string, port int32) {
	if c.connection == nil {
		return "", 0
	}
	return c.connection.advertisedHost, c.connection.advertisedPort
}

// AwaitTurn waits until the connection's earlier requests that are not pipelined have finished. It fails if the connection closes.
func (c *Call) AwaitTurn(t *sched.Task) error {
	if c.connection == nil {
		return nil
	}
	return c.connection.awaitExclusive(t)
}

// HoldElements charges for work that the request itself does not list, and returns the release.
func (c *Call) HoldElements(t *sched.Task, count int) (release func()) {
	if c.connection == nil {
		return func() {}
	}
	bytes := int64(count) * wire.ElementBytes
	c.connection.hold(t, bytes)
	return func() { c.connection.release(bytes) }
}

// ParkFrame asks to keep a pipelined request's bytes through a long wait. If that is allowed, call UnparkFrame afterwards.
func (c *Call) ParkFrame() bool { return c.connection == nil || c.connection.claim.park() }

// UnparkFrame undoes ParkFrame.
func (c *Call) UnparkFrame() {
	if c.connection != nil {
		c.connection.claim.unpark()
	}
}
