package broker

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// Anonymous is the principal of a client that has not authenticated.
const Anonymous = "User:ANONYMOUS"

// Caller is whom a request is served for.
type Caller struct {
	// Principal has Kafka's form, as in "User:alice".
	Principal string
	Address   netip.Addr
	// Internal marks the broker's own work, on this node or another, which ACLs do not restrict.
	Internal bool
}

// ErrNoAnswer is what a request gets whose handler would have closed the connection, or sends no response.
var ErrNoAnswer = errors.New("the broker gave no answer")

// askedRequest is a request on its way to another node.
type askedRequest struct {
	Caller       Caller
	Key, Version int16
	Body         []byte
}

var askNode = declareCall("ask", func(b *Broker, t *sched.Task, _ int32, asked askedRequest) ([]byte, error) {
	api := apiFor(kmsg.Key(asked.Key))
	if api == nil || asked.Version < api.MinVersion || asked.Version > api.MaxVersion {
		return nil, fmt.Errorf("%s v%d is not served", kmsg.NameForKey(asked.Key), asked.Version)
	}
	if b.cluster != nil && !b.cluster.joined.Load() {
		return nil, peer.ErrUnreachable
	}
	request := api.Key.Request()
	request.SetVersion(asked.Version)
	if err := request.ReadFrom(asked.Body); err != nil {
		return nil, err
	}
	c := &call{caller: asked.Caller, client: event.Client{ID: "weir", Host: "/" + asked.Caller.Address.String()}, arrived: t.Now(), unobserved: true}
	return b.answerWhole(t, c, api, request)
})

// Ask has a node, or this one for -1, serve a request that came over no connection, at its
// highest version unless it has one set. Faults do not act on it, and the audit does not
// see what it reads.
func (b *Broker) Ask(t *sched.Task, caller Caller, node int32, request kmsg.Request) (kmsg.Response, error) {
	if api := apiFor(kmsg.Key(request.Key())); api != nil && request.GetVersion() == 0 {
		request.SetVersion(api.MaxVersion)
	}
	if node < 0 {
		node = b.nodeID
	}
	body, err := askNode.call(b, t, node, askedRequest{caller, request.Key(), request.GetVersion(), request.AppendTo(nil)})
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(body)
}

// answerWhole serves a request, and returns the body of its response with the records copied in.
func (b *Broker) answerWhole(t *sched.Task, c *call, api *API, request kmsg.Request) ([]byte, error) {
	response := b.dispatch(t, c, api, request)(t)
	if response == nil || response == noResponse {
		return nil, ErrNoAnswer
	}
	response.SetVersion(request.GetVersion())
	return wire.Body(response)
}

// dispatch is the one way to a handler.
func (b *Broker) dispatch(t *sched.Task, c *call, api *API, request kmsg.Request) finisher {
	if b.authorizer.restricts(c.caller) {
		return b.authorized(t, c, api, request)
	}
	return b.handle(t, c, api, request)
}

// handle starts a request, or the part of one, that its caller is allowed.
func (b *Broker) handle(t *sched.Task, c *call, api *API, request kmsg.Request) finisher {
	return b.afterRelay(c, request, api.begin(b, t, c, request))
}

// NodeID is this node's id.
func (b *Broker) NodeID() int32 { return b.nodeID }
