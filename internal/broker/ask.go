package broker

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/event"
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/cluster/peer"
	"github.com/weirmq/weir/internal/kafka/conn"
	"github.com/weirmq/weir/internal/kafka/wire"
)

// ErrNoAnswer is what a request gets whose handler would have closed the connection, or sends no response.
var ErrNoAnswer = errors.New("the broker gave no answer")

// askedRequest is a request on its way to another node.
type askedRequest struct {
	Caller  conn.Caller `json:"Caller"`
	Key     int16       `json:"Key"`
	Version int16       `json:"Version"`
	Body    []byte      `json:"Body"`
}

// Ask has a node, or this one for -1, serve a request that came over no connection, at its
// highest version unless it has one set. Faults do not act on it, and the audit does not
// see what it reads.
func (b *Broker) Ask(t *sched.Task, caller conn.Caller, node int32, request kmsg.Request) (kmsg.Response, error) {
	if served := b.Connections.API(kmsg.Key(request.Key())); served != nil && request.GetVersion() == 0 {
		request.SetVersion(served.MaxVersion)
	}
	if node < 0 {
		node = b.NodeID()
	}
	body, err := b.askNode.On(t, node, askedRequest{caller, request.Key(), request.GetVersion(), request.AppendTo(nil)})
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(body)
}

// serveAsked returns the body of the response, with any records copied in.
func (b *Broker) serveAsked(t *sched.Task, _ int32, asked askedRequest) ([]byte, error) {
	served := b.Connections.API(kmsg.Key(asked.Key))
	if served == nil || !served.Serves(asked.Version) {
		return nil, fmt.Errorf("%s v%d is not served", kmsg.NameForKey(asked.Key), asked.Version)
	}
	if !b.Node.Router.HasJoined() {
		return nil, peer.ErrUnreachable
	}
	request := served.Key.Request()
	request.SetVersion(asked.Version)
	if err := request.ReadFrom(asked.Body); err != nil {
		return nil, err
	}
	if !asked.Caller.Internal && b.restrictsAccess() {
		if err := b.Node.Router.AwaitCurrent(t); err != nil {
			return nil, err
		}
	}
	call := &conn.Call{Caller: asked.Caller, Client: event.Client{ID: "weir", Host: "/" + asked.Caller.Address.String()}, Arrived: t.Now()}
	response := b.handlers.Begin(t, call, request).Finish(t)
	if response == nil || response == conn.NoResponse {
		return nil, ErrNoAnswer
	}
	response.SetVersion(asked.Version)
	return wire.Body(response)
}
