package broker

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/event"
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/wire"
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

// Ask serves a request that came over no connection, at its highest version unless it
// has one set. Faults do not act on it, and the audit does not see what it reads.
func (b *Broker) Ask(t *sched.Task, caller Caller, node int32, request kmsg.Request) (kmsg.Response, error) {
	api := apiFor(kmsg.Key(request.Key()))
	if api == nil {
		return nil, fmt.Errorf("%s is not served", kmsg.NameForKey(request.Key()))
	}
	if request.GetVersion() == 0 {
		request.SetVersion(api.MaxVersion)
	}
	if node != b.nodeID {
		return nil, fmt.Errorf("there is no node %d", node)
	}
	c := &call{caller: caller, client: event.Client{ID: "weir", Host: "/" + caller.Address.String()}, arrived: t.Now(), unobserved: true}
	body, err := b.answerWhole(t, c, api, request)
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
	return api.begin(b, t, c, request)
}

// NodeID is this node's id.
func (b *Broker) NodeID() int32 { return b.nodeID }
